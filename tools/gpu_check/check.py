"""Checks the Limber of this kit on the machine's GPU, in under ten minutes: values, then speed.

Needs PyTorch with CUDA, torchvision, onnx, pytest, pytest-xdist and compute-sanitizer.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

KIT = Path(__file__).resolve().parent
SANITIZER = ["compute-sanitizer", "--error-exitcode=99", "--report-api-errors=no"]
SANITIZER += ["--target-processes=application-only"]
ONNX_TESTS = ("state", "control_flow", "growth", "indexing", "movement")


@dataclass
class Stage:
    name: str
    seconds: int | None
    command: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)


def plan(is_rehearsal: bool) -> list[Stage]:
    """The most telling come first. The simulator takes a sample, and is its own sanitizer."""

    def pytest(*tests: str, rehearse_every: int, alone: bool = False) -> list[str]:
        command = [sys.executable, "-m", "pytest", "-v", "--tb=short", "--target=cuda", *tests]
        command += ["--import-mode=importlib", "--confcutdir=.", "-p", "tools.gpu_check.sampling"]
        if is_rehearsal:
            return [*command, f"--every={rehearse_every}"]
        return command if alone else [*command, f"--numprocesses={len(os.sched_getaffinity(0))}"]

    transformers, kernels = "tests/cuda/transformers_test.py", "tests/cuda/kernels_test.py"
    operators = ["tests/operators", *(f"tests/onnx/{name}_test.py" for name in ONNX_TESTS)]
    operators.append("--ignore=tests/operators/bands_test.py")  # Only the CPU has bands.
    sanitized = pytest(transformers, "-k", "float32-fp16 or int4", rehearse_every=9, alone=True)
    speed = [sys.executable, "-m", "tools.gpu_check.speed"]
    stages = [
        Stage("precisions-state-replay", 50, pytest(transformers, kernels, rehearse_every=60)),
        Stage("dlpack-large-tensors", 40, pytest("tests/cuda/real_gpu_test.py", rehearse_every=1)),
        Stage("onnx-suite", 130, pytest("tests/cuda/suite_test.py", rehearse_every=90)),
        Stage("operators", 100, pytest(*operators, rehearse_every=200)),
        Stage(
            "sanitizer",
            50,
            sanitized if is_rehearsal else SANITIZER + sanitized,
            {"LIMBER_GUARD_PAGES": "after"},
        ),
        Stage("speed", 200, [*speed, "--rehearse"] if is_rehearsal else speed),
    ]
    return [replace(stage, seconds=None) for stage in stages] if is_rehearsal else stages


def unpack(folder: Path) -> dict[str, str]:
    """Gives the environment that the stages run in."""
    with tarfile.open(KIT / "tests.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    (wheel,) = KIT.glob("*.whl")
    prefix = folder / "installed"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps"]
    subprocess.run([*install, "--ignore-installed", f"--prefix={prefix}", wheel], check=True)
    (packages,) = prefix.glob("lib/python*/site-packages")
    return os.environ | {
        "PATH": f"{prefix}/bin{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": f"{folder}{os.pathsep}{packages}",
        "PYTHONUNBUFFERED": "1",
        "VIRTUAL_ENV": sys.prefix,  # where PyTorch's copies of NVIDIA's libraries are
        "LIMBER_CACHE": str(folder / "cache"),
        "LIMBER_CUDA_GRAPHS": "required",
        "ONNX_TEST_DATA": str(folder / "onnx_test_data"),
        "WITHOUT_ONNXRUNTIME": "1",  # The machine's may be of any version.
        "PTXAS": "true",  # The driver assembles what runs.
    }


def run(stage: Stage, folder: Path, environment: dict[str, str], log: Path) -> str:
    if shutil.which(stage.command[0]) is None:
        return f"{stage.command[0]} is not on PATH"
    with log.open("w") as output:
        process = subprocess.Popen(
            stage.command,
            cwd=folder,
            env={**environment, **stage.environment},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        return "passed" if process.wait(stage.seconds) == 0 else "failed"
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        return "ran out of time"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("findings", type=Path, help="a folder for summary.txt and each stage's log")
    parser.add_argument("--only", nargs="+", choices=[stage.name for stage in plan(False)])
    parser.add_argument("--simulator", type=Path, help="rehearse on the simulator in this folder")
    arguments = parser.parse_args()
    arguments.findings.mkdir(parents=True, exist_ok=True)
    verdicts = []
    with tempfile.TemporaryDirectory() as scratch:
        environment = unpack(Path(scratch))
        if arguments.simulator:
            environment["LD_LIBRARY_PATH"] = str(arguments.simulator.resolve())
        else:
            environment["REQUIRE_GPU"] = "1"
            probe = "import torch; print(torch.cuda.get_device_name())"
            if subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode != 0:
                sys.exit("PyTorch finds no GPU here, so nothing was checked")
        for stage in plan(is_rehearsal=arguments.simulator is not None):
            if arguments.only and stage.name not in arguments.only:
                continue
            log, start = arguments.findings / f"{stage.name}.log", time.monotonic()
            verdicts.append(run(stage, Path(scratch), environment, log))
            last_line = "".join(log.read_text().splitlines()[-1:]) if log.exists() else ""
            finding = f"{stage.name}: {verdicts[-1]}, {time.monotonic() - start:.0f} s: {last_line}"
            with (arguments.findings / "summary.txt").open("a") as summary:
                print(finding, file=summary)
            print(finding, flush=True)
    return int(any(verdict != "passed" for verdict in verdicts))


if __name__ == "__main__":
    sys.exit(main())
