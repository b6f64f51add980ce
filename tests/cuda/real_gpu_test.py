"""What the simulator cannot show. These run only where a real GPU is asked for."""

import os

import numpy as np
import pytest

import limber

pytestmark = pytest.mark.skipif("REQUIRE_GPU" not in os.environ, reason="needs a real GPU")


def test_more_elements_than_an_int32_counts(compiled):
    session = limber.Session(compiled("(int8[n] x) => (y) { y = Neg(x) }"))
    x = np.ones(2**31 + 5, np.int8)
    x[-1] = 7
    y = session.run({"x": x})["y"]
    assert (y[:-1].min(), y[:-1].max(), y[-1]) == (-1, -1, -7)


def test_pytorch_tensors_cross_in_the_order_of_their_stream(compiled):
    torch = pytest.importorskip("torch")
    session = limber.Session(compiled("(float[n] x) => (y) { y = Add(x, x) }"))
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(1 << 24, device="cuda")
        for _ in range(100):
            x += 1
        y = torch.from_dlpack(session.run({"x": x})["y"])
        assert y.is_cuda
        assert y.min().item() == y.max().item() == 200
