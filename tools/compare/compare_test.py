"""The peers are not in the build environment, so Limber races alone here."""

import subprocess
import sys
from xml.etree import ElementTree

import numpy as np

from tools.compare.__main__ import agree
from tools.compare.chart import draw_leads


def test_times_a_model_at_made_up_inputs_and_reports_a_missing_peer(compiled):
    model = compiled("(float[n, 3] x) => (float[n, 3] y) { y = Relu(x) }").with_suffix(".onnx")
    command = [sys.executable, "-m", "tools.compare", model, "--dim", "n=1,8", "--turns", "1"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    _, engine, call_ms, *_ = done.stdout.splitlines()[1].split()
    assert engine == "limber"
    assert float(call_ms) > 0
    assert "onnxruntime cannot run it" in done.stderr


def test_results_agree_within_a_share_of_their_greatest_value():
    reference = [[np.array([100, 0, np.nan], "f")]]
    assert agree([[np.array([100, 0.05, np.nan], "f")]], reference)
    assert not agree([[np.array([100, 0.5, np.nan], "f")]], reference)
    assert not agree([[np.array([1000])]], [[np.array([1001])]])


def test_a_chart_keeps_names_as_text():
    chart = ElementTree.fromstring(draw_leads("title", {"<a&b>": 1.5}))
    assert {"<a&b>", "1.50"} <= {element.text for element in chart}
