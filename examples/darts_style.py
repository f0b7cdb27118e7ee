"""VGCAT-Net as an ordinary Darts model, on raw simulated millimetres with gaps."""

from darts.metrics import mae

import slopeplug
from slopeplug_vgcat import VGCATNetModel

site = slopeplug.simulate_site(seed=0, days=40)
series, weather = site.series("SIM01"), site.covariates
train, _ = series.split_before(0.85)

model = VGCATNetModel(input_chunk_length=48, output_chunk_length=12, random_state=0)
model.fit(train, past_covariates=weather)
print(model.predict(12, series=series, past_covariates=weather).to_dataframe().tail(3))

error_mm = model.backtest(series, past_covariates=weather, start=0.85, forecast_horizon=12, retrain=False, metric=mae)
print(f"MAE on simulated data: {error_mm:.2f} mm")
print(model.weather_relevance())
