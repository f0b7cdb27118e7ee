"""Compiled kernels on every core. The threads last for one call, so none idles against torch's or outlives a fork."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import numba
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")
_thread_pools = cache(ThreadpoolController)


def in_slices(work: Callable[[slice], Result], count: int, size: int) -> list[Result]:
    """`work` on each slice of `size` out of `count` rows, on up to `NUMBA_NUM_THREADS` threads.

    It gains only where `work` releases the GIL, as a numba kernel with `nogil=True` does.

    >>> in_slices(lambda rows: "abcde"[rows], count=5, size=2)
    ['ab', 'cd', 'e']
    """
    size = max(1, size)
    slices = [slice(start, start + size) for start in range(0, count, size)]
    threads = min(len(slices), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    if threads < 2:
        return list(map(work, slices))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, slices))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A context, or a decorator, in which NumPy multiplies matrices on one thread.

    Small products gain little from more. While another program holds a core, the threads wait for one another in a
    busy loop, which makes such products many times slower.
    """
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield
