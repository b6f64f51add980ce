"""Runs each folder beside this file, as README.md describes."""

from pathlib import Path

import pytest

import limber

CASES = sorted(model.parent for model in Path(__file__).absolute().parent.glob("*/model.onnx"))


def test_there_are_cases():
    assert CASES


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, tmp_path, vmrun):
    model, program = case / "model.onnx", tmp_path / "model.vmb"
    expected_error = case / "compile_error.txt"
    if not expected_error.exists():
        vmrun(limber.compile(model, program), "--verify", case)
        return
    with pytest.raises(limber.CompileError) as refusal:
        limber.compile(model, program)
    # The folder's name is no explanation, although it may hold the words.
    reason = str(refusal.value).replace(str(case), "").lower()
    for word in expected_error.read_text().lower().splitlines():
        assert word in reason
    assert not program.exists()
