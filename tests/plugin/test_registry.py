import subprocess
import sys

import pytest

import slopeplug
from slopeplug.errors import ModelError, PluginError
from slopeplug.plugin import Registry

CHUNKS = {"input_chunk_length": 8, "output_chunk_length": 2}
OFFER = """
    import slopeplug

    @slopeplug.hookimpl
    def register_models(register):
        {}
"""


def test_an_installed_plugin_is_listed_and_built_with_its_settings(install, run):
    install("acme", OFFER.format('register("Acme", "slopeplug_baselines:MedianModel", "[bold]Ours", span=3)'))
    assert slopeplug.create_model("acme", **CHUNKS).span == 3
    assert slopeplug.create_model("ACME", span=5, **CHUNKS).span == 5
    assert "Acme acme (acme 1.0) [bold]Ours" in " ".join(run("plugins").output.split())


@pytest.mark.parametrize(
    "source",
    [
        "import no_such_dependency",
        "def broken(:",
        "raise SystemExit(3)",
        OFFER.format('register("half", "a:b"); 1 / 0'),
        OFFER.format("pass").replace("register_models", "register_modles"),
        OFFER.format("pass").replace("(register)", "(registry)"),
    ],
)
def test_a_broken_plugin_is_named_and_stops_nothing_else(install, run, source):
    install("faulty", source)
    result = run("plugins")
    assert result.exit_code == 0
    assert "Plugin faulty (faulty 1.0): failed to load" in result.output
    assert "vgcat" in result.output
    assert "half" not in result.output
    with pytest.raises(PluginError, match="faulty"):
        slopeplug.create_model("half", **CHUNKS)


def test_a_name_that_is_taken_is_refused(install):
    install("aaa", OFFER.format('register("Drift", "os:getcwd"); register("fresh", "os:getcwd")'))
    registry = Registry.installed()
    assert registry.find("model", "drift").plugin.startswith("baselines")
    assert registry.find("model", "fresh").plugin == "aaa (aaa 1.0)"
    assert ["'Drift' is refused" in str(problem) for problem in registry.problems] == [True]


def test_a_target_that_cannot_be_imported_names_its_plugin(install):
    install("lazy", OFFER.format('register("ghost", "no_such_module:Model")'))
    assert not Registry.installed().problems
    with pytest.raises(PluginError, match=r"'ghost' of plugin lazy.*no_such_module"):
        slopeplug.create_model("ghost", **CHUNKS)


def test_unknown_names_and_settings_are_explained():
    with pytest.raises(PluginError, match=r"Installed: .*vgcat"):
        slopeplug.create_model("vgkat", **CHUNKS)
    with pytest.raises(ModelError, match="hiden_size"):
        slopeplug.create_model("vgcat", hiden_size=3, **CHUNKS)


@pytest.mark.parametrize("command", ["--help", "plugins"])
def test_listing_imports_nothing_slow(command):
    script = f"""
import sys
from slopeplug.cli.app import app
app([{command!r}], standalone_mode=False)
print("loaded:", sorted({{"torch", "darts", "pandas", "numba"}} & set(sys.modules)))"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.endswith("loaded: []\n")
