"""Limber and its peers behind one signature, each in float32 on a given number of threads."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy.typing as npt

Feed = Mapping[str, npt.NDArray[Any]]
Run = Callable[[Feed], Sequence[Any]]
# Takes the engine's module, so that importing it is not timed as loading the model.
Loader = Callable[[Any, Path, int], Run]


def _load_limber(limber: Any, program: Path, threads: int) -> Run:
    session = limber.Session(program, threads)
    return lambda feed: list(session.run(feed).values())


def _load_onnxruntime(onnxruntime: Any, model: Path, threads: int) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    return lambda feed: session.run(None, feed)


def _load_openvino(openvino: Any, model: Path, threads: int) -> Run:
    # Without the hint it would use bfloat16 on processors that have it.
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda feed: request.infer(feed, share_inputs=True, share_outputs=True).to_tuple()


# By the name of the module.
LOADERS: dict[str, Loader] = {
    "limber": _load_limber,
    "onnxruntime": _load_onnxruntime,
    "openvino": _load_openvino,
}
