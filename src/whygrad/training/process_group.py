"""The processes that train one model together. Usually there is one."""

from collections.abc import Sequence
from typing import Any

from whygrad.core.arrays import Array


class Ranks:
    """A process on its own. Where there are several, all of them must make the same calls in the same order."""

    rank = 0
    count = 1
    on_this_machine = 1
    shares_updates = False  # whether each updates only its own part of the weights

    def begin(self, facts: dict[str, Any]) -> None:
        """Just before the first step: refuse to go on unless every process has the same facts."""

    def add_up(self, values: Array) -> None:
        """Replace `values`, in every process, with their sum over all of them."""

    def add_up_parts(self, values: Array, parts: Sequence[Sequence[slice]]) -> None:
        """The same, but each process gets the sum only in its own `parts`."""

    def spread(self, values: Array, parts: Sequence[Sequence[slice]]) -> None:
        """Give every process the others' own `parts`."""

    def agree(self, *numbers: float) -> tuple[float, ...]:
        """The first process's numbers."""
        return numbers

    def any(self, wish: bool) -> bool:
        """Whether it is true in any process."""
        return wish

    def share(self, thing: Any) -> Any:
        """The first process's object."""
        return thing
