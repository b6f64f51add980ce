"""What makes a GPU fast, as far as a simulated one can count it: launches, blocks and replays."""

import ctypes

import numpy as np
import pytest

import limber
from tests.cuda import transformers

driver = ctypes.CDLL("libcuda.so.1")
driver.SimulatedLaunches.restype = ctypes.c_char_p

ENOUGH_BLOCKS = 128  # for all of a large GPU's multiprocessors


@pytest.fixture(autouse=True)
def only_count(monkeypatch):
    monkeypatch.setenv("SIMULATED_GPU", "idle")


def launches(session, inputs):
    """The name and the blocks of each launch in a run."""
    driver.SimulatedLaunches()
    session.run(inputs)
    lines = driver.SimulatedLaunches().decode().splitlines()
    return [(name, int(blocks)) for name, blocks in map(str.split, lines)]


def decoder(folder, layers, **options):
    model = transformers.llama(folder / "model.onnx", layers)
    return limber.Session(limber.compile(model, state=transformers.CACHE, **options))


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int4"])
def test_a_decoders_layer_takes_few_launches(tmp_path, precision):
    def count(layers):
        session = decoder(tmp_path, layers, precision=precision)
        session.run(transformers.step(0, 600))
        return len(launches(session, transformers.step(600, 1)))

    assert count(3) - count(2) <= 10


def test_a_decoder_with_state_replays_nearly_every_step(tmp_path):
    session = decoder(tmp_path, 2)
    replays = [driver.SimulatedGraphLaunches()]
    for position in range(512):
        session.run(transformers.step(position, 1))
        replays.append(driver.SimulatedGraphLaunches())
    assert np.mean(np.diff(replays) == 1) >= 0.95


def test_an_encoders_layer_in_16_bits_takes_few_launches(tmp_path):
    def count(layers):
        model = transformers.bert(tmp_path / "model.onnx", layers)
        session = limber.Session(limber.compile(model, precision="fp16"))
        return len(launches(session, transformers.texts(4, 100)))

    assert count(3) - count(2) <= 8


def test_one_query_over_a_long_cache_fills_the_gpu(tmp_path):
    session = decoder(tmp_path, 1)
    session.run(transformers.step(0, 2048))
    step = launches(session, transformers.step(2048, 1))
    assert max(blocks for name, blocks in step if "attention" in name) >= ENOUGH_BLOCKS


@pytest.mark.parametrize(
    ("graph", "shape"),
    [
        ("(float[n] x) => (y) { y = ReduceSum(x) }", (16 << 20,)),
        ("(float[m, n] x) => (y) { y = Softmax(x) }", (8, 128_000)),
        ("(float[8, 128000] x) => (y) { y = Softmax(x) }", (8, 128_000)),
    ],
)
def test_a_long_reduction_fills_the_gpu(compiled, graph, shape):
    (_, blocks), *_ = launches(limber.Session(compiled(graph)), {"x": np.zeros(shape, "f")})
    assert blocks >= ENOUGH_BLOCKS


def test_a_vector_times_a_matrix_that_is_fed_goes_to_cublas(compiled):
    session = limber.Session(compiled("(float[k] x, float[k, n] w) => (y) { y = MatMul(x, w) }"))
    inputs = {"x": np.zeros(500, "f"), "w": np.zeros((500, 300), "f")}
    assert "cublasLt" in dict(launches(session, inputs))
