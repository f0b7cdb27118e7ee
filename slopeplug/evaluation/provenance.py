"""What a result depends on: data, settings and code, each reduced to a hash."""

from __future__ import annotations

import hashlib
import platform
from functools import lru_cache
from importlib.metadata import distributions, entry_points
from importlib.util import find_spec
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from slopeplug.evaluation.trial import Plan, Task
from slopeplug.forecasting.creation import resolve_name
from slopeplug.plugin.registry import installation
from slopeplug.site import Site
from slopeplug.site.foresight import ahead


def site_hash(site: Site) -> str:
    """SHA-256 of the readings, weather, coordinates and foresight, with their names and times."""
    digest = hashlib.sha256(repr(site.totals).encode())
    for table in (site.displacement, site.weather, site.coordinates):
        if table is not None:
            digest.update(repr(list(table.columns)).encode())
            digest.update(pd.util.hash_pandas_object(table).to_numpy().tobytes())
    for name in site.foreseen:
        digest.update(repr((name, name in site.covariate_forecasts)).encode())
        digest.update(np.ascontiguousarray(ahead(site, name, site.horizon)).tobytes())
    return digest.hexdigest()


def versions() -> dict[str, str]:
    """Python, every installed distribution, and the source of slopeplug and its plugins.

    A plugin under development changes without its version number doing so.
    """
    sources = {f"{package} (source)": _source_hash(package) for package in _own_packages()}
    return {"python": platform.python_version(), **_distributions(installation()), **sources}


def plan_key(plan: Plan, software: dict[str, str]) -> str:
    sites = [site and site_hash(site) for site in (plan.site, plan.training, plan.scales_from)]
    protocol = plan.site.lookback, plan.site.horizon, plan.site.split, plan.validate_from, plan.calibrated
    return joblib.hash((sites, protocol, plan.refit_every, plan.threads, software))


def task_key(plan: Plan, task: Task) -> str | None:
    """The hash under which a task's trial is stored.

    None for a model whose code is not among the hashed sources, so that its result is never reused.
    """
    if isinstance(task.model, str):
        return joblib.hash((resolve_name(plan.training, task.model), dict(task.settings), task.seed))
    kind = type(task.model)
    values = [one for value in task.model.model_params.values() for one in (value if type(value) is tuple else [value])]
    plain = all(isinstance(value, str | int | float | None) for value in values)
    if plain and kind.__module__.partition(".")[0] in ("darts", *_own_packages()):
        return joblib.hash((kind.__module__, kind.__qualname__, dict(task.model.model_params), task.seed))
    return None


@lru_cache(maxsize=1)
def _distributions(installation: tuple[object, ...]) -> dict[str, str]:
    return dict(sorted((str(about["Name"]), about["Version"]) for about in (one.metadata for one in distributions())))


def _own_packages() -> list[str]:
    return sorted({"slopeplug", *(point.module.partition(".")[0] for point in entry_points(group="slopeplug"))})


def _source_hash(package: str) -> str:
    """Of a package's code and of the files that it ships, such as pretrained weights."""
    spec = find_spec(package)
    folders = (spec and spec.submodule_search_locations) or []
    paths = [path for folder in folders for path in sorted(Path(folder).rglob("*"))]
    files = [path for path in paths if path.is_file() and "__pycache__" not in path.parts]
    files = files or ([Path(spec.origin)] if spec and spec.origin else [])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
