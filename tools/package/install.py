"""Installs vmc, vmrun, liblimber.so and its headers. The tree can be moved afterwards."""

import argparse
import re
import sys
from pathlib import Path

from tools.package.bundle import ENVIRONMENT, PROJECT, bundle_library, bundle_programs, user_path

INCLUDE = re.compile(r'^(\s*#\s*include ")([^"]+)"', re.MULTILINE)


def install_headers(folder: Path) -> None:
    """Copies limber.h and all that it includes, Abseil too, renamed to lie under limber/."""
    headers = {"limber.h": Path("vm/limber.h")}
    pending = list(headers)
    while pending:
        name = pending.pop()
        text = headers[name].read_text(encoding="utf-8")
        for _, included in INCLUDE.findall(text):
            if included not in headers:
                root = ENVIRONMENT / "include" if included.startswith("absl/") else Path()
                headers[included] = root / included
                pending.append(included)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(INCLUDE.sub(r'\1limber/\2"', text), encoding="utf-8")


def install_library(folder: Path) -> None:
    # The headers' inline functions call Abseil, so a program links with that too.
    abseil = " ".join(f"-l:{name}" for name in bundle_library(Path("liblimber.so"), folder))
    lines = [
        "prefix=${pcfiledir}/../..",
        "libdir=${prefix}/lib",
        f"Name: {PROJECT['name']}",
        f"Description: {PROJECT['description']}",
        f"Version: {PROJECT['version']}",
        "Cflags: -I${prefix}/include",
        "Libs: -L${libdir} -Wl,-rpath,${libdir} -llimber " + abseil,
    ]
    (folder / "pkgconfig").mkdir(exist_ok=True)
    (folder / "pkgconfig/limber.pc").write_text("\n".join(lines) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bazel run //:install --", description=__doc__)
    parser.add_argument("prefix", type=user_path)
    prefix = parser.parse_args().prefix
    try:
        bundle_programs(prefix)
        install_library(prefix / "lib")
        install_headers(prefix / "include/limber")
    except OSError as error:
        sys.exit(f"cannot install into {prefix}: {error}")
    print(f"Installed Limber in {prefix}")


if __name__ == "__main__":
    main()
