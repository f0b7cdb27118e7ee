import pytest

from slopeplug import simulate_site
from slopeplug_vgcat import VGCATNetModel


@pytest.fixture(scope="package")
def site():
    return simulate_site(seed=2, stations=2, days=16, lookback=24, horizon=6)


@pytest.fixture(scope="package")
def quick():
    return lambda **settings: VGCATNetModel(24, 6, **{"n_epochs": 2, "random_state": 0, **settings})


@pytest.fixture(scope="package")
def model(site, quick):
    return quick().fit(site.series("SIM01")[:300], past_covariates=site.covariates)
