"""Answers the libraries that ask importlib.metadata whether onnxruntime is installed."""

import os
from collections.abc import Iterator
from importlib.metadata import Distribution, DistributionFinder
from pathlib import Path

from limber.onnxruntime._real import NAME


class _StandIn(Distribution):
    def __init__(self, version: str) -> None:
        self._files = {"METADATA": f"Name: {NAME}\nVersion: {version}\n", "top_level.txt": NAME}

    def read_text(self, filename: str) -> str | None:
        return self._files.get(filename)

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return Path(__file__).parents[1] / path


class Finder(DistributionFinder):
    """For sys.meta_path. It finds no module."""

    def __init__(self, version: str) -> None:
        self._distribution = _StandIn(version)

    def find_spec(self, *args: object) -> None:
        return None

    def find_distributions(
        self, context: DistributionFinder.Context | None = None
    ) -> Iterator[Distribution]:
        if context is None or context.name in (None, NAME):
            yield self._distribution
