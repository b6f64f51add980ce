"""Real libraries at their usual work, on whatever `import onnxruntime` gives.

    python applications.py NAME...
    python -m limber.onnxruntime applications.py NAME...

Each prints a line of JSON with its results, and with --seconds the median time of its work. The
first four need only their packages. The others download their models from Hugging Face.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

SENTENCES = [
    "Turn on the light.",
    "The train to Boston leaves at half past nine.",
    "Please send the signed contract to our office.",
    "When the rain had stopped, we walked down to the harbour.",
]
MINILM = "Xenova/all-MiniLM-L6-v2"
SCRATCH = tempfile.TemporaryDirectory()
APPLICATIONS = {}


def application(prepare):
    APPLICATIONS[prepare.__name__] = prepare
    return prepare


@application
def rapidocr():
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr import RapidOCR

    page = Image.new("RGB", (900, 700), "white")
    for line, text in enumerate(SENTENCES * 3):
        ImageDraw.Draw(page).text((20, 20 + 55 * line), text, "black", ImageFont.load_default(28))
    reader = RapidOCR(params={"Global.log_level": "error"})
    return lambda: reader(np.asarray(page)).txts


def vowels(seconds, rate):
    """A voice that glides from vowel to vowel: harmonics of its pitch, under two formants."""
    at = np.arange(seconds * rate) / rate
    pitch = 120 + 25 * np.sin(2 * np.pi * 1.3 * at)
    phase = 2 * np.pi * np.cumsum(pitch) / rate
    formants = [500 + 220 * np.sin(2 * np.pi * 3 * at), 1500 + 550 * np.sin(2 * np.pi * 2.2 * at)]
    sound = sum(
        np.sin(k * phase) / (1 + ((k * pitch - formant) / 80) ** 2) / k**0.5
        for k in range(1, 30)
        for formant in formants
    )
    return 0.2 * sound * np.abs(np.sin(2 * np.pi * 2 * at)) ** 0.5


@application
def silero_vad():
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    audio = np.tile(np.pad(vowels(2, 16000), 16000), 4)
    audio += np.random.default_rng(0).normal(0, 0.002, audio.size)
    model = load_silero_vad(onnx=True)
    return lambda: get_speech_timestamps(torch.tensor(audio, dtype=torch.float32), model)


@application
def magika():
    from magika import Magika

    root = Path(__file__).parents[2]
    files = ["README.md", "pyproject.toml", "vm/session.cc", "tools/bazel", "conftest.py"]
    judge, paths = Magika(), [root / file for file in files]
    return lambda: [result.output.label for result in judge.identify_paths(paths)]


@application
def piper_tashkeel():
    from piper.tashkeel import TashkeelDiacritizer

    diacritizer = TashkeelDiacritizer()
    return lambda: diacritizer("ذهب الولد إلى المدرسة في الصباح الباكر")


def speaker():
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    paths = [hf_hub_download("rhasspy/piper-voices", file + end) for end in ("", ".json")]
    voice = PiperVoice.load(*paths)
    steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    return lambda: np.concatenate(
        [chunk.audio_float_array for chunk in voice.synthesize(" ".join(SENTENCES), steady)]
    )


@application
def piper():
    speak = speaker()
    return lambda: speak()[::50].tolist()


@application
def optimum_whisper():
    from optimum.onnxruntime import ORTModelForSpeechSeq2Seq
    from scipy.signal import resample_poly
    from transformers import AutoProcessor

    processor = AutoProcessor.from_pretrained("openai/whisper-tiny")
    model = ORTModelForSpeechSeq2Seq.from_pretrained("openai/whisper-tiny", export=True)
    audio = resample_poly(speaker()(), 320, 441)
    features = processor(audio, sampling_rate=16000, return_tensors="pt").input_features
    return lambda: processor.batch_decode(model.generate(features), skip_special_tokens=True)


def minilm_folder():
    from huggingface_hub import hf_hub_download

    folder = Path(tempfile.mkdtemp(dir=SCRATCH.name), "onnx")
    folder.mkdir()
    names = ["config", "special_tokens_map", "tokenizer", "tokenizer_config"]
    for file in ["onnx/model.onnx", "vocab.txt", *(f"{name}.json" for name in names)]:
        (folder / Path(file).name).symlink_to(hf_hub_download(MINILM, file))
    return folder


@application
def chroma():
    from chromadb.utils.embedding_functions import ONNXMiniLM_L6_V2

    ONNXMiniLM_L6_V2.DOWNLOAD_PATH = minilm_folder().parent
    embed = ONNXMiniLM_L6_V2()
    return lambda: np.array(embed(SENTENCES * 2)).tolist()


@application
def fastembed():
    from fastembed import TextEmbedding

    name = "sentence-transformers/all-MiniLM-L6-v2"
    model = TextEmbedding(name, SCRATCH.name, specific_model_path=str(minilm_folder()))
    return lambda: np.array(list(model.embed(SENTENCES * 8))).tolist()


def median_seconds(work, seconds):
    times = []
    while sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times) if times else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=APPLICATIONS)
    parser.add_argument("--seconds", type=float, default=0)
    args = parser.parse_args()
    import onnxruntime

    for name in args.names:
        work = APPLICATIONS[name]()
        report = {"name": name, "runtime": onnxruntime.__name__, "results": work()}
        print(json.dumps({**report, "seconds": median_seconds(work, args.seconds)}), flush=True)


if __name__ == "__main__":
    main()
