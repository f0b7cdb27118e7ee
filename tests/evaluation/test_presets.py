"""The papers' contests give every network a like size and the same training."""

from dataclasses import replace

import pytest

import slopeplug
from slopeplug.evaluation import presets
from slopeplug.forecasting import SiteForecaster
from slopeplug.forecasting.creation import untrained
from slopeplug.plugin import Registry
from slopeplug_graph import DCRNNModel
from slopeplug_vgcat import VGCATNetModel

SITE = slopeplug.simulate_site(stations=2, days=18)


def test_vgcats_rivals_have_its_size_within_a_tenth():
    preset = presets.PRESETS["vgcat-paper"]
    site, sizes = preset.applied_to(SITE, preset.entrants), {}
    for name in preset.entrants[1:]:
        one_window = site.select(["SIM01"]).head(168 + 24)
        (model,) = SiteForecaster.fit(one_window, name, settings={"n_epochs": 1}).models.values()
        sizes[name] = model.trainable_parameters
    assert list(sizes.values()) == pytest.approx([sizes["vgcat-paper"]] * 4, rel=0.1)


@pytest.mark.parametrize(("name", "kind"), [("ablation-paper", VGCATNetModel), ("graph-paper", DCRNNModel)])
def test_every_network_trains_as_the_papers_own_model_does(name, kind):
    preset, paper = presets.PRESETS[name], kind.paper()
    names = [*(one for one in preset.models if one != "informer"), "gwnet-printed"]
    site = preset.applied_to(SITE, names)
    steps = {"ablation-paper": 2 * (302 - 191) // 32, "graph-paper": (259 - 191) // 32}[name]
    for model in (untrained(site, one) for one in names):
        assert model.recipe == replace(paper.recipe, batches_per_epoch=steps)
        assert model.trainer_params["gradient_clip_val"] == paper.trainer_params["gradient_clip_val"]
        assert model.pl_module_params.get("lr_scheduler_kwargs") == paper.pl_module_params.get("lr_scheduler_kwargs")


def test_joint_and_single_station_networks_take_the_same_steps_and_the_site_file_overrules(monkeypatch):
    paper = presets.PRESETS["graph-paper"]
    small = {"lookback": 8, "horizon": 2, "split": (0.6, 0.7)}
    brief = replace(paper, site_changes=small, training={**paper.training, "n_epochs": 2})
    monkeypatch.setitem(presets.PRESETS, "graph-paper", brief)
    site = replace(SITE.head(150), model_settings={"D2STGNN": {"layers": 1, "forecast_size": 4}})
    found = slopeplug.compare(site, ["gru", "d2stgnn", "median"], preset="graph-paper", jobs=1, device="cpu")
    assert not found.failures
    assert found.scores.set_index("model").loc[["gru", "d2stgnn"], "training_steps"].tolist() == [4, 4]
    settings = {task["model"]: task["settings"] for task in found.manifest["tasks"]}
    assert (settings["d2stgnn"]["layers"], settings["d2stgnn"]["hidden_size"]) == (1, 32)
    assert settings["median"] == {"base": "median"}


def test_mtgnn_takes_part_once_it_is_installed(monkeypatch):
    paper, registry = presets.PRESETS["graph-paper"], Registry.installed()
    assert {"informer", "crossformer", "d2stgnn"} < set(paper.models) and "mtgnn" not in paper.models
    for entries, expected in (([], ()), ([replace(registry.find("model", "gwnet"), name="MTGNN")], ("mtgnn",))):
        monkeypatch.setattr(Registry, "entries", lambda self, kind, entries=entries: entries)
        assert paper.entrants == (*expected, *paper.models)
