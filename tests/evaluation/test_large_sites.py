"""Sites of many stations: blocks, pooled intervals and a cluster."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import slopeplug
from slopeplug.evaluation import make_outlook
from slopeplug.evaluation import outlook as outlooks
from slopeplug.forecasting import TrainedModel
from slopeplug.forecasting.forecaster import MOST_TRAINED_STATIONS, training_columns

NUMBERS = ["forecast", "lower", "upper"]
HORIZON = 4


def walks(stations, rows):
    """Random walks whose steps differ a hundredfold between stations, and the size of each one's step."""
    rng = np.random.default_rng(0)
    step_mm = 10 ** rng.uniform(-1, 1, stations)
    columns = pd.MultiIndex.from_product([[f"P{n}" for n in range(stations)], ["displacement"]])
    times = pd.date_range("2024-01-01", periods=rows, freq="6D")
    table = pd.DataFrame((step_mm * rng.normal(size=(rows, stations))).cumsum(axis=0), times, columns)
    return slopeplug.Site(name="Walks", displacement=table, lookback=8, horizon=HORIZON), step_mm


@pytest.mark.parametrize(("stations", "rows"), [(1500, 120), (400, 20)], ids=["large", "short"])
def test_pooled_bands_hold_the_readings_of_calm_and_of_lively_stations_alike(stations, rows):
    site, step_mm = walks(stations, rows + HORIZON)
    outlook = make_outlook(site.head(rows), "persistence")
    lower, upper = (outlook.table[side].to_numpy().reshape(stations, HORIZON) for side in NUMBERS[1:])
    coming = site.displacement.to_numpy()[rows:].T
    inside = (lower <= coming) & (coming <= upper)
    for chosen in (step_mm < 1, step_mm >= 1):
        assert 0.87 < inside[chosen].mean() < 0.95
    exact = 2 * 1.645 * step_mm[:, None] * np.sqrt(np.arange(1, HORIZON + 1))
    assert np.median((upper - lower) / exact) == pytest.approx(1, abs=0.2)
    assert "rough" not in str(outlook.notes)
    assert ("rest on 128 of the 1,500 stations" in str(outlook.notes)) == (stations == 1500)


def test_a_surprising_last_reading_is_named_on_a_large_site():
    site, step_mm = walks(600, 60)
    table = site.displacement.copy()
    table.iloc[-1, 77] += 30 * step_mm[77]
    notes = make_outlook(replace(site, displacement=table), "persistence").notes
    assert [note[:30] for note in notes[1:]] == ["The last reading of P77 is far"]


def test_a_large_backtest_gives_the_live_band():
    site, _ = walks(480, 80)
    comparison = slopeplug.compare(replace(site, split=(0.9, 0.9)), ["median"], jobs=1)
    backtest = comparison.forecasts.query("model == 'median'")
    trained = TrainedModel.train(comparison.plan.training, "median")
    for rows in (72, 76):
        then = backtest[backtest["origin"] == site.times[rows - 1]]
        np.testing.assert_allclose(make_outlook(site.head(rows), trained).table[NUMBERS], then[NUMBERS], atol=1e-9)


def test_blocks_change_nothing_and_bound_the_memory_of_the_windows(monkeypatch):
    site, _ = walks(1200, 30)
    site, found, peaks, told = replace(site, lookback=3000), [], [], []
    trained = TrainedModel.train(site, "drift")
    for columns in (1200, 150):
        monkeypatch.setattr(outlooks, "COLUMNS_A_BLOCK", columns)
        tracemalloc.start()
        found.append(make_outlook(site, trained, progress=lambda *said: told.append(said)))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    pd.testing.assert_frame_equal(found[0].table, found[1].table)
    assert peaks[1] < peaks[0] / 2
    assert told == [(done, 8, "forecasts") for done in range(1, 9)]


def test_a_cluster_gives_the_forecast_of_one_process(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(outlooks, "COLUMNS_A_BLOCK", 200)
    site, _ = walks(600, 40)
    trained = TrainedModel.train(site, "auto")
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **local) as cluster:
        there = make_outlook(site, trained, scheduler=cluster.scheduler_address)
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) >= 3
    pd.testing.assert_frame_equal(there.table, make_outlook(site, trained).table, check_exact=True)


def test_training_takes_the_stations_that_move_and_none_that_is_unread():
    readings = np.random.default_rng(0).normal(size=(20, 6000))
    readings[:, 4001] += 5 * np.arange(20)
    readings[:, :3000] = np.nan
    chosen = training_columns(readings, np.arange(6000), 2)
    assert {4000, 4001} <= set(chosen) and chosen.min() >= 3000
    assert 0.9 * MOST_TRAINED_STATIONS < len(chosen) / 2 <= MOST_TRAINED_STATIONS
