"""Transcribes with Whisper and translates with T5, in Limber and in ONNX Runtime, and times both.

Both run the files that Optimum exports, and must give PyTorch's greedy tokens.
Needs `pip install . "optimum-onnx[onnxruntime]" piper-tts scipy`.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
import torch
import transformers
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from optimum.exporters.onnx import main_export
from piper import PiperVoice, SynthesisConfig
from scipy.signal import resample_poly

import limber

Feed = dict[str, NDArray[Any]]

PARAGRAPH = (
    "The train left the city early in the morning, and followed the river for most of the day. "
    "We passed small villages, old bridges and fields of wheat. "
    "In the afternoon the weather changed, and it began to rain. "
    "Nobody in our carriage seemed to mind, because the tea was hot and the windows were large. "
    "When we reached the mountains it was already dark. "
    "A friend was waiting at the station with a car, and drove us to her house by the lake. "
    "We ate a simple dinner, talked about the journey, and went to bed before midnight."
)
VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
MAX_TOKENS = 200


class Job(NamedTuple):
    task: str  # as Optimum names it
    model: Any  # PyTorch's
    tokenizer: Any
    source: Feed  # for the encoder
    prompt: list[int]  # for the decoder


def transcription(name: str) -> Job:
    """Of the paragraph as a synthetic voice reads it, up to Whisper's 30 seconds."""
    voice = PiperVoice.load(hf_hub_download(*VOICE), hf_hub_download(VOICE[0], VOICE[1] + ".json"))
    parts = voice.synthesize(PARAGRAPH, SynthesisConfig(noise_scale=0, noise_w_scale=0))
    speech = np.concatenate([part.audio_float_array for part in parts])
    speech = resample_poly(speech, 16000, voice.config.sample_rate)
    processor = transformers.AutoProcessor.from_pretrained(name)
    processor.tokenizer.set_prefix_tokens(language="english", task="transcribe")
    return Job(
        "automatic-speech-recognition-with-past",
        transformers.AutoModelForSpeechSeq2Seq.from_pretrained(name),
        processor.tokenizer,
        dict(processor.feature_extractor(speech, sampling_rate=16000, return_tensors="np")),
        processor.tokenizer.prefix_tokens,
    )


def translation(name: str) -> Job:
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    source = dict(tokenizer(f"translate English to German: {PARAGRAPH}", return_tensors="np"))
    prompt = [model.config.decoder_start_token_id]
    return Job("text2text-generation-with-past", model, tokenizer, source, prompt)


class Limber:
    def __init__(self, folder: Path, threads: int) -> None:
        decoder = limber.compile(
            folder / "decoder_model_merged.onnx",
            state={"present.*": "past_key_values.*"},
            last_position=["logits"],
        )
        self.encoder = limber.Session(limber.compile(folder / "encoder_model.onnx"), threads)
        self.decoder = limber.Session(decoder, threads)

    def encode(self, source: Feed) -> Any:
        self.decoder.reset_state()
        return self.encoder.run(source)["last_hidden_state"]

    def decode(self, feed: Feed) -> Any:
        """The session keeps both caches: the decoder's own, and that of the encoder's keys."""
        return self.decoder.run(feed)["logits"]


class OnnxRuntime:
    def __init__(self, folder: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        self.encoder = onnxruntime.InferenceSession(folder / "encoder_model.onnx", options)
        self.decoder = onnxruntime.InferenceSession(folder / "decoder_model_merged.onnx", options)
        self.outputs = [port.name for port in self.decoder.get_outputs()]
        self.past: Feed = {}

    def encode(self, source: Feed) -> Any:
        self.past = {
            port.name: np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32)
            for port in self.decoder.get_inputs()
            if port.name.startswith("past_key_values")
        }
        return self.encoder.run(None, source)[0]

    def decode(self, feed: Feed) -> Any:
        """The caller feeds the caches back, but not the placeholders for the encoder's keys."""
        logits, *presents = self.decoder.run(None, feed | self.past)
        for name, present in zip(self.outputs[1:], presents, strict=True):
            if present.size > 0:
                self.past[name.replace("present", "past_key_values")] = present
        return logits


Engine = Limber | OnnxRuntime


def generate(engine: Engine, job: Job) -> Iterator[int]:
    """Greedily. The first step takes the prompt, and computes the encoder's keys."""
    feed = {"encoder_hidden_states": engine.encode(job.source)}
    if "attention_mask" in job.source:
        feed["encoder_attention_mask"] = job.source["attention_mask"]
    unseen = job.prompt
    for step in range(MAX_TOKENS):
        feed |= {"input_ids": np.array([unseen]), "use_cache_branch": np.array([step > 0])}
        unseen = [int(engine.decode(feed)[0, -1].argmax())]
        yield unseen[0]
        if unseen[0] == job.tokenizer.eos_token_id:
            return


def is_greedy_in_pytorch(job: Job, tokens: list[int]) -> bool:
    """Whether each token is PyTorch's best after those before it."""
    source = {name: torch.from_numpy(array) for name, array in job.source.items()}
    with torch.no_grad():
        logits = job.model(**source, decoder_input_ids=torch.tensor([job.prompt + tokens])).logits
    return bool(logits[0, len(job.prompt) - 1 : -1].argmax(-1).tolist() == tokens)


def measure(engine: Engine, job: Job) -> tuple[float, float]:
    """Milliseconds to the first token, and to the last."""
    time.sleep(0.3)  # for the other engine's threads to stop spinning
    start = time.perf_counter()
    times = [1000 * (time.perf_counter() - start) for _ in generate(engine, job)]
    return times[0], times[-1]


def race(name: str, job: Job, threads: int, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        main_export(name, folder, task=job.task, do_validation=False)
        engines: list[Engine] = [Limber(Path(folder), threads), OnnxRuntime(Path(folder), threads)]
    for engine in engines:
        tokens = list(generate(engine, job))
        if not is_greedy_in_pytorch(job, tokens):
            sys.exit(f"{name}: {type(engine).__name__} and PyTorch generate other tokens.")
    print(f"\n{name}, {len(tokens)} tokens:", job.tokenizer.decode(tokens, True))

    # The engines take turns, so that a change in the machine's load meets both.
    times = np.median([[measure(engine, job) for engine in engines] for _ in range(rounds)], axis=0)
    for engine, (first, last) in zip(engines, times, strict=True):
        step = (last - first) / max(len(tokens) - 1, 1)
        print(
            f"  {type(engine).__name__:12}{last:6.0f} ms:"
            f" {first:.0f} to the first token, then {step:.2f} for each"
        )
    print(f"  Limber is {times[1, 1] / times[0, 1]:.2f} times as fast.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--whisper", default="openai/whisper-tiny", metavar="NAME")
    parser.add_argument("--t5", default="google-t5/t5-small", metavar="NAME")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    race(args.whisper, transcription(args.whisper), args.threads, args.rounds)
    race(args.t5, translation(args.t5), args.threads, args.rounds)


if __name__ == "__main__":
    main()
