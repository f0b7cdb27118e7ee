"""Finished trials on disk, so that a comparison that was stopped goes on where it was."""

from __future__ import annotations

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from slopeplug.evaluation.trial import Trial
from slopeplug.forecasting.contract import Insight
from slopeplug.output import replacing


def keep_trial(path: Path, trial: Trial) -> None:
    arrays: Any = {name: value for name, value in vars(trial).items() if isinstance(value, np.ndarray)}
    rest = {name: value for name, value in vars(trial).items() if name not in arrays}
    rest["insights"] = [one._replace(table=one.table.to_dict("tight")) for one in trial.insights]
    with replacing(path) as draft:
        np.savez(draft, **arrays, rest=json.dumps(rest, default=str))


def recall_trial(path: Path) -> Trial | None:
    """A stored trial; or None if it was never kept or cannot be read, so that the task is run again."""
    try:
        with path.open("rb") as file, np.load(file) as kept:
            rest = json.loads(kept["rest"].item())
            rest["insights"] = [
                one._replace(table=pd.DataFrame.from_dict(one.table, "tight"), time=one.time and pd.Timestamp(one.time))
                for one in map(Insight._make, rest["insights"])
            ]
            return Trial(**{name: kept[name] for name in kept.files if name != "rest"}, **rest)
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
        return None
