"""Time and peak memory of one piece of work, in a process of its own."""

import multiprocessing
import os
import pkgutil
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

PRELOADED = [
    "slopeplug.forecasting.darts_api.network_model",
    "slopeplug.report.comparison.files",
    "slopeplug_baselines.stock",
]
MAXRSS_PER_MB = 2**20 if sys.platform == "darwin" else 2**10


def invoke(target, *arguments):
    return pkgutil.resolve_name(target)(*arguments)


def apart(target, *arguments):
    """Call "module:function" in a new process that starts with the libraries loaded, and leave this one small."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(invoke, target, *arguments).result()


def best_seconds(work, enough_seconds=1.0):
    """The shortest of up to five calls, stopping once they have taken long enough."""
    seconds = []
    while len(seconds) < 5 and (len(seconds) < 2 or sum(seconds) < enough_seconds) and sum(seconds) < 10:
        started = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def in_turns(timings, turns=2):
    """Each rival's best time. They take turns, so that a slow spell of the machine does not fall on one alone."""
    return [min(seconds) for seconds in zip(*([timing() for timing in timings] for _ in range(turns)), strict=True)]


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MAXRSS_PER_MB


def command_cost(*words, checkout=None):
    """Seconds, CPU seconds and peak MB of a whole command. Call it from a small process: a child starts at its peak.

    With `checkout`, the command runs the code in that folder.
    """
    code = {"PYTHONPATH": os.pathsep.join([str(checkout), str(checkout / "plugins")])} if checkout else {}
    started = time.perf_counter()
    command = [Path(sys.executable).with_name("slopeplug"), *map(str, words)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=os.environ | code)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / MAXRSS_PER_MB
