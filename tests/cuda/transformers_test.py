"""Whole transformers on the GPU, in each precision, against the CPU."""

import numpy as np
import pytest

import limber
from tests.cuda import transformers

# For results of about 1. The CPU rounds weights to integers in the same way, and is else float32.
TOLERANCES = {"fp32": 1e-4, "tf32": 2e-2, "fp16": 2e-2, "bf16": 1.5e-1}
TOLERANCES |= dict.fromkeys(["int8", "int4"], TOLERANCES["bf16"])
KINDS = [(np.float32, precision) for precision in TOLERANCES] + [(np.float16, "fp32")]


@pytest.fixture(params=KINDS, ids=lambda kind: f"{kind[0].__name__}-{kind[1]}")
def checker(request, tmp_path):
    """Gives a function that runs a model on both devices, and compares."""
    dtype, precision = request.param
    tolerance = TOLERANCES["fp16" if dtype == np.float16 else precision]

    def make(write, **options):
        model = write(tmp_path / "model.onnx", 2, dtype)
        like = {"target": "cpu", "precision": precision if "int" in precision else "fp32"}
        on_cpu = limber.compile(model, tmp_path / "cpu.vmb", **like, **options)
        on_gpu = limber.compile(model, precision=precision, **options)
        sessions = limber.Session(on_gpu), limber.Session(on_cpu)

        def check(inputs):
            got, want = (session.run(inputs)["y"] for session in sessions)
            np.testing.assert_allclose(got, want, atol=tolerance, rtol=0, strict=True)

        return check

    return make


def test_a_decoder_with_state_takes_a_prompt_and_then_replays_steps(checker):
    check = checker(transformers.llama, state=transformers.CACHE)
    first = 0
    for count in [11, 1, 1, 1, 1, 3, 1]:
        check(transformers.step(first, count))
        first += count


def test_an_encoder_takes_new_and_repeated_shapes(checker):
    check = checker(transformers.bert)
    for shape in [(1, 1), (2, 9), (1, 3), (1, 3), (1, 3)]:
        check(transformers.texts(*shape))


@pytest.mark.parametrize(
    ("dtype", "precision", "bits"),
    [
        (np.float16, "fp32", 16),
        (np.float32, "fp16", 16),
        (np.float32, "int8", 9),
        (np.float32, "int4", 5),
    ],
)
def test_weights_stay_narrow(tmp_path, dtype, precision, bits):
    def size(layers, dtype):
        return transformers.llama(tmp_path / "model.onnx", layers, dtype).stat().st_size

    def compiled_size(layers):
        model = transformers.llama(tmp_path / "model.onnx", layers, dtype)
        return limber.compile(model, precision=precision, state=transformers.CACHE).stat().st_size

    weights = (size(4, np.float32) - size(2, np.float32)) / 4
    assert (compiled_size(4) - compiled_size(2)) * 8 / weights < bits + 1
