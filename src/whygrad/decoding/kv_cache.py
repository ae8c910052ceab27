"""This module holds the KV cache, which spares attention from working out earlier tokens' keys and values again.

A model does not know that it is decoding. Its attention layers hand each new key and value to their `Run`, the context
of a forward pass, and attend to rows of the array that comes back. A plain `Run` gives the same rows back, and a
`KVCache` gives a buffer that holds all the rows so far.
"""

from dataclasses import dataclass, field

from whygrad.core.arrays import Array, namespace
from whygrad.core.run import Run

# When the final size is unknown, a buffer starts with room for this number of steps, and at least doubles when full.
INITIAL_STEPS = 16


@dataclass
class KVCache(Run):
    """A KV cache is a `Run` that keeps the keys and values of every token decoded so far.

    Rows are only ever appended. In beam search, each hypothesis lists the rows of its own past, so reordering the beam
    copies nothing. The decoding loop advances `used` after each step, once every layer has written its rows.
    """

    used: int = 0  # how many rows of each buffer are filled
    room: int = 0  # how many rows to allocate at once, if the final size is known; otherwise 0
    buffers: dict[str, Array] = field(default_factory=dict)  # one for each layer's keys, one for its values

    def remember(self, name: str, rows: Array) -> Array:
        """Append one step's keys or values to the buffer of that name, and return the whole buffer.

        Its last rows may be unfilled. Attention never uses them, since it is told separately which rows to look at.
        """
        end = self.used + rows.shape[0]
        buffer = self.buffers.get(name, rows[:0])  # A new name starts with an empty buffer.
        if end > buffer.shape[0]:
            buffer = self._grow(buffer, rows)
            self.buffers[name] = buffer
        buffer[self.used : end] = rows
        return buffer

    def _grow(self, buffer: Array, rows: Array) -> Array:
        """Return a copy of the buffer that has room for these rows too."""
        row_count, width = rows.shape
        needed = self.used + row_count
        capacity = self.room if needed <= self.room else max(2 * needed, INITIAL_STEPS * row_count)
        larger = namespace(rows).empty((capacity, width), dtype=rows.dtype, device=rows.device)
        larger[: self.used] = buffer[: self.used]
        return larger
