"""This module lays out training examples as a table, for the reports of `whygrad why` and `whygrad doctor`.

`why` lists the examples that taught the model an answer, with their influence as "blame". `doctor` lists the examples
that are probably mislabelled. A sentence pair comes with a score for how well its two sides match ("agreement"), and a
row of tabular data with the target that the model finds "likelier".
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from whygrad.insight.render.blocks import Table
from whygrad.messages import in_context

# One training example, as `--json` prints it: its "file" and "line", then its text, then any score.
ExampleRow = dict[str, Any]

MAX_CELL_CHARACTERS = 70
HEADING_BY_KEY = {
    "line": in_context("table of examples", "line"),
    "source": in_context("table of examples", "source"),
    "target": in_context("table of examples", "target"),
    "text": in_context("table of examples", "text"),
    "row": in_context("table of examples", "row"),
    "blame": in_context("table of examples", "blame"),
    "agreement": in_context("table of examples", "agreement"),
    "likelier": in_context("table of examples", "likelier"),
}


def examples_table(examples: Sequence[ExampleRow]) -> Table:
    """Make a table with a row for each example. Its file and line share the first column."""
    keys = [key for key in examples[0] if key not in ("file", "line")]
    header = [HEADING_BY_KEY.get(key, key) for key in ("line", *keys)]
    rows = []
    for example in examples:
        location = f"{Path(example['file']).name}:{example['line']}"
        rows.append([location, *(_format_cell(example[key]) for key in keys)])
    return Table(header, rows)


def _format_cell(value: str | float) -> str:
    text = value.replace("\n", "↵") if isinstance(value, str) else f"{value:.2g}"
    if len(text) > MAX_CELL_CHARACTERS:
        return text[:MAX_CELL_CHARACTERS] + "…"
    return text
