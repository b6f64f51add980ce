"""Installs vmc, vmrun, liblimber.so and its headers. The tree can be moved afterwards."""

import argparse
import re
import shutil
import sys
from pathlib import Path

from tools.package.bundle import ENVIRONMENT, PROJECT, bundle_library, bundle_programs, user_path

INCLUDE = re.compile(r'^(\s*#\s*include ")([^"]+)"', re.MULTILINE)


def install_headers(folder: Path) -> None:
    """Copies the two APIs' headers and all that they include, renamed to lie under limber/."""
    headers = {"limber.h": Path("vm/limber.h"), "limber_c.h": Path("capi/limber_c.h")}
    pending = list(headers)
    while pending:
        name = pending.pop()
        text = headers[name].read_text(encoding="utf-8")
        for _, included in INCLUDE.findall(text):
            if included not in headers:
                is_ours = Path(included).exists()
                headers[included] = (
                    Path(included) if is_ours else ENVIRONMENT / "include" / included
                )
                pending.append(included)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(INCLUDE.sub(r'\1limber/\2"', text), encoding="utf-8")


def fill_in(template: str, destination: Path, **fields: str) -> None:
    text = Path("tools/package", template).read_text(encoding="utf-8")
    destination.parent.mkdir(parents=True, exist_ok=True)
    filled = re.sub(r"@(\w+)@", lambda field: (PROJECT | fields)[field[1]], text)
    destination.write_text(filled, encoding="utf-8")


def install_library(folder: Path) -> None:
    # The C++ headers' inline functions call Abseil, so a program links with that too.
    abseil = " ".join(f"-l:{name}" for name in bundle_library(Path("liblimber.so"), folder))
    fill_in("limber.pc.in", folder / "pkgconfig/limber.pc", abseil=abseil)
    for name in ("LimberConfig.cmake", "LimberConfigVersion.cmake"):
        fill_in(f"{name}.in", folder / "cmake/Limber" / name, abseil=abseil)


def install_bazel_repository(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile("limber.bzl", folder / "limber.bzl")
    (folder / "MODULE.bazel").write_text('module(name = "limber")\n', encoding="utf-8")
    (folder / "BUILD.bazel").write_text('exports_files(["vmc", "vmrun"])\n', encoding="utf-8")
    for program in ("vmc", "vmrun"):
        (folder / program).unlink(missing_ok=True)
        (folder / program).symlink_to(f"../../../bin/{program}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bazel run //:install --", description=__doc__)
    parser.add_argument("prefix", type=user_path)
    prefix = parser.parse_args().prefix
    try:
        bundle_programs(prefix)
        install_library(prefix / "lib")
        install_headers(prefix / "include/limber")
        install_bazel_repository(prefix / "share/limber/bazel")
    except OSError as error:
        sys.exit(f"cannot install into {prefix}: {error}")
    print(f"Installed Limber in {prefix}")


if __name__ == "__main__":
    main()
