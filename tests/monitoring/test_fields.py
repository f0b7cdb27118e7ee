"""The hourly job and the watcher on a field of points."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path as Polygon
from PIL import Image
from typer.testing import CliRunner

from slopeplug.cli.app import app
from slopeplug.monitoring.watcher import Watcher
from slopeplug.simulation import simulate_points
from slopeplug.site import write_site

RULES = [{"level": "orange", "quantity": "onset", "action": "Close the road."}]


@pytest.fixture(scope="module")
def field():
    site = simulate_points(0, points=520, epochs=60, failing=1, noise_mm=1.0, missed_share=0)
    return replace(site, warning_settings={"rules": RULES})


@pytest.fixture(scope="module")
def written(field, tmp_path_factory):
    """A folder with the site, an image, and the outputs of `forecast` in out."""
    folder = write_site(field, tmp_path_factory.mktemp("field"), points=True).parent
    Image.new("RGB", (40, 40), "tan").save(folder / "ortho.png")
    with (folder / "site.toml").open("a") as file:
        file.write('[map]\nimage = "ortho.png"\nextent = [7.99, 45.99, 8.01, 46.01]\n')
    result = forecast(field, folder)
    assert (result.exit_code, result.output.count("Close the road.")) == (0, 1), result.output
    return folder


@pytest.fixture
def folder(written, tmp_path):
    return shutil.copytree(written, tmp_path / "copy")


def forecast(field, folder):
    words = [folder / "site.toml", "--model", "drift", "--as-of", field.times[-1].date(), "--out", folder / "out"]
    return CliRunner().invoke(app, ["forecast", *map(str, words)])


def read(folder, name):
    return json.loads((folder / "out" / name).read_text(encoding="utf-8"))


def test_the_geojson_has_every_point_in_its_place_and_an_anticlockwise_outline_around_the_group(written, field):
    status, points = read(written, "status.json"), read(written, "points.geojson")["features"]
    places = {each["properties"]["station"]: each["geometry"]["coordinates"] for each in points}
    np.testing.assert_allclose(
        [places[name] for name in field.stations], field.geographic.iloc[:, ::-1], atol=1e-6, rtol=0
    )
    [group] = read(written, "groups.geojson")["features"]
    [ring] = np.array(group["geometry"]["coordinates"])
    east, north = (ring - ring[0]).T
    assert ((ring[0] == ring[-1]).all(), (east[:-1] * north[1:] - east[1:] * north[:-1]).sum() > 0) == (True, True)
    members = [places[each["station"]] for each in status["stations"] if each["group"] == status["groups"][0]["group"]]
    assert len(members) == group["properties"]["size"] > 20
    assert Polygon(ring).contains_points(members, radius=1e-6).all()


def test_a_site_that_cannot_be_judged_leaves_no_green_in_the_geojson(folder, field):
    (folder / "site.toml").write_text("name = ")
    forecast(field, folder)
    points = read(folder, "points.geojson")
    assert {each["properties"]["level"] for each in points["features"]} == {"orange", "unknown"}
    assert ("error" in points, read(folder, "status.json")["groups"][0]["health"]) == (True, "stale")


def test_a_group_that_leaves_the_files_holds_its_level(folder, field):
    [before] = read(folder, "status.json")["groups"]
    table = pd.read_csv(folder / "displacement.csv", dtype=str)
    table[(field.patches == "").to_numpy()].to_csv(folder / "displacement.csv", index=False)
    (folder / "ortho.png").write_text("not a picture")
    for _ in range(2):
        assert forecast(field, folder).exit_code == 0
        status = read(folder, "status.json")
        [group] = status["groups"]
        assert (status["level"], len(status["stations"]), group["health"]) == ("orange", 520, "no data")
        assert [group[key] for key in ("group", "onset", "action")] == [
            before["group"],
            before["onset"],
            "Close the road.",
        ]
    assert "ortho.png could not be read" in (folder / "out" / "report.html").read_text(encoding="utf-8")


def test_a_group_is_told_of_once_under_one_name_to_its_own_sector(field, make_hook, run, tmp_path):
    near, far = make_hook(), make_hook()
    sectors = {"Slide": [field.share.idxmax()], "Valley": [field.coordinates["y"].idxmax()]}
    site_file = write_site(replace(field, sectors=sectors), tmp_path, points=True)
    with site_file.open("a") as file:
        file.write('[watch]\nrepeat = "100D"\n')
        for sector, hook in zip(sectors, (near, far), strict=True):
            file.write(f'[[notify]]\nurl = "{hook.url}"\nsector = "{sector}"\n')
    watcher = Watcher(site_file, tmp_path / "out", "drift", 600)
    watcher.model.current = lambda *_, **__: None
    with watcher:
        names = {watcher.cycle(str(field.times[row].date())).status.groups[0].name for row in (30, -2, -1)}
    [name] = names
    assert far.received == []
    assert near.received[0]["title"].split(". ")[1].startswith(f"{name}: ORANGE (up from green)")
    assert all(each["message"].count("\n\n") == 1 for each in near.received)
    assert run("ack", name, "--out", tmp_path / "out", "--by", "Shift").exit_code == 0


@pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium on PATH")
def test_the_map_pans_zooms_and_names_a_point_without_webgl(written):
    playwright = pytest.importorskip("playwright.sync_api")
    quiet = ["--disable-gpu", "--disable-webgl", "--disable-quic", "--disable-background-networking"]
    html = (written / "out" / "report.html").read_text(encoding="utf-8")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page(offline=True)
        page.set_content(html[: html.index("<h2>Groups")])  # the figures have a test of their own
        canvas = page.locator("#map .frame canvas")

        def view():
            page.evaluate("new Promise(requestAnimationFrame)")
            return np.array(page.get_attribute("#map", "data-view").split(","), float)

        whole = view()
        canvas.hover(position={"x": 500, "y": 100})
        page.mouse.down()
        canvas.hover(position={"x": 560, "y": 100})
        page.mouse.up()
        np.testing.assert_allclose(view(), whole - [60 / whole[2], 0, 0], atol=0.01)
        page.click("[data-zoom='1.6']")
        assert view()[2] == pytest.approx(1.6 * whole[2], rel=1e-4)
        canvas.hover()
        assert page.inner_text("#map .tip").startswith("P")
        assert page.inner_text("#map .legend").split() == ["Level", "orange", "green"]
    assert "data:image/jpeg" in html
