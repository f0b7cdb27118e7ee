"""Every command and snippet of the manual, run page by page on a small simulated site.

A block that starts with a file's name as a comment is saved as that file. Any other TOML is added to the site file.
"""

import os
import re
import runpy
import shlex
import shutil
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest

import slopeplug
from slopeplug.monitoring.plan import read_plan
from slopeplug.site import write_site
from slopeplug.site.settings import Settings
from slopeplug.warning import assess

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BENCHMARKS = sorted({name for page in PAGES for name in re.findall(r"benchmarks/\w+\.py", page.read_text("utf-8"))})
SET_UP = ("make ", "source ")
"""What .ci/run does before these tests."""
TUTORIALS = ("first-warning", "first-comparison")
"""These have tests of their own."""
HEAVY_EXTRAS = ",informer,chronos-2"
"""These need large downloads, so commands run without them."""


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture
def site_file(tmp_path):
    site = slopeplug.simulate_site(stations=3, days=21, lookback=24, horizon=6)
    site_file = write_site(site, tmp_path)
    Path("exports").mkdir()
    shutil.copy("displacement.csv", "exports")
    shutil.copy("covariates.csv", "exports")
    return site_file


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page) and page.stem not in TUTORIALS], ids=lambda page: page.stem
)
def test_a_page_runs(page, site_file, run, pip_install):
    names = {"__name__": "manual"}
    for language, text in blocks(page):
        assert language in ("python", "sh", "toml", "text"), text
        if named := re.match(r"# (\w+\.(py|toml))\n", text):
            Path(named[1]).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "toml":
            check_site_keys(text, site_file)
        elif language == "sh" and "mtgnn" not in text:  # its dependencies take too long to compile
            for line in text.replace("\\\n", "").splitlines():
                run_line(line, run, pip_install)


def check_site_keys(text, site_file):
    keys = tomllib.loads(site_file.read_text()) | tomllib.loads(text)
    settings = Settings.model_validate(keys)
    site = replace(
        slopeplug.load_site(site_file),
        model_settings=settings.models,
        warning_settings=settings.warnings,
        sectors=settings.sectors,
    )
    assert not read_plan(keys).problems
    assert assess(site, site.times[-1]).stations
    assert not slopeplug.compare(site, list(settings.models)).failures


def run_line(line, run, pip_install):
    if not line or line.startswith(SET_UP):
        return
    program, *words = shlex.split(line.replace(HEAVY_EXTRAS, ""), comments=True)
    if program == "slopeplug":
        if words[0] == "init":
            Path("site.toml").unlink()
        result = run(*words)
        assert result.exit_code == 0, (line, result.output)
    elif program == "pip":
        pip_install(words[1] if words[1] == "." else ROOT / words[1])
    else:
        assert (program, words[0]) in [("python", script) for script in BENCHMARKS], line


@pytest.mark.parametrize("script", BENCHMARKS)
def test_a_benchmark_runs_at_a_tiny_size(script, monkeypatch, capsys):
    """A thread stands in for each new process, which would spend its time importing."""
    monkeypatch.setattr("concurrent.futures.ProcessPoolExecutor", lambda *_, **__: ThreadPoolExecutor(1))
    monkeypatch.setattr(sys, "argv", [script, "--quick"])
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    with mock.patch.dict(os.environ):
        try:
            runpy.run_path(str(ROOT / script), run_name="__main__")
        except SystemExit as stop:
            assert not stop.code
    assert re.search(r"\d\.\d", capsys.readouterr().out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings], anchor
