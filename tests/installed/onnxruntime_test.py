"""limber.onnxruntime under real libraries, and beside the real package."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

APPLICATIONS = Path(__file__).with_name("applications.py")
CLASSIFIER = Path(__file__).parents[2] / "examples/classifier.onnx"
PACKAGED = ["rapidocr", "silero_vad", "magika", "piper_tashkeel"]


def python(*arguments, **options):
    return subprocess.check_output([sys.executable, *arguments], text=True, **options)


def test_libraries_give_the_same_results():
    def results(*launcher):
        reports = map(json.loads, python(*launcher, APPLICATIONS, *PACKAGED).splitlines())
        return {(report["runtime"], report["name"]): report["results"] for report in reports}

    found = results() | results("-m", "limber.onnxruntime")
    for name in PACKAGED:
        assert found["limber.onnxruntime", name] == found["onnxruntime", name]
    assert found["onnxruntime", "rapidocr"][0] == "Turn on the light."
    assert len(found["onnxruntime", "silero_vad"]) >= 4
    assert found["onnxruntime", "magika"][:3] == ["markdown", "toml", "cpp"]


TOOLS = """
import sys, numpy as np, onnx, pytest
{earlier}
import limber.onnxruntime
limber.onnxruntime.install()
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
from onnxruntime.quantization import CalibrationDataReader, quantize_dynamic, quantize_static
from onnxruntime.quantization.shape_inference import quant_pre_process
from onnxruntime.transformers.io_binding_helper import TypeHelper
from onnxruntime.transformers.optimizer import optimize_model

assert onnxruntime is limber.onnxruntime
assert {holder}.InferenceSession is InferenceSession is limber.onnxruntime.InferenceSession
model = sys.argv[1]
feed = {{"tokens": np.random.default_rng(0).random((8, 5, 16), np.float32)}}

class Reader(CalibrationDataReader):
    feeds = iter([feed])
    def get_next(self):
        return next(self.feeds, None)

quantize_dynamic(model, "dynamic.onnx")
quant_pre_process(model, "prepared.onnx", skip_symbolic_shape=True)
quantize_static("prepared.onnx", "static.onnx", Reader())
optimize_model(model, opt_level=2, only_onnxruntime=True).save_model_to_file("fused.onnx")
assert "com.microsoft" in {{opset.domain for opset in onnx.load("fused.onnx").opset_import}}

session = onnxruntime.InferenceSession(model)
(expected,) = session.run(["scores"], feed)
for name in ("dynamic", "static", "fused"):
    (scores,) = onnxruntime.InferenceSession(name + ".onnx").run(["scores"], feed)
    np.testing.assert_allclose(scores, expected, atol=1e-5 if name == "fused" else 0.05)
assert TypeHelper.get_io_numpy_type_map(session)["tokens"] == np.float32
with pytest.raises(InvalidArgument):
    session.run(["other"], feed)
"""


@pytest.mark.parametrize(
    ("earlier", "holder"), [("", "onnxruntime"), ("import onnxruntime as real", "real")]
)
def test_the_real_packages_tools_go_on_working(tmp_path, earlier, holder):
    python("-c", TOOLS.format(earlier=earlier, holder=holder), CLASSIFIER, cwd=tmp_path)


def test_auditwheel_agrees_with_the_wheels_tag():
    wheel = os.environ["LIMBER_WHEEL"]
    python_tag, abi, platform = Path(wheel).stem.split("-")[-3:]
    assert (python_tag, abi) == ("cp312", "abi3")
    verdict = " ".join(python("-m", "auditwheel", "show", wheel).split())
    assert f'consistent with the following platform tag: "{platform}"' in verdict
