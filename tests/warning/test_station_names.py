from dataclasses import replace

import pytest

from slopeplug import simulate_site
from slopeplug.warning import assess


def test_a_rule_finds_its_station_in_any_letter_case():
    rule = {"level": "red", "quantity": "displacement", "enter": 10, "stations": ["sim01 "]}
    site = replace(simulate_site(stations=2, days=10), warning_settings={"rules": [rule]})
    status = assess(site, site.times[-1])
    assert {each.station: each.level for each in status.stations} == {"SIM01": "red", "SIM02": "not set"}
    assert not status.notes


@pytest.mark.parametrize(("name", "levels"), [("SIM002", ["green", "unknown"]), ("Crest", ["unknown", "unknown"])])
def test_the_station_that_a_misspelt_name_may_mean_is_not_green(name, levels):
    every = {"level": "red", "quantity": "displacement", "enter": 1e4}
    site = simulate_site(stations=2, days=10)
    site = replace(
        site,
        displacement=site.displacement.rename(columns={"SIM01": "Toe"}, level="station"),
        warning_settings={"rules": [every, every | {"stations": [name]}]},
    )
    found = {each.station: each for each in assess(site, site.times[-1]).stations}
    assert [found[station].level for station in ("Toe", "SIM02")] == levels
    assert f"A rule names {name!r}" in found["SIM02"].reasons[0]
