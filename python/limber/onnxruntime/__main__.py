"""Runs a program with Limber in the place of ONNX Runtime.

python -m limber.onnxruntime SCRIPT [ARGUMENT]...
python -m limber.onnxruntime -m MODULE [ARGUMENT]...
"""

import os
import runpy
import sys

from limber.onnxruntime import install


def main(arguments: list[str]) -> int:
    is_module = arguments[:1] == ["-m"]
    command = arguments[1:] if is_module else arguments
    if not command or command[0].startswith("-"):
        wants_help = command[:1] in (["-h"], ["--help"])
        print(__doc__, end="", file=sys.stdout if wants_help else sys.stderr)
        return 0 if wants_help else 2
    if not is_module and not os.path.exists(command[0]):
        print(f"limber.onnxruntime: there is no file {command[0]!r}", file=sys.stderr)
        return 2
    sys.argv = command
    install()
    if is_module:
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
        return 0
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(command[0]))
    runpy.run_path(command[0], run_name="__main__")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
