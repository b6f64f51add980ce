"""Exports a module, writes what PyTorch computes as a case folder, and checks Limber against it."""

import json
import subprocess
import zipfile
from pathlib import Path

import torch
from onnx import numpy_helper
from torch.utils import _pytree as pytree


def _write_tensors(folder, kind, names, values):
    for position, (name, value) in enumerate(zip(names, values, strict=True)):
        array = torch.as_tensor(value, dtype=torch.float64 if isinstance(value, float) else None)
        proto = numpy_helper.from_array(array.detach().numpy(), name)
        (folder / f"{kind}_{position}.pb").write_bytes(proto.SerializeToString())


def write_case(folder: Path, program, input_sets, *, tolerance, reference=None, may_fail=False):
    """Runs each set in turn through `reference`, by default the program itself.

    A set that the export's guards refuse must be refused. So must one that an operator refuses,
    if `may_fail`. Otherwise such a set is left out, since Limber may give it a meaning.
    """
    folder.mkdir(parents=True, exist_ok=True)
    torch.export.save(program, folder / "model.pt2")
    signature = program.graph_signature
    module = reference or program.module()
    stored = [*program.state_dict.values(), *program.constants.values()]
    before = [(tensor, tensor.clone()) for tensor in stored if not reference]
    written = results = 0
    for inputs in input_sets:
        try:
            # oneDNN's results depend on the processor: with AVX-512, GELU of infinity is NaN.
            with torch.no_grad(), torch.backends.mkldnn.flags(enabled=False):
                outputs = module(*pytree.tree_map_only(torch.Tensor, torch.clone, inputs))
        except (AssertionError, RuntimeError, IndexError, ValueError, ZeroDivisionError) as error:
            if not may_fail and "Guard failed" not in str(error):
                continue
            outputs = None
        data_set = folder / f"test_data_set_{written}"
        data_set.mkdir(exist_ok=True)
        written += 1
        fed = zip(signature.user_inputs, pytree.tree_leaves(inputs), strict=True)
        named = {name: value for name, value in fed if isinstance(name, str)}
        _write_tensors(data_set, "input", named, named.values())
        if outputs is None:
            (data_set / "error.txt").touch()
            continue
        results += 1
        leaves = [leaf for leaf in pytree.tree_leaves(outputs) if leaf is not None]
        _write_tensors(data_set, "output", [""] * len(leaves), leaves)
    for tensor, old in before:
        tensor.detach().copy_(old)
    assert results >= 2, f"PyTorch ran only {results} of the input sets"
    (folder / "data.json").write_text(json.dumps({"rtol": tolerance, "atol": tolerance}))


def check_case(folder: Path, *flags) -> str:
    """What went wrong, if anything did."""
    program = folder / "model.vmb"
    for command in (
        ["vmc", "--quiet", *flags, folder / "model.pt2", "-o", program],
        ["vmrun", program, "--verify", folder],
    ):
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode != 0:
            return done.stderr.strip() or f"{command[0]} ended with status {done.returncode}"
    return ""


def targets_in(folder: Path) -> set[str]:
    """The operators of a case's graphs, named as in docs/operators.md."""
    names = set()

    def collect(item):
        if "target" in item:
            name = item["target"]
            if name.startswith("torch.ops."):
                name = ".".join(name.split(".")[2:4]).removeprefix("aten.")
            names.update({name, name.removesuffix("_"), name.removesuffix("_copy")})
        return item

    with zipfile.ZipFile(folder / "model.pt2") as archive:
        json.loads(archive.read("model/models/model.json"), object_hook=collect)
    return names
