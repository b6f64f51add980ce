"""Ranks sentences by meaning with all-MiniLM-L6-v2, compiled once for every batch and length.

Needs `pip install . huggingface_hub 'tokenizers>=1'`, and onnxruntime for --compare.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt
from huggingface_hub import hf_hub_download
from tokenizers import CompiledTokenizer, Padding, Tokenizer, Truncation

import limber

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256  # what the model was trained for
TOLERANCE = 1e-4
QUERY = "How can I make my neural network run faster?"
SENTENCES = [
    "The soup needs a little more salt.",
    "Compiling a model ahead of time cuts its inference latency.",
    "Our train was late again this morning.",
    "Deep learning runs quickly on processors with wide vector units.",
    "She ran the marathon in under four hours.",
]

Feed = dict[str, npt.NDArray[np.int64]]
Floats = npt.NDArray[np.float32]


def tokenize(tokenizer: CompiledTokenizer, sentences: Sequence[str]) -> Feed:
    # They are padded only to the longest of them.
    encodings = tokenizer.encode_batch(
        list(sentences), padding=Padding(), truncation=Truncation(MAX_TOKENS)
    )
    return {
        "input_ids": np.array([each.ids for each in encodings], np.int64),
        "attention_mask": np.array([each.attention_mask for each in encodings], np.int64),
        "token_type_ids": np.array([each.type_ids for each in encodings], np.int64),
    }


def pool(hidden: Floats, feed: Feed) -> Floats:
    """A sentence's embedding is the mean of its tokens' states, scaled to length 1."""
    total = (hidden * feed["attention_mask"][..., None]).sum(axis=1)
    return np.asarray(total / np.linalg.norm(total, axis=1, keepdims=True), np.float32)


def compare(model: str, feeds: Sequence[Feed], embeddings: Sequence[Floats]) -> None:
    import onnxruntime

    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    expected = [pool(session.run(["last_hidden_state"], feed)[0], feed) for feed in feeds]
    difference = np.abs(np.concatenate(embeddings) - np.concatenate(expected)).max()
    print(f"\nThe embeddings differ from ONNX Runtime's by at most {difference:.1e}.")
    if not difference <= TOLERANCE:
        sys.exit(f"That is more than {TOLERANCE}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("query", nargs="?", default=QUERY)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--compare", action="store_true", help="check against ONNX Runtime")
    args = parser.parse_args()

    model = hf_hub_download(REPOSITORY, "onnx/model.onnx")
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
    with tempfile.TemporaryDirectory() as folder:
        session = limber.Session(limber.compile(model, Path(folder, "minilm.vmb")))

    feeds = [tokenize(tokenizer, [args.query]), tokenize(tokenizer, args.sentences)]
    embeddings = [pool(session.run(feed)["last_hidden_state"], feed) for feed in feeds]
    similarities = embeddings[1] @ embeddings[0][0]
    print(args.query)
    for index in np.argsort(-similarities):
        print(f"{similarities[index]:7.3f}  {args.sentences[index]}")
    if args.compare:
        compare(model, feeds, embeddings)


if __name__ == "__main__":
    main()
