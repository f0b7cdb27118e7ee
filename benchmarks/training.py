"""A training epoch of each network at its paper's size and batch 32, against plain PyTorch, both through Darts' fit."""

import os
import time
from functools import partial

import plain
import pytorch_lightning as pl
import torch
from measuring import in_turns

import slopeplug


class EpochTimer(pl.Callback):
    def __init__(self):
        self.seconds = []

    def on_train_epoch_start(self, trainer, module):
        self.started = time.perf_counter()

    def on_train_epoch_end(self, trainer, module):
        if module.device.type == "cuda":
            torch.cuda.synchronize()
        self.seconds.append(time.perf_counter() - self.started)


def step_seconds(name, site, batches, as_plain, **sizes):
    """The best of three epochs, the first of which also warms up."""
    timer, os.environ["SLOPEPLUG_GPU_FAST"] = EpochTimer(), "0" if as_plain else "1"
    settings = {"n_epochs": 3, "batches_per_epoch": batches, "holdout": 0, "random_state": 0}
    model = slopeplug.create_model(name, **settings, **sizes, pl_trainer_kwargs={"callbacks": [timer]})
    if as_plain:
        build = model.build_network
        model.build_network = lambda layout: plain.make_plain(build(layout))
    model.fit(site.network() if model.joint else site.series(site.stations[0]), past_covariates=site.covariates)
    return min(timer.seconds) / batches


def against_plain(name, batches, quick):
    site = slopeplug.simulate_site(stations=2 if quick else 15, days=6 if quick else 30 + 2 * batches)
    sizes = {"input_chunk_length": 8, "output_chunk_length": 2} if quick else {}
    timings = [partial(step_seconds, name, site, batches, as_plain, **sizes) for as_plain in (False, True)]
    ours, theirs = in_turns(timings, 1 if quick else 2)
    return ours, "plain PyTorch", theirs
