"""The warnings on real records and on simulated ones, and what they cost.

python benchmarks/warning_replay.py SITE... [--failure TIME]    real records
python benchmarks/warning_replay.py [--quick]                   simulated ones
python benchmarks/warning_replay.py --cost [--against FOLDER]   time and memory, beside another checkout's
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from measuring import command_cost
from scipy.signal import lfilter

from slopeplug import Site, load_site, simulate_site
from slopeplug.site import write_site
from slopeplug.spelling import iso_utc
from slopeplug.warning import EXAMPLE_RULES, replay
from slopeplug.warning.levels.timeline import Timeline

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
        later_failures(runs=1 if quick else 20)
        stated_errors(runs=1 if quick else 20)
        spikes(runs=1 if quick else 100)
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

    noises = {
        "white, 2 mm": lambda axes: 2 * white(axes),
        "heavy tails (t, 3 degrees)": lambda axes: rng.standard_t(3, (YEAR_HOURS, axes)),
        "white 1 mm + flicker 3 mm": lambda axes: white(axes) + 3 * _flicker(white(axes)),
        "white 1 mm + random walk 0.3 mm a step": lambda axes: white(axes) + 0.3 * white(axes).cumsum(axis=0),
        "white 0.3 mm + daily cycle 4 mm": lambda axes: 0.3 * white(axes) + 4 * np.sin(hours * np.pi / 12),
    }
    print(f"Onsets per station-year of hourly creep at 1 mm/day, {runs} years each")
    for name, noise in noises.items():
        records = (_site(hours / 24 + noise(3 if run % 2 else 1), "1h") for run in range(runs))
        tables = [_columns(site, "onset", "faint") for site in records]
        onsets = np.mean([table["onset"].nunique() for table in tables])
        plain = np.mean([table["onset"][~table["faint"]].nunique() for table in tables])
        print(f"  {name}: {onsets:.2f}, of which {plain:.2f} are at some time not called drift")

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


def later_failures(runs: int) -> None:
    """How often the window closes too soon when v = v0 (1 - t / t_f)^-2, and not Fukuzono's law, holds."""
    rng = np.random.default_rng(2026)
    print("v = v0 (1 - t / t_f)^-2, with v0 t_f = 100 mm and 1 mm of noise")
    for step, readings in [("1h", 600), ("1D", 120)]:
        share = np.arange(-readings, readings)[:, None] / readings
        moved_mm = np.cumsum(100 / readings / (1 - np.maximum(share, 0)) ** 2, axis=0)
        timeline = pd.concat([replay(_site(moved_mm + rng.normal(size=share.shape), step)) for _ in range(runs)])
        early = timeline["failure_latest"].dropna() < timeline["time"].max() + pd.Timedelta(step)
        print(f"  {readings} x {step}: {early.mean():.0%} of the windows close before the failure")


def stated_errors(runs: int) -> None:
    """How often the true velocity over 24 h lies within two stated errors, in 100 days of hourly readings."""
    rng, hours = np.random.default_rng(2027), np.arange(2400)[:, None]
    noises = {
        "white, 2 mm": lambda white: 2 * white(),
        "white 1 mm + flicker 3 mm": lambda white: white() + 3 * _flicker(white()),
        "white 1 mm + random walk 0.3 mm a step": lambda white: white() + 0.3 * white().cumsum(axis=0),
        "autoregressive, 0.9": lambda white: lfilter([1], [1, -0.9], white(), axis=0),
    }
    print("Within two errors: on days 3 to 10, and later")
    for (name, noise), (axes, mm_per_day) in product(noises.items(), [(1, 100), (3, 0)]):
        white, held = partial(rng.normal, size=(len(hours), axes)), []
        for _ in range(runs):
            table = _columns(_site(mm_per_day * hours / 24 + noise(white), "1h"), "velocity", "velocity_error")
            held.append((table["velocity"] - mm_per_day).abs() < 2 * table["velocity_error"])
        early, late = np.mean(np.array(held)[:, 48:240]), np.mean(np.array(held)[:, 240:])
        print(f"  {name}, {axes} axes at {mm_per_day} mm/day: {early:.0%}, {late:.0%}")


def spikes(runs: int) -> None:
    """What a spike of one or two readings does to a station that creeps just under its threshold."""
    rng, hours = np.random.default_rng(2028), np.arange(300)[:, None]
    rules = {"rules": [{"level": "red", "quantity": "velocity", "window": "24h", "enter": 20}]}
    raised = marked = lingered = 0
    for run in range(runs):
        at, readings = rng.integers(50, 250), 1 + run % 2
        during = (hours >= at) & (hours < at + readings)
        moved_mm = 18 * hours / 24 + rng.normal(0, 0.5, hours.shape)
        clean, spiked = (
            replay(replace(_site(moved_mm + size_mm * during, "1h"), warning_settings=rules))
            for size_mm in (0, rng.uniform(20, 300))
        )
        changed = spiked["level"] != clean["level"]
        raised, marked = raised + changed[during[:, 0]].sum(), marked + spiked["unconfirmed"][during[:, 0]].sum()
        lingered += changed[at + readings :].any()
    print(f"{runs} spikes: {raised} of their readings change the level, {marked} unconfirmed; {lingered} linger")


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


def _flicker(white: np.ndarray) -> np.ndarray:
    spectrum = np.fft.rfft(white, axis=0) / np.sqrt(np.arange(1, len(white) // 2 + 2))[:, None]
    return (noise := np.fft.irfft(spectrum, axis=0)) / noise.std()


def _columns(site: Site, *names: str) -> pd.DataFrame:
    """Measures of a site's only station at each row, including those that `replay` leaves out."""
    found = Timeline(site).at(site.row_ends.to_numpy("datetime64[us]"), names).columns
    return pd.DataFrame({name: found[name][0] for name in names})


def _site(moved_mm: np.ndarray, step: str) -> Site:
    times = pd.date_range("2020-01-01", periods=len(moved_mm), freq=step, name="time")
    axes = ["north", "east", "up"] if moved_mm.shape[1] == 3 else ["displacement"]
    columns = pd.MultiIndex.from_product([["P1"], axes], names=["station", "component"])
    displacement = pd.DataFrame(moved_mm, times, columns)
    return Site(name="Simulated", displacement=displacement, weather=pd.DataFrame(index=times), lookback=2, horizon=1)


if __name__ == "__main__":
    typer.run(main)
