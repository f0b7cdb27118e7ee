"""For each check, a plugin with just the fault that it looks for."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from slopeplug.forecasting import WindowTransform
from slopeplug.site import Reader, Table
from slopeplug.testing import (
    ConformanceError,
    check_model,
    check_reader,
    check_transform,
    model_checks,
    models,
    reader_checks,
    readers,
    transform_checks,
    transforms,
)
from slopeplug_baselines import PersistenceModel
from slopeplug_vgcat import VGCATNetModel

COUNTER = itertools.count()


class InterpolatesAhead(PersistenceModel):
    def forecast_quantiles(self, record, origins):
        smoothed = pd.DataFrame(record.readings_mm).rolling(3, center=True, min_periods=1).mean()
        return super().forecast_quantiles(replace(record, readings_mm=smoothed.to_numpy()), origins)


class AveragesItsBatch(PersistenceModel):
    def forecast_windows(self, windows):
        forecasts = super().forecast_windows(windows)
        return (forecasts + forecasts[:1]) / 2


class WorksInFloat32(PersistenceModel):
    def forecast_windows(self, windows):
        return super().forecast_windows(windows).astype(np.float32)


class TrustsPositions(PersistenceModel):
    joint = True

    def forecast_quantiles(self, record, origins):
        return super().forecast_quantiles(record, origins) + np.arange(len(record.columns))[:, None]


class ChokesOnGaps(PersistenceModel):
    def forecast_windows(self, windows):
        return windows.readings_mm.repeat(self.output_chunk_length, axis=1)


class FillsInPlace(PersistenceModel):
    def fit(self, series, past_covariates=None):
        np.nan_to_num(series.all_values(copy=False), copy=False)
        return super().fit(series, past_covariates)


class IgnoresItsSeed(PersistenceModel):
    def learn(self, records):
        self.facts["bias"] = next(COUNTER)

    def forecast_windows(self, windows):
        return super().forecast_windows(windows) + self.facts["bias"]


class KeepsStateElsewhere(PersistenceModel):
    bias = 0

    def learn(self, records):
        self.bias = 1

    def forecast_windows(self, windows):
        return super().forecast_windows(windows) + self.bias


class TurnsQuantilesOver(VGCATNetModel):
    def predict(self, *args, **kwargs):
        return super().predict(*args, **kwargs) * -1


def transform(function):
    return type(
        "Faulty", (WindowTransform,), {"features": ("x",), "__call__": lambda _, windows: function(windows)[:, None]}
    )


class Logger(Reader):
    def recognises(self, file):
        return file.head[0].startswith('{"t"')

    def read(self, file):
        with file.open() as lines:
            rows = pd.DataFrame(map(json.loads, lines)).set_axis(["time", "displacement (mm)"], axis=1)
        return Table(self.finish(rows, file))

    def finish(self, rows, file):
        return rows


def reader(**methods):
    return type("Faulty", (Logger,), methods)


@pytest.fixture
def sample(tmp_path):
    path = tmp_path / "sample.log"
    path.write_text("".join(json.dumps({"t": f"2024-01-0{day}", "d": day**2}) + "\n" for day in range(1, 7)))
    return path


FAULTY_MODELS = [
    InterpolatesAhead,
    AveragesItsBatch,
    WorksInFloat32,
    TrustsPositions,
    ChokesOnGaps,
    FillsInPlace,
    IgnoresItsSeed,
    KeepsStateElsewhere,
    TurnsQuantilesOver,
]
FAULTY_TRANSFORMS = [
    transform(lambda windows: windows.roll(-1, dims=0)),
    transform(lambda windows: windows / windows.abs().max()),
    transform(lambda windows: windows / windows.std(dim=1, keepdim=True)),
    transform(lambda windows: windows.mul_(2)),
    transform(lambda windows: windows + torch.tensor(next(COUNTER))),
]
FAULTY_READERS = [
    reader(recognises=lambda self, file: True),
    reader(recognises=lambda self, file: False),
    reader(finish=lambda self, rows, file: rows.assign(centred=rows.iloc[:, 1] - rows.iloc[:, 1].mean())),
    reader(finish=lambda self, rows, file: file.path.with_suffix(".bak").touch() or rows),
    reader(finish=lambda self, rows, file: rows.assign(batch=next(COUNTER))),
]


def assert_fails(checks, test):
    (check,) = (check for check in checks if check.test is test)
    with pytest.raises(ConformanceError, match=f"fails {test.__name__}") as failure:
        check()
    assert isinstance(failure.value.__cause__, ConformanceError), "it must fail the property, not crash"


@pytest.mark.parametrize(("model", "test"), list(zip(FAULTY_MODELS, models.PROPERTIES, strict=True)))
def test_a_faulty_model_fails(model, test):
    assert_fails(model_checks(model), test)


@pytest.mark.parametrize(("faulty", "test"), list(zip(FAULTY_TRANSFORMS, transforms.PROPERTIES, strict=True)))
def test_a_faulty_transform_fails(faulty, test):
    assert_fails(transform_checks(faulty), test)


@pytest.mark.parametrize(("faulty", "test"), list(zip(FAULTY_READERS, readers.PROPERTIES, strict=True)))
def test_a_faulty_reader_fails(faulty, test, sample):
    assert_fails(reader_checks(faulty, sample), test)


def test_one_call_passes_sound_plugins_and_names_every_fault(sample):
    check_model(PersistenceModel)
    check_transform(transform(torch.tanh))
    check_reader(Logger, sample)
    with pytest.raises(ConformanceError, match=r"(?s)future_changes_nothing.*batch_companions_change_nothing"):
        check_model(InterpolatesAhead)


def test_the_command_checks_what_is_installed(install, run):
    install(
        "rounding",
        """
        import slopeplug
        from slopeplug_baselines import PersistenceModel

        class Rounding(PersistenceModel):
            def forecast_windows(self, windows):
                return super().forecast_windows(windows).astype("float32")

        @slopeplug.hookimpl
        def register_models(register):
            register("rounding", Rounding)
        """,
    )
    assert run("plugins", "--check", "drift", "vmd", "toa5").exit_code == 0
    result = run("plugins", "--check", "drift", "rounding")
    assert result.exit_code == 1
    assert "rounding fails level_shift_shifts_the_forecast" in result.output
