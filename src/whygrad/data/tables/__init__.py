"""This package reads a table, from a file or from Python, as named columns of cells. Every cell is a string.

table        `Table`, and `read_table`, which is the way in
reading      takes a file through the next three steps
header       finds the header, if there is one
extra_rows   finds the rows that are not data: units, totals and footnotes
decimals     decides whether each column has a decimal point or a decimal comma
numbers      recognises a number as any country writes it
values       turns lists, arrays and DataFrames into cells
built_in     makes the toy tables, such as xor and moons
format       the settings with which a user overrides the guesses
"""

from whygrad.errors import InputError


class AmbiguousTable(InputError):
    """Two readings of a table are both likely. The message names the option that settles it."""
