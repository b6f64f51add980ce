"""Exports the trained models of docs/performance.md from Hugging Face, each with its inputs.

Needs `pip install torch transformers onnxscript`.
"""

import argparse
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import transformers

from examples.generate_text import export as export_decoder_step
from tools.compare.engines import Feed

# Batch and tokens, from a lone query to a batch of passages.
TEXTS = [(1, 8), (1, 37), (1, 128), (1, 384), (4, 61), (8, 20), (16, 100)]
# New and cached tokens, from a prompt to a step that is deep in the text.
STEPS = [(24, 0), (200, 0), (1, 24), (1, 200), (1, 700), (6, 120)]

random = np.random.default_rng(0)


def tokens(*shape: int) -> Any:
    return random.integers(1000, 20_000, shape)


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(*inputs)[0]


def export(model: Any, path: Path, example: Feed, axes: Mapping[int, str]) -> None:
    torch.onnx.export(
        FirstOutput(model).eval(),
        tuple(map(torch.from_numpy, example.values())),
        path,
        input_names=list(example),
        dynamic_shapes=(tuple(dict(axes) for _ in example),),
        # Its folding of batch norms gives two biases one name, which breaks the file.
        optimize=not any(isinstance(layer, torch.nn.BatchNorm2d) for layer in model.modules()),
        verbose=False,
    )


def text_encoder(repository: str, path: Path) -> Sequence[Feed]:
    feeds = [{"ids": tokens(*shape), "mask": np.ones(shape, np.int64)} for shape in TEXTS]
    model = transformers.AutoModel.from_pretrained(repository)
    export(model, path, feeds[-1], {0: "batch", 1: "length"})
    return feeds


def decoder(repository: str, path: Path) -> Sequence[Feed]:
    model = transformers.AutoModelForCausalLM.from_pretrained(repository, dtype=torch.float32)
    caches, heads, depth = export_decoder_step(model, path)

    def feed(new: int, cached: int) -> Feed:
        past = random.standard_normal((caches, 1, heads, cached, depth), np.float32)
        return {"tokens": tokens(1, new), **{f"past.{i}": cache for i, cache in enumerate(past)}}

    return [feed(*step) for step in STEPS]


def images(shapes: Sequence[tuple[int, int, int]], repository: str, path: Path) -> Sequence[Feed]:
    feeds = [{"pixels": random.random((n, 3, h, w), np.float32)} for n, h, w in shapes]
    is_resizable = len({shape[1:] for shape in shapes}) > 1
    axes = {0: "batch", 2: "height", 3: "width"} if is_resizable else {0: "batch"}
    model = transformers.AutoModelForImageClassification.from_pretrained(repository)
    export(model, path, feeds[-1], axes)
    return feeds


def speech_encoder(repository: str, path: Path) -> Sequence[Feed]:
    feeds = [{"mel": random.standard_normal((n, 80, 3000), np.float32)} for n in (1, 2)]
    model = transformers.AutoModel.from_pretrained(repository).get_encoder()
    export(model, path, feeds[-1], {0: "batch"})
    return feeds


any_images = partial(images, [(1, 224, 224), (1, 96, 128), (1, 480, 640), (4, 160, 200)])
square_images = partial(images, [(1, 224, 224), (3, 224, 224)])

MODELS: dict[str, tuple[Callable[[str, Path], Sequence[Feed]], str]] = {
    "minilm": (text_encoder, "sentence-transformers/all-MiniLM-L6-v2"),
    "bert-base": (text_encoder, "google-bert/bert-base-uncased"),
    "gpt2": (decoder, "openai-community/gpt2"),
    "smollm2": (decoder, "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "resnet-50": (any_images, "microsoft/resnet-50"),
    "vit-base": (square_images, "google/vit-base-patch16-224"),
    "whisper-encoder": (speech_encoder, "openai/whisper-tiny"),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.compare.models", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=MODELS, default=list(MODELS))
    args = parser.parse_args()
    for name in args.only:
        make, repository = MODELS[name]
        (folder := args.folder / name).mkdir(parents=True, exist_ok=True)
        for number, feed in enumerate(make(repository, folder / "model.onnx")):
            (data_set := folder / f"test_data_set_{number}").mkdir(exist_ok=True)
            for position, array in enumerate(feed.values()):
                tensor = onnx.numpy_helper.from_array(array)
                onnx.save_tensor(tensor, data_set / f"input_{position}.pb")
        print(folder, flush=True)


if __name__ == "__main__":
    main()
