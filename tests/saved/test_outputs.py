"""An output folder of an earlier release: status.json from 0.1.0, and an alarm log from 0.2.0, both of format 1."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

STORED = Path(__file__).parent / "format-1" / "job"


@pytest.fixture
def job(tmp_path):
    return shutil.copytree(STORED, tmp_path / "job")


def cycle(run, job, *command):
    run(*command, job / "site.toml", "--model", "drift", "--as-of", "2024-01-06T23:00Z", "--out", job)
    return json.loads((job / "status.json").read_text(encoding="utf-8"))


def test_a_new_status_has_every_key_of_a_stored_one(run, job):
    old, new = json.loads((STORED / "status.json").read_text(encoding="utf-8")), cycle(run, job, "forecast")
    assert new["format"] == 1 and old.keys() <= new.keys()
    for before, after in zip(old["stations"], new["stations"], strict=True):
        assert before.keys() <= after.keys()
        assert (before["station"], before["level"]) == (after["station"], after["level"])


def test_an_alarm_in_a_stored_status_holds_when_its_station_has_left_the_files(run, job):
    pd.read_csv(job / "displacement.csv").query("station != 'SIM01'").to_csv(job / "displacement.csv", index=False)
    worst = cycle(run, job, "forecast")["stations"][0]
    assert (worst["station"], worst["level"], worst["action"]) == ("SIM01", "orange", "Call the engineer.")


def test_a_stored_alarm_log_keeps_its_entries_and_its_acknowledgement(run, job):
    before = run("log", "--out", job).output
    assert "SIM01  level: orange" in before and "by Night shift" in before
    cycle(run, job, "watch", "--once")
    assert run("log", "--out", job).output == before
    assert "Night shift" in (job / "report.html").read_text(encoding="utf-8")
