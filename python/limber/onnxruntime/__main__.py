"""Runs a program, and the Python processes that it starts, with Limber for ONNX Runtime.

python -m limber.onnxruntime SCRIPT [ARGUMENT]...
python -m limber.onnxruntime -m MODULE [ARGUMENT]...
"""

import os
import sys
from pathlib import Path


def interpreter_flags() -> list[str]:
    """Those before this module's name, less its -m, which may end a cluster such as -um."""
    flags = sys.orig_argv[1 : -len(sys.argv)]
    if sys.orig_argv[-len(sys.argv)] == __package__:
        flags[-1] = flags[-1].removesuffix("m")
    return [flag for flag in flags if flag != "-"]


def main(arguments: list[str]) -> int:
    if arguments in ([], ["-h"], ["--help"]):
        print(__doc__, end="", file=sys.stdout if arguments else sys.stderr)
        return 0 if arguments else 2
    if sys.flags.ignore_environment or sys.flags.no_site:
        print("limber.onnxruntime: with -E, -I or -S, call install() instead", file=sys.stderr)
        return 2
    folders = [str(Path(__file__).with_name("_startup")), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    os.execv(sys.executable, [sys.executable, *interpreter_flags(), *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
