"""`slopeplug demo`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import slopeplug
from slopeplug.cli.contest import hold_contest
from slopeplug.cli.forecast import forecast
from slopeplug.cli.terminal import OutFolder, say
from slopeplug.errors import SiteError
from slopeplug.spelling import iso_utc

MODELS = ["vgcat", "gwnet", "gru", "auto"]
BRIEF = {name: {"n_epochs": 8} for name in MODELS[:-1]}
"""Shorter training than the default, to keep the demo to about two minutes."""
SITE_FILES = ("site.toml", "displacement.csv", "covariates.csv", "stations.csv")
ExportsOnly = Annotated[bool, typer.Option("--exports-only", help="Only write the pit's data files, to try `init` on.")]


def demo(out: OutFolder = Path("slopeplug-demo"), exports_only: ExportsOnly = False) -> None:
    """Simulate a pit where one block accelerates, compare models on it, and write its shift report."""
    from slopeplug.site import write_site
    from slopeplug.warning import EXAMPLE_RULES

    earlier_demo = (out / "site.toml").exists() and slopeplug.load_site(out / "site.toml").simulated
    if not earlier_demo and any((out / name).exists() for name in SITE_FILES):
        raise SiteError(f"{out} holds a real site, which the demo would overwrite. Choose another --out.")
    site = replace(slopeplug.simulate_site(seed=0, failure=True), warning_settings=EXAMPLE_RULES, model_settings=BRIEF)
    site_file = write_site(site, out)
    if exports_only:
        site_file.unlink()
        say(f"Wrote the data files of a simulated pit to {out}. They end at {iso_utc(site.times[-1])}.")
        return
    say(f"Wrote a simulated pit to {site_file}\n")
    hold_contest(
        partial(slopeplug.compare, slopeplug.load_site(site_file), MODELS), out / "comparison", save_forecasts=True
    )
    say("")
    forecast(site_file, as_of=iso_utc(site.times[-1]), out=out)
