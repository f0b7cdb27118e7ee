"""The researcher's tutorial, run from its notebook. test_reference.py holds the notebook to the page."""

from pathlib import Path

import matplotlib.pyplot as plt
import nbformat

NOTEBOOK = Path(__file__).parents[2] / "docs" / "first-comparison.ipynb"


def test_the_notebook_runs_and_its_default_model_beats_persistence(monkeypatch):
    notebook, names, shown = nbformat.read(NOTEBOOK, 4), {}, []
    nbformat.validate(notebook)
    monkeypatch.setattr(plt, "show", lambda: (shown.append(plt.gcf().axes), plt.close()))
    for cell in notebook.cells:
        if cell.cell_type == "code":
            exec(cell.source, names)
    scores = names["comparison"].scores.set_index("model")
    assert scores["mae"].notna().all() and scores["skill"]["auto"] > 0
    assert len(shown) == 2 and all(axes[0].lines for axes in shown)
    assert "Simulated data" in Path("results/report.html").read_text(encoding="utf-8")
