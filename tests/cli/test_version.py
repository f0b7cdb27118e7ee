import tomllib
from pathlib import Path

from typer.testing import CliRunner

from slopeplug.cli.app import app


def test_the_version_is_that_of_the_project():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    result = CliRunner().invoke(app, ["--version"])
    assert (result.exit_code, result.output) == (0, f"slopeplug {project['version']}\n")
