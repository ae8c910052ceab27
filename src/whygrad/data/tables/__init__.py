"""This package reads a table from a file or from Python, as named columns of cells."""
