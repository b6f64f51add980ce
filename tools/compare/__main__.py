"""Times ONNX models in Limber, ONNX Runtime and OpenVINO, which take turns on the same inputs.

Calls cycle through a model's inputs, so the shape changes on every call. They are the folders
test_data_set_* beside the model or, failing those, made up at each size of --dim.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import limber
from tools.compare.chart import draw_leads
from tools.compare.contestant import Contestant, EngineError, Figures
from tools.compare.engines import LOADERS, Feed

PEERS = [engine for engine in LOADERS if engine != "limber"]
TOLERANCE = 1e-3  # of the greatest magnitude in an output


def stored_feed(data_set: Path, ports: Sequence[limber.Port]) -> Feed:
    return {
        port.name: onnx.numpy_helper.to_array(onnx.load_tensor(data_set / f"input_{position}.pb"))
        for position, port in enumerate(ports)
    }


def seeded_feed(ports: Sequence[limber.Port], sizes: Mapping[str, int]) -> Feed:
    """Integers are all 1, which is a valid token and an open mask."""
    generator = np.random.default_rng(0)
    feed = {}
    for port in ports:
        shape = [
            axis if isinstance(axis, int) else sizes.get(str(axis), 1) for axis in port.shape or ()
        ]
        values = generator.random(shape) if np.dtype(port.dtype).kind == "f" else np.ones(shape)
        feed[port.name] = values.astype(port.dtype)
    return feed


def feeds_for(model: Path, program: Path, dims: Mapping[str, Sequence[int]]) -> list[Feed]:
    ports = limber.Program(program).inputs
    if not dims and (data_sets := sorted(model.parent.glob("test_data_set_*"))):
        return [stored_feed(data_set, ports) for data_set in data_sets]
    runs = max(map(len, dims.values()), default=1)
    return [
        seeded_feed(ports, {name: sizes[run % len(sizes)] for name, sizes in dims.items()})
        for run in range(runs)
    ]


def agree(ours: Sequence[Sequence[Any]], theirs: Sequence[Sequence[Any]]) -> bool:
    def close(a: Any, b: Any) -> bool:
        scale = np.abs(b[np.isfinite(b)]).max(initial=0) if b.dtype.kind == "f" else 0
        return a.shape == b.shape and np.allclose(a, b, 0, TOLERANCE * scale, equal_nan=True)

    return all(all(map(close, a, b)) for a, b in zip(ours, theirs, strict=True))


def race(model: Path, args: argparse.Namespace) -> dict[str, Figures]:
    with tempfile.TemporaryDirectory() as folder:
        program = limber.compile(model, Path(folder, "model.vmb"))
        feeds = feeds_for(model, program, dict(args.dim))
        field = {"limber": Contestant("limber", program, args.threads, feeds)}
    for peer in args.peers:
        try:
            field[peer] = Contestant(peer, model, args.threads, feeds)
        except EngineError as error:
            print(f"{model}: {peer} cannot run it: {str(error)[:200]}", file=sys.stderr)
            continue
        if not agree(field["limber"].outputs, field[peer].outputs):
            print(f"{model}: limber and {peer} give different results", file=sys.stderr)
    for _ in range(args.turns):
        for contestant in field.values():
            contestant.take_turn()
    return {engine: contestant.finish() for engine, contestant in field.items()}


def parse_dim(text: str) -> tuple[str, list[int]]:
    name, _, sizes = text.rpartition("=")
    return name, [int(size) for size in sizes.split(",")]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.compare", description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL.onnx")
    parser.add_argument("--dim", action="append", default=[], type=parse_dim, metavar="NAME=1,8")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--chart", type=Path, metavar="FILE.svg")
    args = parser.parse_args()

    leads = {}
    print(f"{'model':20}{'engine':14}{'ms a call':>12}{'ms to load':>12}{'peak MB':>10}")
    for model in args.models:
        name = model.absolute().parent.name if model.stem == "model" else model.stem
        try:
            figures = race(model, args)
        except (limber.Error, EngineError) as error:
            sys.exit(f"{model}: {error}")
        for engine, row in figures.items():
            print(f"{name:20}{engine:14}{row.call_ms:12.4g}{row.load_ms:12.4g}{row.peak_mb:10.0f}")
        ours = figures.pop("limber")
        if figures:
            leads[name] = min(peer.call_ms for peer in figures.values()) / ours.call_ms
            print(f"{name:20}{'lead':14}{leads[name]:12.2f}", flush=True)
    if len(leads) > 1:
        print(f"{'geometric mean':20}{'lead':14}{statistics.geometric_mean(leads.values()):12.2f}")
    if args.chart and leads:
        title = f"Time of the fastest peer over Limber's, on {args.threads} threads"
        args.chart.write_text(draw_leads(title, leads), encoding="utf-8")


if __name__ == "__main__":
    main()
