"""Generates text with distilgpt2, whose KV cache the session keeps as state.

Needs `pip install . torch transformers onnxscript`.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

import limber

REPOSITORY = "distilbert/distilgpt2"


class Step(torch.nn.Module):  # type: ignore[misc]
    """The next token's logits, with the cache as plain tensors: key, value, key, value..."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor, past: list[torch.Tensor]) -> list[torch.Tensor]:
        cache = DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
        logits = self.model(tokens, past_key_values=cache, logits_to_keep=1).logits
        return [logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))]


def export(model: Any, path: Path) -> tuple[int, int, int]:
    """Returns the number of the cache's tensors, their heads, and the depth of a head."""
    layers = model(torch.zeros((2, 5), dtype=torch.int64)).past_key_values.layers
    past = [torch.zeros_like(layers[0].keys) for _ in range(2 * len(layers))]
    torch.onnx.export(
        Step(model).eval(),
        (torch.zeros((2, 3), dtype=torch.int64), past),
        path,
        input_names=["tokens", *(f"past.{i}" for i in range(len(past)))],
        output_names=["logits", *(f"present.{i}" for i in range(len(past)))],
        dynamic_shapes=({0: "batch", 1: "new"}, [{0: "batch", 2: "past"}] * len(past)),
        verbose=False,
    )
    return len(past), past[0].shape[1], past[0].shape[3]


def generate(session: limber.Session, prompt: Sequence[int], count: int, last: int) -> list[int]:
    """Greedily. The first run takes the whole prompt, and each later one a single token."""
    session.reset_state()
    tokens = list(prompt)
    while len(tokens) < len(prompt) + count and last not in tokens[len(prompt) :]:
        unseen = np.array([tokens[session.state_length :]], np.int64)
        tokens.append(int(session.run({"tokens": unseen})["logits"].argmax()))
    return tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The best way to learn a language is")
    parser.add_argument("--tokens", type=int, default=40)
    parser.add_argument("--compare", action="store_true", help="check against PyTorch")
    args = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(REPOSITORY)
    model = AutoModelForCausalLM.from_pretrained(REPOSITORY)
    with tempfile.TemporaryDirectory() as folder:
        export(model, path := Path(folder, "distilgpt2.onnx"))
        session = limber.Session(limber.compile(path, state={"present.*": "past.*"}))

    prompt = tokenizer(args.prompt, return_tensors="pt")
    tokens = generate(session, prompt.input_ids[0].tolist(), args.tokens, tokenizer.eos_token_id)
    print(tokenizer.decode(tokens))
    if args.compare:
        if tokens != model.generate(**prompt, max_new_tokens=args.tokens)[0].tolist():
            sys.exit("PyTorch generates other tokens.")
        print("\nPyTorch generates the same tokens.")


if __name__ == "__main__":
    main()
