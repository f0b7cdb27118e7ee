"""Open-Meteo's CSV export: the location, then a block of rows for each time step that was asked for."""

from __future__ import annotations

import csv
import io
import re

import pandas as pd

from slopeplug.site import DataFile, Reader, Table

SIGNATURE = re.compile(r"(location_id,)?latitude,longitude,elevation,utc_offset_seconds")
HEADING = re.compile(r"(location_id,)?time,")
TOTAL = re.compile(
    r"(precipitation|rain|showers|snowfall|et0_fao_evapotranspiration)(_sum|_water_equivalent)? \("
)


class OpenMeteoReader(Reader):
    """Times keep to the one offset in the header, whatever the named zone's clocks did."""

    def recognises(self, file: DataFile) -> bool:
        return bool(SIGNATURE.match(file.head[0]))

    def read(self, file: DataFile) -> Table:
        with file.open() as stream:
            lines = [line.rstrip("\n") for line in stream]
        ends = [at for at, line in enumerate([*lines, ""]) if not line.strip(", ")]
        offsets = {int(place["utc_offset_seconds"]) for place in csv.DictReader(lines[: ends[0]])}
        if len(offsets) != 1:
            raise file.error("its locations are in different zones. Export them one at a time, or in GMT.")
        starts = [at for at, line in enumerate(lines) if HEADING.match(line)]
        if not starts:
            raise file.error("it has no block of rows with a time column.")
        blocks = [
            (start, [line for line in lines[start:stop] if line])
            for start, stop in zip(starts, [*starts[1:], len(lines)], strict=True)
        ]
        start, block = max(blocks, key=lambda pair: len(pair[1]))
        rows = pd.read_csv(io.StringIO("\n".join(block)), index_col=False)
        rows.index += start + 2
        if "location_id" in rows and not file.source.keep:
            if rows["location_id"].nunique() > 1:
                raise file.error("it holds several locations. Choose one, as in keep = { location_id = 0 }.")
            rows = rows.drop(columns="location_id")

        offset_s = offsets.pop()
        if pd.api.types.is_numeric_dtype(rows["time"]):
            rows["time"] = pd.to_datetime(rows["time"] + offset_s, unit="s")
            if len(rows) > 1 and rows["time"].diff().iloc[1] == pd.Timedelta(days=1):
                rows["time"] = rows["time"].dt.strftime("%Y-%m-%d")
        hours, minutes = divmod(abs(offset_s) // 60, 60)
        return Table(
            rows,
            timezone=f"UTC{'-' if offset_s < 0 else '+'}{hours:02}:{minutes:02}",
            totals=tuple(filter(TOTAL.match, rows.columns)),
            notes=("only its longest block of rows was read.",) * (len(blocks) > 1),
        )
