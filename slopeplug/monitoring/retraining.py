"""The model that `slopeplug watch` keeps in its folder, and when it is trained again."""

from __future__ import annotations

import hashlib
import json
import multiprocessing
import signal
import time
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from slopeplug.errors import ModelError, described
from slopeplug.output import write_text
from slopeplug.site import Site, load_site
from slopeplug.site.settings import read_keys

RETRY_SECONDS = 3600
NOT_FOR_MODELS = ("name", "warnings", "sectors", "map", "notify", "watch")


class KeptModel:
    """A saved model in `folder/model`, with a note of its last training in `folder/training.json`."""

    def __init__(self, site_file: Path, folder: Path, name: str) -> None:
        self.site_file, self.folder, self.name = site_file, folder, name
        self.as_of: str | None = None
        """The as-of time of the cycle under way, for a training in another process."""
        self._trainer: BaseProcess | None = None

    def current(self, site: Site, retrain_days: float, *, wait: bool) -> Path | str | None:
        """The folder to forecast with, or None while a first training is under way.

        Training that is due is done now if `wait`, and otherwise in another process, so that warnings go on meanwhile.
        """
        if (Path(self.name) / "model.json").is_file():
            return self.name
        recipe = self._recipe(site)
        if self.has_just_trained():
            self._reap()
        if not self._trainer and self._is_due(site, recipe, retrain_days):
            if wait:
                self._train(recipe, site)
            else:
                self._trainer = multiprocessing.get_context("spawn").Process(target=_train_apart, args=(self, recipe))
                self._trainer.start()
        note = self._note()
        if note.get("trained") == recipe:
            return self.folder / "model"
        if note.get("error") and note.get("tried") == recipe:
            raise ModelError(note["error"])
        return None

    @property
    def error(self) -> str | None:
        """Why the last training failed, if it did."""
        return self._note().get("error")

    def distrust(self) -> None:
        """Mark a model that has failed to be trained again, unless it has only just been trained."""
        if self._note().get("trained") and abs(time.time() - self._note()["time"]) >= RETRY_SECONDS:
            with suppress(OSError):
                self._write_note(trained=None)

    def has_just_trained(self) -> bool:
        """Whether a training in another process has ended, and is yet to be taken up."""
        return self._trainer is not None and not self._trainer.is_alive()

    def stop(self) -> None:
        """End any training. The saved model is left as it was."""
        if self._trainer:
            self._trainer.kill()
            self._trainer.join()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_trainer": None}

    def _reap(self) -> None:
        if self._trainer and self._trainer.exitcode:
            self._write_note(error=f"The training ended abruptly, with the exit code {self._trainer.exitcode}.")
        self._trainer = None

    def _recipe(self, site: Site) -> str:
        """A fingerprint of all that a model depends on, other than the readings themselves."""
        keys = {name: value for name, value in read_keys(self.site_file).items() if name not in NOT_FOR_MODELS}
        return hashlib.sha256(json.dumps([self.name, keys, site.stations], default=str).encode()).hexdigest()

    def _is_due(self, site: Site, recipe: str, retrain_days: float) -> bool:
        note = self._note()
        if note.get("error") and note.get("tried") == recipe and abs(time.time() - note["time"]) < RETRY_SECONDS:
            return False
        if note.get("trained") != recipe or not (self.folder / "model" / "model.json").is_file():
            return True
        return not 0 <= (site.times[-1] - pd.Timestamp(note["until"])) / pd.Timedelta(days=1) < retrain_days

    def _train(self, recipe: str, site: Site | None = None) -> None:
        with suppress(Timeout), FileLock(self.folder / ".training.lock", timeout=0):
            self._write_note(tried=recipe, error=None)
            try:
                from slopeplug.forecasting import TrainedModel, save_model
                from slopeplug.forecasting.saved import check_savable

                site = site or load_site(self.site_file, as_of=self.as_of or "now", strict=False)
                check_savable(site, self.name)
                save_model(TrainedModel.train(site, self.name), self.folder / "model")
                self._write_note(trained=recipe, until=site.times[-1].isoformat())
            except Exception as error:
                self._write_note(error=described(error))

    def _note(self) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / "training.json").read_bytes()))
        except (OSError, ValueError):
            return {}

    def _write_note(self, **changes: str | None) -> None:
        write_text(self.folder / "training.json", json.dumps(self._note() | changes | {"time": time.time()}))


def _train_apart(model: KeptModel, recipe: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the watcher ends this process itself
    model._train(recipe)
