"""The VM's side of the GPU, where only a simulated one can be watched or made to fail."""

import ctypes
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import limber
import limber.onnxruntime as ort

SIMULATOR = Path("tests/cuda/simulator").absolute()
driver = ctypes.CDLL(str(SIMULATOR / "libcuda.so.1"))

DOUBLE = "(float[n] x) => (y) { y = Add(x, x) }"
# Enough kernels to be worth a graph.
CHAIN = """(float[n, n] x) => (y) {
    a = MatMul(x, x) \n b = Softmax(a) \n c = MatMul(b, x) \n d = Relu(c) \n y = MatMul(d, x) }"""

random = np.random.default_rng(0)


def skip_if_installed(library):
    if library in subprocess.getoutput("/sbin/ldconfig -p"):
        pytest.skip(f"this machine has {library}")


def check_chain(session, n):
    x = random.random((n, n), np.float32)
    weights = np.exp(x @ x)
    want = weights / weights.sum(1, keepdims=True) @ x @ x
    np.testing.assert_allclose(session.run({"x": x})["y"], want, rtol=1e-4)


def test_tensors_stay_on_the_gpu_between_runs(compiled):
    session = limber.Session(compiled(DOUBLE))
    twice = session.run({"x": np.float32([1, 2, 3])}, device="cuda")["y"]
    assert (twice.shape, twice.dtype, twice.__dlpack_device__()) == ((3,), np.float32, (2, 0))
    four_times = session.run({"x": twice})["y"]
    assert isinstance(four_times, limber.GpuTensor)
    del session
    other = limber.Session(compiled(DOUBLE))
    assert other.run({"x": four_times}, device="cpu")["y"].tolist() == [8, 16, 24]
    assert other.run({"x": twice}, device="cpu")["y"].tolist() == [4, 8, 12]


def test_the_cuda_provider_is_the_cuda_back_end(compiled):
    cuda, cpu = providers = ort.get_available_providers()
    assert (cuda, ort.get_device()) == ("CUDAExecutionProvider", "GPU")
    model = compiled(DOUBLE).with_suffix(".onnx")
    for other in (None, [cpu, cuda], [(cuda, {"device_id": "1"})]):
        assert ort.InferenceSession(model, providers=other).get_providers() == [cpu]
    session, feed = ort.InferenceSession(model), {"x": np.float32([1, 2])}
    session.set_providers([(cuda, {"device_id": 0})])
    assert session.get_providers() == providers
    assert session.run(None, feed)[0].tolist() == [2, 4]
    assert isinstance(session._limber_model.session.run(feed, device="cuda")["y"], limber.GpuTensor)


def test_an_output_goes_to_the_callers_buffer_on_either_device(compiled):
    session = limber.Session(compiled(DOUBLE))
    on_gpu = session.run({"x": np.zeros(2, "f")}, device="cuda")["y"]
    session.run({"x": np.float32([1, 2])}, out={"y": on_gpu})
    on_cpu = np.zeros(2, "f")
    session.run({"x": on_gpu}, out={"y": on_cpu})
    assert on_cpu.tolist() == [4, 8]


def test_a_program_for_the_cpu_refuses_a_tensor_on_the_gpu(compiled, tmp_path):
    program = compiled(DOUBLE)
    on_gpu = limber.Session(program).run({"x": np.zeros(2, "f")}, device="cuda")["y"]
    for_cpu = limber.compile(program.with_suffix(".onnx"), tmp_path / "cpu.vmb", target="cpu")
    with pytest.raises(limber.InputError, match=r"input 'x'.*GPU"):
        limber.Session(for_cpu).run({"x": on_gpu})


def test_an_output_outlives_its_kernel_when_a_later_one_fails(compiled):
    session = limber.Session(compiled("(float[n] x) => (a, b) { a = Relu(x) \n b = Neg(x) }"))
    with pytest.raises(limber.InputError, match="output 'b'"):
        session.run({"x": np.ones(1, "f")}, out={"b": np.zeros(7, "f")}, device="cuda")
    assert session.run({"x": np.ones(1, "f")})["b"] == -1


def test_a_bad_index_is_the_same_error_as_on_the_cpu(compiled, tmp_path):
    program = compiled("(float[n, 4] x, int64[k] i) => (y) { g = Gather(x, i) \n y = Exp(g) }")
    for_cpu = limber.compile(program.with_suffix(".onnx"), tmp_path / "cpu.vmb", target="cpu")
    messages = set()
    for session in map(limber.Session, [program, for_cpu]):
        with pytest.raises(limber.InputError, match="index 7") as caught:
            session.run({"x": np.zeros((3, 4), "f"), "i": np.int64([0, 7])})
        messages.add(str(caught.value))
        assert session.run({"x": np.zeros((3, 4), "f"), "i": np.int64([2])})["y"].sum() == 4
    assert len(messages) == 1


def test_only_a_repeated_shape_gets_a_graph_and_graphs_are_bounded(compiled):
    session = limber.Session(compiled(CHAIN))
    before = driver.SimulatedGraphLaunches()
    for n in range(1, 20):
        check_chain(session, n)
    assert driver.SimulatedGraphLaunches() == before
    for n in range(1, 80):
        for _ in range(4):
            check_chain(session, n)
    assert driver.SimulatedGraphLaunches() >= before + 2 * 79
    assert driver.SimulatedGraphsAlive() == 64
    del session
    assert driver.SimulatedGraphsAlive() == 0


def test_graphs_can_be_turned_off(compiled, monkeypatch):
    monkeypatch.setenv("LIMBER_CUDA_GRAPHS", "off")
    session, before = limber.Session(compiled(CHAIN)), driver.SimulatedGraphLaunches()
    for _ in range(4):
        check_chain(session, 3)
    assert driver.SimulatedGraphLaunches() == before


def test_a_failed_capture_is_reported(compiled, monkeypatch, capfd):
    monkeypatch.setenv("SIMULATED_GPU", "no_capture")
    session = limber.Session(compiled(CHAIN))
    for _ in range(4):
        check_chain(session, 3)
    assert capfd.readouterr().err.count("capture a CUDA graph") == 1
    monkeypatch.setenv("LIMBER_CUDA_GRAPHS", "required")
    session = limber.Session(compiled(CHAIN))
    with pytest.raises(limber.Error, match="capture a CUDA graph"):
        for _ in range(4):
            check_chain(session, 3)


def test_a_product_is_right_when_cublas_offers_no_algorithm(compiled, monkeypatch):
    monkeypatch.setenv("SIMULATED_GPU", "no_algorithm")
    session = limber.Session(compiled(CHAIN))
    for n in (1, 7, 7, 7, 40):
        check_chain(session, n)


def test_more_batches_than_cublas_takes_at_once(compiled):
    session = limber.Session(compiled("(float[b, n, n] x) => (y) { y = MatMul(x, x) }"))
    x = random.random((70_000, 2, 2), np.float32)
    np.testing.assert_allclose(session.run({"x": x})["y"], x @ x, rtol=1e-5)


def test_sessions_share_a_program_across_threads(compiled):
    program = limber.Program(compiled(CHAIN))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: check_chain(limber.Session(program), n), range(1, 30)))


def test_running_out_of_memory_says_what_to_do_and_the_session_survives(compiled, monkeypatch):
    session = limber.Session(compiled(DOUBLE))
    monkeypatch.setenv("SIMULATED_GPU_BYTES", str(100 << 20))
    with pytest.raises(limber.OutOfMemoryError, match="free some of the GPU's memory"):
        session.run({"x": np.zeros(30 << 20, "f")})
    assert session.run({"x": np.float32([4])})["y"].tolist() == [8]


def test_the_memory_limit_counts_the_gpu(compiled):
    session = limber.Session(compiled(CHAIN), memory_limit=1 << 20)
    with pytest.raises(limber.OutOfMemoryError, match="limit"):
        session.run({"x": np.zeros((400, 400), "f")})
    check_chain(session, 5)


@pytest.mark.parametrize(
    ("missing", "words"),
    [
        ("libcuda.so.1", "needs an NVIDIA driver"),
        ("libcublasLt.so.12", "pip install nvidia-cublas"),
    ],
)
def test_what_is_missing_is_named(compiled, vmrun, tmp_path, monkeypatch, missing, words):
    program = compiled(CHAIN)
    skip_if_installed(missing)
    shutil.copytree(SIMULATOR, tmp_path / "lib", ignore=shutil.ignore_patterns(missing))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "lib"))
    assert words in vmrun(program, "--bench", status=1).stderr
    assert "gpu_cublas" in vmrun(program, "--inspect").stdout


def test_a_library_is_found_in_nvidias_pip_package(compiled, vmrun, tmp_path, monkeypatch):
    program = compiled(CHAIN)
    skip_if_installed("libcublasLt.so.12")
    package = tmp_path / "venv/lib/python3.12/site-packages/nvidia/cublas/lib"
    package.mkdir(parents=True)
    shutil.copy(SIMULATOR / "libcublasLt.so.12", package)
    shutil.copy(SIMULATOR / "libcuda.so.1", tmp_path)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "venv"))
    np.savez("x.npz", x=np.eye(3, dtype="f"))
    vmrun(program, "--input", "x.npz", "--output", "y.npz")
    assert np.load("y.npz")["y"].sum() == pytest.approx(3)


def test_no_visible_gpu_is_explained(compiled, vmrun, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "CUDA_VISIBLE_DEVICES" in vmrun(compiled(DOUBLE), "--bench", status=1).stderr


def test_bench_and_profile(compiled, vmrun):
    np.savez("x.npz", x=np.eye(3, dtype="f"))
    assert "median" in vmrun(compiled(CHAIN), "--input", "x.npz", "--bench").stdout
    assert "gpu_cublas" in vmrun(compiled(CHAIN), "--input", "x.npz", "--profile").stdout


def test_inspect_shows_what_runs_on_the_cpu(compiled, vmrun):
    program = compiled(
        """(float[1, n, 4] boxes, float[1, 1, n] scores, int64 most) => (y) {
            y = NonMaxSuppression(boxes, scores, most) }"""
    )
    listing = vmrun(program, "--inspect").stdout
    assert (
        "NonMaxSuppression"
        in listing.partition("kernels that run on the CPU")[2].partition("\n\n")[0]
    )
