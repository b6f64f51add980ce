"""InferenceSession, over Session."""

import functools
import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import limber
from limber.onnxruntime import _errors, _feeds, _real, _signature
from limber.onnxruntime._binding import IOBinding, OrtValue
from limber.onnxruntime._model import Model
from limber.onnxruntime._options import RunOptions, SessionOptions
from limber.onnxruntime._providers import CPU, CUDA, Options, Providers, wants_gpu
from limber.onnxruntime._signature import ModelMetadata, NodeArg
from limber.onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument, NoSuchFile


class _Termination(NamedTuple):
    """RunOptions.terminate, as the event that cancels a run."""

    options: RunOptions

    def is_set(self) -> bool:
        return self.options.terminate


class InferenceSession:
    """A model, compiled by Limber or found in its cache. Threads may share one."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Options] | None = None,
        **kwargs: object,
    ) -> None:
        self._model_path: str | None = None
        self._model_bytes: bytes | None = None
        if isinstance(path_or_bytes, bytes):
            self._limber_source: str | bytes = path_or_bytes
            self._model_bytes = path_or_bytes
        elif isinstance(path_or_bytes, str | os.PathLike):
            self._model_path = os.fsdecode(path_or_bytes)
            self._limber_source = str(Path(self._model_path).absolute())
            if not os.path.exists(self._model_path):
                message = f"Load model from {self._model_path} failed: File doesn't exist"
                raise _errors.error(message, NoSuchFile)
        else:
            raise TypeError(f"Unable to load from type '{type(path_or_bytes)}'")
        self._sess_options = sess_options or SessionOptions()
        self._use(wants_gpu(providers, provider_options))
        if self._sess_options.optimized_model_filepath:
            # Optimisers open a session only to get this file, so the model is compiled on demand.
            _real.write_optimized_model(self._limber_source, self._sess_options, **kwargs)
        else:
            _ = self._limber_model

    def _use(self, gpu: bool) -> None:
        self._providers = [CUDA, CPU] if gpu else [CPU]
        self._provider_options: dict[str, dict[str, str]] = {
            name: {"device_id": "0"} if name == CUDA else {} for name in self._providers
        }

    # Subclasses abound, so these two have names that none of theirs will.
    @functools.cached_property
    def _limber_model(self) -> Model:
        if CUDA in self._providers:
            try:
                return Model(self._limber_source, self._sess_options, "cuda")
            except limber.Error as error:
                warnings.warn(f"{CUDA} failed, so the CPU is used: {error}", stacklevel=4)
                self._use(gpu=False)
        try:
            return Model(self._limber_source, self._sess_options, "cpu")
        except limber.Error as error:
            raise _errors.of_compiling(error) from None

    @functools.cached_property
    def _limber_ports(self) -> tuple[list[NodeArg], list[NodeArg]]:
        fixed_sizes = getattr(self._sess_options, "_fixed_sizes", {})
        return _signature.describe(self._limber_model.session.program, fixed_sizes)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        model = self._limber_model
        cancel = None if run_options is None else _Termination(run_options)
        if model.converted_inputs:
            input_feed = _feeds.convert(model.converted_inputs, input_feed)
        outputs = None
        try:
            outputs = model.session.run(input_feed, cancel=cancel)
        except limber.InputError:
            pass  # Most feeds need no converting, and looking would cost as much as a small run.
        except limber.Error as error:
            raise _errors.of_running(error) from None
        if outputs is None:
            outputs = self._run_converting(input_feed, None, run_options)
        try:
            return [outputs[name] for name in output_names or model.output_names]
        except KeyError as error:
            raise _errors.error(f"Invalid output name:{error.args[0]}", InvalidArgument) from None

    def _run_converting(
        self, feed: Mapping[str, Any], buffers: Mapping[str, Any] | None, options: RunOptions | None
    ) -> dict[str, Any]:
        model = self._limber_model
        _feeds.refuse_missing(model.inputs, feed)
        given, feed = feed, _feeds.convert(model.inputs, feed)
        model.converted_inputs = [
            port
            for port in model.inputs
            if port in model.converted_inputs or feed.get(port.name) is not given.get(port.name)
        ]
        cancel = None if options is None else _Termination(options)
        try:
            return model.session_for(feed).run(feed, buffers, cancel=cancel)
        except limber.Error as error:
            raise _errors.of_running(error) from None

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        buffers = {name: each for name, each in iobinding._buffers.items() if each is not None}
        if unknown := iobinding._buffers.keys() - self._limber_model.output_names:
            raise _errors.error(f"Invalid output name:{min(unknown)}", InvalidArgument)
        outputs = self._run_converting(iobinding._inputs, buffers, run_options)
        iobinding._results = [outputs[name] for name in iobinding._buffers]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        outputs = InferenceSession.run(self, output_names, input_dict_ort_values, run_options)
        return [OrtValue(output) for output in outputs]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        def work() -> None:
            try:
                outputs = InferenceSession.run(self, output_names, input_feed, run_options)
            except Exception as error:
                callback([], user_data, str(error))
            else:
                callback(outputs, user_data, "")

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def get_inputs(self) -> list[NodeArg]:
        return [arg.copy() for arg in self._limber_ports[0]]

    def get_outputs(self) -> list[NodeArg]:
        return [arg.copy() for arg in self._limber_ports[1]]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return []

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(*self._limber_model.session.program.metadata)

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return self._providers

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._provider_options

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Options] | None = None
    ) -> None:
        gpu = wants_gpu(providers, provider_options)
        if gpu != (CUDA in self._providers):
            self._use(gpu)
            vars(self).pop("_limber_model", None)
            _ = self._limber_model

    def end_profiling(self) -> str:
        """There is no trace to name: `vmrun --profile` writes one."""
        return ""

    def enable_fallback(self) -> None:
        """A run never moves to another device."""

    disable_fallback = enable_fallback
