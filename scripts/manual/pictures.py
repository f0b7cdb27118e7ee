"""Run the researcher's tutorial, and save what it shows as the pictures of its page."""

import contextlib
import itertools
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat

NOTEBOOK = Path(__file__).resolve().parents[2] / "docs" / "first-comparison.ipynb"
NUMBERS = itertools.count(1)


def save() -> None:
    plt.savefig(NOTEBOOK.with_name(f"{NOTEBOOK.stem}-{next(NUMBERS)}.png"), dpi=110)
    plt.close()


if __name__ == "__main__":
    plt.show, names = save, {}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for cell in nbformat.read(NOTEBOOK, 4).cells:
            if cell.cell_type == "code":
                exec(cell.source, names)
    print(names["comparison"].scores[["model", "mae", "skill", "p_persistence", "coverage"]])
