"""`slopeplug search`."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

import typer

import slopeplug
from slopeplug.cli.contest import Device, Jobs, Scheduler, Seeds, Threads, names
from slopeplug.cli.terminal import DEFAULT_OUT, OutFolder, SiteFile, complain, console, say, show_table
from slopeplug.errors import ModelError

Trials = Annotated[
    list[str] | None,
    typer.Option(
        "--try", metavar="NAME=A,B", help="A setting and its values; repeat it. By default, the model's grid."
    ),
]
SHOWN = ("mae", "rmse", "skill")


def search(
    site: SiteFile,
    model: Annotated[str, typer.Option(help="The model whose settings are searched.")] = "dcrnn",
    trials: Trials = None,
    metric: Annotated[str, typer.Option(help="What to choose by: mae or rmse.")] = "mae",
    out: OutFolder = DEFAULT_OUT / "search",
    seeds: Seeds = 1,
    jobs: Jobs = None,
    threads: Threads = 1,
    device: Device = "auto",
    scheduler: Scheduler = None,
) -> None:
    """Choose a model's settings by their error on the validation span. The test span is not read."""
    import tomli_w

    from slopeplug.evaluation import search_settings
    from slopeplug.forecasting.creation import model_table
    from slopeplug.output import write_csv, write_text
    from slopeplug.report.page import number
    from slopeplug.site.settings import read_settings

    space, loaded = _space(trials) if trials else None, slopeplug.load_site(site)
    out.mkdir(parents=True, exist_ok=True)
    options: Any = {"seeds": seeds, "jobs": jobs, "threads": threads, "device": device, "scheduler": scheduler}
    found = search_settings(loaded, model, space, metric=metric, cache=out / "trials", progress=_progress, **options)
    write_csv(out / "search.csv", found.scores)

    scores = found.scores.to_dict("records")
    rows = [[row["model"], *(number(row[name], ".3f") for name in SHOWN)] for row in scores]
    title = f"{loaded.name}{' (simulated data)' * loaded.simulated}: validation scores of {model}, in mm"
    show_table(title, ["settings", *SHOWN], rows)
    for note in dict.fromkeys(row["note"] for row in scores if row["note"]):
        say(f"{model}: {note}")
    for row in scores:
        if row["failure"]:
            complain(f"{row['model']} failed: {row['failure']}")
    as_written = replace(loaded, model_settings=read_settings(site).models)  # a graph's file stays a name
    chosen = tomli_w.dumps({"models": {model: {**model_table(as_written, model), **found.best}}})
    write_text(out / "best.toml", chosen)
    say(f"\nTo use the best settings, put this table in {site}:\n\n{chosen}")
    say(f"Wrote {out / 'search.csv'} and {out / 'best.toml'}")


def _progress(done: int, total: int, label: str) -> None:
    console(stderr=True).print(f"{done}/{total} finished {label}", soft_wrap=True)


def _space(trials: list[str]) -> dict[str, list[Any]]:
    space: dict[str, list[Any]] = {}
    for trial in trials:
        name, _, listed = (part.strip() for part in trial.partition("="))
        if not name or not names(listed) or "=" in listed:
            raise ModelError(f"--try takes one setting and its values, such as lambda1=0.3,1,3. Got '{trial}'.")
        space.setdefault(name, []).extend(map(_value, names(listed)))
    return space


def _value(text: str) -> Any:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return {"true": True, "false": False}.get(text.casefold(), text)
