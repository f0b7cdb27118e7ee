"""A reader returns a file's rows under plain headings. Zones, units, gaps and the grid are handled for it."""

import json

import pandas as pd

from slopeplug.site import DataFile, Reader, Table


class CrackmeterReader(Reader):
    """A header line that names the instrument and its zone, then one JSON object a reading."""

    def recognises(self, file: DataFile) -> bool:
        return file.head[0].startswith('{"crackmeter"')

    def read(self, file: DataFile) -> Table:
        with file.open() as text:
            header, *readings = (json.loads(line) for line in text if line.strip())
        if not readings:
            raise file.error("it has a header but no readings.")
        rows = pd.DataFrame(readings).rename(columns={"at": "time", "opening_cm": "displacement (cm)"})
        return Table(rows[["time", "displacement (cm)"]], station=header["crackmeter"], timezone=header["zone"])
