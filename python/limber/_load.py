"""Programs that need no file of their own: from the cache, or from a pickle."""

import os
from collections.abc import Mapping, Sequence

from limber._compile import Shapes, flags_for
from limber._runtime import Program, Session, load_model


def load(
    model: str | os.PathLike[str] | bytes,
    target: str = "cpu",
    *,
    shapes: Shapes | None = None,
    state: Mapping[str, str] | None = None,
    precision: str = "fp32",
    ignore_export_guards: bool = False,
    last_position: str | Sequence[str] = (),
    skip_padding: str | None = None,
) -> Program:
    """Compiles a model's file or bytes as `compile` does, unless the cache has the result."""
    flags = flags_for(
        target, shapes, state, precision, ignore_export_guards, last_position, skip_padding
    )
    return load_model(model, flags, "")


def restore_session(program: Program, threads: int | None, memory_limit: int | None) -> Session:
    return Session(program, threads, memory_limit=memory_limit)
