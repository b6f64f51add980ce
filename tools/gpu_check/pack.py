"""Packs all that checks Limber on a GPU machine that has PyTorch, but no network and no Bazel.

Needs the build's environment, whose onnx package still has the backend tests.
"""

import argparse
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import onnx

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ("tests/cases", "tests/cuda", "tests/onnx", "tests/operators", "tools/gpu_check")
MOST_MEBIBYTES = 60


def pack(kit: Path, wheel: Path | None) -> None:
    kit.mkdir(parents=True)
    if wheel is None:
        build = [sys.executable, "-m", "pip", "wheel", "--no-deps", f"--wheel-dir={kit}", str(ROOT)]
        subprocess.run(build, check=True)
    else:
        shutil.copy(wheel, kit)
    with tarfile.open(kit / "tests.tar.xz", "w:xz", dereference=True) as archive:
        archive.add(Path(onnx.__file__).parent / "backend/test/data", "onnx_test_data")
        for path in (*FOLDERS, "conftest.py"):
            archive.add(ROOT / path, path)
    shutil.copy(Path(__file__).with_name("check.py"), kit)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kit", type=Path, help="the folder to make")
    parser.add_argument("--wheel", type=Path, help="Limber's wheel, if it is already built")
    arguments = parser.parse_args()
    if arguments.kit.exists():
        parser.error(f"{arguments.kit} exists; name a new folder")
    pack(arguments.kit, arguments.wheel)
    mebibytes = sum(file.stat().st_size for file in arguments.kit.iterdir()) / 2**20
    print(f"{arguments.kit}: {mebibytes:.1f} MiB, of at most {MOST_MEBIBYTES}")
    return int(mebibytes >= MOST_MEBIBYTES)


if __name__ == "__main__":
    sys.exit(main())
