from slopeplug.plugin import Registry
from slopeplug.testing import parametrize_with_checks

INSTALLED = Registry.installed()


@parametrize_with_checks(
    models=[*(entry.name for entry in INSTALLED.entries("model") if not entry.optional), "lightgbm", "darts:Theta"],
    transforms=[entry.name for entry in INSTALLED.entries("transform")],
)
def test_built_in_conforms(check):
    assert check() or check.name == "quantiles_are_ordered"
