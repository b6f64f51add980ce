"""The Python package with PyTorch's own programs and tensors. tests/frameworks/run runs this."""

from pathlib import Path

import numpy as np
import pytest
import torch

import limber


class StaticCache(torch.nn.Module):
    def forward(self, cache, position, row):
        cache.index_copy_(0, position, row)
        return cache.sum(0)


@pytest.fixture(scope="module", params=["as saved", "decomposed"])
def static_cache(request, tmp_path_factory):
    example = (torch.zeros(4, 3), torch.tensor([0]), torch.ones(1, 3))
    program = torch.export.export(StaticCache(), example)
    if request.param == "decomposed":
        program = program.run_decompositions()
    session = limber.Session(limber.compile(program, tmp_path_factory.mktemp("m") / "m.vmb"))

    def step(cache, position, row=None):
        row = torch.full((1, 3), position + 1.0) if row is None else row
        feed = {"cache": cache, "position": torch.tensor([position]), "row": row}
        (total,) = session.run(feed).values()
        return total.tolist()

    assert session.program.written_inputs == ("cache",)
    return step


CACHES = {
    "tensor": lambda: torch.zeros(4, 3),
    "transposed": lambda: torch.zeros(3, 4).T,
    "part of a larger one": lambda: torch.zeros(4, 9)[:, 2:5],
    "array": lambda: np.zeros((4, 3), "f"),
    "big-endian": lambda: np.zeros((4, 3), ">f4"),
}


@pytest.mark.parametrize("kind", CACHES)
def test_a_write_reaches_the_callers_tensor(static_cache, kind):
    cache = CACHES[kind]()
    assert [static_cache(cache, position)[0] for position in (0, 2, 1)] == [1, 4, 6]
    assert cache[:, 1].tolist() == [1, 2, 3, 0]
    with pytest.raises(limber.InputError, match="out of range"):
        static_cache(cache, 9)
    assert cache[:, 1].tolist() == [1, 2, 3, 0]


def test_a_write_that_cannot_reach_it_is_an_error(static_cache):
    shared, strided = torch.zeros(4, 3), torch.zeros(4, 6)
    for cache, row, words in [
        (np.broadcast_to(np.float32(0), (4, 3)), None, "read-only"),
        (torch.zeros(3).expand(4, 3), None, "share memory"),
        (shared, shared[:1], "shares memory with input 'row'"),
        (strided[:, :3], strided[:1, 1:4], "shares memory"),
    ]:
        with pytest.raises(limber.InputError, match=words):
            static_cache(cache, 1, row)


def test_exports_without_a_name_do_not_replace_each_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    relu, tanh = (
        torch.export.export(module, (torch.ones(3),))
        for module in (torch.nn.ReLU(), torch.nn.Tanh())
    )
    assert limber.compile(relu) == limber.compile(relu) == Path("model.vmb")
    with pytest.warns(UserWarning, match="model-2.vmb"):
        assert limber.compile(tanh) == Path("model-2.vmb")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model-2.vmb", "model.vmb"]
    (y,) = limber.Session("model.vmb").run({"input": torch.ones(3)}).values()
    assert y.tolist() == [1, 1, 1]
