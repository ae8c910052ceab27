"""This module says how Numba compiles the kernels, and when their cached machine code is out of date."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import extending, njit, types

# Sums may be reordered, which is what lets a loop use vector instructions. NaN and ∞ keep their meaning,
# so that a run that diverges still shows it.
_MATHS = {"reassoc", "contract", "arcp", "nsz"}
_READ_BY_KERNELS = ("backends/cpu", "core", "ops")


def kernel(function: Callable[..., Any]) -> Any:
    """It releases Python's lock. Its machine code is kept for the next run, if any folder can be written to."""
    compiled: Any = njit(nogil=True, fastmath=_MATHS, error_model="numpy")(function)
    # Or it would be compiled again for each constant that another kernel calls it with.
    typed = compiled.get_call_template
    compiled.get_call_template = lambda given, named: typed([*map(types.unliteral, given)], named)
    with suppress(RuntimeError):
        compiled.enable_caching()
        compiled._cache._cache_file._source_stamp = _sources_hash()
    return compiled


@cache
def _sources_hash() -> str:
    """Hash all the source that a kernel may read a constant or a helper from.

    Numba itself would check only the kernel's own file, and so keep machine code that holds an old constant.
    """
    package = Path(__file__).parents[2]
    digest = hashlib.sha256()
    for folder in _READ_BY_KERNELS:
        for path in sorted((package / folder).glob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


# A helper becomes part of each kernel that calls it.
helper = njit(inline="always", fastmath=_MATHS, error_model="numpy")
# An intrinsic writes LLVM code directly. It is called without its first argument, which type checkers cannot know.
intrinsic: Any = extending.intrinsic
