"""Runs vmc. As a child process, it keeps LLVM and protobuf out of the caller's."""

import filecmp
import functools
import itertools
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from limber.errors import CompileError

if TYPE_CHECKING:
    from torch.export import ExportedProgram

Shapes: TypeAlias = Mapping[str, str | Sequence[int | str]]

_UNNAMED = Path("model.vmb")


@functools.cache
def find_vmc() -> Path:
    """The vmc that was installed with this package, whatever PATH says."""
    # The farthest is the prefix of PREFIX/lib/python3.N/site-packages/limber.
    for prefix in Path(__file__).absolute().parents[1:5]:
        if (vmc := prefix / "bin/vmc").is_file():
            return vmc
    raise CompileError(f"vmc was not installed with {Path(__file__).parent}; reinstall Limber")


def _shape_flag(name: str, shape: str | Sequence[int | str]) -> str:
    axes = shape if isinstance(shape, str) else ",".join(str(axis) for axis in shape)
    return f"--shape={name}={axes}"


def flags_for(
    target: str = "cpu",
    shapes: Shapes | None = None,
    state: Mapping[str, str] | None = None,
    precision: str = "fp32",
    ignore_export_guards: bool = False,
    last_position: str | Sequence[str] = (),
    skip_padding: str | None = None,
) -> list[str]:
    """The defaults give none, so that every way of loading a model finds one entry in the cache."""
    flags = [f"--target={target}"] if target != "cpu" else []
    flags += [f"--precision={precision}"] if precision != "fp32" else []
    flags += [_shape_flag(name, shape) for name, shape in (shapes or {}).items()]
    flags += [f"--state={output}={fed}" for output, fed in (state or {}).items()]
    outputs = [last_position] if isinstance(last_position, str) else last_position
    flags += [f"--last-position={output}" for output in outputs]
    flags += [f"--skip-padding={skip_padding}"] if skip_padding else []
    return flags + (["--ignore-export-guards"] if ignore_export_guards else [])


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


def _run_vmc(model: object, flags: Sequence[str], program: Path) -> None:
    with _as_file(model) as file:
        done = subprocess.run(
            [find_vmc(), "--quiet", *flags, f"--output={program}", "--", file],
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


def _move_to_free_name(program: Path) -> Path:
    """The first of model.vmb, model-2.vmb and so on that is free, or holds these very bytes."""
    for number in itertools.count(1):
        path = _UNNAMED if number == 1 else _UNNAMED.with_stem(f"{_UNNAMED.stem}-{number}")
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            if path.is_file() and filecmp.cmp(program, path, shallow=False):
                break
        else:
            program.replace(path)
            break
    return path


def compile(
    model: "str | os.PathLike[str] | ExportedProgram",
    output: str | os.PathLike[str] | None = None,
    target: str = "cpu",
    *,
    shapes: Shapes | None = None,
    state: Mapping[str, str] | None = None,
    precision: str = "fp32",
    ignore_export_guards: bool = False,
    last_position: str | Sequence[str] = (),
    skip_padding: str | None = None,
) -> Path:
    """Compiles `model` to a .vmb file, by default beside it, and returns that file's path.

    `model` is a file, or an ExportedProgram. That goes to model.vmb by default, or to model-2.vmb
    and so on if another program is there.
    `precision` is what the factors of products may be rounded to: "bf16", "int8" or "int4" for the
    target "cpu", and those, "tf32" or "fp16" for "cuda". "fp32" rounds no more than the model says.
    `ignore_export_guards` drops the conditions on sizes that PyTorch's export recorded.

    `shapes` replaces the declared shapes of inputs, as in {"x": ["batch", 3, "h", "w"]}: a number
    fixes a size, and axes with one name must be equal. `state` pairs outputs with the inputs that a
    session feeds them to, as in {"present.*": "past_key_values.*"}. The outputs in
    `last_position`, as in ["logits"], keep only the last position of their axis 1. `skip_padding`
    names a mask, as in "attention_mask": output rows where it is 0 are zeros, and cost nothing.
    """
    flags = flags_for(
        target, shapes, state, precision, ignore_export_guards, last_position, skip_padding
    )
    if output is None and isinstance(model, str | os.PathLike):
        output = Path(model).with_suffix(".vmb")
    if output is not None:
        _run_vmc(model, flags, Path(output))
        return Path(output)

    with tempfile.TemporaryDirectory(prefix=".limber-", dir=".") as folder:
        _run_vmc(model, flags, Path(folder) / _UNNAMED)
        program = _move_to_free_name(Path(folder) / _UNNAMED)
    if program != _UNNAMED:
        warnings.warn(f"{_UNNAMED} holds another program, so this one is {program}", stacklevel=2)
    return program
