"""Finished trials on disk, so that a comparison that was stopped goes on where it was."""

from __future__ import annotations

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from slopeplug.evaluation.trial import Trial
from slopeplug.forecasting.contract import Insight
from slopeplug.output import replacing


def keep_trial(path: Path, trial: Trial) -> None:
    insights = [one._replace(table=one.table.to_dict("tight")) for one in trial.insights]
    with replacing(path) as draft:
        rest = [trial.fit_seconds, trial.forecast_seconds, insights, trial.note]
        rest += [trial.parameters, trial.training_steps]
        np.savez(draft, forecasts_mm=trial.forecasts_mm, rest=json.dumps(rest, default=str))


def recall_trial(path: Path) -> Trial | None:
    """None if it was never kept, or cannot be read: either way the task is run again."""
    try:
        with path.open("rb") as file, np.load(file) as kept:
            fit_seconds, forecast_seconds, insights, note, *effort = json.loads(kept["rest"].item())
            restored = [
                one._replace(table=pd.DataFrame.from_dict(one.table, "tight"), time=one.time and pd.Timestamp(one.time))
                for one in map(Insight._make, insights)
            ]
            return Trial(kept["forecasts_mm"], fit_seconds, forecast_seconds, restored, note, "", *effort)
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
        return None
