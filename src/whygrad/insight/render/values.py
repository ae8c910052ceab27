"""This module defines `Values`, which shows one array of a model in a report: an activation or a parameter.

It shows itself as a grid of numbers in a terminal, and as heat maps on a page. The array's last two axes make a
*picture*, and any before those make a *stack* of pictures. So attention's weights, [heads, queries, keys], are a stack
with a picture for each head.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from textwrap import indent

import numpy as np

from whygrad.insight.render import read_asset
from whygrad.insight.render.columns import align_columns
from whygrad.insight.render.formulas import format_number
from whygrad.insight.render.heatmaps import HeatMap, Window, choose_window, name_head
from whygrad.messages import Language, render
from whygrad.notices import choose_language

# A heat map shows no more of an array than this.
MAX_DRAWN_PICTURES = 512
MAX_DRAWN_ROWS = 64
MAX_DRAWN_COLUMNS = 512
MAX_PICTURES_IN_JUPYTER = 64

# A terminal shows no more than this.
PRINTED_COLUMNS = 8
PRINTED_TOKEN_COLUMNS = 16  # where the columns stand for tokens
PRINTED_ROWS = 8  # This applies only beyond MAX_DRAWN_ROWS rows. Up to that number, every row is printed.


@dataclass(repr=False)
class Values:
    """An array of any rank, with its gradient. NaN stands for padding."""

    name: str
    note: str  # what it is, in a line
    value: np.ndarray  # [rows], [rows, columns], or a stack of those, such as [heads, rows, columns]
    gradient: np.ndarray | None
    rows: Sequence[str]  # the label of each row
    columns: Sequence[str] = ()  # the label of each column if they stand for tokens, and otherwise empty
    folded: bool = True  # whether a report shows only its name, shape and note at first
    stacked: str = ""  # what the pictures of a stack are, such as "head"
    language: Language | None = None  # in which it shows itself outside a report; None for the system's

    def __repr__(self) -> str:
        language = choose_language(self.language)
        heading = f"{self.name} {list(self.value.shape)} {render(self.note, language)}"
        return f"{heading}\n\n{self.draw_grid(language)}"

    def _repr_html_(self) -> str:
        language = choose_language(self.language)
        note = f'<p class="aside">{escape(render(self.note, language))}</p>'
        heat_maps = self.draw_heat_maps(language, max_pictures=MAX_PICTURES_IN_JUPYTER)
        return f'<style>{read_asset("report.css")}</style><div class="whygrad alone">{note}{heat_maps}</div>'

    def draw_heat_maps(
        self,
        language: Language,
        embedded_dtype: type | None = None,
        max_pictures: int = MAX_DRAWN_PICTURES,
        max_columns: int = MAX_DRAWN_COLUMNS,
    ) -> str:
        """Return the HTML of the value's heat map and then the gradient's. A huge array is cut off on each axis.

        With a float type as `embedded_dtype`, the HTML holds the values too, so that pointing at one can show it.
        `max_columns` applies only to a matrix.
        """
        if self.value.ndim == 1 and self._meaningful_row_labels:
            max_columns = MAX_DRAWN_ROWS  # A vector is drawn sideways, so its labelled rows become columns.
        elif self.value.ndim != 2:
            max_columns = MAX_DRAWN_COLUMNS
        window = choose_window(self.value.shape, max_pictures, MAX_DRAWN_ROWS, max_columns)
        html = self.heat_map(backward=False, window=window).html(language, embedded_dtype)
        if self.gradient is not None:
            html += self.heat_map(backward=True, window=window).html(language, embedded_dtype)
        return html

    def heat_map(self, backward: bool, window: Window) -> HeatMap:
        """Make the heat map of the value, or with `backward` of the gradient, which is zero if none has come back.

        `window` lists, for each axis, the positions along it that are drawn.
        """
        array = self.gradient if backward else self.value
        if array is None:
            array = np.zeros_like(self.value)
        if self.value.ndim == 1:
            return HeatMap(self.name, backward, array, window, columns=self._meaningful_row_labels)
        return HeatMap(
            self.name, backward, array, window, self._meaningful_row_labels, self.columns, self._are_heads
        )

    def draw_grid(self, language: Language) -> str:
        """Write the first numbers of the first picture as text. A dot is padding."""
        first_in_stack = (0,) * (self.value.ndim - 2)
        picture = self.value[first_in_stack] if self.value.ndim > 1 else self.value[:, None]
        row_count, column_count = picture.shape
        height = row_count if row_count <= MAX_DRAWN_ROWS else PRINTED_ROWS
        width = PRINTED_TOKEN_COLUMNS if self.columns else PRINTED_COLUMNS
        ellipsis = ["…"] if column_count > width else []

        corner = ""
        if self._are_heads:
            corner = name_head(0).to(language)
        elif first_in_stack:
            corner = str(list(first_in_stack))
        column_labels = self.columns or [str(column) for column in range(column_count)]
        table = [[corner, *column_labels[:width], *ellipsis]]
        for label, row in zip(self.rows, picture[:height, :width].tolist(), strict=False):
            table.append([label, *map(_format_cell, row), *ellipsis])
        if row_count > height:
            table.append(["…"] * len(table[0]))
        return indent(align_columns(table), "    ")

    @property
    def _are_heads(self) -> bool:
        return self.stacked == "head" and self.value.ndim == 3

    @property
    def _meaningful_row_labels(self) -> Sequence[str]:
        """The rows' labels, or nothing if they are just "0", "1", "2" and so on."""
        are_named = any(label not in ("", str(index)) for index, label in enumerate(self.rows))
        return self.rows if are_named else ()


def _format_cell(value: float) -> str:
    return "·" if math.isnan(value) else format_number(round(value, 3), digits=3)
