"""Seeded tensors, and how far results are from the truth."""

import re
import subprocess

import numpy as np

random = np.random.default_rng(0)

# Above what any test's routines and generated kernels take.
CODE_BYTES = 500_000


def normal(*shape, scale=1.0):
    return (random.standard_normal(shape) * scale).astype(np.float32)


def integers(dtype, *shape):
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def weight_bytes(model):
    report = subprocess.check_output(["vmrun", model.program, "--inspect"], text=True)
    return int(re.search(r"constants: \d+ \((\d+) bytes", report)[1])


def error(got, want):
    assert got.shape == want.shape
    want = want.astype(np.float64)
    return np.linalg.norm(got - want) / max(np.linalg.norm(want), 1e-300)


def error_of(model, **inputs):
    """The worst of its outputs, against ONNX's reference evaluator."""
    expected = model.reference(**inputs)
    return max(error(got, expected[name]) for name, got in model(**inputs).items())
