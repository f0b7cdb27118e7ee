"""A training epoch of each network at its paper's size and batch 32, against plain PyTorch, both through Darts' fit."""

import os
import time
from functools import partial

import plain
import pytorch_lightning as pl
import torch
from measuring import in_turns

import slopeplug

clock = time.process_time if torch.get_num_threads() == 1 and not torch.cuda.is_available() else time.perf_counter
"""On one thread, CPU time tells the same as the wall clock, and other work on the machine does not disturb it."""


class EpochTimer(pl.Callback):
    def __init__(self):
        self.seconds = []

    def on_train_epoch_start(self, trainer, module):
        self.started = clock()

    def on_train_epoch_end(self, trainer, module):
        if module.device.type == "cuda":
            torch.cuda.synchronize()
        self.seconds.append(clock() - self.started)


def step_seconds(name, site, batches, way, **sizes):
    """The best of three epochs. The first warms up, and prepares the windows that the others draw again."""
    timer, os.environ["SLOPEPLUG_GPU_FAST"] = EpochTimer(), str(int(way == "ours"))
    settings = {"n_epochs": 3, "holdout": 0, "random_state": 0}
    model = slopeplug.create_model(name, **settings, **sizes, pl_trainer_kwargs={"callbacks": [timer]})
    if way != "ours":
        build = model.build_network
        model.build_network = lambda layout: plain.make_plain(build(layout), compiled=way == "compiled")
    series = site.network() if model.joint else site.series(site.stations[0])
    rows = model.input_chunk_length + model.output_chunk_length - 1 + batches * model.batch_size
    model.fit(series[:rows], past_covariates=site.covariates)
    return min(timer.seconds) / model.trainer.num_training_batches


def against_plain(name, batches, quick, compiled=False):
    site = slopeplug.simulate_site(stations=2 if quick else 15, days=10 + 2 * batches)
    sizes = {"input_chunk_length": 8, "output_chunk_length": 2} if quick else {}
    timings = [
        partial(step_seconds, name, site, batches, way, **sizes)
        for way in ("ours", "compiled" if compiled else "plain")
    ]
    ours, theirs = in_turns(timings, 1 if quick or compiled else 2)
    return ours, "plain PyTorch" + ", `torch.compile`" * compiled, theirs
