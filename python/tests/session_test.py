"""limber.compile, and a Session's life among threads, signals and processes."""

import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import limber

PRODUCT = "(float[m, k] a, float[k, 2] b) => (float[m, 2] y) { y = MatMul(a, b) }"
ENDLESS = """(float x, bool more) => (float y) {
    y = Loop("", more, x) <body = trip (int64 i, bool again, float v) => (bool c, float w) {
        c = Identity(again)
        w = Add(v, x)
    }>
}"""
FOR_EVER = {"x": np.float32(1), "more": np.True_}
AT_ONCE = {"x": np.float32(1), "more": np.False_}


def test_compile_takes_shapes_and_odd_paths(compiled, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(compiled(PRODUCT).with_suffix(".onnx"), "-a b.onnx")
    program = limber.compile("-a b.onnx", shapes={"a": ["rows", 7], "b": "7,2"})
    assert program == Path("-a b.vmb")
    assert [port.shape for port in limber.Session(program).inputs] == [("rows", 7), (7, 2)]


def test_compile_raises_vmcs_message(compiled, tmp_path):
    with pytest.raises(limber.CompileError, match=r"absent\.onnx"):
        limber.compile(tmp_path / "absent.onnx")
    with pytest.raises(limber.CompileError, match="abacus"):
        limber.compile(compiled(PRODUCT).with_suffix(".onnx"), tmp_path / "m.vmb", target="abacus")
    assert list(tmp_path.iterdir()) == []


def test_ports(compiled):
    session = limber.Session(str(compiled(PRODUCT)), threads=1)
    assert session.inputs[0] == limber.Port("a", np.dtype("float32"), ("m", "k"), False, False)
    assert [(port.name, port.shape) for port in session.outputs] == [("y", ("m", 2))]
    assert session.threads == 1


def test_bad_files_and_options(compiled):
    for path in ("absent.vmb", __file__):
        with pytest.raises(limber.LoadError, match=Path(path).name):
            limber.Session(path)
    for options in ({"threads": 0}, {"threads": 2**40}, {"memory_limit": -1}):
        with pytest.raises(ValueError, match=next(iter(options))):
            limber.Session(compiled(PRODUCT), **options)


def test_the_memory_limit(compiled):
    session = limber.Session(compiled(PRODUCT), memory_limit=1 << 20)
    with pytest.raises(limber.OutOfMemoryError):
        session.run({"a": np.zeros((1 << 20, 0), "f"), "b": np.zeros((0, 2), "f")})


def test_threads_share_a_session(compiled):
    session = limber.Session(compiled(PRODUCT))

    def check(seed):
        random = np.random.default_rng(seed)
        rows, inner = random.integers(0, 200, 2)
        a, b = (random.integers(0, 9, shape).astype("f") for shape in ((rows, inner), (inner, 2)))
        np.testing.assert_array_equal(session.run({"a": a, "b": b})["y"], a @ b)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(check, range(600)))


def test_a_timeout_stops_a_run(compiled):
    session = limber.Session(compiled(ENDLESS))
    with pytest.raises(limber.DeadlineError):
        session.run(FOR_EVER, timeout=0.01)
    assert session.run(AT_ONCE, timeout=float("inf"))["y"] == 1


def test_another_thread_cancels_a_run(compiled):
    session = limber.Session(compiled(ENDLESS))
    cancel = threading.Event()
    threading.Timer(0.05, cancel.set).start()
    with pytest.raises(limber.CancelledError):
        session.run(FOR_EVER, cancel=cancel)
    assert session.run(AT_ONCE, cancel=threading.Event())["y"] == 1


def test_output_shapes_come_from_arrays_or_shapes(compiled):
    session = limber.Session(limber.Program(compiled(PRODUCT)))
    assert session.output_shapes({"a": (10**9, 4), "b": np.zeros((4, 2), "f")}) == {"y": (10**9, 2)}
    with pytest.raises(limber.InputError, match="'k' is 3"):
        session.output_shapes({"a": (1, 4), "b": (3, 2)})
    session = limber.Session(compiled("(float[n] x) => (y) { y = NonZero(x) }"))
    assert session.output_shapes({"x": (5,)}) == {"y": (1, None)}


def test_a_signal_handler_runs_and_its_exception_stops_the_run(compiled):
    session = limber.Session(compiled(ENDLESS))

    def handle(*_):
        assert session.run(AT_ONCE)["y"] == 1
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    with pytest.raises(KeyboardInterrupt):
        session.run(FOR_EVER)
    signal.signal(signal.SIGALRM, previous)
    assert session.run(AT_ONCE)["y"] == 1


def test_other_threads_go_on_and_may_fork_and_exit_during_a_run(compiled):
    script = f"""
import os, sys, threading, time, limber, numpy as np
session = limber.Session({str(compiled(ENDLESS))!r})
def run(more):
    return session.run({{"x": np.float32(1), "more": np.bool_(more)}})["y"]
threading.Thread(target=run, args=[True], daemon=True).start()
time.sleep(0.1)
if os.fork() == 0:
    os._exit(int(run(False)))
assert os.waitstatus_to_exitcode(os.wait()[1]) == 1

class Slow:  # Holds the interpreter in its exit until the run has asked for the GIL.
    def __del__(self, sleep=time.sleep):
        sleep(0.3)
sys.slow = Slow()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
