"""Other registered models as extra members of the blend."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from slopeplug.errors import ModelError
from slopeplug.forecasting import Record, SlopeModel
from slopeplug_auto.sample import Sample


def parts_for(member: SlopeModel, records: Sequence[Record]) -> list[Record]:
    """The blend's records as a member learns from them: with only the known covariates that it asks for."""
    chosen = [record.selected(known_variables=member.known_covariates) for record in records]
    return [part for record in chosen for part in member.records_of(record)]


def held_out_moves_mm(member: SlopeModel, records: Sequence[Record], sample: Sample, knots: np.ndarray) -> np.ndarray:
    """A member's movement (case, knot) on the blend's own folds; NaN where there was too little to train it on."""
    moved_mm = np.full(sample.moved_mm.shape, np.nan)
    for _, later in sample.folds():
        start, model = sample.times[later, 0].min(), member.untrained_model()  # type: ignore[attr-defined]
        earlier = [record.rows(slice((record.times <= start).sum())) for record in records if record.times[0] <= start]
        try:
            model.fit_records(parts_for(model, earlier))
        except ModelError:
            continue
        for number in np.unique(sample.places[later, 0]):
            chosen = later & (sample.places[:, 0] == number)
            origins, position = np.unique(sample.places[chosen, 1], return_inverse=True)
            found_mm = model.forecast_origins(records[number], origins)
            moved_mm[chosen] = found_mm[position[:, None], knots - 1, sample.places[chosen, 2:]]
    return moved_mm - sample.cases.last_mm[:, None]
