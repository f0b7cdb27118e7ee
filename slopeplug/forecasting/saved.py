"""Model folders: `model.json` and one safetensors file. Nothing in them is code.

The arrays' file is named for its content, and `model.json` is replaced last. So a crash leaves either the old model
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
from slopeplug.forecasting.contract import State
from slopeplug.forecasting.creation import create_model
from slopeplug.forecasting.forecaster import SiteForecaster, untrained
from slopeplug.forecasting.nesting import nest, unnest
from slopeplug.forecasting.trained import TrainedModel
from slopeplug.output import replacing, write_text
from slopeplug.site import Site

FORMAT = 1
MANIFEST = "model.json"
ARRAY_FILES = f"arrays-{'[0-9a-f]' * 16}.safetensors"


class Manifest(BaseModel):
    format: int
    written_by: str
    name: str
    registered_name: str
    settings: dict[str, Any]
    step: str
    horizon: int
    trained_until: datetime
    """In UTC."""
    columns: list[tuple[str, str]]
    instruments: list[tuple[str, ...]]
    """The components of each kind of station. Each kind has a model, and their states are nested in this order."""
    facts: dict[str, Any]
    arrays_sha256: Annotated[str, StringConstraints(pattern="^[0-9a-f]{64}$")]

    @property
    def arrays_file(self) -> str:
        return f"arrays-{self.arrays_sha256[:16]}.safetensors"


def check_destination(folder: Path) -> None:
    """A model may go where there is nothing, an empty folder or another saved model."""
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
    """Write the model to a new folder, or replace the one saved there."""
    folder = Path(folder)
    check_destination(folder)
    manifest, arrays = _encode(model)
    if folder.exists():
        _write(folder, manifest, arrays)
        return
    draft = folder.with_name(f".{uuid.uuid4().hex}")
    try:
        _write(draft, manifest, arrays)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def load_model(folder: str | os.PathLike) -> TrainedModel:
    """Open a saved model. It is rebuilt by its registered name, and only from JSON values and arrays."""
    folder = Path(folder)
    manifest = _read_manifest(folder)
    path = folder / manifest.arrays_file
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != manifest.arrays_sha256:
        raise _damaged(folder, f"{path.name} is missing or fails its checksum")
    try:
        return _decode(manifest, safetensors.numpy.load(content))
    except (ModelError, PluginError) as error:
        raise ModelError(f"The model in {folder} cannot be rebuilt. {error}") from error
    except (LookupError, RuntimeError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise _damaged(folder, f"its contents do not make a '{manifest.registered_name}' ({error!r})") from error


def _encode(model: TrainedModel) -> tuple[Manifest, bytes]:
    state = nest([fitted.export_state() for fitted in model.forecaster.models.values()])
    arrays = {"rehearsal_mm": model.rehearsal_mm, **state.arrays}
    content = safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})
    manifest = Manifest(
        format=FORMAT,
        written_by=f"slopeplug {version('slopeplug')}",
        name=model.name,
        registered_name=model.registered_name,
        settings=model.settings,
        step=model.step,
        horizon=model.horizon,
        trained_until=model.trained_until,
        columns=list(model.columns),
        instruments=list(model.forecaster.models),
        facts=state.facts,
        arrays_sha256=hashlib.sha256(content).hexdigest(),
    )
    return manifest, content


def _decode(manifest: Manifest, arrays: dict[str, np.ndarray]) -> TrainedModel:
    models, rehearsal_mm = {}, arrays.pop("rehearsal_mm")
    for axes, state in zip(manifest.instruments, unnest(State(manifest.facts, arrays)), strict=True):
        models[axes] = create_model(manifest.registered_name, **manifest.settings)
        models[axes].restore_state(state)
    return TrainedModel(
        name=manifest.name,
        registered_name=manifest.registered_name,
        settings=manifest.settings,
        forecaster=SiteForecaster(models, pd.Timestamp(manifest.trained_until)),
        step=manifest.step,
        horizon=manifest.horizon,
        columns=pd.MultiIndex.from_tuples(manifest.columns, names=["station", "component"]),
        rehearsal_mm=rehearsal_mm,
    )


def _write(folder: Path, manifest: Manifest, arrays: bytes) -> None:
    fields = manifest.model_dump() | {"trained_until": manifest.trained_until.isoformat()}
    try:
        text = json.dumps(fields | {"sha256": _checksum(json.loads(json.dumps(fields)))}, indent=1, ensure_ascii=False)
    except TypeError as error:
        raise ModelError(f"'{manifest.name}' has a setting or a fact that JSON cannot hold: {error}") from error
    with replacing(folder / manifest.arrays_file) as draft:
        draft.write_bytes(arrays)
    write_text(folder / MANIFEST, text + "\n")
    for path in folder.glob(ARRAY_FILES):
        if path.name != manifest.arrays_file:
            path.unlink()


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
    """Of the values, not the bytes, so that a change of line endings or indentation does no harm."""
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


def _damaged(folder: Path, cause: str) -> ModelError:
    return ModelError(f"The model in {folder} is damaged: {cause}. Restore it from a copy, or train it again.")
