"""A load that is not strict loses only what a fault touches, and says so."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from slopeplug.errors import SiteError
from slopeplug.site import load_site

TIMES = pd.date_range("2024-01-01", periods=30, freq="h", name="time")
GOOD = pd.DataFrame({"displacement": np.arange(30.0)}, TIMES).to_csv()
WEATHER = pd.DataFrame({"rain": 0.5, "head": 7.0}, TIMES).to_csv()
KEYS = 'unit = "mm"\n[[covariates]]\nfile = "w.csv"\ntotals = ["rain"]\n'


@pytest.fixture
def network(site_file):
    def write(b=GOOD, weather=WEATHER, keys=KEYS, top="", **files):
        files = {"g/A.csv": GOOD, "g/B.csv": b, "w.csv": weather, **files}
        return site_file(None, keys, file="g/{station}.csv", files=files, top=top)

    return write


def lenient(path):
    with pytest.raises(SiteError):
        load_site(path)
    site = load_site(path, strict=False)
    assert_array_equal(site.observations.table("A")["displacement"], np.arange(30))
    return site


def inserted(line, text=GOOD):
    lines = text.encode().splitlines(keepends=True)
    return b"".join([*lines[:11], line + b"\n", *lines[11:]])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"2024-01-01 09:30:00,ERR", "not a number"),
        (b"2024-01-01 09:30:00,1,5", "more than the 2 values"),
        (b'2024-01-01 09:30:00,"1', "never closed"),
        (b"2024-01-01 09:30:00,1\xff2", "not text"),
        (b"2024-01-01 09:30:00,1\0\0", "not text"),
        (b"2024-01-41 09:30:00,1", "not a time"),
        (b",1", "no time"),
        (b"#VALUE!,1", "not a time"),
        (b"2024-01-01 09:00:00,99", "different readings"),
        (b"2000-01-01 00:00:05,1", "far from the times"),
        (b"2204-01-01 09:30:00,1", "far from the times"),
    ],
)
def test_a_bad_row_costs_only_itself(network, line, cause):
    site = lenient(network(inserted(line)))
    assert_array_equal(site.readings("B")["displacement"], np.arange(30))
    (fault,) = site.faults
    assert (fault.stations, fault.hides_stations) == (("B",), False)
    assert cause in fault.message and "B.csv, line 12" in fault.message
    assert (
        site.known_by(TIMES[8]).faults == load_site(network(inserted(line)), as_of=TIMES[8], strict=False).faults == ()
    )


def test_a_clock_that_stays_reset_costs_only_its_rows(network):
    reset = pd.DataFrame({"displacement": 1.0}, pd.date_range("2000-01-01", periods=500, freq="h")).to_csv(header=False)
    site = lenient(network(GOOD + reset))
    assert site.times.equals(TIMES) and "499 more" in site.faults[0].message
    assert lenient(network(**{"g/C.csv": "time,displacement\n" + reset})).times.equals(TIMES)


@pytest.mark.parametrize(
    "content", ["", "time,displacement\n", b"\xff\xfe\x00\x01", "time,displacement\n2024-01-01 01:00,\n"]
)
def test_a_station_does_not_vanish_with_its_readings(network, content):
    site = load_site(network(content), strict=False)
    assert site.stations == ["A", "B"] and site.readings("B").isna().all(axis=None)
    assert site.observations.table("B").empty
    assert {(fault.stations, fault.hides_stations) for fault in site.faults} == {(("B",), False)}


@pytest.mark.parametrize(
    ("data", "keys"),
    [
        ("time,A,B\n2024-01-01 01:00,1,\n", ""),
        ("time,station,displacement\n2024-01-01 01:00,A,1\n2024-01-01 01:00,B,NAN\n", ""),
        ("time,a\n2024-01-01 01:00,1\n", 'stations = { A = "a", B = "b" }'),
        ("time,A (mm),B (m)\n2024-01-01 01:00,1,2\n", ""),
        ("time,A_N,A_E,A_U,B_N\n2024-01-01 01:00,1,1,1,2\n", ""),
    ],
)
def test_a_station_that_is_named_stays(site_file, data, keys):
    site = load_site(site_file(data, f'unit = "mm"\n{keys}'), strict=False)
    assert site.stations == ["A", "B"] and site.observations.bounds.tolist() == [0, 1, 1]
    assert site.faults[0].stations == ("B",)


def test_a_place_called_after_the_weather_is_a_station(load):
    site = load("time,E1,Rain Gully,Pressure Ridge,Rain Gauge,Air Pressure\n2024-01-01 01:00,1,2,3,4,5\n")
    assert site.stations == ["E1", "Pressure Ridge", "Rain Gully"]


@pytest.mark.parametrize(
    "second", ["", "time,station,displacement\n", "time,station,displacement\n2024-01-01 01:00,,5\n", None]
)
def test_a_loss_that_cannot_be_attributed_hides_stations(site_file, second):
    files = {"data.csv": GOOD} | ({} if second is None else {"more.csv": second})
    keys = 'unit = "mm"\n[[displacement]]\nfile = "more.csv"\nunit = "mm"'
    site = load_site(site_file(None, keys, files=files), strict=False)
    assert site.stations == ["data"] and [fault.hides_stations for fault in site.faults] == [True]


@pytest.mark.parametrize(
    ("weather", "total"),
    [(WEATHER.replace(",0.5", ",T", 1), 14.5), ("", 0), (WEATHER.replace("rain", "rian"), 0), (b"\xff" * 9, 0)],
)
def test_a_total_stays_when_its_file_is_bad(network, weather, total):
    site = lenient(network(weather=weather))
    assert site.totals == ("rain",) and site.amounts("rain").sum() == total
    assert [(fault.stations, fault.hides_stations) for fault in site.faults] == [((), False)]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"keys": KEYS + '[[events]]\nkind = "offset"\nstation = "Z"\ntime = 2024-01-02'}, "names 'Z'"),
        ({"keys": KEYS + '[[events]]\nkind = "offset"\nstation = "B"\ntime = 2024-01-02\nsize_mm = [1, 2]'}, "size_mm"),
        ({"top": 'stations = "nowhere.csv"'}, "No file matches"),
        ({"top": 'stations = "m.csv"', "m.csv": "station,x,y,z\nA,1,2,3\nB,?,2,3\n"}, "not a number"),
        ({"top": 'reference = "R"'}, "reference 'R'"),
        ({"top": 'reference = "B"', "b": ""}, "empty"),
    ],
)
def test_other_faults_stop_nothing(network, changes, cause):
    site = lenient(network(**changes))
    assert cause in site.faults[0].message
    assert site.observations.unreferenced.all() == site.displacement.isna().all(axis=None) == bool(site.references)


def test_a_reader_that_raises_costs_its_file(network, install):
    install(
        "brittle",
        """
        import slopeplug
        from slopeplug.site import Reader

        class Brittle(Reader):
            def recognises(self, file):
                return file.head[0] == "brittle"

            def read(self, file):
                return 1 / 0

        @slopeplug.hookimpl
        def register_readers(register):
            register("brittle", Brittle, "Fails")
        """,
    )
    site = lenient(network("brittle\n"))
    assert site.stations == ["A", "B"] and "ZeroDivisionError" in site.faults[0].message


def test_a_mistyped_month_that_would_make_too_large_a_grid_costs_its_row(site_file):
    data = "time,A\n2024-01-02 00:00:00,0\n" + "".join(f"2024-10-02 00:00:0{n},{n}\n" for n in range(9))
    site = load_site(site_file(data, step="1s"), strict=False)
    assert len(site.times) == 9 and "line 2" in site.faults[0].message


def test_thousands_of_bad_cells_make_a_few_faults(site_file):
    table = pd.DataFrame(1.0, pd.date_range("2024-01-01", periods=100, freq="h", name="time"), range(60)).astype(object)
    table.iloc[50:, 1:] = "ERR"
    site = load_site(site_file(table.add_prefix("P").to_csv()), strict=False)
    assert len(site.faults) == 10 and len({name for fault in site.faults for name in fault.stations}) == 59
    assert site.displacement.notna().sum(axis=None) == 100 + 59 * 50


def test_a_last_line_cut_anywhere_is_left_out(load):
    rows = [
        f"{time},{name},{base + n / 1000:.3f}\n"
        for n, time in enumerate(TIMES)
        for name, base in (("A", 0), ("B", 150))
    ]
    head, last = "time,station,displacement\n" + "".join(rows[:-1]), rows[-1].strip()
    for length in range(1, len(last)):
        site = load(head + last[:length])
        assert site.stations == ["A", "B"] and len(site.observations.table("B")) == 29, last[:length]
        assert "stops short" in site.notes[0]
    assert len(load(head + last).observations.table("B")) == 30


@pytest.mark.parametrize(
    "values", ["10.5 10.2 9", "12.25 13.50 500", "150 152 149", "1.5 2.5 3", "40 45 0", "0.153 " * 9 + "0.5"]
)
def test_a_typed_file_keeps_its_last_reading(load, values):
    data = "time,displacement" + "".join(
        f"\n{time},{value}" for time, value in zip(TIMES, values.split(), strict=False)
    )
    site = load(data)
    assert site.displacement.iloc[:, 0].tolist() == list(map(float, values.split())) and not site.notes


@pytest.mark.parametrize(
    ("header", "origin", "missed"),
    [
        ("easting,northing,elevation", 5000, [0, 7]),
        ("north,east,up", 5e6, [0, 7]),
        ("north,east,up", 80, [7]),
        ("north,east,up", 0, []),
    ],
)
def test_missed_shots_are_gaps(load, header, origin, missed):
    values = origin + np.random.default_rng(0).normal(size=(30, 3)).round()
    values[[0, 7]] = 0
    site = load(pd.DataFrame(values, TIMES, header.split(",")).to_csv())
    assert site.observations.table("data").index.equals(TIMES.delete(missed))
    assert any(f"{len(missed)} missed shots" in note for note in site.notes) == bool(missed)
