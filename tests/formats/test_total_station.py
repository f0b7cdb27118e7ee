import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from slopeplug.errors import SiteError

HEADER = (
    "Point ID;Time;Hz [dms];D [m];Av Temp [°C];Target Easting [m];Target Northing [m];Target Elevation [m];"
    "Station Easting [m];Station Northing [m];Station Height [m]\r\n"
)
SHOTS = [
    ("Süd 1", "00:10", "500100.0000;9000200.0000;80.0000"),
    ("007", "00:11", "0;0;0"),
    ("Süd 1", "01:10", "500100.0190;9000200.0100;79.9700"),
    ("Süd 1", "01:10", "0.0000;0.0000;0.0000"),
    ("Süd 1", "01:10", "500100.0210;9000200.0100;79.9700"),
    ("007", "01:12", "500400.0000;9000600.0000;90.0000"),
    ("007", "02:12", "Prism not found;;"),
]
EXPORT = HEADER + "".join(
    f"{name};03.04.2024 {time};12° 34' 56.7\";350.1;21;{target};500000;9000000;100\r\n" for name, time, target in SHOTS
)


@pytest.mark.parametrize(
    "content",
    [
        EXPORT.encode("cp1252"),
        EXPORT.encode("utf-8-sig"),
        EXPORT.replace(" [m]", ""),
        EXPORT.replace(".", ",").replace(",04,", ".04."),
    ],
)
def test_an_export_loads_without_keys(read, content):
    site = read(content, "1h")
    assert (site.stations, site.times[0]) == (["007", "Süd 1"], pd.Timestamp("2024-04-03 01:00"))
    assert_allclose(site.displacement, [[np.nan] * 3 + [0, 0, 0], [0, 0, 0, 10, 20, -30]], atol=1e-4)
    assert_allclose(site.coordinates.loc["007"], [500400, 9000600, 90])
    assert "3 missed shots" in site.notes[0]


def test_the_instrument_in_the_export_orients_the_references(read):
    turn = np.radians(10 / 3600)
    rows = [
        f"{name};03.04.2024 0{hour}:10;;;;{5e5 + metres * hour * turn:.6f};{9e6 + metres};100;5e5;9e6;100\r\n"
        for hour in (0, 1)
        for name, metres in (("R1", 500), ("R2", 510), ("P", 250))
    ]
    site = read(HEADER + "".join(rows), "1h", top='reference = ["R1", "R2"]\n')
    assert_allclose(site.correction["rotation_arcsec"], [0, 10], atol=0.01)
    assert_allclose(site.displacement, 0, atol=0.01)


@pytest.mark.parametrize("dates", [("03/04/2024", "04/04/2024"), ("04/03/2024", "04/04/2024")], ids=["dmy", "mdy"])
def test_the_order_of_a_date_with_slashes_is_told_at_midnight_or_asked(read, dates):
    def export(*times):
        shots = (f"P;{date} {time};;;;5e5;9e6;100;;;\r\n" for date, time in zip(dates, times, strict=True))
        return HEADER + "".join(shots)

    assert read(export("23:00", "01:00"), "1h", "station = 'P'").times[0] == pd.Timestamp("2024-04-03 23:00")
    with pytest.raises(SiteError, match="date_order"):
        read(export("10:00", "10:00"), "1h")
