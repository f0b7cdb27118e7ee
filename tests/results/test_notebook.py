import inspect
import io
import pydoc
from dataclasses import replace

import numpy as np
import pytest

import slopeplug
from slopeplug.evaluation import make_outlook, search_settings
from slopeplug.forecasting import NetworkModel, TrainedModel
from slopeplug.simulation import simulate_points
from slopeplug.warning import EXAMPLE_RULES, assess
from slopeplug_baselines import MedianModel
from slopeplug_vgcat import VGCATNetModel

HOSTILE = "<img src=x onerror=alert(1)> $\\bad{$ \x1b[2J"


def test_every_view_is_one_short_line_and_keeps_users_text_as_text():
    site = slopeplug.simulate_site(stations=2, days=6, lookback=12, horizon=3)
    site = replace(
        site,
        name=HOSTILE * 1000,
        displacement=site.displacement.rename(columns={"SIM01": HOSTILE}),
        coordinates=None,
        geographic=None,
        warning_settings=EXAMPLE_RULES,
        model_settings={HOSTILE: {"base": "median"}},
    )
    trained, status = TrainedModel.train(site, HOSTILE), assess(site, site.times[-1])
    shown = [site, trained, status, make_outlook(site, trained), slopeplug.compare(site, HOSTILE, jobs=1)]
    for one in [*shown, VGCATNetModel(12, 3, known_covariates=[HOSTILE])]:
        assert repr(one).isprintable() and len(repr(one)) < 250
        assert "&lt;img" in one._repr_html_() and "<img" not in one._repr_html_() and "<table>" in one._repr_html_()
    assert f": {status.level} (stations: " in repr(status) and "(simulated)" in repr(status)
    replace(site, name=HOSTILE).select([HOSTILE]).plot()[0].figure.savefig(io.BytesIO(), format="svg")


def test_a_large_site_shows_and_draws_only_a_few_stations():
    site = simulate_points(0, points=20_000, epochs=12)
    assert "20,000 stations" in repr(site) and len(repr(site)) < 200
    assert len(site._repr_html_()) < 2500 and "19,988" in site._repr_html_()
    [axes] = site.plot()
    spans_mm = site.displacement.max() - site.displacement.min()
    assert [np.ptp(line.get_ydata()[np.isfinite(line.get_ydata())]) for line in axes.lines] == list(
        spans_mm.nlargest(15)
    )


def test_a_comparison_shows_its_scores_and_marks_foresight(comparison):
    assert repr(comparison).endswith("persistence, drift, pretrained, vgcat (perfect foresight)>")
    assert f"<td>pretrained</td><td>{comparison.scores['mae'][2]:.3f}</td>" in comparison._repr_html_()


def test_a_model_shows_its_changed_settings_and_whether_it_is_fitted(comparison):
    model = MedianModel(24, 4, span=3)
    assert repr(model) == "<MedianModel(input_chunk_length=24, output_chunk_length=4, span=3): not fitted>"
    assert repr(model.fit(comparison.plan.site.series("SIM01"))).endswith(": fitted>")
    assert repr(VGCATNetModel(24, 4, heads=4)).endswith("output_chunk_length=4, heads=4): not fitted>")


def test_help_shows_a_models_own_settings_and_then_those_that_it_hands_on():
    class Own(NetworkModel):
        def __init__(self, input_chunk_length, output_chunk_length, width=8, **kwargs): ...

    assert list(inspect.signature(Own).parameters)[:4] == [
        "input_chunk_length",
        "output_chunk_length",
        "width",
        "transform",
    ]
    assert inspect.signature(Own).parameters["n_epochs"].default == 20
    opening = pydoc.render_doc(VGCATNetModel, renderer=pydoc.plaintext).partition("Method resolution order")[0]
    assert "hidden_size: 'int' = 32" in opening and "*args" not in opening
    for name in inspect.signature(VGCATNetModel).parameters:
        assert name in VGCATNetModel.__doc__


@pytest.mark.parametrize("function", [slopeplug.compare, slopeplug.transfer, search_settings])
def test_the_public_functions_name_and_document_every_option(function):
    for parameter in inspect.signature(function).parameters.values():
        assert parameter.kind != parameter.VAR_KEYWORD and parameter.name in function.__doc__
