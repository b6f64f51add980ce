"""limber.onnxruntime, without the real package. tests/installed has it beside that."""

import os
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest

import limber
import limber.onnxruntime as ort
from limber.onnxruntime.capi import onnxruntime_pybind11_state as errors

X = np.arange(6, dtype=np.float32).reshape(2, 3)
FEED = {"x": X, "i": np.array([1])}


def model_of(graph):
    header = '<ir_version: 9, opset_import: ["": 18], producer_name: "maker", model_version: 3,'
    header += 'metadata_props: ["character": "a\nb"]>'
    return onnx.parser.parse_model(f"{header} picker {graph}")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "no extension"
    graph = """(float[n, 3] x, int64[?] i) => (float[?, ?] y, float[] z, int64[2, found] w) {
        y = Gather(x, i)
        z = Neg(x)
        w = NonZero(x) }"""
    path.write_bytes(model_of(graph).SerializeToString())
    return path


@pytest.fixture(scope="module")
def session(path):
    return ort.InferenceSession(path)


def test_a_model_is_a_path_or_bytes(path):
    for model in (path, str(path), path.read_bytes()):
        session = ort.InferenceSession(model, providers=["CUDAExecutionProvider", ("Other", {})])
        assert session.run(["z"], FEED)[0].tolist() == (-X).tolist()
        assert session._model_path == (None if isinstance(model, bytes) else str(path))
        assert session.get_providers() == ["CPUExecutionProvider"]
        assert session.get_provider_options() == {"CPUExecutionProvider": {}}
    assert (ort.get_available_providers(), ort.get_device()) == (["CPUExecutionProvider"], "CPU")


def test_outputs_come_in_the_order_asked_for(session):
    y, z, w = session.run(None, FEED)
    assert (y.tolist(), z.shape, w.shape) == ([[3, 4, 5]], (2, 3), (2, 5))
    assert [output.shape for output in session.run([], FEED)] == [(1, 3), (2, 3), (2, 5)]
    assert [output.shape for output in session.run(("w", "y"), FEED)] == [(2, 5), (1, 3)]
    assert session.run(["y"], {"x": [[1, 2, 3]], "i": [0]})[0].dtype == np.float32


def test_the_description(session, path):
    assert [(a.name, a.type, a.shape) for a in session.get_inputs() + session.get_outputs()] == [
        ("x", "tensor(float)", ["n", 3]),
        ("i", "tensor(int64)", [None]),
        ("y", "tensor(float)", [None, 3]),
        ("z", "tensor(float)", ["n", 3]),
        ("w", "tensor(int64)", [2, "found"]),
    ]
    meta = session.get_modelmeta()
    assert (meta.producer_name, meta.graph_name, meta.version) == ("maker", "picker", 3)
    assert meta.custom_metadata_map == {"character": "a\nb"}
    options = ort.SessionOptions()
    options.add_free_dimension_override_by_name("n", 2)
    assert ort.InferenceSession(path, options).get_inputs()[0].shape == [2, 3]
    assert [port.shape for port in limber.load(path).outputs] == [
        ("i.dim0", 3),
        ("n", 3),
        (2, "found"),
    ]


@pytest.mark.parametrize(
    ("names", "changes", "kind", "words"),
    [
        (None, {"x": X.astype(float)}, errors.InvalidArgument, "float64"),
        (None, {"x": X[0]}, errors.InvalidArgument, r"float32\[3\]"),
        (None, {"other": X}, errors.InvalidArgument, "other"),
        (None, {"i": np.array([9])}, errors.InvalidArgument, "Gather"),
        (None, {"i": np.array([9])}, errors.Fail, "Gather"),
        (None, {"x": [[1, 2, 3], [4]]}, RuntimeError, "list"),
        (["other"], {}, errors.InvalidArgument, "Invalid output name:other"),
    ],
)
def test_mistakes_in_a_run(session, names, changes, kind, words):
    with pytest.raises(kind, match=words) as caught:
        session.run(names, {**FEED, **changes})
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), kind)


def test_other_mistakes(session, compiled):
    with pytest.raises(ValueError, match=r"Required inputs \(\['i'\]\) are missing"):
        session.run(None, {"x": X})
    with pytest.raises(errors.NoSuchFile):
        ort.InferenceSession("missing.onnx")
    with pytest.raises(TypeError):
        ort.InferenceSession(3)
    program = compiled("(float[n] x) => (y) { y = Neg(x) }")
    for not_a_model in (b"junk", program, program.read_bytes()):
        with pytest.raises(errors.InvalidProtobuf):
            ort.InferenceSession(not_a_model)
    with pytest.raises(errors.Fail, match="Unheard"):
        ort.InferenceSession(model_of("(float x) => (y) { y = Unheard(x) }").SerializeToString())
    options = ort.RunOptions()
    options.terminate = True
    with pytest.raises(errors.Fail):
        session.run(None, FEED, options)


def test_ranks_that_only_the_feed_gives(tmp_path):
    model = model_of("(float[] x, float k) => (float[] y) { y = Mul(x, k) }")
    onnx.save(model, tmp_path / "m.onnx")
    session = ort.InferenceSession(tmp_path / "m.onnx")
    (tmp_path / "m.onnx").unlink()
    assert [(a.name, a.type, a.shape) for a in session.get_outputs()] == [
        ("y", "tensor(float)", [])
    ]
    for x, k in ((X, np.float32(2)), (X[0], np.float32([2])), (X[0, 0], np.float32(2))):
        feed = {"x": np.asarray(x), "k": np.asarray(k)}
        np.testing.assert_array_equal(session.run(None, feed)[0], x * k, strict=True)


def test_bindings(session):
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, X.shape, X.ctypes.data)
    binding.bind_ortvalue_input("i", ort.OrtValue.ortvalue_from_numpy(FEED["i"]))
    z = np.zeros_like(X)
    binding.bind_output("z", "cpu", 0, onnx.TensorProto.FLOAT, z.shape, z.ctypes.data)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(z, -X)
    assert [value.shape() for value in binding.get_outputs()] == [[2, 3], [1, 3]]
    assert binding.copy_outputs_to_cpu()[1].tolist() == [[3, 4, 5]]


def test_run_async(session):
    results, done = [], threading.Event()
    session.run_async(["y"], FEED, lambda *given: (results.extend(given), done.set()), "tag")
    assert done.wait(60)
    assert (results[0][0].tolist(), *results[1:]) == ([[3, 4, 5]], "tag", "")


def test_a_pickle_needs_no_file(path, tmp_path):
    copy = tmp_path / "copy.onnx"
    copy.write_bytes(path.read_bytes())
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    pickled = pickle.dumps((ort.InferenceSession(copy, options), limber.Session(copy, 3)))
    copy.unlink()
    session, plain = pickle.loads(pickled)
    assert session.run(["y"], FEED)[0].tolist() == plain.run(FEED)["y"].tolist() == [[3, 4, 5]]
    assert (session._limber_model.session.threads, plain.threads) == (1, 3)
    assert plain.program.metadata.properties == {"character": "a\nb"}


def test_a_pickle_drops_no_state():
    model = model_of(
        "(float[n] x, float[p] past) => (y, now) { now = Concat<axis=0>(past, x) y = Neg(now) }"
    )
    session = limber.Session(limber.load(model.SerializeToString(), state={"now": "past"}))
    session.run({"x": X[0]})
    with pytest.raises(TypeError, match="reset_state"):
        pickle.dumps(session)
    session.reset_state()
    assert pickle.loads(pickle.dumps(session)).run({"x": X[0]})["y"].shape == (3,)


@pytest.mark.parametrize("how", [["app/main.py"], ["-m", "app.main"]])
def test_a_program_that_is_not_changed(path, tmp_path, how):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/main.py").write_text("""
import importlib.metadata, importlib.util, subprocess, sys
assert sys.flags.dont_write_bytecode and "numpy" not in sys.modules
import onnxruntime
from onnxruntime.capi import _pybind_state
assert _pybind_state.get_available_providers()
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
assert __name__ == "__main__" and importlib.util.find_spec("onnxruntime")
assert importlib.metadata.version("onnxruntime") == onnxruntime.__version__
try:
    onnxruntime.InferenceSession(sys.argv[1]).run(["other"], {"x": [[1, 2, 3]], "i": [0]})
except InvalidArgument:
    subprocess.run([sys.executable, "-c", "import onnxruntime as o; print(o.__name__)"])
    sys.exit(7)
""")
    done = subprocess.run(
        [sys.executable, "-Bm", "limber.onnxruntime", *how, path],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": f"{Path(limber.__file__).absolute().parents[1]}:."},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (7, "limber.onnxruntime\n"), done.stderr
