"""A refusal advises run_decompositions() only where that helps. tests/frameworks/run runs this."""

import json
import re
import zipfile

import pytest
import torch
from case import Function
from case_folders import check_case, write_case

aten = torch.ops.aten

# A use of each operator for which it is advised, on a matrix of 4 by 4.
USES = {
    "_chunk_cat": lambda x: aten._chunk_cat([x, x], 0, 2),
    "_euclidean_dist": lambda x: aten._euclidean_dist(x, x + 1),
    "_pad_circular": lambda x: aten._pad_circular(x, [1, 1]),
    "_prelu_kernel": lambda x: aten._prelu_kernel(x, x),
    "_scaled_dot_product_attention_math": lambda x: aten._scaled_dot_product_attention_math(
        x, x, x
    ),
    "_scaled_dot_product_flash_attention_for_cpu": lambda x: (
        aten._scaled_dot_product_flash_attention_for_cpu(*[x[None, None]] * 3)[0]
    ),
    "_unsafe_index_put": lambda x: aten._unsafe_index_put(x, [torch.arange(1)], x[1]),
    "_unsafe_masked_index": lambda x: aten._unsafe_masked_index(x, x > 0, [torch.arange(4)], 0),
    "_weight_norm_interface": lambda x: aten._weight_norm_interface(x, x[:, :1].clone()),
    "flatten_dense_tensors": lambda x: aten.flatten_dense_tensors([x, x]),
    "gradient": torch.gradient,
    "linalg_tensorinv": lambda x: torch.linalg.tensorinv(x + 9 * torch.eye(4), 1),
    "linalg_tensorsolve": lambda x: torch.linalg.tensorsolve(x + 9 * torch.eye(4), x[0]),
    "linalg_vander": torch.linalg.vander,
    "log_sigmoid_forward": lambda x: aten.log_sigmoid_forward(x)[0],
    "nll_loss2d": lambda x: aten.nll_loss2d(x[..., None, None], x.argmax(1)[:, None, None]),
    "nll_loss_forward": lambda x: aten.nll_loss_forward(x, x.argmax(1), None, 1, -100),
    "resize_as_": lambda x: x.clone().resize_as_(x.flatten()),
    "vander": lambda x: torch.vander(x[0]),
}
INPUT_SETS = [(torch.randn(4, 4, generator=torch.Generator().manual_seed(i)),) for i in (0, 1)]
MODEL = Function(lambda x: [use(x) for use in USES.values()], [])


def advised_in(refusal):
    return set(re.findall(r"aten\.(\w+), at .*run_decompositions", refusal))


@pytest.fixture(scope="module")
def program():
    return torch.export.export(MODEL, INPUT_SETS[0])


def test_the_advice_helps(program, tmp_path):
    write_case(tmp_path, program, INPUT_SETS, tolerance=1e-4, reference=MODEL)
    assert advised_in(check_case(tmp_path)) == set(USES)
    write_case(tmp_path, program.run_decompositions(), INPUT_SETS, tolerance=1e-4, reference=MODEL)
    assert not check_case(tmp_path)


def test_no_other_operator_gets_it(program, tmp_path):
    """The refusal lists all at once, so one file with a node for each of PyTorch's will do."""
    names = torch._C._dispatch_get_all_op_names()
    targets = {"torch.ops." + name.replace("::", ".") for name in names if name.startswith("aten")}
    nodes = [{"target": target, "inputs": [], "outputs": []} for target in targets]
    torch.export.save(program, tmp_path / "saved.pt2")
    with (
        zipfile.ZipFile(tmp_path / "saved.pt2") as saved,
        zipfile.ZipFile(tmp_path / "model.pt2", "w") as edited,
    ):
        for entry in saved.namelist():
            data = saved.read(entry)
            if entry.endswith("models/model.json"):
                model = json.loads(data)
                model["graph_module"]["graph"]["nodes"] = nodes
                data = json.dumps(model)
            edited.writestr(entry, data)
    refusal = check_case(tmp_path)
    assert "aten.linalg_svd, at" in refusal
    assert advised_in(refusal) == set(USES)
