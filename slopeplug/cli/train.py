"""`slopeplug train`."""

from pathlib import Path
from typing import Annotated

import typer

from slopeplug.cli.terminal import SiteFile, say, show_table


def train(
    site_file: SiteFile,
    model: Annotated[str, typer.Option(help="The model's name: see `slopeplug plugins`.")] = "auto",
    out: Annotated[Path, typer.Option(help="The model folder to write.")] = Path("slopeplug-model"),
    seed: Annotated[int, typer.Option(min=0, help="Seeds the training.")] = 0,
) -> None:
    """Fit a model on the whole record, calibrate its intervals, and save both for `slopeplug forecast`."""
    from slopeplug.evaluation.outlook import make_outlook
    from slopeplug.forecasting.saved import check_destination, check_savable, save_model
    from slopeplug.forecasting.trained import TrainedModel
    from slopeplug.site import load_site

    check_destination(out)
    site = load_site(site_file)
    check_savable(site, model)
    trained = TrainedModel.train(site, model, seed=seed)
    outlook = make_outlook(site, trained)
    save_model(trained, out)
    rows = [
        (row.model, *(f"{score:.3f}".replace("nan", "-") for score in row[1:-1]), str(row.n))
        for row in outlook.track_record.itertuples(index=False)
    ]
    if rows:
        header = ["model", "MAE (mm)", "RMSE (mm)", "skill", "coverage", "n"]
        show_table("On the latest readings, when trained without them", header, rows)
    for note in outlook.notes:
        say(note)
    say(f"Saved {model}, trained on readings up to {trained.trained_until} UTC, in {out}")
