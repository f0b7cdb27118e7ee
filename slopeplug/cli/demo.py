"""`slopeplug demo`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import slopeplug
from slopeplug.cli.contest import hold_contest
from slopeplug.cli.forecast import forecast
from slopeplug.cli.terminal import OutFolder, say
from slopeplug.errors import SiteError

MODELS = ["vgcat", "gwnet", "gru", "auto"]


def demo(out: OutFolder = Path("slopeplug-demo")) -> None:
    """Simulate a pit where one block accelerates, compare models on it, and write its shift report."""
    from slopeplug.site import write_site
    from slopeplug.warning import EXAMPLE_RULES

    if (out / "site.toml").exists() and not slopeplug.load_site(out / "site.toml").simulated:
        raise SiteError(f"{out} holds a real site, which the demo would overwrite. Choose another --out.")
    site = replace(slopeplug.simulate_site(seed=0, failure=True), warning_settings=EXAMPLE_RULES)
    site_file = write_site(site, out)
    say(f"Wrote a simulated pit to {site_file}\n")
    hold_contest(
        partial(slopeplug.compare, slopeplug.load_site(site_file), MODELS), out / "comparison", save_forecasts=True
    )
    say("")
    forecast(site_file, as_of=f"{site.times[-1].isoformat()}Z", out=out)
