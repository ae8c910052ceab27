"""Faster stand-ins for the reference operations: the same signatures, and the same results."""
