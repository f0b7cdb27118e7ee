"""The generated reference is current, and every public name is documented."""

import runpy
from pathlib import Path

import griffe
import pytest
from darts.dataprocessing.transformers import FittableDataTransformer, InvertibleDataTransformer
from darts.models.forecasting.forecasting_model import GlobalForecastingModel

ROOT = Path(__file__).parents[2]
GATHER = runpy.run_path(str(ROOT / "scripts/manual/gather.py"))
FROM_DARTS = {
    name for base in (GlobalForecastingModel, FittableDataTransformer, InvertibleDataTransformer) for name in dir(base)
}
PARAMETERS = (griffe.DocstringSectionParameters, griffe.DocstringSectionOtherParameters)


@pytest.fixture(scope="module")
def source():
    loader = griffe.GriffeLoader(search_paths=[ROOT, ROOT / "plugins"], docstring_parser="numpy")
    for package in {name.partition(".")[0] for name in GATHER["PACKAGES"]}:
        loader.load(package)
    return loader.modules_collection


def test_the_generated_pages_are_current():
    for path, text in runpy.run_path(str(ROOT / "scripts/manual/reference.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, "run make docs"


def test_every_page_is_in_the_navigation():
    navigation = (ROOT / "mkdocs.yml").read_text(encoding="utf-8").split()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if page.name not in navigation] == []


def faults(one, nested=False):
    """What the docstrings of a function, or of a class and its members, leave out."""
    if nested and (
        (one.name in FROM_DARTS and one.parent.bases) or any(one.name in base.members for base in one.parent.mro())
    ):
        return  # described by a base class
    if not one.docstring:
        own_parameter = nested and one.name in described(one.parent)
        yield from [f"{one.path} has no docstring"] * (not own_parameter)
        return
    if one.is_class:
        for member in one.members.values():
            if not member.name.startswith("_") and not set_by_a_method(member):
                yield from faults(member, nested=True)
    call = one.members.get("__init__") if one.is_class else one if one.is_function else None
    if call and call.lineno:  # a dataclass' fields are described as its members
        names = {parameter.name for parameter in call.parameters} - {"self", "cls"}
        if missing := names - described(one):
            yield f"{one.path} does not describe {sorted(missing)}"
        if stray := described(one) - names:
            yield f"{one.path} describes {sorted(stray)}, which it does not take"
    returns = one.is_function and str(one.returns) not in ("None", "Iterator[None]") and not nested
    if returns and not any(section.kind.value in ("returns", "yields") for section in one.docstring.parsed):
        yield f"{one.path} does not say what it returns"


def set_by_a_method(member):
    return member.is_attribute and member.labels == {"instance-attribute"} and member.value is not None


def described(one):
    sections = [section for section in one.docstring.parsed if isinstance(section, PARAMETERS)] if one.docstring else []
    return {parameter.name.lstrip("*") for section in sections for parameter in section.value}


@pytest.mark.parametrize("package", GATHER["PACKAGES"])
def test_every_public_name_has_its_parameters_documented(package, source):
    exported = [source[f"{module}.{name}"] for name, module in GATHER["exports"](package).items()]
    assert [fault for one in exported for fault in faults(one)] == []
