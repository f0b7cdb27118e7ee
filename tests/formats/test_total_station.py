import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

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
