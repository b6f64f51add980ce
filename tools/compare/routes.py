"""Times the same layers from ONNX, PyTorch and Keras, each through vmrun, Python and C.

Prints the best route's time in ms, and each format's and interface's time over the best one's.
Needs `pip install torch onnx keras`, and KERAS_BACKEND=torch.
"""

import argparse
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import torch
from torch import nn

import limber
from tools.compare.c_session import CSession

FORMATS = ["onnx", "pt2", "keras"]
INTERFACES = ["vmrun", "Python", "C"]
SECONDS = 0.06
PLANES = {"data_format": "channels_first"}


class Lambda(nn.Module):  # type: ignore[misc]
    def __init__(self, function: Callable[[Any], Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Any) -> Any:
        return self.function(x)


class Feature(NamedTuple):
    """The last axis of the input is dynamic."""

    module: Any
    layer: Callable[[Any], Any]
    axes: tuple[int, ...]
    lengths: tuple[int, int]


def both(function: Callable[[Any, Any], Any], axes: tuple[int, ...], *lengths: int) -> Feature:
    """Of a function that PyTorch and Keras spell alike."""
    module = Lambda(partial(function, torch))
    return Feature(module, partial(function, keras.ops), axes, (lengths[0], lengths[1]))


def features() -> dict[str, Feature]:
    layers = keras.layers
    return {
        "transpose": both(lambda ops, x: ops.swapaxes(x, 1, 2), (1, 300), 333, 9001),
        "sum": both(lambda ops, x: ops.sum(x, 1), (1, 300), 900, 20011),
        "softmax": both(lambda ops, x: ops.softmax(x, -1), (1, 12), 9000, 250002),
        "running sum": both(lambda ops, x: ops.cumsum(x, 2), (1, 12), 5000, 250002),
        "power": both(lambda ops, x: ops.abs(x) ** 2.2, (1, 12), 4000, 150001),
        "pooling": Feature(
            nn.MaxPool2d(3, 2), layers.MaxPooling2D(3, 2, **PLANES), (1, 48, 61), (75, 999)
        ),
        "padding": Feature(
            nn.ZeroPad2d(2), layers.ZeroPadding2D(2, **PLANES), (1, 48, 61), (35, 999)
        ),
        "bands": Feature(
            nn.Sequential(
                nn.Conv2d(24, 144, 1),
                nn.Conv2d(144, 144, 3, groups=144, bias=False),
                nn.Conv2d(144, 24, 1),
            ),
            lambda x: layers.SeparableConv2D(24, 3, **PLANES)(layers.Conv2D(144, 1, **PLANES)(x)),
            (1, 24, 61),
            (21, 450),
        ),
        "dilated": Feature(
            nn.Conv2d(48, 48, 3, padding=2, dilation=2),
            layers.Conv2D(48, 3, padding="same", dilation_rate=2, **PLANES),
            (1, 48, 37),
            (21, 450),
        ),
        "1-D convolution": Feature(
            nn.Conv1d(96, 96, 9, padding=4),
            layers.Conv1D(96, 9, padding="same", **PLANES),
            (1, 96),
            (250, 9000),
        ),
        "transposed": Feature(
            nn.ConvTranspose2d(48, 24, 4, 2, 1),
            layers.Conv2DTranspose(24, 4, 2, padding="same", **PLANES),
            (1, 48, 37),
            (21, 450),
        ),
    }


def export(feature: Feature, folder: Path) -> dict[str, Path]:
    example = (torch.zeros(*feature.axes, feature.lengths[0]),)
    last = len(feature.axes)
    paths = {kind: folder / f"model.{kind}" for kind in FORMATS}
    axes = {"x": {last: "n"}}
    torch.onnx.export(
        feature.module, example, paths["onnx"], input_names=["x"], dynamic_axes=axes, dynamo=False
    )
    shapes = ({last: torch.export.Dim.DYNAMIC},)
    torch.export.save(
        torch.export.export(feature.module, example, dynamic_shapes=shapes), paths["pt2"]
    )
    x = keras.Input(batch_shape=(*feature.axes, None))
    keras.Model(x, feature.layer(x)).save(paths["keras"])
    return {kind: limber.compile(path, folder / f"{kind}.vmb") for kind, path in paths.items()}


def median_seconds(call: Callable[[], object]) -> float:
    times = []
    end = time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def vmrun_seconds(program: Path, inputs: Path, threads: int) -> float:
    flags = [f"--input={inputs}", f"--threads={threads}", f"--seconds={SECONDS}", "--bench"]
    report = subprocess.check_output(["vmrun", program, *flags], text=True)
    number, unit = re.findall(r"([\d.]+) ([um]?s)\b", report.splitlines()[-1])[0]
    return float(number) * {"us": 1e-6, "ms": 1e-3, "s": 1}[unit]


def race(programs: dict[str, Path], x: Any, args: argparse.Namespace) -> str:
    timers: dict[tuple[str, str], Callable[[], float]] = {}
    for kind, program in programs.items():
        session = limber.Session(program, args.threads)
        feed = {session.inputs[0].name: x}
        inputs = program.with_suffix(".npz")
        np.savez(inputs, **feed)
        from_c = CSession(args.library, program, args.threads).prepare(feed)
        timers[kind, "vmrun"] = partial(vmrun_seconds, program, inputs, args.threads)
        timers[kind, "Python"] = partial(median_seconds, partial(session.run, feed))
        timers[kind, "C"] = partial(median_seconds, from_c)
    turns = [{route: timer() for route, timer in timers.items()} for _ in range(args.turns)]

    def ratios(names: list[str]) -> str:
        best = [min(t for turn in turns for route, t in turn.items() if n in route) for n in names]
        return "  ".join(f"{name} {t / min(best):.2f}" for name, t in zip(names, best, strict=True))

    least = min(min(turn.values()) for turn in turns)
    return f"{1e3 * least:8.3f} ms   {ratios(FORMATS)}   {ratios(INTERFACES)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="liblimber.so")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=3)
    args = parser.parse_args()
    random = np.random.default_rng(0)
    for name, feature in features().items():
        with tempfile.TemporaryDirectory() as folder:
            programs = export(feature, Path(folder))
            for length in feature.lengths:
                x = random.standard_normal((*feature.axes, length), np.float32)
                print(f"{name:16}{length:7}{race(programs, x, args)}", flush=True)


if __name__ == "__main__":
    main()
