import json
import re
import runpy
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import slopeplug
from slopeplug.site import write_site

EXAMPLES = Path(__file__).parents[2] / "examples"
PLUGIN = EXAMPLES / "creep-plugin"


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_a_script_runs_and_prints_numbers(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    printed = capsys.readouterr().out
    assert re.search(r"\d\.\d", printed)
    assert not re.search(r"\bnan\b", printed, re.IGNORECASE)


def test_the_example_plugin_drops_in(pip_install, run, tmp_path):
    pip_install(PLUGIN)
    assert "creep creep (slopeplug-creep 1.0)" in " ".join(run("plugins").output.split())
    own_test = runpy.run_path(str(PLUGIN / "test_conformance.py"))["test_conforms"]
    for check in own_test.pytestmark[0].args[1]:
        own_test(check)

    site = slopeplug.simulate_site(stations=2, days=14, lookback=24, horizon=4)
    site = replace(site, model_settings={"vgcat": {"transform": "bands"}})
    result = run("compare", write_site(site, tmp_path), "--models", "creep,vgcat", "--out", "out")
    assert result.exit_code == 0, result.output
    assert pd.read_csv("out/scores.csv").set_index("model").loc[["creep", "vgcat"], "mae"].between(1, 5).all()
    banded = slopeplug.create_model("vgcat", input_chunk_length=24, output_chunk_length=4, transform="bands")
    inputs = banded.fit(site.series("SIM01")).network_input(banded.newest_window(site.series("SIM01")))
    assert inputs.features.unflatten(-1, (3, 3)).sum(-1).allclose(inputs.path, atol=1e-5)

    assert run("init", PLUGIN / "sample.jsonl", "--out", "crack").exit_code == 0
    opening_mm = slopeplug.load_site("crack/site.toml").readings("C7")["displacement"].dropna()
    assert opening_mm.tolist() == pytest.approx([1.0, 1.2, 1.5, 2.3, 3.0])
    assert opening_mm.index[0] == pd.Timestamp("2024-01-01 00:00")


def test_the_demo_ends_with_a_shift_report_of_the_accelerating_block(run, monkeypatch):
    monkeypatch.setattr(slopeplug, "simulate_site", partial(slopeplug.simulate_site, days=30, lookback=24, horizon=6))
    result = run("demo", "--out", "demo")
    assert result.exit_code == 0, result.output
    assert pd.read_csv("demo/comparison/scores.csv")["mae"].notna().all()
    stations = pd.DataFrame(json.loads(Path("demo/status.json").read_text())["stations"])
    assert set(stations.dropna(subset="failure_estimate")["station"]) == {"SIM01", "SIM04"}
    assert "Simulated data" in Path("demo/report.html").read_text(encoding="utf-8")


def test_the_demo_does_not_overwrite_a_real_site(run, tmp_path):
    site_file = write_site(replace(slopeplug.simulate_site(days=2), simulated=False), tmp_path)
    before = site_file.read_bytes()
    assert "holds a real site" in run("demo", "--out", tmp_path).output
    assert site_file.read_bytes() == before
