"""The warnings on real records and on simulated ones, and what they cost.

python benchmarks/warning_replay.py SITE... [--failure TIME]    real records
python benchmarks/warning_replay.py [--quick]                   simulated ones
python benchmarks/warning_replay.py --cost [--against FOLDER]   time and memory, beside another checkout's
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from measuring import command_cost

from slopeplug import Site, load_site, simulate_site
from slopeplug.site import write_site
from slopeplug.spelling import iso_utc
from slopeplug.warning import EXAMPLE_RULES, replay

YEAR_HOURS = 8760


def main(
    files: Annotated[list[Path] | None, typer.Argument()] = None,
    failure: str | None = None,
    quick: bool = False,
    cost: bool = False,
    against: Path | None = None,
) -> None:
    if files:
        sites(files, failure)
    elif not cost:
        simulated(runs=1 if quick else 20)
        surges(runs=1 if quick else 20)
    if cost:
        costs(stations=100, days=730, against=against)


def sites(files: list[Path], failure: str | None) -> None:
    """Every onset of each station; with the true time of failure (UTC), the error of the last two minutes."""
    for site in map(load_site, files):
        for station, rows in replay(site).groupby("station"):
            health = rows["health"].value_counts(normalize=True)
            print(f"\n{site.name}, {station}:", ", ".join(f"{k} {v:.1%}" for k, v in health.items() if v))
            readings = site.readings(station).ffill().bfill()
            for onset, spell in rows.groupby("onset"):
                first, last = spell["time"].iloc[[0, -1]]
                by_then, in_all = (np.linalg.norm(readings.loc[t] - readings.loc[onset]) for t in (first, last))
                print(
                    f"  began {onset}, stood {first} to {last}: raised after {by_then:.0f} of {in_all:.0f} mm, "
                    f"{spell['failure_estimate'].count()} rows with a failure window"
                )
            if failure:
                truth = pd.Timestamp(failure)
                late = rows[rows["time"].between(truth - pd.Timedelta(minutes=2), truth)]
                error_s = (late["failure_estimate"] - truth).dt.total_seconds().abs()
                past = (late["failure_estimate"] < late["time"]).sum()
                print(f"  last two minutes: worst {error_s.max():.0f} s, {error_s.isna().sum()} withheld, {past} past")
                given = rows.dropna(subset="failure_estimate")
                early, tardy = (given["failure_latest"] < truth).mean(), (given["failure_earliest"] > truth).mean()
                print(f"  of all windows, {early:.0%} closed before the failure and {tardy:.0%} opened after it")


def simulated(runs: int) -> None:
    """False onsets in steady creep, and the error of the failure time on noisy Fukuzono series."""
    rng = np.random.default_rng(2024)
    hours = np.arange(YEAR_HOURS)[:, None]

    def white(axes: int) -> np.ndarray:
        return rng.normal(size=(YEAR_HOURS, axes))

    def flicker(axes: int) -> np.ndarray:
        spectrum = np.fft.rfft(white(axes), axis=0) / np.sqrt(np.arange(1, YEAR_HOURS // 2 + 2))[:, None]
        return (noise := np.fft.irfft(spectrum, axis=0)) / noise.std()

    noises = {
        "white, 2 mm": lambda axes: 2 * white(axes),
        "heavy tails (t, 3 degrees)": lambda axes: rng.standard_t(3, (YEAR_HOURS, axes)),
        "white 1 mm + flicker 3 mm": lambda axes: white(axes) + 3 * flicker(axes),
        "white 1 mm + random walk 0.3 mm a step": lambda axes: white(axes) + 0.3 * white(axes).cumsum(axis=0),
        "white 0.3 mm + daily cycle 4 mm": lambda axes: 0.3 * white(axes) + 4 * np.sin(hours * np.pi / 12),
    }
    print(f"Onsets per station-year of hourly creep at 1 mm/day, {runs} years each")
    for name, noise in noises.items():
        onsets = [
            replay(_site(hours / 24 + noise(3 if run % 2 else 1), "1h"))["onset"].nunique() for run in range(runs)
        ]
        print(f"  {name}: {np.mean(onsets):.2f}")

    print("d = -scale ln(1 - t / t_f) + 1 mm of noise, after as long a creep; rows from 80% of t_f to 5 steps short")
    for step, readings in [("1s", 600), ("1min", 300), ("1h", 2000), ("1D", 120)]:
        for scale_mm in (100, 20):
            share = np.arange(-readings, readings)[:, None] / readings
            moved_mm = scale_mm * np.where(share < 0, share, -np.log1p(-np.maximum(share, 0)))
            timelines = [replay(_site(moved_mm + rng.normal(size=share.shape), step)) for _ in range(runs)]
            truth = timelines[0]["time"].iloc[-1] + pd.Timedelta(step)
            late = pd.concat([timeline[-readings // 5 : -4] for timeline in timelines])
            given = late.dropna(subset="failure_estimate")
            error = ((given["failure_estimate"] - truth) / (truth - given["time"])).abs()
            held = (given["failure_earliest"] <= truth) & (truth <= given["failure_latest"])
            print(
                f"  {readings} x {step}, scale {scale_mm} mm: given {len(given) / len(late):.1%}, median error "
                f"{error.median():.1%}, within 30% {(error < 0.3).mean():.1%}, window holds {held.mean():.1%}"
            )


def surges(runs: int) -> None:
    """Days with a failure window in four yearly surges that each end by themselves."""
    rng, days = np.random.default_rng(2025), np.arange(4 * 365)[:, None]
    print("Daily readings with 0.5 mm of noise; creep of 0.1 mm/day, and a bell-shaped surge each year")
    for width_days in (10, 25, 45):
        for peak in (1, 5, 50):
            moved_mm = np.cumsum(0.1 + peak * np.exp(-0.5 * ((days % 365 - 220) / width_days) ** 2), axis=0)
            timelines = [replay(_site(moved_mm + rng.normal(0, 0.5, days.shape), "1D")) for _ in range(runs)]
            dated = np.mean([timeline["failure_estimate"].notna() for timeline in timelines], axis=0)
            print(
                f"  width {width_days} days, peak {peak} mm/day: a window on {dated[:365].sum():.1f} days of the "
                f"first, and {dated[365:].sum() / 3:.1f} of each later one"
            )


def costs(stations: int, days: int, against: Path | None) -> None:
    """CPU time and peak memory of whole commands on a simulated hourly pit. The checkouts take turns."""
    # Simulated in a process of its own, since a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as pool:
        site_file, as_of = pool.submit(_write_pit, stations, days, folder).result()
        checkouts = {"here": None, **({"there": against} if against else {})}
        for name, checkout in checkouts.items():
            command_cost("train", site_file, "--out", Path(folder, f"model-{name}"), checkout=checkout)
        for job in ("replay", "cycle"):
            for name in ("here", *checkouts.keys() - {"here"}, "here"):
                cycle = ["forecast"] if checkouts[name] else ["watch", "--once"]
                cycle += ["--as-of", as_of, "--model", Path(folder, f"model-{name}")]
                words = ["replay"] if job == "replay" else cycle
                out = Path(folder, f"{job}-{name}")
                _, seconds, mb = command_cost(*words, site_file, "--out", out, checkout=checkouts[name])
                report_mb = (out / "report.html").stat().st_size / 1e6
                print(f"{words[0]}, {name}: {seconds:.1f} CPU s, {mb:.0f} MiB, report {report_mb:.1f} MB")


def _write_pit(stations: int, days: int, folder: str) -> tuple[Path, str]:
    pit = simulate_site(stations=stations, days=days, failure=True)
    site = replace(pit, warning_settings=EXAMPLE_RULES, units={})  # 0.1.0 has no key for units
    return write_site(site, folder), iso_utc(site.times[-1])


def _site(moved_mm: np.ndarray, step: str) -> Site:
    times = pd.date_range("2020-01-01", periods=len(moved_mm), freq=step, name="time")
    axes = ["north", "east", "up"] if moved_mm.shape[1] == 3 else ["displacement"]
    columns = pd.MultiIndex.from_product([["P1"], axes], names=["station", "component"])
    displacement = pd.DataFrame(moved_mm, times, columns)
    return Site(name="Simulated", displacement=displacement, weather=pd.DataFrame(index=times), lookback=2, horizon=1)


if __name__ == "__main__":
    typer.run(main)
