"""Finished trials on disk, so that a comparison that was stopped goes on where it was."""

from __future__ import annotations

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from slopeplug.evaluation.trial import Trial
from slopeplug.output import replacing


def keep_trial(path: Path, trial: Trial) -> None:
    insights = {name: table.to_dict("tight") for name, table in trial.insights.items()}
    with replacing(path) as draft:
        seconds = [trial.fit_seconds, trial.forecast_seconds]
        np.savez(draft, forecasts_mm=trial.forecasts_mm, seconds=seconds, insights=json.dumps(insights))


def recall_trial(path: Path) -> Trial | None:
    """None if it was never kept, or cannot be read: either way the task is run again."""
    try:
        with path.open("rb") as file, np.load(file) as kept:
            tables = json.loads(kept["insights"].item())
            insights = {name: pd.DataFrame.from_dict(table, "tight") for name, table in tables.items()}
            fit_seconds, forecast_seconds = kept["seconds"].tolist()
            return Trial(kept["forecasts_mm"], fit_seconds, forecast_seconds, insights)
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
        return None
