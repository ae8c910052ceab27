"""This package holds what the two sequence tasks, translation and language modelling, have in common."""
