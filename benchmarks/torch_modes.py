"""This module lists the *modes* in which PyTorch may train fastest. The benchmarks try each, and count the best.

It does not import PyTorch, which would add to the memory of whygrad's processes.
"""

from itertools import product
from typing import NamedTuple


class TorchMode(NamedTuple):
    """This says which of PyTorch's means of going faster are switched on."""

    bfloat16: bool  # mixed precision, by autocast
    compiled: bool  # by torch.compile, a layer at a time
    whole: bool  # The model is compiled in one piece instead.
    ranks: bool  # data parallelism, with a one-thread process on each core

    @property
    def name(self) -> str:
        """This is how reports and `--only` name the mode, as in "torch+bfloat16+ranks"."""
        switched_on = [field for field, is_on in self._asdict().items() if is_on]
        return "+".join(["torch", *switched_on])


def list_torch_modes(has_bfloat16: bool, on_cpu: bool) -> list[TorchMode]:
    """Return every combination that makes sense on this device."""
    modes = []
    for switches in product((False, True), repeat=len(TorchMode._fields)):
        mode = TorchMode(*switches)
        if mode.bfloat16 and not has_bfloat16:
            continue
        if mode.whole and not mode.compiled:
            continue
        if mode.ranks and not on_cpu:
            continue
        modes.append(mode)
    return modes
