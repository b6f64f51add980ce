"""Times Limber beside PyTorch, eager and compiled, with the shape changing on every call."""

import argparse
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from threading import Barrier, Lock
from typing import Any

import torch

import limber
from tools.gpu_check.models import MODELS, Model

Calls = Sequence[Callable[[], Any]]

DTYPES = {"fp32": torch.float32, "fp16": torch.float16}
# Of the error's norm, relative to the result's.
TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2}
WANTED_LEAD = 1.5


def milliseconds(calls: Calls, device: str, rounds: int) -> float:
    samples: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, times in zip(calls, samples, strict=True):
            start = time.perf_counter()
            call()
            torch.get_device_module(device).synchronize()
            times.append(time.perf_counter() - start)
    return 1e3 * statistics.geometric_mean(map(statistics.median, samples))


def limber_calls(model: Model, precision: str, device: str) -> Calls:
    exported = torch.export.export(
        model.module, model.cases[-1], dynamic_shapes=model.dynamic_shapes
    )
    with tempfile.TemporaryDirectory() as folder:
        program = limber.compile(exported, Path(folder, "model.vmb"), "cuda", precision=precision)
        session = limber.Session(program)
    names = [port.name for port in session.inputs]
    feeds = [zip(names, (x.to(device) for x in case), strict=True) for case in model.cases]
    return [partial(session.run, dict(feed)) for feed in feeds]


def torch_calls(module: Any, model: Model, dtype: Any, device: str) -> Calls:
    return [
        partial(module, *(x.to(device, dtype if x.is_floating_point() else None) for x in case))
        for case in model.cases
    ]


def check_values(ours: Calls, model: Model, precision: str) -> None:
    for call, case in zip(ours, model.cases, strict=True):
        want = model.module(*case)[0]
        for _ in range(3):  # The last is a replay.
            got = torch.from_dlpack(next(iter(call().values()))).cpu()
            if not (error := float((got - want).norm() / want.norm())) < TOLERANCES[precision]:
                raise ArithmeticError(f"off by {error:.1e} at {list(case[0].shape)}")


def race(name: str, precision: str, all_ready: Barrier, gpu: Lock) -> float:
    """Gives the lead. The races are set up side by side, and then timed one at a time."""
    torch.set_grad_enabled(False)
    torch.set_num_threads(2)
    torch.backends.cudnn.allow_tf32 = False
    try:
        model, dtype = MODELS[name](), DTYPES[precision]
        model.module.eval()
        runners = {"limber": limber_calls(model, precision, "cuda")}
        check_values(runners["limber"], model, precision)
        eager = model.module.to("cuda", dtype)
        for peer, module in [("eager", eager), ("compiled", torch.compile(eager, dynamic=True))]:
            runners[peer] = torch_calls(module, model, dtype, "cuda")
            milliseconds(runners[peer], "cuda", rounds=2)
    finally:
        all_ready.wait()
    with gpu:
        times = {who: milliseconds(calls, "cuda", rounds=20) for who, calls in runners.items()}
    row = ", ".join(f"{who} {each:.3f} ms" for who, each in times.items())
    print(f"{name} {precision}: {row}")
    return min(times["eager"], times["compiled"]) / times["limber"]


def rehearse() -> None:
    """Exports, compiles and calls each architecture."""
    os.environ["SIMULATED_GPU"] = "idle"
    torch.set_grad_enabled(False)
    for name in MODELS.keys() - {"bert_base"}:
        model = MODELS[name]()
        model.module.eval()
        model.cases = [model.cases[0], model.cases[-1]]
        milliseconds(limber_calls(model, "fp16", "cpu"), "cpu", rounds=1)
        milliseconds(torch_calls(model.module, model, torch.float32, "cpu")[:1], "cpu", rounds=1)
    print("The models compile and run; nothing was timed")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="on the simulator")
    if parser.parse_args().rehearse:
        rehearse()
        return 0
    entries = [(name, precision) for name in MODELS for precision in DTYPES]
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(entries), context) as pool:
        turns = manager.Barrier(len(entries)), manager.Lock()
        races = {entry: pool.submit(race, *entry, *turns) for entry in entries}
        failures = {entry: error for entry, each in races.items() if (error := each.exception())}
    for entry, error in failures.items():
        print(*entry, f"failed: {error!r}")
    if failures:
        return 1
    leads = [each.result() for each in races.values()]
    lead = statistics.geometric_mean(leads)
    print(f"The lead over the faster peer is {lead:.2f} as a mean, and at least {min(leads):.2f}")
    return int(lead < WANTED_LEAD or min(leads) <= 1)


if __name__ == "__main__":
    sys.exit(main())
