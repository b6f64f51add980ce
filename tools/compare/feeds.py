"""The inputs that the contestants run on: given, stored beside the model, or made up."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import onnx

import limber
from tools.compare.engines import Feed


class FeedError(Exception):
    """A file does not hold a model's inputs."""


def archived_feed(archive: Path, ports: Sequence[limber.Port]) -> Feed:
    """Arrays that name no input, such as expected outputs, are left out."""
    try:
        with archive.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            if missing := [port.name for port in ports if port.name not in arrays]:
                raise FeedError(f"{archive} lacks the inputs {missing}; it has {arrays.files}")
            return {port.name: arrays[port.name] for port in ports}
    except (OSError, ValueError, BadZipFile) as error:
        raise FeedError(f"{archive} cannot be read as an .npz file: {error}") from None


def stored_feed(data_set: Path, ports: Sequence[limber.Port]) -> Feed:
    return {
        port.name: onnx.numpy_helper.to_array(onnx.load_tensor(data_set / f"input_{position}.pb"))
        for position, port in enumerate(ports)
    }


def seeded_feed(ports: Sequence[limber.Port], sizes: Mapping[str, int]) -> Feed:
    """Integers are all 1, which is a valid token and an open mask."""
    generator = np.random.default_rng(0)
    feed = {}
    for port in ports:
        shape = [
            axis if isinstance(axis, int) else sizes.get(str(axis), 1) for axis in port.shape or ()
        ]
        values = generator.random(shape) if np.dtype(port.dtype).kind == "f" else np.ones(shape)
        feed[port.name] = values.astype(port.dtype)
    return feed


def feeds_for(
    model: Path, program: Path, archives: Sequence[Path], dims: Mapping[str, Sequence[int]]
) -> list[Feed]:
    ports = limber.Program(program).inputs
    if archives:
        return [archived_feed(archive, ports) for archive in archives]
    if not dims and (data_sets := sorted(model.parent.glob("test_data_set_*"))):
        return [
            (archived_feed if data_set.suffix == ".npz" else stored_feed)(data_set, ports)
            for data_set in data_sets
        ]
    runs = max(map(len, dims.values()), default=1)
    return [
        seeded_feed(ports, {name: sizes[run % len(sizes)] for name, sizes in dims.items()})
        for run in range(runs)
    ]
