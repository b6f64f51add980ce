"""With this folder on PYTHONPATH, each Python calls install() when onnxruntime is first wanted.

No sooner, since a program may set variables that NumPy reads as it is imported.
"""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from contextlib import suppress
from typing import Any

NAME = "onnxruntime"


def _install() -> None:
    importlib.import_module("limber.onnxruntime").install()


class _Trigger:
    """A finder and a loader."""

    def find_spec(self, name: str, *args: object) -> Any:
        # Another environment's Python may have no Limber.
        if name != NAME or importlib.util.find_spec("limber") is None:
            return None
        loader: Any = self
        return importlib.machinery.ModuleSpec(name, loader, is_package=True)

    def find_distributions(self, context: Any = None) -> tuple[()]:
        if self.find_spec(getattr(context, "name", "")):
            _install()
        return ()

    def create_module(self, spec: object) -> None:
        return None

    def exec_module(self, placeholder: object) -> None:
        del sys.modules[NAME]
        _install()


sys.meta_path.insert(0, _Trigger())

# This module has hidden the environment's own.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
_own = sys.modules.pop(__name__)
with suppress(ImportError):
    importlib.import_module(__name__)
sys.modules.setdefault(__name__, _own)
