"""Darts' own ensemble and conformal models around slopeplug's, on simulated data."""

from darts.models import ConformalNaiveModel, NaiveEnsembleModel

import slopeplug

# One gap in its calibration span turns a Darts conformal band into NaN, so this pit has none.
# The intervals of slopeplug.compare and slopeplug forecast have no such limit.
series = slopeplug.simulate_site(seed=0, days=40, gap_share=0).series("SIM01")
train, _ = series.split_before(0.7)
shape = {"input_chunk_length": 48, "output_chunk_length": 12, "random_state": 0}

ensemble = NaiveEnsembleModel([slopeplug.create_model(name, **shape) for name in ("vgcat", "drift")])
ensemble.fit(train)
print(ensemble.predict(12, series=series).to_dataframe().tail(3))

# The calibration span must lie after the training span, or the band is too narrow.
conformal = ConformalNaiveModel(ensemble.forecasting_models[0], quantiles=[0.05, 0.5, 0.95], cal_length=200)
print(conformal.predict(12, series=series, predict_likelihood_parameters=True).to_dataframe().iloc[-3:, :3])
