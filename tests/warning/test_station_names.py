from dataclasses import replace

from slopeplug import simulate_site
from slopeplug.warning import assess


def test_a_rule_finds_its_station_in_any_letter_case():
    rule = {"level": "red", "quantity": "displacement", "enter": 10, "stations": ["sim01 "]}
    site = replace(simulate_site(stations=2, days=10), warning_settings={"rules": [rule]})
    status = assess(site, site.times[-1])
    assert {each.station: each.level for each in status.stations} == {"SIM01": "red", "SIM02": "not set"}
    assert not status.notes
