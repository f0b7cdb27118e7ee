"""The papers' experiments, by name."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from slopeplug.errors import SlopeplugError
from slopeplug.site import Site


@dataclass(frozen=True)
class Preset:
    models: tuple[str, ...]
    site_changes: dict[str, Any] = field(default_factory=dict)
    validation_span: bool = False
    """Fit on the training span alone, and stop early on the validation span."""

    def applied_to(self, site: Site) -> Site:
        return replace(site, **self.site_changes)


PRESETS = {
    "default": Preset(("auto",)),
    "ablation": Preset(("vgcat-g", "vgcat-gv", "vgcat-gvc", "vgcat")),
    "vgcat-paper": Preset(
        ("rf", "lstm", "gru", "transformer", "vgcat-paper"),
        {"lookback": 168, "horizon": 24, "split": (0.70, 0.85)},
        validation_span=True,
    ),
    "graph-paper": Preset(
        ("informer", "dcrnn-static", "dcrnn", "gwnet-static", "gwnet"),
        {"lookback": 96, "horizon": 96, "split": (0.60, 0.70)},
        validation_span=True,
    ),
}


def find_preset(name: str) -> Preset:
    if name not in PRESETS:
        raise SlopeplugError(f"No preset is named '{name}'. There are: {', '.join(PRESETS)}.")
    return PRESETS[name]
