import os
import subprocess
from pathlib import Path

import numpy as np
from onnx.reference import ReferenceEvaluator

import limber

MODEL = "examples/classifier.onnx"


def quickstart(*arguments, folder="."):
    return subprocess.run(
        ["examples/quickstart", *arguments],
        capture_output=True,
        text=True,
        env={**os.environ, "BUILD_WORKING_DIRECTORY": str(folder)},
    )


def test_quickstart_runs_at_several_shapes():
    done = quickstart()
    assert done.returncode == 0, done.stderr
    for batch in (1, 8, 32):
        assert f"scores: float32[{batch}, 4]" in done.stdout


def test_quickstart_takes_a_model_from_the_users_folder(tmp_path):
    (tmp_path / "my model.onnx").write_bytes(Path(MODEL).read_bytes())
    assert "scores: float32[8, 4]" in quickstart("my model.onnx", folder=tmp_path).stdout
    done = quickstart("other.onnx", folder=tmp_path)
    assert done.returncode == 1
    assert "other.onnx" in done.stderr


def test_the_cpp_example_prints_the_right_scores(tmp_path):
    program = limber.compile(MODEL, tmp_path / "m.vmb")
    printed = subprocess.check_output(["examples/classify", program], text=True)
    scores = [float(word) for word in printed.splitlines()[0].split("]")[1].split()]
    (expected,) = ReferenceEvaluator(MODEL).run(None, {"tokens": np.full((1, 7, 16), 0.5, "f")})
    np.testing.assert_allclose(scores, expected[0], rtol=1e-4)
