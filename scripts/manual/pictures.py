"""Run the researcher's tutorial, and save what it shows as the pictures of its page; and draw docs/onset.png."""

import contextlib
import itertools
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import numpy as np

import slopeplug
from slopeplug.warning import replay

NOTEBOOK = Path(__file__).resolve().parents[2] / "docs" / "first-comparison.ipynb"
NUMBERS = itertools.count(1)


def save() -> None:
    plt.savefig(NOTEBOOK.with_name(f"{NOTEBOOK.stem}-{next(NUMBERS)}.png"), dpi=110)
    plt.close()


def draw_onset(days: int = 16) -> None:
    """The last days of a simulated station that is failing, with what the warnings say at its last reading."""
    site = slopeplug.simulate_site(stations=1, failure=True)
    timeline = replay(site).set_index("time").iloc[-24 * days :]
    last, readings_mm = timeline.iloc[-1], site.readings(site.stations[0]).loc[timeline.index].dropna()
    figure, (above, below) = plt.subplots(2, sharex=True, figsize=(8, 5), layout="constrained")
    above.plot(readings_mm.index, np.linalg.norm(readings_mm - readings_mm.iloc[0], axis=1), ".", markersize=2)
    below.plot(1 / timeline.loc[last["onset"] :, "velocity"], ".", markersize=2)
    for axes in (above, below):
        axes.axvline(last["onset"], color="tab:orange", label="Onset")
        axes.axvspan(last["failure_earliest"], last["failure_latest"], color="red", alpha=0.2, label="Failure window")
        axes.axvline(site.failure_time, color="black", linestyle=":", label="True time of failure")
    above.set(ylabel="Displacement (mm)", title="A simulated station")
    below.set(ylabel="Inverse velocity (days/mm)", ylim=0)
    above.legend()
    figure.autofmt_xdate()
    figure.savefig(NOTEBOOK.with_name("onset.png"), dpi=110)
    plt.close(figure)


if __name__ == "__main__":
    draw_onset()
    plt.show, names = save, {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for cell in nbformat.read(NOTEBOOK, 4).cells:
            if cell.cell_type == "code":
                exec(cell.source, names)
    print(names["comparison"].scores[["model", "mae", "skill", "verdict", "coverage"]])
