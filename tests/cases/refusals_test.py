"""The folders beside this file whose models vmc must refuse, as README.md describes."""

from pathlib import Path

import pytest

import limber

FORMATS = (".onnx", ".pt2", ".keras")
CASES = sorted(file.parent for file in Path(__file__).absolute().parent.glob("*/compile_error.txt"))


def test_there_are_cases():
    assert CASES


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, tmp_path):
    (model,) = (file for file in case.glob("model.*") if file.suffix in FORMATS)
    with pytest.raises(limber.CompileError) as refusal:
        limber.compile(model, tmp_path / "model.vmb")
    # The folder's name is no explanation, although it may hold the words.
    reason = str(refusal.value).replace(str(case), "").lower()
    for word in (case / "compile_error.txt").read_text().lower().splitlines():
        assert word in reason
    assert list(tmp_path.iterdir()) == []
