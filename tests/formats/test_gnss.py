"""Each file is made here, in its format's layout, with a planted move of 10 mm north, 20 east and 30 down."""

import pandas as pd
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
    "layout", [{}, {"times": WEEK}, {"clock": None}, {"separator": ","}, {"times": WEEK, "separator": ","}]
)
def test_rtklib(read, form, layout):
    site = read(rtklib(form, **layout), "1s")
    assert site.times[0] == pd.Timestamp("2024-06-24 08:00:00")
    assert_allclose(site.displacement, MOVE, atol=0.2)


@pytest.mark.parametrize(("clock", "utc"), [("UTC", "2024-06-24 08:00:18"), ("JST", "2024-06-23 23:00:18")])
def test_rtklib_clocks(read, clock, utc):
    assert read(rtklib(next(iter(RTKLIB)), clock=clock), "1s").times[0] == pd.Timestamp(utc)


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
    with pytest.raises(SiteError, match="meridian"):
        read(text.replace("4 -112.8", "4 -112.9"), "1D")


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


@pytest.mark.parametrize("text", [PBO_POS, PBO_CSV])
def test_pbo(read, text):
    site = read(text, "1D")
    assert (site.stations, site.times[0]) == (["T001"], pd.Timestamp("2020-01-01"))
    assert_allclose(site.displacement, MOVE, atol=0.1)
    assert site.coordinates.notna().all(axis=None)
