from dataclasses import replace

import matplotlib
import pytest
from matplotlib import pyplot

import slopeplug

matplotlib.use("agg")


@pytest.fixture(scope="package")
def comparison():
    """The one comparison that every table and figure is made from. VGCAT-Net is given the coming rain."""
    site = slopeplug.simulate_site(stations=3, days=21, lookback=24, horizon=4)
    models = {"pretrained": "pretrained", "vgcat": ("vgcat", {"n_epochs": 1, "batches_per_epoch": 2})}
    return slopeplug.compare(replace(site, known_ahead=("rain",)), models, jobs=1, device="cpu")


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    pyplot.close("all")
