"""Judges the CUDA back end on a machine with a GPU: conformance, compute-sanitizer and speed.

It needs an installed Limber on PATH and PYTHONPATH, PyTorch with CUDA, and the yardstick's folder,
which holds yardstick/, zoo/ and cases/.
"""

import argparse
import importlib
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import limber

MODELS = ("minilm", "bert_base", "gpt2_decode", "resnet18")
PRECISIONS = {"float32": "fp32", "float16": "fp16"}


def export(shared: Path, work: Path, form: str, *names: str) -> Path:
    script = shared / "zoo/export.py"
    zoo = work / form
    if not zoo.exists() or not all((zoo / name).exists() for name in names):
        subprocess.run([sys.executable, script, zoo, *names, "--format", form], check=True)
    return zoo


def conforms(shared: Path, *arguments: str | Path, **environment: str) -> bool:
    script = shared / "yardstick/conform.py"
    jobs = str(len(os.sched_getaffinity(0)))
    command = [sys.executable, script, "--target", "cuda", "--jobs", jobs, *arguments]
    return subprocess.run(command, env=os.environ | environment, check=False).returncode == 0


def check_conformance(shared: Path, work: Path) -> bool:
    zoos = [export(shared, work, form) for form in ("onnx", "pt2")]
    suite = ["--onnx-suite", "--need", "1740"]
    runs: list[list[str | Path]] = [[shared / "cases", *zoos], [*suite], [*suite, "--dynamic"]]
    return all([conforms(shared, *arguments) for arguments in runs])  # noqa: C419


def check_memory(shared: Path, work: Path) -> bool:
    """Runs the cases with a vmrun that is compute-sanitizer, and with no room after any tensor."""
    vmrun = work / "sanitized/vmrun"
    vmrun.parent.mkdir(exist_ok=True)
    command = ["compute-sanitizer", "--error-exitcode=99", "--report-api-errors=no"]
    command += ["--require-cuda-init=no", str(shutil.which("vmrun"))]
    vmrun.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    vmrun.chmod(0o755)
    path = f"{vmrun.parent}{os.pathsep}{os.environ['PATH']}"
    return conforms(shared, shared / "cases", PATH=path, LIMBER_GUARD_PAGES="after")


def first_call_milliseconds(calls: Sequence[Callable[[], object]]) -> float:
    """A run ends once the GPU has finished, so there is nothing to wait for."""
    times = []
    for call in calls:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.geometric_mean(times)


def check_speed(shared: Path, work: Path) -> bool:
    import torch

    zoo = export(shared, work, "onnx", *MODELS)
    sys.path.insert(0, str(shared / "yardstick"))
    peers = importlib.import_module("gpu_peers")
    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32 = False
    print(torch.cuda.get_device_name())
    leads = []
    within_limits = True
    for name in MODELS:
        cases = peers.build(peers.CATALOG, name).cases
        for dtype, precision in PRECISIONS.items():
            model = zoo / name / "model.onnx"
            program = limber.compile(model, work / "model.vmb", "cuda", precision=precision)
            session = limber.Session(program)
            names = [port.name for port in session.inputs]
            inputs = [dict(zip(names, [x.cuda() for x in case], strict=True)) for case in cases]
            calls = [partial(session.run, tensors, device="cuda") for tensors in inputs]
            calls[-1]()
            new_shape = first_call_milliseconds(calls[:-1]) / peers.milliseconds(calls[:-1])

            torch.compiler.reset()
            contestants = peers.prepare(name, getattr(torch, dtype)) | {"limber": calls}
            times = {who: peers.milliseconds(theirs) for who, theirs in contestants.items()}
            row = ", ".join(f"{who} {milliseconds:.3f}" for who, milliseconds in times.items())
            print(f"{name} {dtype}: {row} ms; a new shape costs {new_shape:.2f} times", flush=True)
            ours = times["limber"]
            leads.append(min(times["eager"], times.get("compiled", times["eager"])) / ours)
            within_limits &= ours <= 1.15 * times.get("graph per shape", ours) and new_shape <= 2
    lead = statistics.geometric_mean(leads)
    print(f"lead over the better of eager and compiled: {lead:.2f}, at least {min(leads):.2f}")
    return within_limits and min(leads) > 1 and lead >= 1.5


CHECKS = {"conformance": check_conformance, "memory": check_memory, "speed": check_speed}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the yardstick's folder")
    parser.add_argument("work", type=Path, help="where the exported models are kept")
    parser.add_argument("--only", choices=CHECKS, action="append")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    folders = arguments.shared.resolve(), arguments.work.resolve()
    failed = [name for name in arguments.only or CHECKS if not CHECKS[name](*folders)]
    print(f"Failed: {', '.join(failed)}" if failed else "All passed")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
