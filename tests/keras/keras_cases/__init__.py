"""Keras models that between them use every supported layer and operation."""

from . import basic, models, operations, preprocessing, quantized, sequences
from .case import CASES

__all__ = ["CASES", "basic", "models", "operations", "preprocessing", "quantized", "sequences"]
