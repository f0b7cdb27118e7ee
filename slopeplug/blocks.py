"""Work on a site a block of stations at a time, in this process or on a Dask cluster."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from slopeplug.errors import SlopeplugError

Result = TypeVar("Result")
Progress = Callable[[int, int, str], None]
"""Is told how many pieces of work are done, out of how many, and what they are."""


@dataclass(frozen=True)
class BlockRunner:
    """Where blocks are worked on, and who is told as each is done.

    Parameters
    ----------
    scheduler
        The address of a Dask scheduler. By default the blocks run here, one after another.
    progress
        Called after each block, if there are several, with the number done, the number in all, and a label.
    """

    scheduler: str | None = None
    progress: Progress | None = None

    def map(self, work: Callable[[Any], Result], cut: Callable[[int], Any], count: int, label: str) -> Iterator[Result]:
        """`work(cut(i))` for each of `count` blocks, in order. A block is cut here, only when its turn is near.

        >>> list(BlockRunner().map(str.upper, "abc".__getitem__, 3, "letters"))
        ['A', 'B', 'C']
        """
        blocks = map(cut, range(count))
        for done, result in enumerate(self._on_cluster(work, blocks) if self.scheduler else map(work, blocks), 1):
            if self.progress and count > 1:
                self.progress(done, count, label)
            yield result

    def _on_cluster(self, work: Callable[[Any], Result], blocks: Iterator[Any]) -> Iterator[Result]:
        import joblib

        with dask_backend(str(self.scheduler)):
            yield from joblib.Parallel(-1, return_as="generator", batch_size=1)(map(joblib.delayed(work), blocks))


@contextmanager
def dask_backend(scheduler: str) -> Iterator[None]:
    """Inside this block, joblib sends its work to the Dask scheduler at this address."""
    import joblib

    try:
        from distributed import Client
    except ImportError as error:
        raise SlopeplugError("A scheduler needs the extra 'dask'. Run: pip install distributed") from error
    warnings.filterwarnings("ignore", "Sending large graph")  # a block's readings have to travel with it
    with Client(scheduler), joblib.parallel_config(backend="dask"):
        yield
