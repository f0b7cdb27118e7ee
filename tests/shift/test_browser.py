import shutil

import pytest

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no chromium on PATH")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def test_a_watched_page_reloads_itself_and_says_when_it_has_grown_old(run, site_file, pit, stamp, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    run(
        "watch",
        site_file,
        "--once",
        "--every",
        "10min",
        "--model",
        "drift",
        "--as-of",
        stamp(pit.times[100]),
        "--out",
        tmp_path,
    )
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=CHROMIUM, args=QUIET).new_page(offline=True)
        page.clock.install(time=pit.times[100].timestamp() + 60)
        page.goto((tmp_path / "report.html").as_uri())
        assert page.locator("meta[http-equiv=refresh]").count() == 1
        assert page.locator("#old").is_hidden()
        page.clock.fast_forward("40:00")
        assert page.inner_text("#old").startswith("This page is 41 min old.")


def test_the_reports_open_offline_with_their_figures_and_keep_names_as_text(shift, replayed, pit):
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(offline=True, viewport={"width": 390, "height": 800})
        problems, requests = [], []
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: requests.append(request.url))
        reports = {(replayed / "report.html").as_uri(): 3, (shift / "report.html").as_uri(): 3}
        for url, figures in reports.items():
            page.goto(url)
            assert page.locator(".plot").count() == figures
            for plot in page.locator(".plot").all():
                plot.scroll_into_view_if_needed()
                plot.locator(".scatterlayer .point").first.wait_for(state="attached")
            assert pit.name in page.inner_text("h1")
            assert set(page.locator("tbody th").all_inner_texts()) == set(pit.stations)
            assert page.locator("img").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert set(page.evaluate("JSON.parse(document.querySelector('#map script').text).names")) == set(pit.stations)
        assert (problems, requests) == ([], list(reports))
