"""All stations of a simulated pit forecast together by Graph WaveNet, and the graph that it used."""

import slopeplug
from slopeplug_graph import GraphWaveNetModel

site = slopeplug.simulate_site(seed=0, stations=6, days=40)
network = site.network()

model = GraphWaveNetModel(input_chunk_length=48, output_chunk_length=12, random_state=0)
model.fit(network, past_covariates=site.covariates)
print(model.predict(12).to_dataframe().iloc[-3:, :3])
print(model.graph_at(network).round(2))
print("The simulated blocks:", site.blocks)
