"""The GPU's kernels and library calls: right in each precision, and accepted by ptxas."""

import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx.reference import ReferenceEvaluator

import limber

CASES = sorted(
    model.parent
    for model in Path("tests/cases").glob("*/model.onnx")
    if not (model.parent / "compile_error.txt").exists()
)
# For factors of about 1, and sums of some dozens of products.
TOLERANCES = {"fp32": 2e-5, "tf32": 2e-2, "fp16": 2e-2, "bf16": 2e-1}

random = np.random.default_rng(0)


def normal(*shape):
    return random.standard_normal(shape, np.float32)


def assemble(program, folder):
    """Gives the PTX."""
    found = re.search(rb"\n\.version [^\0]*", program.read_bytes())
    (folder / "kernels.ptx").write_bytes(found[0])
    for architecture in ("sm_80", "sm_90"):
        subprocess.run(["ptxas", "-arch", architecture, "kernels.ptx"], cwd=folder, check=True)
    return found[0].decode()


@pytest.fixture(params=TOLERANCES)
def precision(request):
    return request.param


@pytest.fixture
def agrees(tmp_path, vmrun, precision):
    """Compares a model with onnx.reference on each list of inputs, and gives its listing."""

    def compare(graph, *input_lists, **weights):
        model = onnx.parser.parse_model(f'<ir_version: 11, opset_import: ["": 23]> model {graph}')
        model.graph.initializer.extend(map(onnx.numpy_helper.from_array, weights.values(), weights))
        onnx.save(model, tmp_path / "model.onnx")
        program = limber.compile(tmp_path / "model.onnx", precision=precision)
        session = limber.Session(program)
        for arrays in input_lists:
            inputs = dict(zip([port.name for port in session.inputs], arrays, strict=True))
            (want,) = ReferenceEvaluator(model).run(None, inputs)
            got = session.run(inputs)["y"]
            np.testing.assert_allclose(got, want, atol=TOLERANCES[precision], strict=True)
        return assemble(program, tmp_path) + vmrun(program, "--inspect").stdout

    return compare


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, tmp_path):
    program = limber.compile(case / "model.onnx", tmp_path / "model.vmb")
    assemble(program, tmp_path)
    subprocess.run(["vmrun", program, "--verify", case], check=True)


@pytest.mark.parametrize(("depth", "value_depth"), [(64, 64), (20, 7)])
def test_attention_with_grouped_heads_and_a_mask(agrees, precision, depth, value_depth):
    def inputs(queries, keys):
        mask = random.random((1, 1, queries, keys)) < 0.7
        mask[..., :33] &= keys <= 33  # a whole tile that is masked
        mask[..., -1] = True
        keys_and_values = normal(1, 1, keys, depth), normal(1, 1, keys, value_depth)
        return normal(1, 2, queries, depth), *keys_and_values, mask

    listing = agrees(
        f"""(float[b, 2, s, {depth}] q, float[b, 1, t, {depth}] k, float[b, 1, t, {value_depth}] v,
             bool[b, 1, s, t] mask) => (y) {{ y = Attention(q, k, v, mask) }}""",
        *(inputs(*lengths) for lengths in [(1, 1), (1, 70), (17, 32), (65, 33)]),
    )
    assert "gpu_attention" in listing
    assert ("mma.sync" in listing) == (precision in ("fp16", "bf16"))


def test_a_linear_layer_goes_to_cublas_with_its_bias(agrees):
    listing = agrees(
        "(float[b, s, 24] x) => (y) { p = MatMul(x, w) \n q = Add(p, bias) \n y = Tanh(q) }",
        *([normal(b, s, 24)] for b, s in [(1, 1), (3, 5), (0, 2)]),
        w=normal(24, 33),
        bias=normal(33),
    )
    assert "gpu_cublas" in listing


def test_batches_of_matrices_that_are_transposed_or_empty(agrees):
    listing = agrees(
        """(float[n, m, k] a, float[n, c, k] b) => (y) {
            t = Transpose<perm = [0, 2, 1]>(b) \n y = MatMul(a, t) }""",
        *([normal(n, m, k), normal(n, c, k)] for n, m, c, k in [(3, 5, 7, 9), (2, 1, 3, 0)]),
    )
    assert "gpu_cublas" in listing


@pytest.mark.parametrize(
    "attributes", ["pads = [1, 1, 1, 1]", "strides = [2, 1], pads = [0, 2, 1, 0]"]
)
def test_a_convolution_goes_to_cudnn(agrees, attributes):
    listing = agrees(
        f"""(float[n, 8, h, w] x) => (y) {{
            c = Conv<group = 2, {attributes}>(x, filters, bias) \n y = Relu(c) }}""",
        *([normal(n, 8, h, w)] for n, h, w in [(1, 3, 3), (2, 7, 10)]),
        filters=normal(6, 4, 3, 3) / 2,
        bias=normal(6),
    )
    assert "gpu_cudnn" in listing


@pytest.mark.parametrize("precision", ["fp32"])
@pytest.mark.parametrize("columns", ["n", "1000"])
def test_a_warp_or_a_block_shares_the_row_of_a_softmax(agrees, columns):
    lengths = [1, 31, 33, 200] if columns == "n" else [1000]
    listing = agrees(
        f"(float[m, {columns}] x) => (y) {{ y = Softmax(x) }}", *([normal(23, n)] for n in lengths)
    )
    assert "shfl.sync" in listing
    assert ("bar.sync" in listing) == (columns == "1000")
