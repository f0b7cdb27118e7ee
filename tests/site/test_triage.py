"""`init` makes no station of weather, water or housekeeping, loses no station, and asks where it cannot tell."""

import zipfile

import numpy as np
import pandas as pd
import pytest

from slopeplug.site import load_site
from slopeplug.site.inspection.draft import draft_site

DAYS = pd.date_range("2024-01-01", periods=30, name="time")


def table(*headings):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(30, len(headings))).round(2), DAYS, list(headings))


@pytest.fixture
def drafted(tmp_path):
    """The site that the draft of these files gives as it stands, beside one sure station, and its questions."""

    def draft(**files):
        table("Z9 (mm)").to_csv(tmp_path / "z.csv")
        for name, content in files.items():
            content.to_csv(tmp_path / f"{name}.csv")
        draft = draft_site([tmp_path], tmp_path, unit="mm")
        (tmp_path / "site.toml").write_text(draft.text, encoding="utf-8")
        site = load_site(tmp_path / "site.toml")
        return [name for name in site.stations if name != "Z9"], site, " ".join(draft.questions)

    return draft


@pytest.mark.parametrize(
    ("headings", "stations", "covariates", "asked"),
    [
        ("A1/mm,A2/mm,RWL/m,GWL/m", "A1,A2", 2, ""),
        ("A1 (mm),Reservoir level (m),Air temperature,BattV,T1 (°C)", "A1", 3, ""),
        ("BattV_Min (Volts),AirTC_Avg (Deg C),RH (%),WS_ms_Avg (meters/second),Rain_mm_Tot (mm)", "", 4, ""),
        ("GPS_24H,B1_Displacement,B1_Piezometer,Precipitation", "B1,GPS_24H", 2, ""),
        ("E1,Rain Gully,Head Scarp,Water Tank,Rain Gauge", "E1,Head Scarp,Rain Gully,Water Tank", 1, ""),
        ("A1 (mm),A2 (mm),A3", "A1,A2,A3", 0, ""),
        ("G1_N,G1_E,G1_U,G2_N,G2_E,Crack 1", "Crack 1,G1,G2", 0, ""),
        ("G1_N,G1_E,G1_U,Piezo 2_N,Piezo 2_E,Piezo 2_U", "G1,Piezo 2", 0, ""),
        ("A1,A2,reservoir,T", "A1,A2", 2, "'reservoir', 'T'"),
        ("A1 (mm),A2 (mm),Lugano (m)", "A1,A2", 1, "'Lugano (m)'"),
        ("A1,A2,H", "A1,A2", 1, "'H'"),
        ("A1,rain,temp", "A1", 2, "'A1'"),
        ("rain,temp,Globalstrahlung", "", 3, "'Globalstrahlung'"),
        ("level (m)", "", 1, "'level (m)'"),
        ("A1,A2,A2,rain,rain,temp", "A1", 1, "several columns are named 'A2'"),
    ],
)
def test_columns_are_sorted_by_heading_and_unit(drafted, headings, stations, covariates, asked):
    found, site, questions = drafted(data=table(*headings.split(",")))
    assert (",".join(found), site.weather.shape[1]) == (stations, covariates)
    assert asked in questions and bool(asked) == bool(questions)


def test_a_late_instrument_is_a_station(drafted):
    late = table("A1", "A2")
    late.iloc[:28, 1] = np.nan
    assert drafted(data=late)[0] == ["A1", "A2"]


def test_weather_files_with_vague_headings_or_a_position(drafted):
    placed = table("temperature").assign(latitude=46.5, longitude=8.0, elevation=900)
    stations, site, _ = drafted(rain=table("value"), met=placed, piezometers=table("P1", "P2"))
    assert (stations, sorted(site.weather), site.totals) == ([], ["P1", "P2", "rain", "temperature"], ("rain",))


def test_a_long_table_of_all_kinds_of_sensor(drafted):
    units = {"A1": "mm", "T4": "degC", "RWL": "m", "Rain": "in", "Battery": "V"}
    rows = table(*units).rename_axis(columns="sensor").stack().rename("value").reset_index("sensor")
    stations, site, _ = drafted(data=rows.assign(unit=rows["sensor"].map(units)))
    assert (stations, site.units, site.totals) == (["A1"], {"T4": "degC", "RWL": "m", "Rain": "in"}, ("Rain",))


def test_a_scratch_sheet_or_a_bad_member_costs_only_itself(drafted, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        table("A1").to_excel(book, sheet_name="Readings")
        table("a", "b").to_excel(book, sheet_name="Scratch", index=False, header=False)
    with zipfile.ZipFile(tmp_path / "more.zip", "w") as archive:
        archive.writestr("B1.csv", table("displacement").to_csv())
        archive.writestr("notes.txt", "Ring about the gauge.")
    assert drafted()[0] == ["A1", "B1"]
