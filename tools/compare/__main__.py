"""Times ONNX models in Limber, ONNX Runtime and OpenVINO, which take turns on the same inputs.

Calls cycle through a model's inputs, so the shape changes on every call. They are the files of
--inputs, or made up at each size of --dim, or else the folders or .npz files test_data_set_* beside
the model.

The error is |output - reference| / |reference| for the worst output of the worst call. The
reference is the row "limber", which keeps to the model's own arithmetic.
"""

import argparse
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import limber
from tools.compare.accuracy import agree, relative_error
from tools.compare.chart import draw_leads
from tools.compare.contestant import Contestant, EngineError, Figures
from tools.compare.engines import LOADERS
from tools.compare.feeds import FeedError, feeds_for

PEERS = [engine for engine in LOADERS if engine != "limber"]


@dataclass(frozen=True)
class Result:
    figures: Figures
    error: float


def enter_contestants(model: Path, args: argparse.Namespace) -> dict[str, Contestant]:
    with tempfile.TemporaryDirectory() as folder:
        program = limber.compile(model, Path(folder, "model.vmb"))
        feeds = feeds_for(model, program, args.inputs, dict(args.dim))
        field = {"limber": Contestant("limber", program, args.threads, feeds)}
        for number, precision in enumerate(dict.fromkeys(args.precision)):
            try:
                program = limber.compile(model, Path(folder, f"{number}.vmb"), precision=precision)
                field[f"limber-{precision}"] = Contestant("limber", program, args.threads, feeds)
            except (limber.Error, EngineError) as error:
                print(f"{model}: limber cannot run it in {precision}: {error}", file=sys.stderr)
    for peer in args.peers:
        try:
            field[peer] = Contestant(peer, model, args.threads, feeds)
        except EngineError as error:
            print(f"{model}: {peer} cannot run it: {str(error)[:200]}", file=sys.stderr)
            continue
        if not agree(field["limber"].outputs, field[peer].outputs):
            print(f"{model}: limber and {peer} give different results", file=sys.stderr)
    return field


def race(model: Path, args: argparse.Namespace) -> dict[str, Result]:
    field = enter_contestants(model, args)
    for _ in range(args.turns):
        for contestant in field.values():
            contestant.take_turn()
    reference = field["limber"].outputs
    return {
        name: Result(contestant.finish(), relative_error(contestant.outputs, reference))
        for name, contestant in field.items()
    }


def parse_dim(text: str) -> tuple[str, list[int]]:
    name, _, sizes = text.rpartition("=")
    return name, [int(size) for size in sizes.split(",")]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.compare", description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL.onnx")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--dim", action="append", default=[], type=parse_dim, metavar="NAME=1,8")
    source.add_argument(
        "--inputs",
        action="extend",
        nargs="+",
        default=[],
        type=Path,
        metavar="FILE.npz",
        help="each file holds the inputs of one call, by name",
    )
    parser.add_argument(
        "--precision",
        action="append",
        default=[],
        metavar="NAME",
        help="also runs Limber in this precision, such as bf16 or int8; may be repeated",
    )
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--chart", type=Path, metavar="FILE.svg")
    args = parser.parse_args()

    leads = {}
    print(
        f"{'model':20}{'engine':14}{'ms a call':>12}{'ms to load':>12}{'peak MB':>10}{'error':>10}"
    )
    for model in args.models:
        name = model.absolute().parent.name if model.stem == "model" else model.stem
        try:
            results = race(model, args)
        except (limber.Error, EngineError, FeedError) as error:
            sys.exit(f"{model}: {error}")
        for engine, result in results.items():
            row = result.figures
            print(
                f"{name:20}{engine:14}{row.call_ms:12.4g}{row.load_ms:12.4g}{row.peak_mb:10.0f}"
                f"{result.error:10.2g}"
            )
        # The peers keep to the model's own arithmetic, so the lead is that of the row that does.
        if peer_times := [results[peer].figures.call_ms for peer in PEERS if peer in results]:
            leads[name] = min(peer_times) / results["limber"].figures.call_ms
            print(f"{name:20}{'lead':14}{leads[name]:12.2f}", flush=True)
    if len(leads) > 1:
        print(f"{'geometric mean':20}{'lead':14}{statistics.geometric_mean(leads.values()):12.2f}")
    if args.chart and leads:
        title = f"Time of the fastest peer over Limber's, on {args.threads} threads"
        args.chart.write_text(draw_leads(title, leads), encoding="utf-8")


if __name__ == "__main__":
    main()
