"""The GPU's kernels and library calls: right in each precision, and accepted by ptxas."""

import os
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
PTXAS = os.environ.get("PTXAS", "ptxas")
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
        subprocess.run([PTXAS, "-arch", architecture, "kernels.ptx"], cwd=folder, check=True)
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
    lengths = [1, 31, 33, 200, 3000] if columns == "n" else [1000]
    listing = agrees(
        f"(float[m, {columns}] x) => (y) {{ y = Softmax(x) }}", *([normal(23, n)] for n in lengths)
    )
    assert "shfl.sync" in listing
    assert "bar.sync" in listing


@pytest.mark.parametrize("precision", ["fp32"])
@pytest.mark.parametrize("operator", ["Softmax", "ReduceMean", "ReduceMax"])
def test_blocks_share_a_wide_row(agrees, operator):
    shapes = [(2, 5), (1, 70_001), (3, 20_000)]
    agrees(f"(float[m, n] x) => (y) {{ y = {operator}(x) }}", *([normal(*s)] for s in shapes))


@pytest.mark.parametrize("precision", ["fp32"])
def test_a_transposition_goes_by_tiles(agrees):
    listing = agrees(
        "(float[b, m, n] x) => (y) { y = Transpose<perm = [0, 2, 1]>(x) }",
        *([normal(*shape)] for shape in [(1, 1, 1), (2, 33, 70), (1, 64, 32), (3, 0, 4)]),
    )
    assert ".shared" in listing


@pytest.mark.parametrize("precision", ["fp32"])
@pytest.mark.parametrize(
    ("element", "nodes"),
    [
        ("float", "k = Constant<value_ints = [3]>() \n v, y = TopK(x, k)"),
        ("float", "k = Shape<start = 1>(x) \n y, i = TopK<largest = 0>(x, k)"),
        ("float", "a = Exp(x) \n y = Mod<fmod = 1>(x, a)"),
        ("double", "a = Tan(x) \n b = Atan(a) \n c = Exp(b) \n d = Pow(c, x) \n y = Log(d)"),
    ],
)
def test_sorts_and_the_c_librarys_functions_stay_on_the_gpu(agrees, element, nodes):
    dtype = np.float32 if element == "float" else np.float64
    listing = agrees(
        f"({element}[m, n] x) => (y) {{ {nodes} }}",
        *([normal(*shape).astype(dtype)] for shape in [(1, 3), (3, 17), (2, 300)]),
    )
    assert not re.search(r"kernels that run on the CPU.*(TopK|Mod|Tan)", listing, re.DOTALL)


@pytest.mark.parametrize("precision", ["fp32"])
@pytest.mark.parametrize(
    "nodes",
    [
        *(f"y = {name}(a, b)" for name in ("Less", "GreaterOrEqual", "Min", "Max", "Mod", "Div")),
        "c = Less(a, b) \n y = Where(c, a, b)",
        "c = Cast<to = 6>(a) \n d = Cast<to = 6>(b) \n y = Less(c, d)",
        "y = ArgMax<axis = 1>(a)",
        "y = Sign(a)",
        "y = Abs(a)",
    ],
)
def test_bytes_that_are_loaded_together_keep_their_signs(agrees, nodes):
    a, b = random.integers(-127, 128, (2, 9, 8), np.int8)
    agrees(f"(int8[n, 8] a, int8[n, 8] b) => (y) {{ {nodes} }}", [a, b | 1])
