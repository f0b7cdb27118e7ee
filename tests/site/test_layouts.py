"""One site, written in every layout and format, as files and as DataFrames, is one Site."""

import gzip
import io
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlwt
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from slopeplug import Site
from slopeplug.errors import SiteError
from slopeplug.site import limits, load_site

NAMES = ["P2", "P10", "007", "Rain Gully", "Süd-3", "北 1", "E1", "GPS_24H"]


def long(table):
    return table.stack("station", future_stack=True).dropna(how="all").rename_axis(columns=None).reset_index()


def wide(table):
    return table.set_axis([f"{station}_{axis}" for station, axis in table], axis="columns").reset_index()


def xls(table):
    book, saved = xlwt.Workbook(), io.BytesIO()
    sheet, style = book.add_sheet("Data"), xlwt.easyxf(num_format_str="YYYY-MM-DD hh:mm")
    for row, cells in enumerate([table.columns, *table.astype(object).to_numpy()]):
        for column, cell in enumerate(cells):
            if isinstance(cell, pd.Timestamp):
                sheet.write(row, column, cell.to_pydatetime(), style)
            elif not pd.isna(cell):
                sheet.write(row, column, cell)
    book.save(saved)
    return saved.getvalue()


def workbook(table, engine):
    saved = io.BytesIO()
    table.to_excel(saved, index=False, engine=engine)
    return saved.getvalue()


def zipped(**members):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return saved.getvalue()


def by_day_of_year(table):
    times = table["time"].dt
    clock = {"hour": times.hour} if times.hour.any() else {}
    return table.drop(columns="time").assign(year=times.year, doy=times.dayofyear, **clock).to_csv(index=False)


FORMATS = {
    "a.csv": lambda table: table.to_csv(index=False),
    "b.csv": lambda table: table.to_csv(index=False, sep=";", decimal=","),
    "c.csv": by_day_of_year,
    "a.xlsx": lambda table: workbook(table, "openpyxl"),
    "a.ods": lambda table: workbook(table, "odf"),
    "a.xls": xls,
    "a.parquet": lambda table: table.to_parquet(),
    "a.csv.gz": lambda table: gzip.compress(table.to_csv(index=False).encode()),
    "a.zip": lambda t: zipped(**{"README": "?", "1.csv": t[:5].to_csv(index=False), "in/2.xls": xls(t[5:])}),
}


@settings(max_examples=3, suppress_health_check=list(HealthCheck))
@given(
    names=st.lists(st.sampled_from(NAMES), min_size=1, max_size=3, unique=True),
    axes=st.sampled_from([("north", "east", "up"), ("displacement",)]),
    step=st.sampled_from(["1h", "1D"]),
    seed=st.integers(0, 1000),
)
def test_every_layout_and_format_gives_one_site(site_file, names, axes, step, seed):
    rng = np.random.default_rng(seed)
    times = pd.date_range("2023-12-26 21:00", periods=12, freq=step, normalize=step == "1D", name="time")
    columns = pd.MultiIndex.from_product([names, axes], names=["station", "component"])
    gaps = np.repeat(rng.random((12, len(names))) < 0.2, len(axes), axis=1) & (np.arange(12) % 11 > 0)[:, None]
    truth = pd.DataFrame(rng.normal(0, 30, gaps.shape).round(2), times, columns).mask(gaps)
    weather = pd.DataFrame({"rain": rng.gamma(1, 3, 12).round(1)}, times)

    def shuffled(table):
        return table.iloc[rng.permutation(len(table)), rng.permutation(table.shape[1])]

    sites = []
    for layout in (long, wide):
        for name, write in FORMATS.items():
            keys = f'unit = "mm"\n[[covariates]]\nfile = "rain-{name}"\ntotals = ["rain"]'
            files = {f"rain-{name}": write(weather.reset_index())}
            sites.append(load_site(site_file(write(shuffled(layout(truth))), keys, step=step, file=name, files=files)))
    sites.append(load_site(site_file(truth.to_parquet(), keys, step=step, file="b.parquet")))
    indexed = long(truth).set_index(["station", "time"])
    for table in (
        long(truth),
        long(truth).astype({"station": "category"}).convert_dtypes(dtype_backend="pyarrow"),
        wide(truth),
        wide(truth).set_index("time").rename_axis(None),
        truth,
        truth.reset_index(),
        truth.swaplevel(axis="columns").rename_axis(index=None, columns=[None, None]),
        indexed,
        indexed.rename_axis([None, None]),
    ):
        keys = {"step": step, "lookback": 4, "horizon": 2, "unit": "mm", "totals": ["rain"]}
        sites.append(Site.from_dataframe(shuffled(table), weather=shuffled(weather), **keys))
    for site in sites:
        assert_frame_equal(site.displacement[columns], truth, check_exact=True)
        assert_frame_equal(site.weather, weather, check_exact=True)
        assert (site.stations, site.dated, site.totals) == (sites[0].stations, step == "1D", ("rain",))
        assert_array_equal(site.observations.known, sites[0].observations.known)


def counted(*times):
    return "time,displacement\n" + "".join(f"{time},{n}\n" for n, time in enumerate(times))


@pytest.mark.parametrize(
    ("data", "keys", "times"),
    [
        (counted("2020.9", "2020.10", "2020.11", "2021.1"), "", "2020-09 2020-10 2020-11 2021-01"),
        (counted("2020.1", "2020.9", "2020.1", "2020.12", "2021.1"), "", "2020-01 2020-09 2020-10 2020-12 2021-01"),
        (counted("2020.11", "2020.1", "2020.9", "2020.1"), "", "2020-11 2020-10 2020-09 2020-01"),
        (counted("2020.1", "2020.2"), 'year_fraction = "month"', "2020-01 2020-02"),
        (counted("2021.1", "2021.2"), 'year_fraction = "decimal"', "2021-02-06 2021-03-15"),
        (counted("2020.0014", "2020.0041", "2020.9986"), "", "2020-01-01 2020-01-02 2020-12-31"),
        (counted("2021.0000", "2021.0027", "2021.0055"), "", "2021-01-01 2021-01-02 2021-01-03"),
        (counted("2020.083", "2020.167", "2020.25"), "", "2020-02 2020-03 2020-04"),
        (counted("2021.50000000", "2021.50011416"), "", "2021-07-02T12 2021-07-02T13"),
        (counted("2020-060", "2020-366"), "", "2020-02-29 2020-12-31"),
        ("year,month,displacement\n2020,1,0\n2020,12,1\n", "", "2020-01 2020-12"),
        ("Year,Day,Time,displacement\n2020,60,930,0\n2020,60,2400,1\n", "", "2020-02-29T09:30 2020-03-01"),
        ("year,doy,displacement\n2021,1,0\n2021,1.5,1\n", "", "2021-01-01 2021-01-01T12"),
        ("y,d,displacement\n2021,2,0\n2021,200,1\n", 'time = ["y", "d"]', "2021-01-02 2021-07-19"),
    ],
)
def test_dates_written_as_numbers(load, data, keys, times):
    readings = load(data, f'unit = "mm"\n{keys}', step="1D").observations.table("data")["displacement"]
    assert list(readings.sort_values().index) == [pd.Timestamp(time) for time in times.split()]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", counted("2020.1", "2020.2"), "year_fraction"),
        ("a.csv", "year,doy,displacement\n2021,365,0\n2021,366,1\n", "line 3"),
        ("a.zip", b"PK\3\4 cut short", "cannot be unpacked"),
        ("a.zip", zipped(**{"a.pdf": "?"}), "it has: a.pdf"),
        ("a.csv.gz", gzip.compress(b"time,A\n" * 99, mtime=0)[:-9], "cannot be unpacked"),
        ("a.xlsx", workbook(pd.DataFrame(columns=["time", "A"]), "openpyxl"), "no displacement reading"),
        ("a.parquet", b"PAR1", "does not open as Parquet"),
        ("a.xls", b"time,A\n", "does not open as a workbook"),
    ],
)
def test_what_cannot_be_read_is_named(load, name, content, cause):
    with pytest.raises(SiteError, match=cause):
        load(content, file=name)


@pytest.mark.parametrize("name", ["a.zip", "a.csv.gz"])
def test_an_archive_is_held_to_the_limit_once_unpacked(load, monkeypatch, name):
    text = counted("2024-01-01") + "\n" * 10_000
    monkeypatch.setattr(limits, "MOST_BYTES", 5_000)
    with pytest.raises(SiteError, match="limit"):
        load(zipped(**{"a.csv": text}) if name == "a.zip" else gzip.compress(text.encode()), file=name)


def test_the_files_in_an_archive_are_stations(load):
    archive = zipped(**{"A.csv": counted("2024-01-01"), "B.csv": counted("2024-01-01"), "__MACOSX/._A.csv": "?"})
    assert load(archive, file="a.zip").stations == ["A", "B"]
    assert load(archive, 'unit = "mm"\nmember = "B*"', file="a.zip").stations == ["B"]


def test_a_spreadsheets_rounding_loses_no_row(load):
    times = pd.date_range("2024-01-01", periods=50, freq="30min") + pd.to_timedelta(np.arange(50) % 3 - 1, unit="ms")
    site = load(workbook(pd.DataFrame({"time": times, "A": np.arange(50)}), "openpyxl"), file="a.xlsx", step="30min")
    assert_array_equal(site.displacement.iloc[:, 0], np.arange(50))
    assert_array_equal(site.observations.times, site.times)


def test_tables_side_by_side(load):
    site = load("time,A,,time,B,,time,A\n2024-01-01,1,,2024-01-02,5,,2024-01-03,3\n2024-01-02,2,,,,,,\n", step="1D")
    assert_array_equal(site.displacement, [[1, np.nan], [2, 5], [3, np.nan]])
    with pytest.raises(SiteError, match="time could be any"):
        load("time,A,time,A\n2024-01-01,1,2024-01-02,5\n2024-01-03,2,,\n", step="1D")


def test_covariates_keep_their_units_and_amounts_are_millimetres(load):
    files = {
        "w1.csv": "time,rain (inches),T [°C],vane\n2024-01-01 00:30,1,5,350\n2024-01-01 01:00,1,7,20\n",
        "w2.csv": "time,rain (mm),T [degC],vane\n2024-01-01 02:00,12.7,7,360\n",
    }
    keys = 'unit = "mm"\n[[covariates]]\nfile = "w*.csv"\ntotals = ["rain"]\ndirections = ["vane"]'
    data = counted("2024-01-01 01:00", "2024-01-01 02:00")
    site = load(data, keys, files=files)
    assert site.units == {"rain": "in", "T": "°C"}
    assert_allclose(site.weather, [[2, 6, 5], [0.5, 7, 360]])
    assert_allclose(site.amounts("rain"), [25.4, 25.4, 12.7])
    with pytest.raises(SiteError, match="T is in °F"):
        load(data, keys, files={"w2.csv": files["w2.csv"].replace("degC", "°F")})
