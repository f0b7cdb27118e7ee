"""Tables with a row a point and a column a date."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from slopeplug import Site
from slopeplug.errors import SiteError
from slopeplug.simulation import simulate_points
from slopeplug.site import limits, load_site, readings, write_site
from slopeplug.warning import assess

DATES = pd.to_datetime(["2020-01-03", "2020-01-15", "2020-02-08", "2020-02-20"])
MM = np.array([[0, 1.5, -2.25, 4], [0, np.nan, 3.5, 7.5], [0, -1, -2.5, -3.5]])
POINTS = pd.DataFrame(
    {"CODE": ["aB", "ab", "007"], "Lat": [45.0, 45.001, 45.002], "Lon": [7.0, 7.002, 7.001], "COHER": [0.9, 0.5, 0.8]}
)
KEYS = {"step": "12D", "lookback": 2, "horizon": 1, "unit": "mm"}


def table(heading="D%Y%m%d", points=POINTS, mm=MM, dates=DATES):
    return points.join(pd.DataFrame(mm, columns=dates.strftime(heading) if heading else dates))


def text(*args, sep=",", decimal=".", **kwargs):
    return table(*args, **kwargs).to_csv(index=False, sep=sep, decimal=decimal)


def values(site, names=POINTS["CODE"]):
    return site.displacement.droplevel(1, axis="columns").loc[DATES, names].to_numpy().T


@pytest.mark.parametrize(
    "data",
    [
        text(),
        text("%Y%m%d", sep="\t"),
        text("%Y-%m-%d", sep=";", decimal=","),
        "Site report,2020-01-03,2020-02-20\n\n"
        + text("d_%Y_%m_%d (mm)").upper().replace("AB,45.0,", "aB,45.0,").replace("AB", "ab"),
        text("%d/%m/%Y", mm=MM[:, ::-1], dates=DATES[::-1]),
        text(mm=np.nan_to_num(MM, nan=-9999)),
        text(points=POINTS.rename(columns={"CODE": "Reflector"})) + "Total,,,,0,0.5,-1.25,8\n",
    ],
    ids=["D", "tabs", "ISO", "title", "newest first", "codes", "total"],
)
def test_every_spelling_gives_the_same_points(load, data):
    site = load(data, step="12D")
    assert site.stations == ["007", "aB", "ab"] and site.dated
    assert_array_equal(values(site), MM)
    assert_allclose(site.geographic.loc[POINTS["CODE"]], POINTS[["Lat", "Lon"]], atol=1e-9)
    assert site.coordinates.loc["007", "y"] == pytest.approx(222.3, abs=0.1)
    assert_array_equal(site.observations.table("ab").index, DATES[[0, 2, 3]])


def test_frames_and_workbooks_hold_points_too(load, tmp_path):
    assert_array_equal(values(Site.from_dataframe(table(None).set_index("CODE"), **KEYS)), MM)
    table(None).to_excel(tmp_path / "points.xlsx", index=False)
    assert_array_equal(values(load(None, file="points.xlsx", step="12D")), MM)


def test_long_and_wide_tables_of_many_stations_are_read_as_points(monkeypatch):
    monkeypatch.setattr(limits, "MANY_STATIONS", 2)
    monkeypatch.setattr(limits, "MOST_STATIONS", 2)
    wide = pd.DataFrame(MM.T, DATES.rename("time"), POINTS["CODE"].rename("station"))
    for frame in (wide, wide.stack().dropna().rename("displacement").reset_index()):
        assert_array_equal(values(Site.from_dataframe(frame, **KEYS)), MM)


@pytest.mark.parametrize(
    ("keys", "names"),
    [
        ("at_least = { coher = 0.8 }", ["007", "aB"]),
        ("at_most = { COHER = 0.8 }\narea = [7.0015, 44, 8, 46]", ["ab"]),
        ("area = [[6.999, 44.999], [7.0025, 44.999], [7.001, 45.003]]\nstation = 'asc'", ["asc-007", "asc-aB"]),
    ],
    ids=["quality", "box", "polygon"],
)
def test_quality_and_area_choose_the_points(load, keys, names):
    site = load(text(), f'unit = "mm"\n{keys}', step="12D")
    assert site.stations == names and "left out" in site.notes[0]


@pytest.mark.parametrize(
    ("data", "keys", "cause"),
    [
        (text(), "area = [44, 6, 46, 8]", r"Lon first.*area = \[7, 45, 7.002, 45.002\]"),
        (text(), "at_least = { coher = 70 }", "all 3 points have a coher that is under 70"),
        (text(), "at_least = { coherence = 0.7 }", "no column 'coherence'"),
        (text().replace("3.5,7.5", "3.5,x"), "", "line 3: 'x' in column 'D20200220'"),
        (text().replace("D20200115", "S20200115"), "", "several kinds of dated column"),
        (text().replace("D20200115", "D20200103"), "", "several columns are named"),
        (text().replace("D20200115", "D20201315"), "", "'D20201315' stands among the dates"),
        (text().replace("007", "ab"), "", "names of earlier points, such as ab"),
        (text("%d/%m/%Y", dates=pd.date_range("2020-01-01", periods=4)), "", "date_order"),
        ("time,A\n2020-01-01,1\n", "area = [0, 0, 1, 1]", "a row a point"),
    ],
    ids=range(10),
)
def test_names_the_cause(load, data, keys, cause):
    with pytest.raises(SiteError, match=cause):
        load(data, f'unit = "mm"\n{keys}', step="12D")


def test_too_many_points_are_refused_unless_a_filter_leaves_few(load, monkeypatch):
    monkeypatch.setattr(limits, "MOST_POINTS", 2)
    with pytest.raises(SiteError, match=r"3 points.*'area'"):
        load(text(), step="12D")
    assert len(load(text(), 'unit = "mm"\nat_least = { coher = 0.8 }', step="12D").stations) == 2


def test_a_fault_costs_only_its_cell_or_point(site_file):
    data = text().replace("3.5,7.5", "3.5,x").replace("1.5,", "1,5,", 1)
    site = load_site(site_file(data, step="12D"), strict=False)
    assert_array_equal(values(site), [[np.nan] * 4, [0, np.nan, 3.5, np.nan], MM[2]])
    assert {fault.stations for fault in site.faults} == {("ab",), ("aB",)}
    assert not any(fault.hides_stations for fault in site.faults)


def test_exports_join_in_time(load):
    files = {"1.csv": text(mm=MM[:, :3], dates=DATES[:3]), "2.csv": text(mm=MM[:, 2:], dates=DATES[2:])}
    assert_array_equal(values(load(None, files=files, file="?.csv", step="12D")), MM)
    files["2.csv"] = text(mm=MM[:, 2:] + 1, dates=DATES[2:])
    with pytest.raises(SiteError, match=r"other readings.*3 points.*2020-02-08"):
        load(None, files=files, file="?.csv", step="12D")
    for repeats, added in (("last", [0, 0, 1, 1]), ("mean", [0, 0, 0.5, 1])):
        site = load(None, f'unit = "mm"\nrepeats = "{repeats}"', files=files, file="?.csv", step="12D")
        assert_array_equal(values(site), MM + added)


def test_events_and_a_reference_apply_as_to_any_stations():
    points = POINTS.assign(CODE=["A", "B", "C"])
    events = [
        {"kind": "offset", "station": "A", "time": "2020-02-01", "size_mm": 2},
        {"kind": "ignore", "time": "2020-01-15", "end": "2020-01-15"},
        {"kind": "blast", "time": "2020-02-01"},
    ]
    wide = pd.DataFrame(MM.T, DATES, points["CODE"])
    sites = [Site.from_dataframe(t, events=events, reference="C", **KEYS) for t in (table(points=points), wide)]
    assert sites[0].displacement.equals(sites[1].displacement) and sites[0].raw.equals(sites[1].raw)
    assert sites[0].events == sites[1].events


def test_later_epochs_change_nothing(load):
    early = load(text(mm=MM[:, :3], dates=DATES[:3]), step="12D", as_of="2020-02-19")
    asked = load(text().replace("3.5,7.5", "3.5,x"), step="12D", as_of="2020-02-19")
    cut = load(text(), step="12D").known_by(pd.Timestamp("2020-02-20 12:00"))
    assert early.displacement.equals(asked.displacement) and early.displacement.equals(cut.displacement)


@pytest.mark.parametrize("step", ["11D", "10min"])
def test_a_simulated_field_goes_through_its_files_init_and_check(run, tmp_path, monkeypatch, step):
    for module in (readings.__name__, "slopeplug.site.assembly.joining", "slopeplug.site.inspection.findings"):
        monkeypatch.setattr(f"{module}.READINGS_A_BLOCK", 1000)
    field = simulate_points(points=300, epochs=40, step=step, creeping=1, failing=1, missed_share=0.3)
    write_site(field, tmp_path, points=True)
    run("init", tmp_path, "--unit", "mm", "--out", tmp_path, "--force")
    site = load_site(tmp_path / "site.toml")
    assert site.displacement.equals(field.displacement)
    assert_allclose(site.geographic, field.geographic, atol=1e-7)
    block = site.select(["P200", "P3"])
    assert_array_equal(block.observations.table("P3"), field.readings("P3").dropna())
    assert block.displacement.equals(field.displacement[["P200", "P3"]])
    shown = run("check", tmp_path / "site.toml").output.splitlines()
    assert len(shown) < 35 and field.patches[shown[3].split()[0]] == "failing 1"


def test_the_simulated_truth_is_what_was_planted():
    field = simulate_points(points=400, epochs=50, failing=1, atmosphere_mm=0)
    assert (field.displacement - field.truth).std().median() == pytest.approx(2, rel=0.1)
    assert not field.truth.loc[:, (field.patches == "").to_numpy()].any(axis=None)
    slowness = 1 / field.patch_mm["failing 1"].diff().iloc[-20:-4]
    slope, intercept = np.polyfit((slowness.index - field.failure_time).days - 6, slowness, 1)
    assert abs(intercept / slope) < 2


def test_two_tracks_under_the_same_names_are_not_joined_into_a_sawtooth(load):
    dates, mm = pd.date_range("2020-01-03", periods=6, freq="12D"), np.tile(np.arange(6.0), (3, 1))
    files = {"t1.csv": text(mm=mm, dates=dates), "t2.csv": text(mm=-mm, dates=dates + pd.Timedelta("6D"))}
    with pytest.raises(SiteError, match=r"t2\.csv and .*t1\.csv give 3 points the same names.*take turns"):
        load(None, step="6D", file="t*.csv", files=files)
    assert len(load(None, step="12D", file="t*.csv", files={**files, "t2.csv": files["t1.csv"]}).times) == 6


def test_the_status_says_how_many_points_a_quality_filter_left_out(load):
    files = {"a.csv": text(), "b.csv": text(dates=DATES + pd.Timedelta("60D"))}
    site = load(None, 'unit = "mm"\nat_least = { coher = 0.85 }', step="12D", file="*.csv", files=files)
    assert site.unwatched_points == 2
    assert any("not watched (2)" in note for note in assess(site).notes)
    assert "2 of 3 points" in load(text(), 'unit = "mm"\nkeep = { code = "007" }', step="12D").notes[0]


@pytest.mark.parametrize(
    ("x", "y", "apart_m"),
    [
        ([7.0, 7.001, 7.002], [45.0, 45.0, 45.0], 157.7),
        ([0.1234, 0.9234, 1.7234], [0.5432, 0.5432, 0.5432], 1.6),
        ([9998, 9999, 10000], [-999, -999, -999], None),
        ([9998, 10000, 9999], [45, 45, 45], 1),
        ([7.1234, 7.9234, 8.7234], [45.5432, 45.5432, 45.5432], None),
    ],
    ids=["round degrees", "a model slope", "a code", "like a code", "either"],
)
def test_x_and_y_are_degrees_or_metres_only_where_the_values_tell(x, y, apart_m):
    places = pd.DataFrame({"station": POINTS["CODE"].replace("ab", "c"), "x": x, "y": y})
    wide = pd.DataFrame(MM.T, DATES, places["station"].tolist())
    for site in (
        Site.from_dataframe(table(points=places), **KEYS),
        Site.from_dataframe(wide, coordinates=places, **KEYS),
    ):
        if apart_m is None:
            assert site.coordinates is None and site.notes
        else:
            assert np.linalg.norm(site.coordinates.loc["aB"] - site.coordinates.loc["007"]) == pytest.approx(
                apart_m, 1e-3
            )
