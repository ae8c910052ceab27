"""The processes that train one model together. Usually there is one."""

from whygrad.ops.arrays import Array


class Ranks:
    """A process on its own."""

    rank = 0
    count = 1

    def add_up(self, values: Array) -> None:
        """Replace `values`, in every process, with their sum over all of them."""

    def agree(self, *numbers: float) -> tuple[float, ...]:
        """The first process's numbers."""
        return numbers
