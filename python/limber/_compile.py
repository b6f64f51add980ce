"""Runs vmc. As a child process, it keeps LLVM and protobuf out of the caller's."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from limber.errors import CompileError

if TYPE_CHECKING:
    from torch.export import ExportedProgram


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


@contextmanager
def _as_file(model: object) -> Iterator[str | os.PathLike[str]]:
    if isinstance(model, str | os.PathLike):
        yield model
        return
    # Whoever holds an ExportedProgram has imported torch already.
    export = sys.modules.get("torch.export")
    if export is None or not isinstance(model, export.ExportedProgram):
        raise TypeError(
            f"expected a path or the result of torch.export.export, got {type(model).__name__}"
        )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.pt2"
        export.save(model, path)
        yield path


def compile(
    model: "str | os.PathLike[str] | ExportedProgram",
    output: str | os.PathLike[str] | None = None,
    target: str = "cpu",
    *,
    shapes: Mapping[str, str | Sequence[int | str]] | None = None,
    state: Mapping[str, str] | None = None,
    precision: str = "fp32",
    ignore_export_guards: bool = False,
) -> Path:
    """Compiles `model` to a .vmb file, by default beside it, and returns that file's path.

    `model` is a file, or an ExportedProgram, whose output is by default model.vmb.
    `precision` is "fp32" or, for the target "cuda", "tf32", "fp16" or "bf16".
    `ignore_export_guards` drops the conditions on sizes that PyTorch's export recorded.

    `shapes` replaces the declared shapes of inputs, as in {"x": ["batch", 3, "h", "w"]}: a number
    fixes a size, and axes with one name must be equal. `state` pairs outputs with the inputs that a
    session feeds them to, as in {"present.*": "past_key_values.*"}.
    """
    name = model if isinstance(model, str | os.PathLike) else "model"
    program = Path(name).with_suffix(".vmb") if output is None else Path(output)
    flags = ["--quiet", f"--output={program}", f"--target={target}", f"--precision={precision}"]
    flags += [_shape_flag(name, shape) for name, shape in (shapes or {}).items()]
    flags += [f"--state={output}={fed}" for output, fed in (state or {}).items()]
    flags += ["--ignore-export-guards"] if ignore_export_guards else []
    with _as_file(model) as file:
        done = subprocess.run(
            [_find_vmc(), *flags, "--", file],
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
