"""Tables as people save them give the clean result, or a message that names the cause."""

import io
import random

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from slopeplug.errors import SiteError

TIMES = pd.date_range("2024-03-12 21:00", periods=5, freq="h")
STATIONS = ["007", "NA", "Süd 北"]
MM = np.round(np.random.default_rng(0).normal(size=(15, 3)) * [2000, 5, 1], 2)
LONG = pd.DataFrame(MM, columns=["north", "east", "up"])
LONG.insert(0, "station", STATIONS * 5)
LONG.insert(0, "time", TIMES.repeat(3))
CLEAN = LONG.to_csv(index=False)
HEADER, *ROWS = CLEAN.splitlines(keepends=True)
WIDE = pd.DataFrame(MM.reshape(5, 9), TIMES.rename("time"), [f"{s}_{a}" for s in STATIONS for a in "NEU"])


def dated(spelling):
    return LONG.to_csv(index=False, date_format=spelling)


def grouped(mark):
    text = LONG.assign(**{axis: LONG[axis].map("{:,.2f}".format) for axis in ("north", "east", "up")})
    return text.to_csv(index=False, sep=";").translate(str.maketrans(",.", mark))


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": LONG.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": LONG.to_csv(index=False, decimal=","),
    "tabs": LONG.to_csv(index=False, sep="\t"),
    "thousands commas": grouped(",."),
    "thousands points": grouped(".,"),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title rows": 'Pit 3, east wall\n"Date:",2024-04-01\nStation,all\n\n' + CLEAN,
    "blank rows and a footer": HEADER + "\n,,,,\n".join(ROWS) + "\n# exported, by hand\nEnd of report\n",
    "units row": HEADER + ",,mm,mm,mm\n" + "".join(ROWS),
    "units twice": "time,station,north (mm),east (mm),up (mm)\n-,-,mm,[mm],-\n" + "".join(ROWS),
    "other headings": "Date Time, Point ID, dN (mm), dE [MM], UP/mm\n" + "".join(ROWS),
    "shuffled and repeated": HEADER + "".join(random.Random(0).sample(ROWS * 2, 30)),
    "two exports joined": CLEAN + CLEAN,
    "station in another case": CLEAN.replace("01:00:00,NA", "01:00:00,na "),
    "row numbers": LONG.to_csv(),
    "day first": dated("%d.%m.%Y %H:%M"),
    "month first": dated("%m/%d/%Y %I:%M:%S %p"),
    "month name": dated("%a %d %b %Y %H:%M"),
    "spreadsheet": dated("%d-%b-%y %H:%M"),
    "compact": dated("%Y%m%dT%H%M%SZ"),
    "Chinese": dated("%Y年%m月%d日 %H:%M"),
    "offset": LONG.assign(time=LONG.time.dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata")).to_csv(),
    "midnight as a date": CLEAN.replace(" 00:00:00", ""),
    "midnight as 24:00": CLEAN.replace("13 00:00:00", "12 24:00"),
    "date and time apart": LONG.assign(date=LONG.time.dt.date, time=LONG.time.dt.time).to_csv(index=False),
    "year, month, day, hour": LONG.drop(columns="time")
    .assign(**{part: getattr(LONG.time.dt, part) for part in ("year", "month", "day", "hour")})
    .to_csv(index=False),
    "wide": WIDE.to_csv(),
    "wide, without a separator": WIDE.to_csv().replace("007_", "007"),
    "wide, with sigmas": WIDE.assign(NA_sigma_N=1.0, NA_N_sigma=1.0, rain=0.5).to_csv(),
    "wide, two header rows": "time,007,,,NA,,,Süd 北,,\n" + ",N,E,U" * 3 + "\n" + WIDE.to_csv(header=False),
}


def assert_clean(site):
    assert site.stations == STATIONS
    assert list(site.times) == list(TIMES)
    np.testing.assert_allclose(site.displacement, MM.reshape(5, 9))


@pytest.mark.parametrize("name", SAVED)
def test_reads_as_saved(load, name):
    assert_clean(load(SAVED[name]))


def test_workbook_skips_a_sheet_of_notes(load):
    book = io.BytesIO()
    with pd.ExcelWriter(book) as writer:
        pd.DataFrame({"About": ["words"]}).to_excel(writer, sheet_name="Read me", index=False)
        LONG.to_excel(writer, sheet_name="Data", index=False, startrow=2, startcol=1)
    assert_clean(load(book.getvalue(), file="data.xlsx"))


def test_a_sheet_or_a_file_to_each_station(load):
    book, files = io.BytesIO(), {}
    with pd.ExcelWriter(book) as writer:
        for station, rows in LONG.set_index("station").groupby("station"):
            rows.to_excel(writer, sheet_name=station, index=False)
            files[f"gnss/{station}_a.csv"] = rows[:3].to_csv(index=False)
            files[f"gnss/{station}_b.csv"] = rows[2:].to_csv(index=False)
    assert_clean(load(book.getvalue(), 'unit = "mm"\nsheet = "*"', file="data.xlsx"))
    assert_clean(load(None, files=files, file="gnss/{station}_*.csv"))
    with pytest.raises(SiteError, match="its sheets are '007'"):
        load(book.getvalue(), file="data.xlsx")


@pytest.mark.parametrize(
    ("data", "keys"),
    [
        (CLEAN.encode("utf-16"), 'encoding = "utf-16"'),
        (CLEAN.encode("gb18030"), 'encoding = "gb18030"'),
        ("".join(ROWS), 'header = ["time", "station", "north", "east", "up"]'),
        (dated("%y/%m/%d %H:%M"), 'date_order = "ymd"'),
        (
            "wann,wo,a,b,c\n" + "".join(ROWS),
            'time = "wann"\nstation_column = "WO"\ncolumns = { up = "c", north = "a", east = "b" }',
        ),
        (
            LONG.assign(time=np.arange(15) // 3 * 60).to_csv(index=False),
            'elapsed = { since = "2024-03-12 21:00", unit = "min" }',
        ),
        (pd.concat([LONG.assign(Q=1), LONG.assign(Q=5, up=99)]).to_csv(index=False), "keep = { q = [1, 2] }"),
        (pd.concat([LONG.assign(up=99), LONG]).to_csv(index=False), 'repeats = "last"'),
    ],
)
def test_refused_until_the_site_file_says_how(load, data, keys):
    with pytest.raises(SiteError, match=r"data\.csv"):
        load(data)
    assert_clean(load(data, f'unit = "mm"\n{keys}'))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("time,displacement\n01/02/2024,1\n02/02/2024,2\n", r"line 2.*'01/02/2024' is ambiguous.*date_order"),
        ("time,displacement\n13/02/2024,1\n02/14/2024,2\n", "ambiguous|one order"),
        ("time,displacement\n2024-02-01,1\n2024-02-30,2\n", r"line 3: '2024-02-30' is not a time"),
        ("time,displacement\n2024-02-01 10:00 EST,1\n", "is not a time"),
        ("time,displacement\n2024.5,1\n", "is a number"),
        ("time,displacement\n2024-02-01,1\n,2\n", "line 3.*no time"),
        ("time,displacement\n2024-02-01,1\n2024-02-02,1O\n", r"line 3: '1O'.*not a number"),
        ('time,displacement\n2024-02-01,"1,250"\n', "ambiguous.*decimal"),
        ("time;displacement\n2024-02-01;1,5\n2024-02-02;1,25\n2024-02-03;1.5\n", "line 4.*decimal mark"),
        ("time,displacement\n2024-02-01,1,5\n", "line 2.*more than the 2 values"),
        ("time,displacement\n2024-02-01,1\n2024-02-02,1,5,6,7\n", "line 3.*more than the 2 values"),
        ("time north east up\n2024-02-01 1 2\n2024-02-02 1 2 3\n", "line 2.*fewer"),
        ("time,displacement\n2024-02-01,1\n2024-02-01,2\n", "different readings.*line 2.*line 3"),
        ("time,displacement (m)\n2024-02-01,1\n", "is in m, but"),
        ("time,station,displacement\n2024-02-01,,1\n", "no station"),
        ("time,north,east,hoch\n2024-02-01,1,2,3\n", "of three axes"),
        ("time,north,north,east,up\n2024-02-01,1,1,2,3\n", "could be any of"),
        ("time,x,y,z\n2024-02-01,1,2,3\n", "which of them is north"),
        ("time,station,target,displacement\n2024-02-01,TS1,P1,1\n", "station could be any"),
        ("time,displacement (mm/day)\n2024-02-01,1\n", "is in mm/day"),
        ("time;displacement\n2024-02-01;1.234\n2024-02-02;987\n", "'1.234' is ambiguous"),
        ("time,A,B\n2024-02-01,1,2\ntime,B,A\n2024-02-02,2,1\n", "line 3: the headings change"),
        (
            "time,Nr,displacement\n" + "".join(f"2024-02-01 10:0{n},{n % 2},{n % 2 * 200 + n}\n" for n in range(8)),
            "several stations.*'Nr'",
        ),
        ("time,displacement\n", "no displacement reading"),
        ("time,A (m),B (mm)\n,mm,-\n2024-02-01,1,2\n", r"'A \(m\)' and the unit 'mm' under it disagree"),
        ("", "empty"),
    ],
)
def test_names_the_cause(load, data, cause):
    with pytest.raises(SiteError, match=cause):
        load(data)


def test_unit_is_never_guessed(load):
    with pytest.raises(SiteError, match="unit of 'north' is not stated"):
        load(CLEAN, "")
    assert_frame_equal(load(CLEAN, 'unit = "in"').displacement, load(CLEAN).displacement * 25.4)
    wide = load("time,Drain 1/cm,MJ10_(m),rain (mm)\n2024-02-01 01:00,2,3,4\n", "")
    assert wide.displacement.iloc[0].droplevel("component").to_dict() == {"Drain 1": 20, "MJ10": 3000}
    by_row = load("time,sensor,value,unit\n2024-02-01 01:00,A,2,cm\n2024-02-01 01:00,B,2,m\n", "")
    assert by_row.displacement.iloc[0].tolist() == [20, 2000]


def test_missing_codes_are_gaps(load):
    cells = ["1", "NAN", "-9999", "-9999.0", "ERR", "555", "INF", "2"]
    data = "time,displacement\n" + "".join(f"2024-02-01 0{hour}:00,{c}\n" for hour, c in enumerate(cells))
    site = load(data, 'unit = "mm"\nmissing = ["ERR", 555]')
    np.testing.assert_array_equal(site.readings("data")["displacement"], [1, *[np.nan] * 6, 2])
    assert "3 cells" in site.notes[0]


def test_a_line_still_being_written_is_left_out(load):
    site = load(CLEAN + "2024-03-13 02:00:00,007,12")
    assert_clean(site)
    assert "stops short" in site.notes[0]
