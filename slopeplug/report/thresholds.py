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
    "# DRAFT, for the responsible engineer to decide on. These thresholds come from this record alone, and\n"
    "# say nothing of the speed at which this slope is unsafe.\n"
)
UNTESTED = "# No incident is logged, so any failure in the record was taken for usual movement.\n"


def write_threshold_report(folder: Path, site: Site, study: ThresholdStudy) -> str:
    """Write the page, the tables and draft-rules.toml, and return the text of the last."""
    draft = DRAFT + UNTESTED * study.warnings.empty + "".join(_rule(row, study) for row in study.draft().itertuples())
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


def _rule(row: Any, study: ThresholdStudy) -> str:
    incidents = study.warnings["incident"].nunique()
    warned = f", and warned of {row.incidents_warned} of {incidents} incidents" * bool(incidents)
    keys = {"level": row.level, "quantity": "velocity", "window": row.window, "enter": row.threshold}
    return (
        f"\n# On this record: {row.alarms_a_year:.1f} alarms a year, {row.share_in_alarm:.1%} of the time{warned}.\n"
        f"[[warnings.rules]]\n{tomli_w.dumps(keys)}persistence = {list(study.persistence)}\n"
        'action = "DRAFT: to be decided."\n'
    )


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
