"""Faults of sensors, files and clocks, each put into a station that is failing."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slopeplug import load_site
from slopeplug.monitoring.job import judge
from slopeplug.monitoring.outputs import Outputs
from slopeplug.report.shift.report import ForecastRun
from slopeplug.warning import assess, replay


def from_row(change):
    def inject(pit, row):
        table = pit.tables["BAD"]
        table.iloc[row:] = change(table.iloc[row:].copy(), table.iloc[row - 1])
        pit.write()

    return inject


def clock(shift):
    def inject(pit, row):
        table = pit.tables["BAD"]
        late = shift(table.index[row:], pit.times.freq)
        pit.tables["BAD"] = table.set_axis(table.index[:row].append(late).rename("time"))
        pit.write()

    return inject


def in_file(change):
    def inject(pit, row):
        lines = pit.file("BAD").read_bytes().splitlines(keepends=True)
        pit.file("BAD").write_bytes(b"".join(change(lines, row + 1)))

    return inject


def reference_falls_silent(pit, row):
    pit.tables["REF"] = (pit.tables["Q1"] + pit.tables["Q2"] - 500).iloc[::-1].set_axis(pit.times.rename("time"))[:row]
    pit.keys["reference"] = "REF"
    pit.write()


FAULTS = {
    "silent": from_row(lambda rows, last: np.nan),
    "outage": from_row(lambda rows, last: rows.mask(pd.Series(np.arange(len(rows)) < 15, rows.index), axis=0)),
    "every third reading only": from_row(lambda rows, last: rows.iloc[::3].reindex(rows.index)),
    "axis lost": from_row(lambda rows, last: rows.assign(east=np.nan)),
    "axis stuck": from_row(lambda rows, last: rows.assign(east=last["east"])),
    "all stuck": from_row(lambda rows, last: 0 * rows + last),
    "pinned": from_row(lambda rows, last: rows.assign(east=rows["east"].clip(upper=last["east"] + 3))),
    "metres": from_row(lambda rows, last: rows / 1000),
    "inches": from_row(lambda rows, last: rows / 25.4),
    "centimetres": from_row(lambda rows, last: rows / 10),
    "micrometres": from_row(lambda rows, last: rows * 1000),
    "zeros": from_row(lambda rows, last: 0.0),
    "some zeros": from_row(lambda rows, last: rows.mul(np.arange(len(rows)) % 9 > 3, axis=0)),
    "logger code": from_row(lambda rows, last: -9999.0),
    "step back": from_row(lambda rows, last: rows.assign(east=rows["east"] - 20)),
    "reference silent": reference_falls_silent,
    "clock jitters": clock(lambda times, step: times + pd.to_timedelta(np.arange(len(times)) % 5 * 4 - 8, "s")),
    "clock reset": clock(lambda times, step: times - (times[0] - pd.Timestamp("2000-01-01"))),
    "clock set back": clock(lambda times, step: times - 5 * step),
    "clock set forward": clock(lambda times, step: times + 30 * step),
    "clock stopped": clock(lambda times, step: times[:1].repeat(len(times))),
    "emptied": in_file(lambda lines, row: []),
    "header only": in_file(lambda lines, row: lines[:1]),
    "old copy restored": in_file(lambda lines, row: lines[:100]),
    "cut short": in_file(lambda lines, row: [*lines[:row], lines[row][:-6]]),
    "bad cell": in_file(
        lambda lines, row: [*lines[:row], lines[row].rsplit(b",", 1)[0] + b",ERR\n", *lines[row + 1 :]]
    ),
    "binary junk": in_file(lambda lines, row: [*lines[:row], b"\x00\xff\xfe\x80" * 9 + b"\n", *lines[row:]]),
    "deleted": lambda pit, row: pit.file("BAD").unlink(),
}


def judged(pit, row):
    outputs = Outputs(pit.out, started_ns=0)
    status = judge(pit.site_file, outputs, str(pit.times[row]))
    outputs.publish_status(status, ForecastRun("drift"))
    return status.level, {each.station: each.level for each in status.stations}


@pytest.mark.parametrize("fault", FAULTS)
@settings(max_examples=2)
@given(step=st.sampled_from(["10min", "1h", "1D", "7D"]), row=st.integers(305, 385), seed=st.integers(0, 99))
def test_once_alarmed_neither_station_nor_site_turns_green(make_pit, fault, step, row, seed):
    pit = make_pit(step, seed)
    assert judged(pit, row - 1)[1]["BAD"] in ("yellow", "red")
    FAULTS[fault](pit, row)
    quiet = "unknown" if fault == "reference silent" else "green"
    for later in (row + 1, 399):
        site_level, levels = judged(pit, later)
        assert "green" not in (site_level, levels["BAD"])
        assert later < 399 or [levels[name] for name in ("Q1", "Q2", "Q3")] == [quiet] * 3
    timeline = replay(load_site(pit.site_file, as_of=pit.times[-1], strict=False))
    assert "green" not in set(timeline.query("station == 'BAD' and time >= @pit.times[@row]")["level"])


@settings(max_examples=15)
@given(fault=st.sampled_from(list(FAULTS)[:15]), row=st.integers(30, 395), step=st.sampled_from(["1h", "1D"]))
def test_nothing_known_later_changes_an_earlier_status(make_pit, fault, row, step):
    pit, as_of = make_pit(step), lambda: pit.times[row - 1] + pd.Timedelta("20min")
    before = assess(load_site(pit.site_file, as_of=as_of()), as_of()).to_dict()
    FAULTS[fault](pit, row)
    for site in (load_site(pit.site_file, as_of=as_of(), strict=False), load_site(pit.site_file, strict=False)):
        assert assess(site, as_of()).to_dict() == before
