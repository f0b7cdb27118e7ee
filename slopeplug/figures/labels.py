"""What figures and tables call each score, and how they tell the models apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from slopeplug.errors import SlopeplugError
from slopeplug.figures.chart import Style, palette

if TYPE_CHECKING:
    from slopeplug.evaluation import Comparison

Names = str | Sequence[str] | None
HEADINGS = {
    "mae": "MAE (mm)",
    "rmse": "RMSE (mm)",
    "r2": "R2",
    "smape": "sMAPE (%)",
    "skill": "Skill",
    "coverage": "Coverage",
    "width": "Width (mm)",
    "interval_score": "Interval score (mm)",
    "n": "Cells",
    "pinball": "Pinball loss (mm)",
    "parameters": "Parameters",
    "training_steps": "Training steps",
    "avg_mae": "Average MAE (mm)",
    "avg_rmse": "Average RMSE (mm)",
    "avg_r2": "Average R2",
    "avg_skill": "Average skill",
    "observed_sd": "Observed SD (mm)",
    "observed_range": "Observed range (mm)",
    "mae_over_sd": "MAE / SD (%)",
    "rmse_over_sd": "RMSE / SD (%)",
    "mae_over_range": "MAE / range (%)",
}
REFERENCE_STYLES = {"persistence": Style("#555555", "dot"), "drift": Style("#a8a8a8", "dash")}
TIME, DISPLACEMENT = "Time (UTC)", "Displacement (mm)"


def names_of(given: str | Sequence[str], what: str) -> list[str]:
    """One name or several, as a list that is not empty."""
    if not (names := [given] if isinstance(given, str) else list(dict.fromkeys(given))):
        raise SlopeplugError(f"Name at least one {what}.")
    return names


def metrics_of(given: str | Sequence[str], offered: Sequence[str]) -> list[str]:
    """The scores asked for, refused unless each is among the columns `offered`."""
    metrics, known = names_of(given, "metric"), [name for name in HEADINGS if name in offered]
    if unknown := [name for name in metrics if name not in known]:
        raise SlopeplugError(f"This figure has no metric '{unknown[0]}'. It has: {', '.join(known)}.")
    return metrics


def model_styles(comparison: Comparison, labels: Sequence[str]) -> list[Style]:
    """Each model's style, which is the same in every figure of a comparison."""
    free = palette()
    styles = {label: REFERENCE_STYLES.get(label) or next(free) for label in comparison.chosen()}
    return [styles[label] for label in labels]
