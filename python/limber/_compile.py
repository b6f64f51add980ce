"""Runs vmc. As a child process, it keeps LLVM and protobuf out of the caller's."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from limber.errors import CompileError


def _find_vmc() -> Path:
    """The vmc that was installed with this package, whatever PATH says."""
    # The farthest is the prefix of PREFIX/lib/python3.N/site-packages/limber.
    for prefix in Path(__file__).absolute().parents[1:5]:
        if (vmc := prefix / "bin/vmc").is_file():
            return vmc
    raise CompileError(f"vmc was not installed with {Path(__file__).parent}; reinstall Limber")


def _shape_flag(name: str, shape: str | Sequence[int | str]) -> str:
    axes = shape if isinstance(shape, str) else ",".join(str(axis) for axis in shape)
    return f"--shape={name}={axes}"


def compile(
    model: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    target: str = "cpu",
    *,
    shapes: Mapping[str, str | Sequence[int | str]] | None = None,
    state: Mapping[str, str] | None = None,
) -> Path:
    """Compiles `model` to a .vmb file, by default beside it, and returns that file's path.

    `shapes` replaces the declared shapes of inputs, as in {"x": ["batch", 3, "h", "w"]}: a number
    fixes a size, and axes with one name must be equal. `state` pairs outputs with the inputs that a
    session feeds them to, as in {"present.*": "past_key_values.*"}.
    """
    program = Path(model).with_suffix(".vmb") if output is None else Path(output)
    flags = ["--quiet", f"--output={program}", f"--target={target}"]
    flags += [_shape_flag(name, shape) for name, shape in (shapes or {}).items()]
    flags += [f"--state={output}={fed}" for output, fed in (state or {}).items()]
    done = subprocess.run(
        [_find_vmc(), *flags, "--", model],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="backslashreplace",
        check=False,
    )
    message = done.stderr.strip().removeprefix("vmc: ")
    if done.returncode < 0:
        raise CompileError(f"vmc was ended by signal {-done.returncode}. {message}".strip())
    if done.returncode != 0:
        raise CompileError(message)
    return program
