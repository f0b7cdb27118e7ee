"""The report of a threshold study, and its draft of rules."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w

from slopeplug.output import write_csv, write_text
from slopeplug.report.page import plot_label, write_page
from slopeplug.site.site import Site
from slopeplug.warning import wording
from slopeplug.warning.thresholds import ThresholdStudy

DRAFT = (
    "# DRAFT, for the responsible engineer to decide on. These thresholds only sit above this record's noise and\n"
    "# usual movement. They say nothing of the speed at which this slope is unsafe.\n"
)


def write_threshold_report(folder: Path, site: Site, study: ThresholdStudy) -> str:
    """Write the page, the tables and draft-rules.toml, and return the text of the last."""
    rules = [rule | {"action": "DRAFT: to be decided."} for rule in study.draft()]
    draft = DRAFT + "".join(f"\n[[warnings.rules]]\n{_keys(rule)}" for rule in rules)
    write_text(folder / "draft-rules.toml", draft)
    for name, table in (("noise", study.noise), ("thresholds", study.thresholds), ("incidents", study.warnings)):
        write_csv(folder / f"{name}.csv", table)
    warned = study.warnings.groupby(["window", "threshold"], sort=False)["warning_hours"].min().reset_index()
    alarms = study.thresholds.assign(
        alarms_a_year=study.thresholds["alarms_a_year"].where(study.thresholds["alarms"] > 0)
    )
    write_page(
        folder / "report.html",
        "thresholds.html",
        site=site,
        study=study,
        draft=draft,
        rows=study.thresholds.merge(warned, "left") if len(warned) else study.thresholds,
        incidents=study.warnings["incident"].nunique(),
        noise=study.noise.pivot(index="station", columns="window", values="noise_floor")[
            study.noise["window"].unique()
        ],
        alarm_chart=_chart(alarms, "alarms_a_year", "Alarms a year"),
        warning_chart=_chart(warned, "warning_hours", "Shortest warning, h"),
        words=wording,
    )
    return draft


def _keys(rule: dict[str, Any]) -> str:
    """With the persistence on one line, as the manual has it."""
    plain = {name: value for name, value in rule.items() if name != "persistence"}
    return f"{tomli_w.dumps(plain)}persistence = {rule['persistence']}\n"


def _chart(table: pd.DataFrame, column: str, title: str) -> dict[str, Any]:
    data = [
        {
            "x": rows["threshold"].tolist(),
            "y": rows[column].to_numpy(),
            "name": f"over {plot_label(window)}",
            "mode": "lines+markers",
        }
        for window, rows in table.groupby("window", sort=False)
    ]
    axes = {"xaxis": "Threshold, mm/day", "yaxis": title}
    layout = {
        name: {"type": "log", "dtick": "D2", "minorloglabels": "complete", "title": {"text": text}}
        for name, text in axes.items()
    }
    return {"data": data, "layout": layout | {"showlegend": True}}
