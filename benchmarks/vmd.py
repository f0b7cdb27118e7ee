"""VMD throughput against the other Python packages, on unit-variance windows of a simulated pit.

Needs the `bench` extra. Every package gets the same float64 windows, five modes, alpha 2000 and tolerance 1e-7.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import fast_vmdpy
import numba
import numpy as np
import vmdpy
import vmdrs_py

from slopeplug import simulate_site
from slopeplug_vmd import vmd

PEERS = {"vmdrs-py": vmdrs_py.VMD, "fast-vmdpy": fast_vmdpy.VMD, "vmdpy": vmdpy.VMD}


def unit_windows(length: int, count: int) -> np.ndarray:
    readings = simulate_site(seed=1, days=max(120, length / 12), gap_share=0).displacement.to_numpy()
    every = np.lib.stride_tricks.sliding_window_view(readings, length, axis=0)
    rng = np.random.default_rng(0)
    windows = every[rng.integers(len(every), size=count), rng.integers(every.shape[1], size=count)]
    return (windows - windows.mean(axis=1, keepdims=True)) / windows.std(axis=1, keepdims=True)


def one_by_one(peer: Callable, windows: np.ndarray) -> None:
    for window in windows:
        peer(window, 2000, 0, 5, 0, 1, 1e-7)


def microseconds_a_window(decompose: Callable, windows: np.ndarray) -> float:
    decompose(windows[:1])
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        decompose(windows)
        seconds.append(time.perf_counter() - start)
    return min(seconds) / len(windows) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--length", type=int, default=168)
    parser.add_argument("--windows", type=int, default=200, help="distinct windows")
    parser.add_argument("--repeats", type=int, default=20, help="copies of them in our batch")
    args = parser.parse_args()
    windows = unit_windows(args.length, args.windows)
    batch = np.tile(windows, (args.repeats, 1))
    times = {name: microseconds_a_window(partial(one_by_one, peer), windows) for name, peer in PEERS.items()}
    fastest_peer = min(times.values())
    times["slopeplug, float64"] = microseconds_a_window(vmd, batch)
    times["slopeplug, float32"] = microseconds_a_window(vmd, batch.astype(np.float32))
    print(f"{args.length} samples a window; slopeplug on {numba.config.NUMBA_NUM_THREADS} threads")
    for name, microseconds in times.items():
        print(f"{name:20}{microseconds:12.1f} us a window{fastest_peer / microseconds:9.1f}x the fastest peer")


if __name__ == "__main__":
    main()
