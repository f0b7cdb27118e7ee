"""Campbell Scientific's TOA5 tables: a line about the logger, then field names, units and processing."""

from __future__ import annotations

import csv
import re

from slopeplug.site import DataFile, Reader, Table

SIGNATURE = re.compile(r'"?TOA5"?([,;\t])')
FP2_OVERFLOW = 7999


class TOA5Reader(Reader):
    """The file names no zone, so the source's or the site's applies. Totalised fields are totals."""

    def recognises(self, file: DataFile) -> bool:
        return bool(SIGNATURE.match(file.head[0]))

    def read(self, file: DataFile) -> Table:
        signature = SIGNATURE.match(file.head[0])
        if not signature or len(file.head) < 4:
            raise file.error('a TOA5 table starts with "TOA5", and has four lines of header.')
        logger, fields, units, processing = csv.reader(file.head[:4], delimiter=signature[1])
        if not len(fields) == len(units) == len(processing):
            raise file.error("its lines of field names, units and processing differ in length.", 2)
        names = [
            f"{field} ({unit})" if unit not in ("", "TS", "RN") else field
            for field, unit in zip(fields, units, strict=True)
        ]
        rows = file.rows(names, skip=4, separator=signature[1], text=["TIMESTAMP"], comment='"TOA5"')
        rows = rows.drop(columns="RECORD", errors="ignore")
        totals = tuple(name for name, how in zip(names, processing, strict=True) if how == "Tot")
        return Table(rows.mask(rows.isin([FP2_OVERFLOW])), station=logger[1] or None, totals=totals)
