"""This module runs a function on several cores at once, and tunes the memory allocator for that work.

Kernels and matrix products release Python's global interpreter lock, so the threads really do run together.
"""

import ctypes
import os
import platform
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

# A function like `map`, which returns its results as a list, in the order of the items.
ParallelMap = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]

IS_GLIBC = platform.libc_ver()[0] == "glibc"
MEGABYTE = 1 << 20
# These are the numbers of mallopt's settings, from malloc.h.
M_TRIM_THRESHOLD = -1
M_TOP_PAD = -2
M_MMAP_THRESHOLD = -3
# These are the number and the size of the arrays that `_ask_for_huge_pages` makes. The size is large enough for NumPy
# to ask for huge pages, and small enough to come from malloc's heap.
HUGE_PAGE_ARRAYS = 12
HUGE_PAGE_ARRAY_BYTES = 15 * MEGABYTE


def core_count() -> int:
    """Return the number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_in_order(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Call the function on one item after another, in this thread."""
    return list(map(function, items))


@contextmanager
def thread_pool(count: int) -> Iterator[ParallelMap]:
    """Yield a `map` that works on `count` items at a time.

    Meanwhile the BLAS library is held to one thread, because giving each core an item of its own is faster than
    spreading each small matrix product over all the cores.
    """
    from concurrent.futures import ThreadPoolExecutor

    keep_freed_memory()
    with blas_threads(1), ThreadPoolExecutor(count, initializer=_ask_for_huge_pages) as pool:

        def parallel_map(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
            items = list(items)
            if count == 1 or len(items) == 1:
                return map_in_order(function, items)
            return list(pool.map(function, items))

        yield parallel_map


def blas_threads(count: int) -> AbstractContextManager[Any]:
    """Let the BLAS library spread each matrix product over `count` cores, for the length of a `with` block."""
    return _blas_controller().limit(limits=count, user_api="blas")


@cache
def _blas_controller() -> "ThreadpoolController":
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@cache
def keep_freed_memory() -> None:
    """Tell the GNU C library to keep the memory that is freed, for the rest of the process.

    Otherwise it hands a training step's memory back to the system, and the next step takes a page fault for every
    4 KB that it allocates. With any other C library, this function does nothing.
    """
    if not IS_GLIBC:
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_TRIM_THRESHOLD, 1024 * MEGABYTE)  # The heap shrinks only when this much of its top is free.
    mallopt(M_TOP_PAD, 64 * MEGABYTE)  # It grows by this much more than is needed.
    mallopt(M_MMAP_THRESHOLD, 32 * MEGABYTE)  # Smaller blocks come from the heap, and not from mmap.
    _ask_for_huge_pages()


def _ask_for_huge_pages() -> None:
    """Have Linux back this thread's heap with pages of 2 MB, which need fewer address look-ups.

    NumPy asks for huge pages only for large arrays, so this makes some and frees them at once. The request stays with
    that memory, so the smaller arrays that this thread later makes there gain too. Untouched memory costs nothing.
    """
    if IS_GLIBC:
        arrays = [np.empty(HUGE_PAGE_ARRAY_BYTES, np.uint8) for _ in range(HUGE_PAGE_ARRAYS)]
        del arrays
