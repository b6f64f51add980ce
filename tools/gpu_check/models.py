"""The timed architectures in plain PyTorch. Their weights are random, as there is no network."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torchvision
from torch import nn
from torch.export import Dim
from torch.nn import functional

Tensor = Any


class Layer(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.feed = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def query_key_value(self, x: Tensor) -> Any:
        return self.project(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()

    def attend(self, *operands: Tensor) -> Tensor:
        heads = functional.scaled_dot_product_attention(*operands)
        return self.merge(heads.transpose(1, 2).flatten(2))


class Transformer(nn.Module):  # type: ignore[misc]
    def __init__(self, layers: int, width: int, heads: int, vocabulary: int) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(vocabulary, width), nn.Embedding(1024, width)
        self.norm = nn.LayerNorm(width)
        self.layers = nn.ModuleList(Layer(width, heads) for _ in range(layers))

    def embed(self, tokens: Tensor, first: int) -> Tensor:
        places = torch.arange(first, first + tokens.shape[1], device=tokens.device)
        return self.words(tokens) + self.places(places)


class Bert(Transformer):
    def forward(self, tokens: Tensor, mask: Tensor) -> Any:
        x = self.norm(self.embed(tokens, 0))
        for layer in self.layers:
            x = layer.first_norm(x + layer.attend(*layer.query_key_value(x), mask[:, None, None]))
            x = layer.second_norm(x + layer.feed(x))
        return (x,)


class Gpt2Step(Transformer):
    def forward(self, tokens: Tensor, *past: Tensor) -> Any:
        x, present = self.embed(tokens, past[0].shape[2]), []
        for layer, keys, values in zip(self.layers, past[::2], past[1::2], strict=True):
            query, key, value = layer.query_key_value(layer.first_norm(x))
            present += [torch.cat([keys, key], 2), torch.cat([values, value], 2)]
            x = x + layer.attend(query, *present[-2:])
            x = x + layer.feed(layer.second_norm(x))
        return functional.linear(self.norm(x), self.words.weight), *present


class ResNet18(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.network = torchvision.models.resnet18()

    def forward(self, images: Tensor) -> Any:
        return (self.network(images),)


@dataclass
class Model:
    module: Any
    cases: list[tuple[Tensor, ...]]  # The last is the export's example.
    dynamic_shapes: Any


def encoder(layers: int, width: int, heads: int) -> Model:
    shapes = [(1, 8), (1, 37), (1, 128), (1, 384), (4, 61), (16, 100)]
    cases = [(torch.randint(30_522, shape), torch.ones(shape).bool()) for shape in shapes]
    return Model(Bert(layers, width, heads, 30_522), cases, [{0: Dim.AUTO, 1: Dim.AUTO}] * 2)


def decoder_step() -> Model:
    cases = [
        (torch.randint(50_257, (1, 1)), *(torch.randn(1, 12, cached, 64) for _ in range(24)))
        for cached in (24, 25, 200, 201, 700)
    ]
    return Model(Gpt2Step(12, 768, 12, 50_257), cases, (None, ({2: Dim.AUTO},) * 24))


def classifier() -> Model:
    shapes = [(1, 3, 224, 224), (1, 3, 96, 128), (1, 3, 480, 640), (4, 3, 160, 200)]
    axes = dict.fromkeys((0, 2, 3), Dim.AUTO)
    return Model(ResNet18(), [(torch.rand(shape),) for shape in shapes], [axes])


MODELS: dict[str, Callable[[], Model]] = {
    "minilm": partial(encoder, 6, 384, 12),
    "bert_base": partial(encoder, 12, 768, 12),
    "gpt2_decode": decoder_step,
    "resnet18": classifier,
}
