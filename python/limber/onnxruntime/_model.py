"""One model on one device, with a Session for each list of ranks that it leaves open."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import limber
from limber._compile import flags_for
from limber._runtime import MAX_THREADS, load_model
from limber.onnxruntime import _feeds
from limber.onnxruntime._options import SessionOptions

_DATA_FOLDER_ENTRY = "session.model_external_initializers_file_folder_path"


def _data_folder_of_bytes(options: SessionOptions) -> str:
    try:
        return os.path.abspath(options.get_session_config_entry(_DATA_FOLDER_ENTRY))
    except RuntimeError:
        return ""


def _version(source: str | bytes) -> tuple[int, int] | None:
    if isinstance(source, bytes) or not os.path.exists(source):
        return None
    status = os.stat(source)
    return status.st_size, status.st_mtime_ns


class Model:
    def __init__(self, source: str | bytes, options: SessionOptions, target: str) -> None:
        self._source = source
        self._target = target
        self._threads = min(max(options.intra_op_num_threads, 0), MAX_THREADS) or None
        self._data_folder = _data_folder_of_bytes(options) if isinstance(source, bytes) else ""
        self._by_ranks: dict[tuple[tuple[str, int], ...], limber.Session] = {}
        self.session = self._open({})
        self.inputs = self.session.inputs
        self.output_names = [port.name for port in self.session.outputs]
        # Those that have come in a form that needs converting, and so are likely to again.
        self.converted_inputs: list[limber.Port] = []
        if isinstance(source, str) and any(port.shape is None for port in self.inputs):
            # It has yet to be compiled, and its file may be gone by then.
            self._source, self._data_folder = Path(source).read_bytes(), os.path.dirname(source)
        self._version = _version(self._source)

    def _open(self, shapes: Mapping[str, Sequence[str]]) -> limber.Session:
        flags = [*flags_for(self._target, shapes=shapes), "--allow-unknown-ranks"]
        return limber.Session(load_model(self._source, flags, self._data_folder), self._threads)

    def session_for(self, feed: Mapping[str, Any]) -> limber.Session:
        if not (ranks := _feeds.open_ranks(self.inputs, feed)):
            return self.session
        if ranks not in self._by_ranks:
            if _version(self._source) != self._version:
                raise limber.InputError(
                    f"input '{ranks[0][0]}': expected a scalar; for an array, the model would have "
                    "to be compiled again, but its file has changed"
                )
            self._by_ranks[ranks] = self._open({name: ["?"] * rank for name, rank in ranks})
        return self._by_ranks[ranks]
