"""This module says how Numba compiles the kernels, and when their cached machine code is out of date.

The CPU back end has three kinds of compiled function:

- A `kernel` is compiled by itself, and can be called from Python or from another kernel.
- A `helper` is inlined into each kernel that calls it.
- An `intrinsic` writes LLVM instructions directly, for what Python cannot say. `codegen.py` shows how.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba import extending, njit, types

# LLVM's fast-math flags. Sums may be reordered, which is what lets a loop use SIMD instructions. NaN and ∞ keep
# their meaning, so that a run that diverges still shows it.
_FAST_MATH_FLAGS = {"reassoc", "contract", "arcp", "nsz"}
# Kernels use constants and helpers from these folders, so a change to any file there makes the cache out of date.
_FOLDERS_READ_BY_KERNELS = ("backends/cpu", "core", "ops")

helper: Any = njit(inline="always", fastmath=_FAST_MATH_FLAGS, error_model="numpy")
# An intrinsic is called without its first argument, which type checkers cannot know.
intrinsic: Any = extending.intrinsic


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on its first call, into machine code that releases the GIL and is cached on disk."""
    compiled = njit(nogil=True, fastmath=_FAST_MATH_FLAGS, error_model="numpy")(function)
    _ignore_literal_values(compiled)
    with suppress(RuntimeError):  # Numba raises this if there is no folder that it can write to.
        _cache_on_disk(compiled)
    return compiled


def _ignore_literal_values(compiled: Any) -> None:
    """Stop Numba from compiling a kernel again for each constant that another kernel calls it with."""
    get_call_template = compiled.get_call_template

    def by_types_alone(positional: Sequence[types.Type], keywords: Mapping[str, types.Type]) -> Any:
        return get_call_template(
            [types.unliteral(argument) for argument in positional],
            {name: types.unliteral(argument) for name, argument in keywords.items()},
        )

    compiled.get_call_template = by_types_alone


def _cache_on_disk(compiled: Any) -> None:
    """Keep a kernel's machine code for the next run, for as long as no source that it may depend on changes.

    Numba itself would check only the kernel's own file, and so keep machine code that holds an old constant.
    """
    compiled.enable_caching()
    index = compiled._cache._cache_file  # Numba's list of this function's cached versions
    index._source_stamp = _hash_sources()
    # The hash goes into the version too. Numba compares the stamp only after unpickling the index, which fails if an
    # old index names a class that is gone. It compares the version before unpickling.
    index._version = (index._version, _hash_sources())


@cache
def _hash_sources() -> str:
    """Hash all the source that a kernel may read a constant or a helper from."""
    package = Path(__file__).parents[2]
    digest = hashlib.sha256()
    for folder in _FOLDERS_READ_BY_KERNELS:
        for path in sorted((package / folder).glob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
