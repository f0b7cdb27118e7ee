import slopeplug


def test_a_second_run_leaves_nothing_of_the_first_and_all_of_the_users_own(tmp_path, monkeypatch):
    def draw(stem, chart):
        stem.parent.mkdir(exist_ok=True)
        for suffix in (".svg", ".pdf"):
            stem.with_suffix(suffix).touch()

    def files(folder):
        return {path.relative_to(folder).as_posix() for path in folder.rglob("*")}

    monkeypatch.setattr("slopeplug.report.comparison.files.write_vector", draw)
    site = slopeplug.simulate_site(stations=1, days=8, lookback=12, horizon=3)
    comparison = slopeplug.compare(site, ["median"], jobs=1)
    used, fresh = tmp_path / "used", tmp_path / "fresh"
    slopeplug.write_comparison(comparison, used, forecasts=True, paper_figures=True)
    first = files(used)
    (used / "figures" / "mine.svg").touch()
    for folder in (used, fresh):
        slopeplug.write_comparison(comparison, folder)
    assert files(used) == files(fresh) | {"figures/mine.svg"}
    assert len(first) > len(files(fresh)) + 2
