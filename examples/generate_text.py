"""Chats with a language model from Hugging Face, in int4, and streams its replies.

The first run exports and compiles the model to a .vmb file in the current folder, which later runs
load. The session keeps the KV cache as state, so each turn reads only what is new.

Needs `pip install . torch transformers onnxscript`.
"""

import argparse
import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

import limber


class Step(torch.nn.Module):  # type: ignore[misc]
    """The next token's logits, with the cache as plain tensors: key, value, key, value..."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor, past: list[torch.Tensor]) -> list[torch.Tensor]:
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
        logits = self.model(tokens, past_key_values=cache, logits_to_keep=1).logits
        return [logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))]


def export(model: Any, path: Path) -> tuple[int, int, int]:
    """Returns the number of the cache's tensors, their heads, and the depth of a head."""
    layers = model(torch.zeros((2, 5), dtype=torch.int64)).past_key_values.layers
    past = [torch.zeros_like(part) for layer in layers for part in (layer.keys, layer.values)]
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


def in_pytorch(name: str) -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)


def compile_once(name: str, precision: str) -> Path:
    program = Path(f"{name.strip('./').replace('/', '--')}.{precision}.vmb")
    if not program.exists():
        print(f"Compiling {program}, which takes a few minutes.", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            export(in_pytorch(name), source := Path(folder, "model.onnx"))
            limber.compile(source, program, state={"present.*": "past.*"}, precision=precision)
    return program


class Chat:
    def __init__(self, name: str, precision: str) -> None:
        self.session = limber.Session(compile_once(name, precision))
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.ends_of_turn = {self.tokenizer.eos_token_id}
        with contextlib.suppress(OSError):  # Not every model has this file.
            more = transformers.GenerationConfig.from_pretrained(name).eos_token_id
            self.ends_of_turn.update(np.ravel(more))
        self.messages: list[dict[str, str]] = []
        self.tokens: list[int] = []  # The session's state holds all of these but the last.

    def ask(self, question: str, limit: int) -> list[int]:
        """Prints the reply as it comes, and returns its tokens."""
        self.messages.append({"role": "user", "content": question})
        streamer = transformers.TextStreamer(self.tokenizer, skip_special_tokens=True)
        reply = []
        for token in self.generate(self.prompt(), limit):
            streamer.put(np.array([token]))
            reply.append(token)
        streamer.end()
        text = self.tokenizer.decode(reply, skip_special_tokens=True)
        self.messages.append({"role": "assistant", "content": text})
        return reply

    def prompt(self) -> list[int]:
        """A model without a chat template just continues the text."""
        if not self.tokenizer.chat_template:
            return list(self.tokenizer.encode("".join(m["content"] for m in self.messages)))
        encoded = self.tokenizer.apply_chat_template(
            self.messages, add_generation_prompt=True, return_dict=True
        )
        return list(encoded["input_ids"])

    def generate(self, prompt: list[int], limit: int) -> Iterator[int]:
        """Greedily. A template may rewrite earlier turns, so the state keeps what still agrees."""
        shared = os.path.commonprefix([self.tokens[:-1], prompt[:-1]])
        self.session.truncate_state(len(shared))
        self.tokens = prompt
        for _ in range(limit):
            unseen = np.array([self.tokens[self.session.state_length :]], np.int64)
            token = int(self.session.run({"tokens": unseen})["logits"].argmax())
            self.tokens.append(token)
            yield token
            if token in self.ends_of_turn:
                return


def typed_questions() -> Iterator[str]:
    with contextlib.suppress(EOFError):
        while question := input("> "):
            yield question


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", nargs="*", help="one for each turn; by default, you type them")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--precision", help="by default int4, or fp32 with --compare")
    parser.add_argument("--tokens", type=int, default=256, help="the most in a reply")
    parser.add_argument("--compare", action="store_true", help="check against PyTorch")
    args = parser.parse_args()

    chat = Chat(args.model, args.precision or ("fp32" if args.compare else "int4"))
    reference = in_pytorch(args.model) if args.compare else None
    for question in args.questions or typed_questions():
        reply = chat.ask(question, args.tokens)
        if reference is not None:
            logits = reference(torch.tensor([chat.tokens[:-1]])).logits
            if logits[0, -len(reply) :].argmax(-1).tolist() != reply:
                sys.exit("PyTorch generates other tokens.")
            print("(PyTorch generates the same tokens.)")


if __name__ == "__main__":
    main()
