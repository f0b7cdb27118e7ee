"""Running trials side by side: on local cores, one to a GPU, or on a Dask cluster."""

from __future__ import annotations

import multiprocessing
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError
from threadpoolctl import threadpool_limits

from slopeplug.blocks import dask_backend
from slopeplug.errors import SlopeplugError
from slopeplug.evaluation.trial import Plan, Task, Trial, run_trial
from slopeplug.forecasting.creation import untrained
from slopeplug.forecasting.device import devices_for, using_device


@dataclass(frozen=True)
class Workers:
    """Where a comparison's trials run."""

    jobs: int | None = None
    """Local processes; by default, one a core."""
    device: str = "auto"
    scheduler: str | None = None
    """The address of a Dask scheduler. Each of its workers resolves `device` for itself."""

    def run(self, plan: Plan, tasks: Sequence[Task]) -> Iterator[tuple[Task, Trial]]:
        """Yield each trial as it finishes."""
        for name, count in {"jobs": self.jobs, "threads": plan.threads}.items():
            if count is not None and count < 1:
                raise SlopeplugError(f"The number of {name} must be at least 1, not {count}.")
        if self.jobs and self.scheduler:
            raise SlopeplugError("A cluster has its own processes. Give jobs or a scheduler, and not both.")
        if tasks:
            results = self._on_cluster(plan, tasks) if self.scheduler else self._locally(plan, tasks)
            yield from ((tasks[number], trial) for number, trial in results)

    def _on_cluster(self, plan: Plan, tasks: Sequence[Task]) -> Iterator[tuple[int, Trial]]:
        with dask_backend(str(self.scheduler)):
            yield from _in_parallel(plan, dict(enumerate(tasks)), self.device, jobs=-1)

    def _locally(self, plan: Plan, tasks: Sequence[Task]) -> Iterator[tuple[int, Trial]]:
        devices = devices_for(self.device)
        jobs = self.jobs or max(1, joblib.cpu_count() // plan.threads)
        jobs = min(jobs, len(tasks), len(tasks) if devices == ["cpu"] else len(devices))
        waiting = dict(enumerate(tasks))
        with ExitStack() as stack:
            free: Any = devices[0]
            if jobs > 1 and len(devices) > 1:
                free = stack.enter_context(multiprocessing.get_context("spawn").Manager()).Queue()
                for device in devices:
                    free.put(device)
            try:
                for number, trial in _in_parallel(plan, dict(waiting), free, jobs):
                    del waiting[number]
                    yield number, trial
            except TerminatedWorkerError:
                yield from _one_by_one(plan, waiting, devices[0])


def _one_by_one(plan: Plan, tasks: dict[int, Task], device: str) -> Iterator[tuple[int, Trial]]:
    """Run each task in a process of its own.

    A process that dies takes its pool with it. Running the rest alone shows which task is to blame.
    """
    for number, task in tasks.items():
        try:
            yield from _in_parallel(plan, {number: task}, device, jobs=2)
        except TerminatedWorkerError:
            yield number, Trial(failure="Its process died: it crashed, or ran out of memory.")


def _in_parallel(plan: Plan, tasks: dict[int, Task], free: Any, jobs: int) -> Iterator[tuple[int, Trial]]:
    parallel = joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    return parallel(joblib.delayed(_work)(plan, number, task, free) for number, task in tasks.items())


def _work(plan: Plan, number: int, task: Task, free: Any) -> tuple[int, Trial]:
    """Run one task on a device. `free` is that device, or a queue of the GPUs that no task holds."""
    with ExitStack() as stack:
        device = free
        if not isinstance(free, str):
            device = free.get()
            stack.callback(free.put, device)
        stack.enter_context(using_device(device))
        with suppress(Exception, SystemExit):  # the trial reports it
            untrained(plan.training, task.model, settings=task.settings)  # loads the libraries to be limited
        stack.enter_context(_using_threads(plan.threads))
        return number, run_trial(plan, task)


@contextmanager
def _using_threads(count: int) -> Iterator[None]:
    """Inside this block, torch, BLAS and OpenMP compute on that many threads, if they have been loaded."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(count)
        stack.enter_context(threadpool_limits(count))
        yield
