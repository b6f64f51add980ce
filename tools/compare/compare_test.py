"""The peers are not in the build environment, so Limber races alone here."""

import math
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from tools.compare.accuracy import agree, relative_error
from tools.compare.chart import draw_leads


@pytest.fixture
def compare(compiled):
    model = compiled("(float[n, 3] x) => (float[n, 3] y) { y = Relu(x) }").with_suffix(".onnx")

    def run(*arguments, status=0):
        command = [sys.executable, "-m", "tools.compare", model, "--turns", "1", *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    return run


def test_times_a_model_at_made_up_inputs_and_reports_a_missing_peer(compare):
    done = compare("--dim", "n=1,8")
    _, engine, call_ms, *_, error = done.stdout.splitlines()[1].split()
    assert engine == "limber"
    assert float(call_ms) > 0
    assert float(error) == 0
    assert "onnxruntime cannot run it" in done.stderr


def test_each_precision_that_compiles_is_a_contestant(compare, tmp_path):
    np.savez(tmp_path / "call.npz", x=np.ones((2, 3), "f"), unrelated=np.ones(1))
    precisions = "--precision", "fp32", "--precision", "fp3"
    done = compare("--inputs", tmp_path / "call.npz", *precisions, "--peers")
    assert [row.split()[1] for row in done.stdout.splitlines()[1:]] == ["limber", "limber-fp32"]
    assert "limber cannot run it in fp3:" in done.stderr


def test_inputs_that_do_not_suit_the_model_are_reported(compare, tmp_path):
    np.savez(tmp_path / "other.npz", z=np.ones(1))
    (tmp_path / "text.npz").write_text("1 2 3")
    for name, words in [("other", "lacks the inputs ['x']"), ("text", "cannot be read")]:
        assert words in compare("--inputs", tmp_path / f"{name}.npz", status=1).stderr


@pytest.mark.parametrize(
    ("output", "reference", "error"),
    [
        ([3, 4.5], [3, 4], 0.1),
        ([3, 4.5, np.nan, np.inf], [3, 4, np.nan, np.inf], 0.1),
        ([0], [0], 0),
        ([], [], 0),
        ([1], [0], math.inf),
        ([np.nan], [1], math.inf),
        ([1], [np.nan], math.inf),
        ([1, 1], [1], math.inf),
    ],
)
def test_the_error_is_that_of_the_worst_output(output, reference, error):
    exact = np.full(4, 1000)
    outputs = [[exact, exact], [exact, np.array(output)]]
    references = [[exact, exact], [exact, np.array(reference)]]
    assert relative_error(outputs, references) == pytest.approx(error)


def test_results_agree_within_a_share_of_their_greatest_value():
    reference = [[np.array([100, 0, np.nan], "f")]]
    assert agree([[np.array([100, 0.05, np.nan], "f")]], reference)
    assert not agree([[np.array([100, 0.5, np.nan], "f")]], reference)
    assert not agree([[np.array([1000])]], [[np.array([1001])]])


def test_a_chart_keeps_names_as_text():
    chart = ElementTree.fromstring(draw_leads("title", {"<a&b>": 1.5}))
    assert {"<a&b>", "1.50"} <= {element.text for element in chart}
