"""Copies binaries out of the build, with the shared libraries that they take from its environment.

These scripts run in their runfiles, under the environment's own interpreter.
"""

import os
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Collection
from pathlib import Path

from tools.package.backdating import backdate

ENVIRONMENT = Path(sys.prefix)
PROJECT = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]

# A process has one C++ runtime, so a library that joins someone else's must use the one there.
CXX_RUNTIME = ("libstdc++.so.6", "libgcc_s.so.1")


def user_path(argument: str) -> Path:
    """A path relative to the folder in which the user ran Bazel."""
    return Path(os.environ.get("BUILD_WORKING_DIRECTORY", "."), argument).absolute()


def _needed(binary: Path) -> list[str]:
    return subprocess.check_output(["patchelf", "--print-needed", binary], text=True).split()


def _dependencies(binaries: Collection[Path], without: Collection[str]) -> list[Path]:
    found = list(binaries)
    for binary in found:  # The list grows as the loop goes.
        for name in _needed(binary):
            library = ENVIRONMENT / "lib" / name
            if name not in without and library.exists() and library not in found:
                found.append(library)
    return found[len(binaries) :]


def _copy(binary: Path, folder: Path, libraries: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # The file that this replaces may be running.
    partial = folder / f".{binary.name}.partial"
    shutil.copyfile(binary, partial)
    partial.chmod(0o755)
    subprocess.run(["llvm-strip", "--strip-unneeded", partial], check=True)
    if CXX_RUNTIME[0] in _needed(partial):
        partial.write_bytes(backdate(partial.read_bytes()))
    # Unlike RUNPATH, RPATH comes before LD_LIBRARY_PATH, which may hold older libraries.
    run_path = Path("$ORIGIN", os.path.relpath(libraries, folder))
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", run_path, partial], check=True)
    partial.replace(folder / binary.name)


def _bundle(
    binaries: Collection[Path], folder: Path, libraries: Path, without: Collection[str] = ()
) -> list[str]:
    dependencies = _dependencies(binaries, without)
    for library in dependencies:
        _copy(library, libraries, libraries)
    for binary in binaries:
        _copy(binary, folder, libraries)
    return [library.name for library in dependencies]


def bundle_programs(prefix: Path) -> None:
    """Puts vmc and vmrun in `prefix`/bin."""
    # Not under lib/, which `pip install --target` drops.
    _bundle(sorted(Path("bin").iterdir()), prefix / "bin", prefix / "libexec/limber")


def bundle_library(library: Path, folder: Path) -> list[str]:
    """Puts `library` in `folder`, beside those that it needs, and returns the names of Abseil's."""
    names = _bundle([library], folder, folder, without=CXX_RUNTIME)
    # A process has one library of each name, and RE2's does not say which Abseil it was built on.
    (re2,) = (name for name in names if name.startswith("libre2."))
    private = re2.replace(".", "-limber.", 1)
    subprocess.run(["patchelf", "--set-soname", private, folder / re2], check=True)
    (folder / re2).replace(folder / private)
    subprocess.run(
        ["patchelf", "--replace-needed", re2, private, folder / library.name], check=True
    )
    return [name for name in names if name.startswith("libabsl_")]
