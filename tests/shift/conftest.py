from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from slopeplug import simulate_site
from slopeplug.cli.app import app
from slopeplug.site import write_site
from slopeplug.warning import EXAMPLE_RULES

NAMES = {"SIM01": "</script><img src=x onerror=alert(1)><b>%{x}", "SIM02": "=1+2", "SIM03": "北坡 3"}
RAIN_RULE = {"level": "yellow", "quantity": "total", "covariate": "rain", "window": "24h", "enter": 15}


@pytest.fixture(scope="session")
def run():
    return lambda *words: CliRunner().invoke(app, [str(word) for word in words])


@pytest.fixture(scope="session")
def pit():
    """Three stations with awkward names: the first runs to failure, and the last has fallen silent."""
    site = simulate_site(seed=0, stations=3, days=30, lookback=48, horizon=12, noise_mm=0.7, failure=True)
    displacement = site.displacement.copy()
    displacement.iloc[-10:, 6:] = np.nan
    return replace(
        site,
        name="Pit <i>A</i>",
        timezone="Australia/Perth",
        displacement=displacement.rename(columns=NAMES, level="station"),
        coordinates=site.coordinates.rename(index=NAMES),
        warning_settings={"rules": [*EXAMPLE_RULES["rules"], RAIN_RULE]},
    )


@pytest.fixture(scope="session")
def site_file(pit, tmp_path_factory):
    path = write_site(pit, tmp_path_factory.mktemp("pit"))
    for table in path.parent.glob("*.csv"):  # As an instrument writes it, with no guarding apostrophe.
        table.write_text(table.read_text(encoding="utf-8").replace("'=", "="), encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def stamp():
    return lambda time: f"{pd.Timestamp(time).isoformat()}Z"


@pytest.fixture(scope="session")
def shift(run, pit, site_file, stamp, tmp_path_factory):
    """The output folder of `forecast` at the end of the record."""
    out = tmp_path_factory.mktemp("shift")
    result = run("forecast", site_file, "--model", "drift", "--as-of", stamp(pit.times[-1]), "--out", out)
    assert result.exit_code == 0, result.output
    return out


@pytest.fixture(scope="session")
def replayed(run, site_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("replay")
    result = run("replay", site_file, "--out", out)
    assert result.exit_code == 0, result.output
    return out
