"""Each file is made here, in its format's layout, with a planted move of 10 mm north, 20 east and 30 down."""

import pandas as pd
import pymap3d
import pytest
from numpy.testing import assert_allclose

from slopeplug.errors import SiteError

MOVE = [[0, 0, 0], [10, 20, -30]]
# On the equator at the prime meridian, up is x, east is y and north is z.
RTKLIB = {
    "latitude(deg) longitude(deg) height(m)": ("0.100000000 0.000000000 5.0000", "0.100000090 0.000000180 4.9700"),
    "latitude(d'\") longitude(d'\") height(m)": (
        "-0 06 00.00033 -0 00 00.00065 5.0000",
        "-0 06 00.00000 0 00 00.00000 4.9700",
    ),
    "x-ecef(m) y-ecef(m) z-ecef(m)": ("6378130.0000 10.0000 11000.0000", "6378129.9700 10.0200 11000.0100"),
    "e-baseline(m) n-baseline(m) u-baseline(m)": ("35.0000 136.0000 5.0000", "35.0200 136.0100 4.9700"),
}
CALENDAR = ("2024/06/24 08:00:18.000", "2024/06/24 08:00:19.000")
WEEK = ("2320 115218.000", "2320 115219.000")
TAIL = "9 0.0024 0.0024 0.0069 0.0008 -0.0013 -0.0024 0.00 12.0"


def rtklib(form, times=CALENDAR, clock="GPST", quality=(1, 1), separator="  "):
    heading = f"% program : RTKPOST\n%\n%  {clock} {form} Q ns sdn(m) sde(m) sdu(m)\n" if clock else ""
    rows = [f"{position} {q} {TAIL}".replace(" ", separator) for position, q in zip(RTKLIB[form], quality, strict=True)]
    times = [time if ":" in time else time.replace(" ", separator) for time in times]
    return heading + "".join(f"{time}{separator}{row}\n" for time, row in zip(times, rows, strict=True))


@pytest.mark.parametrize("form", RTKLIB)
@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"times": WEEK},
        {"times": ("2320 115218", "2320 115219"), "clock": None},
        {"clock": None},
        {"separator": ","},
        {"times": WEEK, "separator": ","},
    ],
)
def test_rtklib(read, form, layout):
    site = read(rtklib(form, **layout), "1s")
    assert site.times[0] == pd.Timestamp("2024-06-24 08:00:00")
    assert_allclose(site.displacement, MOVE, atol=0.2)


@pytest.mark.parametrize(("clock", "utc"), [("UTC", "2024-06-24 08:00:18"), ("JST", "2024-06-23 23:00:18")])
def test_rtklib_clocks(read, clock, utc):
    assert read(rtklib(next(iter(RTKLIB)), clock=clock), "1s").times[0] == pd.Timestamp(utc)


GEODETIC, _, _, BASELINE = RTKLIB


def test_rtklib_runs_appended_on_another_clock_and_form(read):
    x, y, z = pymap3d.geodetic2ecef(0.10000009, 0.00000018, 4.97)
    place = f"% UTC x-ecef(m)\n2320 115204.000 {x:.4f} {y:.4f} {z:.4f} 1 {TAIL}\n"
    later = rtklib(GEODETIC, ("2024/06/24 17:00:02.000", "2024/06/24 17:00:03.000"), "JST")
    site = read(rtklib(GEODETIC) + later + place, "1s", "missing = []")
    assert list(site.times) == list(pd.date_range("2024-06-24 08:00", periods=5, freq="s"))
    assert_allclose(site.displacement, [*MOVE, *MOVE, MOVE[1]], atol=0.2)
    with pytest.raises(SiteError, match="line 9: baselines and positions are mixed"):
        read(rtklib(GEODETIC) + rtklib(BASELINE, ("2024/06/24 08:00:20", "2024/06/24 08:00:21")), "1s")


def test_rtklib_takes_out_a_change_of_height_datum(read):
    def run(datum, second, height):
        return (
            f"% (lat/lon/height=WGS84/{datum},Q=1:fix)\n%  UTC {GEODETIC}\n"
            f"2024/06/24 08:00:0{second} 0.100000000 0.0000000{second}0 {height} 1 {TAIL}\n"
        )

    text = run("ellipsoidal", 0, 54.5) + run("geodetic", 1, 5.0) + run("geodetic", 2, 4.97)
    site = read(text, "1s", "missing = []")
    assert_allclose(site.displacement, [[0, 0, 0], [0, 1.1, 0], [0, 2.2, -30]], atol=0.1)
    assert "from the ellipsoid to the geoid" in site.notes[0]
    logged = read(
        text,
        "1s",
        '[[events]]\nkind = "offset"\nstation = "file"\ntime = 2024-06-24 08:00:01\nsize_mm = [0, 0, -49490]',
    )
    assert_allclose(logged.readings("file")["up"], [0, -10, -40], atol=0.1)


@pytest.mark.parametrize("base", ["0.010000000 0.000000000 0.0000", "0 00 36.00000 0 00 00.00000 0.0000"])
def test_rtklib_baselines_start_at_their_base(read, tmp_path, base):
    (tmp_path / "far.pos").write_text(f"% ref pos : {base}\n" + rtklib(BASELINE))
    site = read("% ref pos : 0.0 0.0 0.0\n" + rtklib(BASELINE), "1s", '[[displacement]]\nfile = "far.pos"')
    assert_allclose(site.coordinates.loc["far"] - site.coordinates.loc["file"], [0, 1105.74, 0], atol=0.2)


def test_rtklib_leaves_out_float_solutions_unless_asked(read):
    text = rtklib(next(iter(RTKLIB)), quality=(1, 2))
    site = read(text, "1s")
    assert len(site.times) == 1 and "Q is not 1 or 6" in site.notes[0]
    assert len(read(text, "1s", "keep = { Q = [1, 2] }").times) == 2


@pytest.mark.parametrize("place", ["", " 38.6235 -112.8438 1687.3"])
def test_tenv3(read, place):
    sigmas = f"0.18 0.001 0.001 0.004 0.1 -0.5 0.04{place}"
    text = (
        "site YYMMMDD yyyy.yyyy __MJD week d reflon _e0(m) __east(m) ____n0(m) _north(m) u0(m) ____up(m)\n"
        f"TEST 20JAN01 2020.0014 58849 2086 3 -112.8 -3815 -0.010 4276712 0.995 1687 0.010 {sigmas}\n"
        f"TEST 20JAN02 2020.0041 58850 2086 4 -112.8 -3814 -0.990 4276712 1.005 1686 0.980 {sigmas}\n"
    )
    site = read(text, "1D")
    assert (site.stations, site.times[0]) == (["TEST"], pd.Timestamp("2020-01-01"))
    assert_allclose(site.displacement, MOVE, atol=1e-5)
    assert site.coordinates.notna().all(axis=None)


def test_tenv3_across_two_meridians(read):
    """On the equator a tenth of a degree is 11,131.949 m."""
    line = "TEST 20JAN0{0} 2020.0014 5884{0} 2086 3 {1} 0 0.0 10 0.0 0.18 0.001 0.001 0.004 0.1 -0.5 0.04\n"
    site = read(line.format(1, "30.0 5565 0.970") + line.format(2, "30.1 -5565 -0.959"), "1D")
    assert_allclose(site.displacement, [[0, 0, 0], [0, 20, 0]], atol=0.1)


def test_tenv3_places_come_from_the_positions_and_not_from_the_last_columns(read):
    line = "{} 20JAN01 2020.0014 58849 2086 3 {} 0.0 10 0.0 0.18 0.001 0.001 0.004 0.1 -0.5 0.04 0.0002 0.0003 0.001\n"
    site = read(line.format("AAAA", "30.0 5500 0.0 0") + line.format("BBBB", "30.1 -5331 -0.949 400"), "1D")
    assert_allclose(site.coordinates.loc["BBBB"], [300, 400, 0], atol=0.05)


PBO_POS = """PBO Station Position Time Series. Reference Frame : NAM14
Format Version: 1.1.0
4-character ID: T001
End Field Description
*YYYYMMDD HHMMSS JJJJJ.JJJJ X Y Z Sx Soln
 20200101 120000 58849.5000 6378130.00000 10.00000 11000.00000 0.005 final
 20200102 120000 58850.5000 6378129.97000 10.02000 11000.01000 0.005 rapid
"""
PBO_CSV = """PBO Station Position Time Series.
Format Version, 1.2.0
4-character ID, T001
Reference position, 48.06 North Latitude, -124.14 East Longitude, 284.6 meters elevation
Date, North (mm), East (mm), Vertical (mm), North Std. Deviation (mm), Quality,\x20
2020-01-01,0.00, 0.00, 0.00, 4.71, final,
2020-01-02,10.00, 20.00, -30.00, 1.85, rapid,
"""


@pytest.mark.parametrize("text", [PBO_POS, PBO_POS.replace("120000", "115945"), PBO_CSV])
def test_pbo(read, text):
    site = read(text, "1D")
    assert (site.stations, site.times[0]) == (["T001"], pd.Timestamp("2020-01-01"))
    assert_allclose(site.displacement, MOVE, atol=0.1)
    assert site.coordinates.notna().all(axis=None)


@pytest.mark.parametrize("written", [("07:59:42", "08:00:12"), ("08:00:00", "08:00:30")], ids=["UTC", "GPS"])
def test_rtklib_without_a_header_shows_its_clock_by_the_leap_seconds(read, written):
    times = [f"2024/06/24 {time}.000" for time in written]
    site = read(rtklib("latitude(deg) longitude(deg) height(m)", times, clock=None), "30s", "station = 'A'")
    assert site.observations.times[0] == pd.Timestamp("2024-06-24 07:59:42")
