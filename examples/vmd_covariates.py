"""Causal VMD modes as past covariates of a stock Darts model, on simulated data."""

from darts.metrics import mae
from darts.models import LinearRegressionModel

import slopeplug
from slopeplug_vmd import CausalVMD

# A stock model takes no NaN, so this pit has no gaps.
series = slopeplug.simulate_site(seed=0, days=40, gap_share=0).series("SIM01")["north"]
train, _ = series.split_before(0.85)
modes = CausalVMD(window=96)

model = LinearRegressionModel(lags=24, lags_past_covariates=2, output_chunk_length=12)
model.fit(train, past_covariates=modes.transform(train))
error_mm = model.backtest(
    series,
    past_covariates=series,
    data_transformers={"past_covariates": modes},
    start=0.85,
    forecast_horizon=12,
    retrain=False,
    metric=mae,
)
print(f"MAE on simulated data: {error_mm:.2f} mm")
