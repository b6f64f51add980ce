"""What a service counts on: files that stay, one limit on memory, and runs that stop."""

import shutil
import signal
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import limber

MB = 1 << 20


def scaler(factor, width):
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]> m (float[1] x) => (y) { y = Mul(x, k) }'
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.full(width, factor, "f"), "k"))
    return model


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("width", [3, 100_000])
def test_a_loaded_program_does_not_depend_on_its_file(folder, width):
    onnx.save(scaler(2, 100_000), "served.onnx")
    onnx.save(scaler(3, width), "other.onnx")
    session = limber.Session(limber.compile("served.onnx"))
    shutil.copyfile(limber.compile("other.onnx"), "served.vmb")
    assert (session.run({"x": np.ones(1, "f")})["y"] == 2).all()


@pytest.mark.parametrize("map_file", [False, True])
def test_mapping_is_a_choice(folder, map_file):
    onnx.save(scaler(2, 100_000), "m.onnx")
    session = limber.Session(limber.Program(limber.compile("m.onnx"), map_file=map_file))
    assert (session.run({"x": np.ones(1, "f")})["y"] == 2).all()
    assert (str(folder / "m.vmb") in Path("/proc/self/maps").read_text()) == map_file


def test_compiling_replaces_neither_the_model_nor_its_weights(folder):
    model = scaler(2, 1000)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(1000), "unused"))
    onnx.save(model, "m.onnx", save_as_external_data=True, all_tensors_to_one_file=False)
    Path("link.vmb").symlink_to("k")
    shutil.copy("m.onnx", "other.onnx")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for output in ("m.onnx", "other.onnx", "k", "unused", "link.vmb", folder / "k"):
        with pytest.raises(limber.CompileError, match="name another output"):
            limber.compile("m.onnx", output)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444])
def test_compiling_again_keeps_the_mode(folder, mode):
    onnx.save(scaler(2, 3), "M.ONNX")
    limber.compile("M.ONNX").chmod(mode)
    assert stat.S_IMODE(limber.compile("M.ONNX").stat().st_mode) == mode


# A run holds n * n floats, and gives n * 64 * 64.
SQUARE = (
    """(float[n, 64] x) => (y) { t = Transpose(x) square = MatMul(x, t) y = MatMul(square, x) }"""
)


def megabytes_around_a_burst(program, limit):
    """The peak and what stays, in a process of its own, where 8 threads each need 100 MB."""
    script = f"""
import re, limber, numpy as np
from concurrent.futures import ThreadPoolExecutor
def resident(field):
    return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
session, x = limber.Session({str(program)!r}, memory_limit={limit}), np.ones((5000, 64), "f")
before = resident("VmRSS")
with ThreadPoolExecutor(8) as pool:
    assert all(pool.map(lambda _: (session.run({{"x": x}})["y"] == 5000 * 64).all(), range(24)))
print(resident("VmHWM") - before, resident("VmRSS") - before)
"""
    return map(int, subprocess.check_output([sys.executable, "-c", script]).split())


def test_concurrent_runs_wait_their_turn_within_one_limit(compiled):
    peak, _ = megabytes_around_a_burst(compiled(SQUARE), 150 * MB)
    assert peak < 200


def test_a_burst_leaves_one_runs_memory_behind(compiled):
    _, kept = megabytes_around_a_burst(compiled(SQUARE), None)
    assert kept < 250


def test_runs_that_wait_for_each_other_all_succeed(compiled):
    graph = """(int64 trips, float[n] x) => (y) {
        y = Loop(trips, "") <body = trip (int64 i, bool go) => (on, row) {
            on = Identity(go) row = Neg(x) }> }"""
    session = limber.Session(compiled(graph), memory_limit=32 * MB)

    def run(_):
        return session.run({"trips": np.int64(10_000), "x": np.ones(256, "f")})["y"].sum()

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(run, range(40))) == {-2_560_000}


APPENDER = """<ir_version: 10, opset_import: ["": 21]> m (float[n] x, float[p] past) => (y, now) {
    now = Concat<axis = 0>(past, x) y = Size(now) }"""


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 // MB


def test_states_that_are_cut_short_give_their_memory_back(folder):
    onnx.save(onnx.parser.parse_model(APPENDER), "m.onnx")
    session = limber.Session(limber.compile("m.onnx", state={"now": "past"}), memory_limit=100 * MB)
    x, states = ones(10 * MB), [session.new_state() for _ in range(10)]
    before = resident_megabytes()
    for state in states:
        session.run({"x": x}, state=state)
        state.truncate(8)
    assert resident_megabytes() - before < 100
    assert session.run({"x": x}, state=states[0])["y"] == x.size + 8


def ones(*shape):
    return np.ones(shape, "f")


def disjoint_boxes(count):
    corners = 2 * np.arange(count, dtype="f")
    return np.stack([corners, corners, corners + 1, corners + 1], -1)[np.newaxis]


# Each is one kernel that would take minutes, from inputs of a few megabytes.
ENDLESS_KERNELS = {
    "attention": (
        """(float[n, 4] x) => (y) {
            t = Transpose(x) s = MatMul(x, t) w = Softmax(s) y = MatMul(w, x) }""",
        lambda n: {"x": ones(n, 4)},
    ),
    "one long sum": (
        "(float[n, 1] a, float[1, m] b) => (y) { s = Add(a, b) t = Tan(s) y = ReduceSum(t) }",
        lambda n: {"a": ones(n, 1), "b": ones(1, n)},
    ),
    "a search for an index": (
        """(float[n, 1] a, float[1, m] b) => (y) {
            s = Mul(a, b) t = Atan(s) at = ArgMax<axis = 1>(t) y = Gather<axis = 1>(b, at) }""",
        lambda n: {"a": ones(n, 1), "b": ones(1, n)},
    ),
    "convolution": (
        "(float[1, 1, n] x, float[1, 1, m] w) => (y) { y = Conv(x, w) }",
        lambda n: {"x": ones(1, 1, 2 * n), "w": ones(1, 1, n)},
    ),
    "depthwise": (
        "(float[1, 2, n] x, float[2, 1, m] w) => (y) { y = Conv<group = 2>(x, w) }",
        lambda n: {"x": ones(1, 2, 2 * n), "w": ones(2, 1, n)},
    ),
    "suppression": (
        """(float[1, n, 4] boxes, float[1, 1, m] scores) => (y) <int64 most = {9999999}> {
            y = NonMaxSuppression(boxes, scores, most) }""",
        lambda n: {"boxes": disjoint_boxes(2 * n), "scores": ones(1, 1, 2 * n)},
    ),
}


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", ENDLESS_KERNELS)
def test_a_deadline_stops_a_kernel(compiled, name, threads):
    graph, feed = ENDLESS_KERNELS[name]
    session = limber.Session(compiled(graph), threads)
    small = session.run(feed(300))["y"]
    with pytest.raises(limber.DeadlineError):
        session.run(feed(1 << 20), timeout=0.2)
    np.testing.assert_array_equal(session.run(feed(300))["y"], small)


def test_an_event_or_a_signal_stops_a_kernel(compiled):
    graph, feed = ENDLESS_KERNELS["attention"]
    session, cancel = limber.Session(compiled(graph), 2), threading.Event()
    threading.Timer(0.1, cancel.set).start()
    with pytest.raises(limber.CancelledError):
        session.run(feed(1 << 20), cancel=cancel)

    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    with pytest.raises(KeyboardInterrupt):
        session.run(feed(1 << 20))
    signal.signal(signal.SIGALRM, previous)
