"""The memory of one watcher over many cycles, on a simulated pit that runs to failure.

python benchmarks/watching.py [--quick]
"""

import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import typer
from measuring import peak_mb

from slopeplug import simulate_site
from slopeplug.monitoring.watcher import Watcher
from slopeplug.site import write_site
from slopeplug.spelling import iso_utc
from slopeplug.warning import EXAMPLE_RULES


def main(quick: bool = False) -> None:
    """The cycles go round the last 100 hours, so that the record does not grow. Every message waits, and is retried."""
    site = simulate_site(stations=1, days=15, lookback=24, horizon=6, failure=True)
    cycles = 2 if quick else 1000
    with tempfile.TemporaryDirectory() as folder:
        site_file = write_site(replace(site, warning_settings=EXAMPLE_RULES), folder)
        os.environ.pop("NOBODY", None)
        site_file.write_text(site_file.read_text() + '\n[[notify]]\nurl = "${NOBODY}"\n')
        with Watcher(site_file, Path(folder, "out"), "drift", 600, once=True) as watcher:
            watcher.cycle(iso_utc(site.times[-100]))
            for done in range(1, cycles + 1):
                cycle = watcher.cycle(iso_utc(site.times[done % 100 - 100]))
                assert cycle.run.state == "ok", cycle
                if quick or done % 200 == 0:
                    print(f"{done:4} cycles: peak {peak_mb():.1f} MiB, {time.process_time():.0f} CPU s", flush=True)


if __name__ == "__main__":
    typer.run(main)
