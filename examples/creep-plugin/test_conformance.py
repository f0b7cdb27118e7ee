from pathlib import Path

from slopeplug.testing import parametrize_with_checks

SAMPLE = Path(__file__).with_name("sample.jsonl")


@parametrize_with_checks(models=["creep"], transforms=["bands"], readers={"crackmeter": SAMPLE})
def test_conforms(check):
    assert check()
