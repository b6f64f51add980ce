"""Where ONNX Runtime keeps the names that libraries import by their full paths."""

from limber.onnxruntime.capi import onnxruntime_pybind11_state

__all__ = ["onnxruntime_pybind11_state"]
