"""Model folders: `model.json`, and a safetensors file each for the model and its calibration. Nothing is code.

Each array file is named for its content, and `model.json` is replaced last. So a crash leaves either the old model
or the new one.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import uuid
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import safetensors.numpy
from pydantic import BaseModel, StringConstraints

from slopeplug.errors import ModelError, PluginError
from slopeplug.forecasting.calibration import CalibratedForecaster, RecordedForecasts
from slopeplug.forecasting.contract import State
from slopeplug.forecasting.creation import create_model, untrained
from slopeplug.forecasting.forecaster import SiteForecaster
from slopeplug.forecasting.trained import TrainedModel
from slopeplug.output import replacing, write_text
from slopeplug.site import Site

FORMAT = 2
MANIFEST = "model.json"
ARRAY_FILES = f"arrays-{'[0-9a-f]' * 16}.safetensors"
SHARED = ("name", "registered_name", "settings", "step", "horizon", "newest_reading")
"""What a manifest and a `TrainedModel` hold alike."""
RECORDED = "rehearsal_mm"
"""Format 1 keeps the calibration's forecasts among the model's arrays, under this name."""


class Fit(BaseModel):
    """The saved form of a `SiteForecaster`, less its arrays."""

    trained_until: datetime
    """In UTC."""
    instruments: list[tuple[str, ...]]
    """The components of each kind of station. Each kind has a model, and their states are nested in this order."""
    facts: dict[str, Any]
    arrays_sha256: Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]


class Manifest(Fit):
    """The content of model.json."""

    format: int
    written_by: str
    name: str
    registered_name: str
    settings: dict[str, Any]
    step: str
    horizon: int
    columns: list[tuple[str, str]]
    newest_reading: datetime | None = None
    calibration: Fit | None = None


def check_destination(folder: Path) -> None:
    """Refuse a path that is neither new, an empty folder nor a saved model."""
    if folder.exists() and not (folder.is_dir() and (any(folder.glob(ARRAY_FILES)) or not any(folder.iterdir()))):
        raise ModelError(f"{folder} exists and is not a saved model, so it is left alone. Name a new folder.")


def check_savable(site: Site, name: str) -> None:
    """Refuse, before it is trained, a model that could not then be saved."""
    if not untrained(site, name).savable:
        raise ModelError(
            f"'{name}' is or holds a stock Darts model, which cannot be saved without a pickle. "
            f"`slopeplug forecast --model {name}` fits it afresh each time."
        )


def save_model(model: TrainedModel, folder: str | os.PathLike) -> None:
    """Write a trained model to a folder, whole or not at all.

    Parameters
    ----------
    model
        From `TrainedModel.train`.
    folder
        A new or empty folder, or a saved model to replace.
    """
    folder = Path(folder)
    check_destination(folder)
    manifest, files = _encode(model)
    if folder.exists():
        _write(folder, manifest, files)
        return
    draft = folder.with_name(f".{uuid.uuid4().hex}")
    try:
        _write(draft, manifest, files)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def load_model(folder: str | os.PathLike) -> TrainedModel:
    """A saved model. It is rebuilt by its registered name, and only from JSON values and arrays.

    Parameters
    ----------
    folder
        As `save_model` or `slopeplug train` wrote it, in any release so far.

    Returns
    -------
    TrainedModel
        The model, for `make_outlook`.
    """
    folder = Path(folder)
    manifest = _read_manifest(folder)
    fits = [manifest] if manifest.calibration is None else [manifest, manifest.calibration]
    contents = [_read_arrays(folder, fit.arrays_sha256) for fit in fits]
    try:
        return _decode(manifest, *map(safetensors.numpy.load, contents))
    except (ModelError, PluginError) as error:
        raise ModelError(f"The model in {folder} cannot be rebuilt. {error}") from error
    except (LookupError, RuntimeError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise _damaged(folder, f"its contents do not make a '{manifest.registered_name}' ({error!r})") from error


def _encode(model: TrainedModel) -> tuple[Manifest, dict[str, bytes]]:
    """The manifest, and the array files by name."""
    files = {}

    def described(forecaster: SiteForecaster, **more: np.ndarray) -> dict[str, Any]:
        facts, arrays = State.nested([fitted.export_state() for fitted in forecaster.models.values()])
        content = safetensors.numpy.save({name: np.asarray(one, order="C") for name, one in (arrays | more).items()})
        checksum = hashlib.sha256(content).hexdigest()
        files[_arrays_file(checksum)] = content
        fit = {"trained_until": forecaster.trained_until, "instruments": list(forecaster.models), "facts": facts}
        return fit | {"arrays_sha256": checksum}

    copy = model.forecaster.calibration
    manifest = Manifest(
        format=FORMAT,
        written_by=f"slopeplug {version('slopeplug')}",
        columns=list(model.columns),
        calibration=Fit(**described(copy)) if isinstance(copy, SiteForecaster) else None,
        **{name: getattr(model, name) for name in SHARED},
        **described(model.forecaster.final, **{RECORDED: copy.moves_mm} if isinstance(copy, RecordedForecasts) else {}),
    )
    return manifest, files


def _decode(manifest: Manifest, arrays: dict[str, np.ndarray], copy_arrays: Any = None) -> TrainedModel:
    def rebuilt(fit: Fit, own: dict[str, np.ndarray]) -> SiteForecaster:
        models = {axes: create_model(manifest.registered_name, **manifest.settings) for axes in fit.instruments}
        for model, state in zip(models.values(), State(fit.facts, own).parts(), strict=True):
            model.restore_state(state)
        return SiteForecaster(models, pd.Timestamp(fit.trained_until))

    columns = pd.MultiIndex.from_tuples(manifest.columns, names=["station", "component"])
    copy: Any = manifest.calibration and rebuilt(manifest.calibration, copy_arrays)
    if len(moves_mm := arrays.pop(RECORDED, np.empty(0))):
        times = pd.date_range(end=manifest.trained_until, periods=len(moves_mm) + 1, freq=manifest.step)
        copy = RecordedForecasts(moves_mm, times[:-1], columns)
    forecaster = CalibratedForecaster(rebuilt(manifest, arrays), copy)
    return TrainedModel(forecaster=forecaster, columns=columns, **{name: getattr(manifest, name) for name in SHARED})


def _write(folder: Path, manifest: Manifest, files: dict[str, bytes]) -> None:
    try:
        fields = json.loads(json.dumps(manifest.model_dump(), default=datetime.isoformat))
    except TypeError as error:
        raise ModelError(f"'{manifest.name}' has a setting or a fact that JSON cannot hold: {error}") from error
    for name, content in files.items():
        with replacing(folder / name) as draft:
            draft.write_bytes(content)
    write_text(
        folder / MANIFEST, json.dumps(fields | {"sha256": _checksum(fields)}, indent=1, ensure_ascii=False) + "\n"
    )
    for path in folder.glob(ARRAY_FILES):
        if path.name not in files:
            path.unlink()


def _arrays_file(checksum: str) -> str:
    return f"arrays-{checksum[:16]}.safetensors"


def _read_arrays(folder: Path, checksum: str) -> bytes:
    path = folder / _arrays_file(checksum)
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != checksum:
        raise _damaged(folder, f"{path.name} is missing or fails its checksum")
    return content


def _read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise ModelError(f"{folder} is not a saved model: there is no {MANIFEST}. `slopeplug train` makes one.")
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        if fields["format"] <= FORMAT:
            if fields.pop("sha256") != _checksum(fields):
                raise ValueError("it fails its checksum")
            return Manifest.model_validate(fields)
    except (LookupError, TypeError, ValueError) as error:
        raise _damaged(folder, f"{MANIFEST} cannot be used ({error})") from error
    raise ModelError(
        f"The model in {folder} has format {fields['format']}, and this slopeplug reads up to {FORMAT}. "
        "Upgrade slopeplug, or train the model again."
    )


def _checksum(fields: dict[str, Any]) -> str:
    """The checksum of a manifest's values. Unlike one of its bytes, it survives other line endings or indentation."""
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


def _damaged(folder: Path, cause: str) -> ModelError:
    return ModelError(f"The model in {folder} is damaged: {cause}. Restore it from a copy, or train it again.")
