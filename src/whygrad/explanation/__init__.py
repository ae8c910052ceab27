"""Worked arithmetic, read from a trace."""
