"""Times Limber beside PyTorch, eager and compiled, with the shape changing on every call."""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from threading import Barrier, Lock
from typing import Any

import numpy as np
import torch

import limber
from tools.gpu_check.models import MODELS, Model

Calls = Sequence[Callable[[], Any]]

DTYPES = {"fp32": torch.float32, "fp16": torch.float16}
# Of the error's norm, relative to the result's.
TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2}
WANTED_LEAD = 1.5


def milliseconds(calls: Calls, rounds: int) -> float:
    samples: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, times in zip(calls, samples, strict=True):
            start = time.perf_counter()
            call()
            torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
    return 1e3 * statistics.geometric_mean(map(statistics.median, samples))


def compile_into(folder: str, model: Model, precision: str) -> Path:
    example, shapes = model.cases[-1], model.dynamic_shapes
    exported = torch.export.export(model.module.eval(), example, dynamic_shapes=shapes)
    return limber.compile(exported, Path(folder, "model.vmb"), "cuda", precision=precision)


def limber_calls(model: Model, precision: str) -> Calls:
    with tempfile.TemporaryDirectory() as folder:
        session = limber.Session(compile_into(folder, model, precision))
    names = [port.name for port in session.inputs]
    feeds = [zip(names, (x.cuda() for x in case), strict=True) for case in model.cases]
    calls = [partial(session.run, dict(feed)) for feed in feeds]
    check_values(calls, model, precision)
    return calls


def torch_calls(wrap: Callable[[Any], Any], model: Model, precision: str) -> Calls:
    dtype = DTYPES[precision]
    module = wrap(model.module.eval().to("cuda", dtype))
    return [
        partial(module, *(x.to("cuda", dtype if x.is_floating_point() else None) for x in case))
        for case in model.cases
    ]


def check_values(ours: Calls, model: Model, precision: str) -> None:
    for call, case in zip(ours, model.cases, strict=True):
        want = model.module(*case)[0]
        for _ in range(3):  # The last is a replay.
            got = torch.from_dlpack(next(iter(call().values()))).cpu()
            if not (error := float((got - want).norm() / want.norm())) < TOLERANCES[precision]:
                raise ArithmeticError(f"off by {error:.1e} at {list(case[0].shape)}")


CONTESTANTS: dict[str, Callable[[Model, str], Calls]] = {
    "limber": limber_calls,
    "eager": partial(torch_calls, lambda module: module),
    "compiled": partial(torch_calls, partial(torch.compile, dynamic=True)),
}


def measure(who: str, name: str, precision: str, all_ready: Barrier, gpu: Lock) -> float:
    torch.set_grad_enabled(False)
    torch.set_num_threads(2)
    torch.backends.cudnn.allow_tf32 = False
    try:
        calls = CONTESTANTS[who](MODELS[name](), precision)
        milliseconds(calls, rounds=2)
    finally:
        all_ready.wait()
    with gpu:
        return milliseconds(calls, rounds=20)


def race() -> bool:
    """A contestant's entries are set up side by side, and then timed one at a time."""
    entries = [(name, precision) for name in MODELS for precision in DTYPES]
    times: dict[tuple[str, str], dict[str, float]] = {entry: {} for entry in entries}
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(entries), context) as pool:
        turns = manager.Barrier(len(entries)), manager.Lock()
        for who in CONTESTANTS:
            futures = {entry: pool.submit(measure, who, *entry, *turns) for entry in entries}
            for entry, future in futures.items():
                if error := future.exception():
                    print(who, *entry, f"failed: {error!r}")
                else:
                    times[entry][who] = future.result()
                    print(who, *entry, f"{future.result():.3f} ms")
    if any(len(row) < len(CONTESTANTS) for row in times.values()):
        return False
    leads = [min(row["eager"], row["compiled"]) / row["limber"] for row in times.values()]
    lead = statistics.geometric_mean(leads)
    print(f"The lead over the faster peer is {lead:.2f} as a mean, and at least {min(leads):.2f}")
    return lead >= WANTED_LEAD and min(leads) > 1


def rehearse() -> None:
    """Runs each architecture in vmrun, since PyTorch brings the real libraries into its process."""
    torch.set_grad_enabled(False)
    for name in ("minilm", "gpt2_decode", "resnet18"):
        with tempfile.TemporaryDirectory() as folder:
            model = MODELS[name]()
            program, inputs = compile_into(folder, model, "fp16"), Path(folder, "inputs.npz")
            names = [port.name for port in limber.Program(program).inputs]
            np.savez(inputs, **{n: x.numpy() for n, x in zip(names, model.cases[0], strict=True)})
            idle = os.environ | {"SIMULATED_GPU": "idle"}
            subprocess.run(["vmrun", program, "--input", inputs], env=idle, check=True)
    print("The models compile and run; nothing was timed")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rehearse", action="store_true", help="on the simulator")
    if parser.parse_args().rehearse:
        rehearse()
        return 0
    return int(not race())


if __name__ == "__main__":
    sys.exit(main())
