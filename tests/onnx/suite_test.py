"""Runs the backend tests that come with the onnx package, as they are and with sizes erased."""

import os
from pathlib import Path

import onnx
import pytest

import limber
from tests.onnx.suite import CASES, REFUSED, erase_sizes


def this_shard(cases):
    if status_file := os.environ.get("TEST_SHARD_STATUS_FILE"):
        Path(status_file).touch()
    first = int(os.environ.get("TEST_SHARD_INDEX", 0))
    return cases[first :: int(os.environ.get("TEST_TOTAL_SHARDS", 1))]


@pytest.mark.parametrize("sizes", ["static", "erased"])
@pytest.mark.parametrize(
    "case",
    this_shard(CASES),
    ids=lambda case: case.name,
)
def test_case(case, sizes, tmp_path, vmrun):
    model = onnx.load(case / "model.onnx")
    if sizes == "erased":
        erase_sizes(model.graph)
    onnx.save(model, tmp_path / "model.onnx")
    if REFUSED.match(case.name):
        with pytest.raises(limber.CompileError, match="not supported"):
            limber.compile(tmp_path / "model.onnx")
    else:
        vmrun(limber.compile(tmp_path / "model.onnx"), "--verify", case, "--threads", "1")
