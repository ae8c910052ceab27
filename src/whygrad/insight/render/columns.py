"""This module aligns plain text in columns, for the tables, equations and arrays that a terminal shows."""

from collections.abc import Sequence

from rich.cells import cell_len


def align_columns(table: Sequence[Sequence[str]], gap: str = "  ") -> str:
    """Pad each column to its widest cell, and drop any that is empty. A Chinese character is two places wide."""
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    lines = []
    for row in table:
        padded = [
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True) if width
        ]
        lines.append(f"  {gap.join(padded)}".rstrip())
    return "\n".join(lines)
