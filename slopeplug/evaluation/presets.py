"""The papers' experiments, by name: their protocol, their models' sizes, and one training budget for all."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from slopeplug.errors import SlopeplugError
from slopeplug.evaluation.protocol import Split
from slopeplug.forecasting.creation import create_model, model_table, resolve_name, shape_settings
from slopeplug.plugin import Registry
from slopeplug.site import Site

MOST_EPOCH_WINDOWS = 20_000
"""A stock model is fitted on no more, so no other model's epoch is longer."""


@dataclass(frozen=True)
class Preset:
    """A named contest.

    Parameters
    ----------
    models
        The names that take part, unless the user names others.
    site_changes
        The lookback, horizon and split that replace the site's.
    validation_span
        Fit on the training span alone, and stop early on the validation span.
    when_installed
        Names that also take part if a plugin offers them.
    sizes
        Settings by model name, as a `[models.NAME]` table would give them. The site's own tables overrule them.
    training
        The settings of every model that trains in epochs, whoever wrote it.
    halved_at
        The epochs at which the learning rate halves. Without any, it follows the usual cosine.
    joint
        Whether an epoch is one pass over the windows of the whole network, and not over those of each station.
    """

    models: tuple[str, ...]
    site_changes: Mapping[str, Any] = field(default_factory=dict)
    validation_span: bool = False
    when_installed: tuple[str, ...] = ()
    sizes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    training: Mapping[str, Any] = field(default_factory=dict)
    halved_at: tuple[int, ...] = ()
    joint: bool = False

    @property
    def entrants(self) -> tuple[str, ...]:
        """`models`, after those of `when_installed` that are."""
        installed = {entry.name.casefold() for entry in Registry.installed().entries("model")}
        return (*(name for name in self.when_installed if name in installed), *self.models)

    def applied_to(self, site: Site, names: Iterable[str] = ()) -> Site:
        """The site under this protocol, with the size and the training of each named model among its settings."""
        site = replace(site, **self.site_changes)
        if not self.training:
            return site
        training = self._training(site)
        for name in names:
            own = model_table(site, name)
            sized = own if "base" in own else {**self.sizes.get(name.casefold(), {}), **own}
            site = _with_table(site, name, sized)
            if _trains_in_epochs(site, name):
                site = _with_table(site, name, training | sized)
        return site

    def _training(self, site: Site) -> dict[str, Any]:
        """The training settings that give a model the preset's budget.

        An epoch has the same number of steps for every model, whether it takes one station at a time or all.
        """
        windows = Split.of(site).training_end - site.lookback - site.horizon + 1
        windows = min(windows * (1 if self.joint else len(site.stations)), MOST_EPOCH_WINDOWS)
        settings = {"batches_per_epoch": max(1, windows // self.training["batch_size"]), **self.training}
        if self.halved_at:
            from torch.optim.lr_scheduler import MultiStepLR

            halving = {"milestones": list(self.halved_at), "gamma": 0.5}
            settings |= {"lr_scheduler_cls": MultiStepLR, "lr_scheduler_kwargs": halving}
        return settings


def _with_table(site: Site, name: str, table: Mapping[str, Any]) -> Site:
    others = {key: one for key, one in site.model_settings.items() if key.casefold() != name.casefold()}
    return replace(site, model_settings={**others, name: table})


def _trains_in_epochs(site: Site, name: str) -> bool:
    """Whether the model takes a number of epochs. One that cannot be built at all fails later, in its own trial."""
    registered, settings = resolve_name(site, name)
    try:
        create_model(registered, **shape_settings(site) | settings | {"n_epochs": 1, "patience": 1})
    except SlopeplugError:
        return False
    return True


ABLATIONS: dict[str, dict[str, Any]] = {
    "vgcat-g": {"base": "vgcat-paper", "use_vmd": False, "use_cross_attention": False, "use_transformer": False},
    "vgcat-gv": {"base": "vgcat-paper", "use_cross_attention": False, "use_transformer": False},
    "vgcat-gvc": {"base": "vgcat-paper", "use_transformer": False},
    "vgcat": {"base": "vgcat-paper"},
}
VGCAT_PAPER = Preset(
    ("rf", "lstm", "gru", "transformer", "vgcat-paper"),
    {"lookback": 168, "horizon": 24, "split": (0.70, 0.85)},
    validation_span=True,
    # The paper gives no rival's size. Each network has VGCAT-Net's two layers, and about its 549,000 parameters.
    sizes={
        "rf": {"n_estimators": 100, "training_windows": MOST_EPOCH_WINDOWS},
        "lstm": {"n_rnn_layers": 2, "hidden_dim": 208},
        "gru": {"n_rnn_layers": 2, "hidden_dim": 240},
        "transformer": {"num_encoder_layers": 2, "d_model": 128, "nhead": 4, "dim_feedforward": 368, "dropout": 0.1},
        **ABLATIONS,
    },
    training={"learning_rate": 3e-4, "weight_decay": 0, "batch_size": 32, "n_epochs": 200, "patience": 30},
)
INFORMER = {"hidden_size": 512, "n_head": 8, "encoder_layers": 2, "conv_hidden_size": 2048, "dropout": 0.05}
FORMS: dict[str, dict[str, Any]] = {
    "": {},
    "-static": {"dynamic_graph": False, "transform": False},
    "-printed": {"printed": True, "transform": "modwt-printed"},
}
GRAPH_PAPER = Preset(
    ("informer", "crossformer", "d2stgnn", "dcrnn-static", "dcrnn", "gwnet-static", "gwnet"),
    {"lookback": 96, "horizon": 96, "split": (0.60, 0.70)},
    validation_span=True,
    when_installed=("mtgnn",),
    # Table 1, and each network's authors where it is silent.
    sizes={
        "informer": {"model_kwargs": INFORMER},
        "crossformer": {"segment_steps": 6, "hidden_size": 256, "feedforward_size": 512, "routers": 10}
        | {"heads": 4, "layers": 3, "dropout": 0.2},
        "d2stgnn": {"hidden_size": 32, "forecast_size": 256, "layers": 5, "heads": 4, "group_steps": 1},
        "mtgnn": {"channels": 32},
        **{name + form: {"base": f"{name}-paper", **FORMS[form]} for name in ("dcrnn", "gwnet") for form in FORMS},
    },
    # Table 2. It leaves the length of training open.
    training={"learning_rate": 0.002, "weight_decay": 1e-4, "batch_size": 32, "n_epochs": 100, "patience": 20}
    | {"pl_trainer_kwargs": {"gradient_clip_val": 5}},
    halved_at=(1, 50),
    joint=True,
)
PRESETS = {
    "default": Preset(("auto",)),
    "ablation": Preset(tuple(ABLATIONS)),
    "ablation-paper": replace(VGCAT_PAPER, models=tuple(ABLATIONS)),
    "vgcat-paper": VGCAT_PAPER,
    "graph-paper": GRAPH_PAPER,
}


def find_preset(name: str) -> Preset:
    if name not in PRESETS:
        raise SlopeplugError(f"No preset is named '{name}'. There are: {', '.join(PRESETS)}.")
    return PRESETS[name]
