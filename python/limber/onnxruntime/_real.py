"""The real onnxruntime package, where it is installed. Only its tools are ever used."""

import functools
import importlib
import importlib.machinery
import importlib.util
import os
import shutil
import sys
from types import ModuleType
from typing import Any

from limber.onnxruntime._options import SessionOptions

NAME = "onnxruntime"
CLASSES = "onnxruntime_inference_collection"


@functools.cache
def folders() -> list[str]:
    """Its __path__, or nothing."""
    spec = importlib.machinery.PathFinder.find_spec(NAME)
    is_package = spec is not None and spec.origin is not None
    return list(spec.submodule_search_locations or ()) if spec and is_package else []


@functools.cache
def _modules() -> tuple[ModuleType, ModuleType]:
    """Its classes in C++ and in Python, which its __init__ only gathers."""
    native = importlib.import_module(f"{NAME}.capi._pybind_state")
    # install() has taken the second one's name.
    path = os.path.join(folders()[0], "capi", f"{CLASSES}.py")
    spec = importlib.util.spec_from_file_location(f"{NAME}.capi._real_{CLASSES}", path)
    assert spec and spec.loader
    classes = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(classes)
    return native, classes


def attribute(name: str) -> Any:
    """What the tools import from the top of the package, and Limber has no use for."""
    is_installed = sys.modules.get(NAME) is sys.modules[__package__]
    if is_installed and folders() and not name.startswith("_"):
        if importlib.util.find_spec(f"{NAME}.{name}"):
            return importlib.import_module(f"{NAME}.{name}")
        for module in reversed(_modules()):
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module '{__package__}' has no attribute '{name}'")


def write_optimized_model(model: str | bytes, options: SessionOptions, **settings: object) -> None:
    """ONNX Runtime's optimiser is a session with this option. Without it, the model is copied."""
    path = os.fspath(options.optimized_model_filepath)
    if folders():
        native, classes = _modules()
        real = native.SessionOptions()
        real.optimized_model_filepath = path
        real.log_severity_level = options.log_severity_level
        level = int(options.graph_optimization_level)
        real.graph_optimization_level = native.GraphOptimizationLevel(level)
        for key, value in getattr(options, "_entries", {}).items():
            real.add_session_config_entry(key, value)
        for name, size in getattr(options, "_fixed_sizes", {}).items():
            real.add_free_dimension_override_by_name(name, size)
        classes.InferenceSession(model, real, ["CPUExecutionProvider"], **settings)
    elif isinstance(model, bytes):
        with open(path, "wb") as file:
            file.write(model)
    elif not (os.path.exists(path) and os.path.samefile(model, path)):
        shutil.copyfile(model, path)
