"""The settings of sessions and runs. Most tune ONNX Runtime itself, and mean nothing to Limber."""

import enum
import os
from typing import NoReturn


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class _Options:
    logid = ""
    log_severity_level = -1
    log_verbosity_level = 0

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}

    def _add_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def _get_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"{type(self).__name__} does not have configuration with key: {key}")
        return self._entries[key]


class SessionOptions(_Options):
    intra_op_num_threads = 0
    optimized_model_filepath: str | os.PathLike[str] = ""
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL

    inter_op_num_threads = 0
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    execution_order = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena = enable_mem_pattern = enable_mem_reuse = use_per_session_threads = True
    enable_profiling = use_deterministic_compute = False
    profile_file_prefix = "onnxruntime_profile_"

    add_session_config_entry = _Options._add_entry
    get_session_config_entry = _Options._get_entry

    def __init__(self) -> None:
        super().__init__()
        self._fixed_sizes: dict[str, int] = {}

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._fixed_sizes[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """The model runs at that size, as at any other."""

    def register_custom_ops_library(self, path: str) -> None:
        """A model that uses its operators is refused by their names."""

    def add_initializer(self, *args: object) -> NoReturn:
        raise NotImplementedError("Limber takes a model's weights only from its files")

    add_external_initializers = add_external_initializers_from_files_in_memory = add_initializer


class RunOptions(_Options):
    terminate = False
    only_execute_path_to_fetches = False

    add_run_config_entry = _Options._add_entry
    get_run_config_entry = _Options._get_entry
