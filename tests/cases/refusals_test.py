"""The folders beside this file whose models vmc must refuse, as README.md describes."""

from pathlib import Path

import pytest

import limber

CASES = sorted(file.parent for file in Path(__file__).absolute().parent.glob("*/compile_error.txt"))


def test_there_are_cases():
    assert CASES


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, tmp_path):
    with pytest.raises(limber.CompileError) as refusal:
        limber.compile(case / "model.onnx", tmp_path / "model.vmb")
    # The folder's name is no explanation, although it may hold the words.
    reason = str(refusal.value).replace(str(case), "").lower()
    for word in (case / "compile_error.txt").read_text().lower().splitlines():
        assert word in reason
    assert list(tmp_path.iterdir()) == []
