"""This module draws arrays as heat maps: blue below zero, orange above, and stripes where masked or padding.

The last two axes of an array make a *picture*, and any before those make a *stack* of pictures. Each picture is a PNG
with one pixel for each *cell* (element), which the browser enlarges. Of a large array, only a *window* is drawn: some
positions along each axis. The HTML needs no script and no inline style. report.js, where it runs, shows the number of
the cell that is pointed at or reached with the keyboard.
"""

import json
import struct
import zlib
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from itertools import product

import numpy as np

from whygrad.insight.render.formulas import format_number
from whygrad.messages import Language, Message

Index = tuple[int, ...]  # of one cell in an array
Window = list[list[int]]  # for each axis, the positions along it that are drawn

# The colour scale runs through these, from the most negative value to the most positive. `SHADES` interpolates between
# them, and is [SHADE_COUNT, 3].
COLOURS = [(8, 69, 148), (107, 174, 214), (250, 250, 250), (253, 174, 97), (166, 54, 3)]
SHADE_COUNT = 63  # It is odd, so that zero has the middle shade.
SHADES = np.stack(
    [
        np.interp(np.linspace(0, len(COLOURS) - 1, SHADE_COUNT), range(len(COLOURS)), channel)
        for channel in zip(*COLOURS, strict=True)
    ],
    axis=1,
)
FADED_SHADES = 0.22 * SHADES + 190  # the same, washed out towards light grey
# Entry 0 is transparent, and lets the page's stripes show through.
PALETTE = np.vstack([np.zeros(3), SHADES, FADED_SHADES]).astype(np.uint8)

# The colour scale ends at this quantile of the absolute values. Ending at the maximum would let one outlier make all
# the other cells pale.
DARKEST_QUANTILE = 0.995
THUMBNAIL_DARKEST_QUANTILE = 0.98

# These match the spacing of the labels in report.css.
CELL_PIXELS_BY_SIZE = {"tiny": 10, "small": 14, "large": 18}
# A wider picture has narrow cells and no labels above it, unless its columns are tokens.
MAX_SQUARE_COLUMNS = 16


def choose_window(
    shape: Index, max_pictures: int, max_rows: int, max_columns: int, wanted: Sequence[Index] = ()
) -> Window:
    """Choose the part of an array to draw. It includes the `wanted` cells, as far as the limits allow.

    For the shape (100, 3), at most 4 rows and the wanted cell (50, 1), the window is [[48, 49, 50, 51], [0, 1, 2]].
    """
    last_axis = len(shape) - 1
    spans_pictures = len({index[:-2] for index in wanted}) > 1  # The wanted cells lie in several pictures.
    pictures_left = max_pictures
    chosen: Window = []
    for axis in reversed(range(len(shape))):
        # These are the wanted cells' positions along this axis. With no wanted cell, the window starts at 0.
        needed = list(dict.fromkeys(index[axis] for index in wanted)) or [0]
        if axis == last_axis:
            positions = _choose_positions(shape[axis], max_columns, needed)
        elif axis == last_axis - 1:
            positions = _choose_positions(shape[axis], max_rows, needed)
        else:
            # The axes of a stack share `max_pictures`. If it is 12 and this axis draws 4 positions, the earlier axes
            # have 3 left.
            limit = pictures_left
            unchosen_picture_count = np.prod(shape[: axis + 1])  # over this axis and the earlier ones
            if spans_pictures and unchosen_picture_count > limit:
                limit = min(limit, len(needed))  # Leave room for the wanted positions of the earlier axes.
            positions = _choose_positions(shape[axis], limit, needed)
            pictures_left //= len(positions)
        chosen.insert(0, positions)
    return chosen


def _choose_positions(size: int, limit: int, needed: list[int]) -> list[int]:
    """Return a run of positions around the first needed one, or if that misses others, the needed ones alone."""
    centred_start = needed[0] - limit // 2
    last_start = size - limit  # A later start would run off the end of the axis.
    start = max(0, min(centred_start, last_start))
    around = list(range(start, min(size, start + limit)))
    return around if set(needed) <= set(around) else sorted(needed[:limit])


@dataclass
class HeatMap:
    """The window of one array, as a <figure>. A vector is drawn as one row."""

    name: str
    is_gradient: bool
    array: np.ndarray
    window: Window
    rows: Sequence[str] = ()  # the label of each row, such as a token; empty if the rows are only numbered
    columns: Sequence[str] = ()  # and of each column
    are_heads: bool = False  # whether each picture is a head of attention
    note: str = ""
    marked: Sequence[Index] = ()  # cells to highlight, by fading all the others
    cursor: Index | None = None  # the cell that starts selected

    def html(self, language: Language, embedded_dtype: type | None = None) -> str:
        """Return the figure. With a float type as `embedded_dtype`, it holds the values too, for report.js to show."""
        shown = self.array[np.ix_(*self.window)]
        magnitudes = np.abs(shown[np.isfinite(shown)])  # without padding (NaN) and masked cells (−∞)
        largest = float(magnitudes.max(initial=0)) or 1.0
        darkest = _darkest_magnitude(magnitudes, DARKEST_QUANTILE)
        title = escape(f"∂L/∂{self.name}" if self.is_gradient else self.name)

        attributes = self._data_attributes(shown, largest, embedded_dtype)
        caption = self._caption(title, shown, darkest, language)
        pictures = self._draw_stack(
            title, self._shade(shown, darkest), language, has_numbers=bool(embedded_dtype)
        )
        readout = "<output></output>" if embedded_dtype else ""
        return f"<figure {attributes}>{caption}{pictures}{readout}</figure>"

    def _data_attributes(self, shown: np.ndarray, largest: float, embedded_dtype: type | None) -> str:
        """Write the `data-` attributes that report.js reads."""
        data = {"name": self.name, "gradient": json.dumps(self.is_gradient)}
        if embedded_dtype:
            # Values are stored as fractions of the largest, so that even tiny gradients fit in a float16.
            shares = (shown / largest).astype(np.dtype(embedded_dtype).newbyteorder("<"))
            data["window"] = json.dumps(self.window)
            data["scale"] = str(largest)
            data["numbers"] = b64encode(shares.tobytes()).decode()
        if self.cursor:
            in_window = [
                positions.index(position)
                for positions, position in zip(self.window, self.cursor, strict=True)
            ]
            data["cursor"] = str(np.ravel_multi_index(in_window, shown.shape))
        return " ".join(f'data-{key}="{escape(value)}"' for key, value in data.items())

    def _caption(self, title: str, shown: np.ndarray, darkest: float, language: Language) -> str:
        """Write the name and the shape, any notes, and the colour scale."""
        notes = [self.note] if self.note else []
        if shown.size < self.array.size:
            extent = Message(
                "Drawn: {part} of {whole}.", part=list(shown.shape), whole=list(self.array.shape)
            )
            notes.append(extent.to(language))
        spans = "".join(f"<span>{escape(note)}</span>" for note in notes)
        every_shade = np.arange(1, SHADE_COUNT + 1, dtype=np.uint8)[None]
        ramp = f'<img alt="" src="{png_url(every_shade)}">'
        scale = f'<span class="ramp">{format_number(-darkest, 2)} {ramp} {format_number(darkest, 2)}</span>'
        return f"<figcaption><code>{title} {list(self.array.shape)}</code>{spans}{scale}</figcaption>"

    def _shade(self, shown: np.ndarray, darkest: float) -> np.ndarray:
        """Return each shown cell's entry in `PALETTE`."""
        shades = _to_shades(shown, darkest)
        if self.marked:
            shown_cells = np.ravel_multi_index(np.ix_(*self.window), self.array.shape)
            marked_cells = np.ravel_multi_index(tuple(np.transpose(self.marked)), self.array.shape)
            shades[~np.isin(shown_cells, marked_cells)] += SHADE_COUNT  # The faded shades follow the others.
        # Padding and masked cells get entry 0, which is transparent.
        return np.where(np.isfinite(shown), shades, 0).astype(np.uint8)

    def _draw_stack(self, title: str, shades: np.ndarray, language: Language, has_numbers: bool) -> str:
        """Draw each picture with its labels. If the numbers are embedded, the keyboard can reach the pictures."""
        window = self.window if shades.ndim > 1 else [[0], *self.window]  # A vector becomes a single row.
        *stack, row_positions, column_positions = window
        pictures = shades.reshape(-1, len(row_positions), len(column_positions))
        size = self._choose_size(len(pictures), len(row_positions))
        has_square_cells = bool(self.columns) or len(column_positions) <= MAX_SQUARE_COLUMNS
        cell_height = CELL_PIXELS_BY_SIZE[size]
        narrow_width = 5 if stack else 12  # pixels
        cell_width = cell_height if has_square_cells else narrow_width
        width = cell_width * len(column_positions)
        height = cell_height * len(row_positions)

        has_one_row = shades.ndim == 1 or self.array.shape[-2] == 1
        row_labels = column_labels = ""
        if size != "tiny" and (self.rows or not has_one_row):
            row_labels = _write_labels(self.rows, row_positions)
        if size != "tiny" and has_square_cells:
            column_labels = _write_labels(self.columns, column_positions)

        maps = []
        for index, (picture, stack_index) in enumerate(zip(pictures, product(*stack), strict=True)):
            caption = ",".join(map(str, stack_index))
            if self.are_heads:
                caption = name_head(caption).to(language)
            tab_stop = ""
            if has_numbers:  # A whole stack is one stop for the Tab key.
                tab_stop = 'tabindex="0"' if index == 0 else 'tabindex="-1"'
            maps.append(
                f'<div class="map"><b>{caption}</b>'
                f'<div class="columns">{column_labels}</div><div class="rows">{row_labels}</div>'
                f'<div class="picture"><img alt="{title} {caption}" {tab_stop} width="{width}" '
                f'height="{height}" src="{png_url(picture)}"></div></div>'
            )
        classes = f"maps {size} square" if has_square_cells else f"maps {size}"
        return f'<div class="{classes}">{"".join(maps)}</div>'

    def _choose_size(self, picture_count: int, row_count: int) -> str:
        """Return the CSS class for the size of a cell, which is smaller where there are many pictures or rows."""
        if picture_count > 8 and not self.rows:
            return "tiny"
        return "small" if row_count > 24 else "large"


def name_head(index: int | str) -> Message:
    """Return the label of one head of attention."""
    return Message("head {index}", index=index)


def thumbnail(picture: np.ndarray, least: float = 0.0) -> str:
    """Return the data URL of a picture with no labels, for the model's diagram in `whygrad serve`.

    The colour scale reaches at least to ±`least`, so that a picture of tiny numbers stays pale.
    """
    is_finite = np.isfinite(picture)
    darkest = max(_darkest_magnitude(np.abs(picture[is_finite]), THUMBNAIL_DARKEST_QUANTILE), least)
    return png_url(np.where(is_finite, _to_shades(picture, darkest), 0).astype(np.uint8))


def _darkest_magnitude(magnitudes: np.ndarray, quantile: float) -> float:
    """Return the magnitude that gets the darkest shade: the quantile, or the maximum if that is 0, or 1 if all are."""
    if not magnitudes.any():
        return 1.0
    return float(np.quantile(magnitudes, quantile)) or float(magnitudes.max())


def _to_shades(values: np.ndarray, darkest: float) -> np.ndarray:
    """Map values from −darkest … darkest to 1 … SHADE_COUNT."""
    fractions = (np.clip(values, -darkest, darkest) / darkest + 1) / 2
    return 1 + np.round(fractions * (SHADE_COUNT - 1))


def _write_labels(labels: Sequence[str], positions: list[int]) -> str:
    """Write a line for each position: its label, or its number if it has none."""
    lines = [
        " ".join(labels[position].split()) if position < len(labels) else str(position)
        for position in positions
    ]
    return escape("\n".join(lines))


def png_url(shades: np.ndarray) -> str:
    """Encode a matrix of entries in `PALETTE` as a PNG file, in a data: URL."""
    height, width = shades.shape
    # Each scanline starts with its filter type, 0 for none.
    scanlines = b"".join(b"\0" + row.tobytes() for row in shades)
    chunks = [
        # A pixel has 8 bits, which index the palette (colour type 3). The zeros are the default methods.
        _png_chunk(b"IHDR", struct.pack(">2I5B", width, height, 8, 3, 0, 0, 0)),
        _png_chunk(b"PLTE", PALETTE[: shades.max() + 1].tobytes()),
        _png_chunk(b"tRNS", b"\0"),  # Entry 0 is transparent.
        _png_chunk(b"IDAT", zlib.compress(scanlines, level=1)),
        _png_chunk(b"IEND", b""),
    ]
    file = b"\x89PNG\r\n\x1a\n" + b"".join(chunks)
    return f"data:image/png;base64,{b64encode(file).decode()}"


def _png_chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
