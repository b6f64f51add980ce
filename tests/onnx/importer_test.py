"""Files, signatures, graphs and functions: what the importer takes, and how it refuses the rest."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import limber

ADD_WEIGHTS = "(float[2] x) => (y) <float[2] w = {10, 20}> { y = Add(x, w) }"
LOCAL = '<domain: "local", opset_import: ["": 21, "local": 1]>'


def refused(message):
    return pytest.raises(limber.CompileError, match=message)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
            "Git LFS",
        ),
        (b"\n<!DOCTYPE html><html>Sign in</html>", "web page"),
        (b'{"error": "not found"}', "JSON"),
        (bytes(range(255, 0, -1)), "other kind of file"),
    ],
)
def test_a_file_that_is_no_model(tmp_path, content, message):
    (tmp_path / "m.onnx").write_bytes(content)
    with refused(message):
        limber.compile(tmp_path / "m.onnx")


def test_a_model_cut_anywhere_is_refused(tmp_path, parse):
    model = parse(ADD_WEIGHTS)
    del model.opset_import[1:]
    data = model.SerializeToString()
    for length in range(1, len(data)):
        (tmp_path / "m.onnx").write_bytes(data[:length])
        with refused("m.onnx"):
            limber.compile(tmp_path / "m.onnx")


@pytest.fixture
def external(tmp_path, parse):
    """Saves a model in a folder of its own, with its weights said to lie at `location`."""

    def save(location, **entries):
        model = parse(ADD_WEIGHTS)
        weights = model.graph.initializer[0]
        weights.ClearField("float_data")
        weights.data_location = TensorProto.EXTERNAL
        for key, value in {"location": location, **entries}.items():
            weights.external_data.add(key=key, value=str(value))
        (tmp_path / "model").mkdir()
        (tmp_path / "model/m.onnx").write_bytes(model.SerializeToString())
        return tmp_path / "model/m.onnx"

    return save


def adds_the_weights(path):
    y = limber.Session(limber.compile(path)).run({"x": np.ones(2, "f")})["y"]
    return y.tolist() == [4, 5]


WEIGHTS = np.array([3, 4], "f").tobytes()


def test_external_data_at_an_odd_offset_without_a_length(external):
    path = external("w.bin", offset=3)
    path.with_name("w.bin").write_bytes(b"abc" + WEIGHTS + b"more")
    assert adds_the_weights(path)


def test_external_data_in_the_hugging_face_cache(external, tmp_path):
    path, blobs = external("w.bin"), tmp_path / "blobs"
    blobs.mkdir()
    (blobs / "2").write_bytes(WEIGHTS)
    path.rename(blobs / "1")
    path.symlink_to("../blobs/1")
    path.with_name("w.bin").symlink_to("../blobs/2")
    assert adds_the_weights(path)


@pytest.mark.parametrize("location", ["../w.bin", "sub/../../w.bin", "{}/w.bin", "link.bin"])
def test_external_data_must_stay_in_the_folder(external, tmp_path, location):
    (tmp_path / "w.bin").write_bytes(WEIGHTS)
    path = external(location.format(tmp_path))
    path.with_name("link.bin").symlink_to("../w.bin")
    with refused("outside the model's folder"):
        limber.compile(path)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"offset": 4}, "expected 8 bytes at offset 4"),
        ({"offset": 2**63 - 1, "length": 8}, "has only 8"),
        ({"offset": -8}, "got '-8'"),
        ({"length": 4}, "expected 8 bytes"),
    ],
)
def test_external_data_must_be_whole(external, entries, message):
    path = external("w.bin", **entries)
    path.with_name("w.bin").write_bytes(WEIGHTS)
    with refused(f"tensor 'w'.*{message}"):
        limber.compile(path)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_initializer(load, parse, ramp, indices):
    model = parse("(float[3] x) => (y) { y = Mul(x, w) }")
    values = numpy_helper.from_array(np.array([5, 7], "f"), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.array(indices)), [2, 3])
    model.graph.sparse_initializer.append(sparse)
    load(model).check([ramp(3)], [[0, 10, 0], [0, 0, 21]])
    model.graph.sparse_initializer[0].dims[0] = 1
    with refused("sparse index"):
        load(model)


def test_nodes_in_any_order_and_dead_ones_of_any_kind(load, ramp):
    model = load("""(float[n] x, float[3] unused) => (z) {
        z = Add(y, x)  junk = local.Mystery(z, missing)  y = ai.onnx.Mul(x, x) }""")
    model.check([ramp(2), ramp(3)], [2, 6])


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("a = Neg(y)  y = Neg(a)", "cycle"),
        ("y = Neg(ghost)", r"node 'y' \(Neg\) reads 'ghost'"),
        ("z = Neg(x)", "output is 'y'"),
        ("y = Neg(x)  y = Abs(x)", "'y' is defined twice"),
        ("y = Neg<gusto = 1>(x)", "attribute 'gusto' is not supported"),
        ("y = Flatten<axis = 1.0>(x)", "attribute 'axis' has the wrong type"),
        ("y = Neg(x, x)", "at most 1 inputs"),
        ("y = Add(x, )", "missing"),
        ("z, y = Neg(x)", r"output 1 \('y'\)"),
        ('s = Constant<value_string = "a">()  y = Neg(s)', "string"),
    ],
)
def test_a_malformed_graph(load, nodes, message):
    with refused(message):
        load(f"(float[n] x) => (y) {{ {nodes} }}")


def test_an_opset_from_the_future(load):
    with refused("opset 99"):
        load(ADD_WEIGHTS, opset=99)


def test_all_unsupported_operators_are_listed_at_once(load):
    with refused("not supported") as refusal:
        load(f"""(float[n] x, int64 trips) => (z) {{
            a = ImageDecoder(x)  b = ai.onnx.preview.training.Adam(a)  c = local.Wrapper(b)
            z = Loop(trips, ) <body = g (i, go) => (go, d) {{ d = local.InLoop(c) }}> }}
            {LOCAL} Wrapper (p) => (q) {{ q = local.InFunction(p) }}""")
    for line in [
        "ImageDecoder: node 'a'",
        "ai.onnx.preview.training.Adam: node 'b'",
        "local.InFunction: node 'q' (InFunction) in node 'c' (Wrapper)",
        "local.InLoop: node 'd'",
    ]:
        assert line in str(refusal.value)


def two_inputs(first, second):
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        for name, shape in [("a", first), ("b", second)]
    ]
    nodes = [helper.make_node("Neg", [name], ["minus_" + name]) for name in "ab"]
    outputs = [
        helper.make_tensor_value_info("minus_" + name, TensorProto.INT8, [9]) for name in "ab"
    ]
    graph = helper.make_graph(nodes, "g", inputs, outputs)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])


@pytest.mark.parametrize("size", [None, -1, "", "?", "None", "-1"])
def test_placeholders_promise_nothing(load, ramp, size):
    load(two_inputs([size], [size])).check([ramp(2), ramp(3)], -ramp(2), -ramp(3))


def test_a_name_repeated_in_one_input_promises_nothing(load, ramp):
    load(two_inputs(["n", "n"], ["n"])).check([ramp(2, 3), ramp(4)], -ramp(2, 3), -ramp(4))


def test_a_name_is_no_formula_and_only_the_users_names_bind(load, ramp):
    model = two_inputs(["past + seq"], ["past + seq"])
    load(model).check([ramp(2), ramp(3)], -ramp(2), -ramp(3))
    load(model, shapes={"a": ["past + seq"]}).refuses([ramp(2), ramp(3)], r"past \+ seq")
    load(model, shapes={"b": ["other"]}).check([ramp(2), ramp(3)], -ramp(2), -ramp(3))
    with refused("'c'.*a, b"):
        load(model, shapes={"c": [1]})


def test_an_input_without_a_shape_needs_one(load, ramp):
    model = two_inputs([2], None)
    with refused("input 'b'.*--shape"):
        load(model)
    load(model, shapes={"b": ["n", 2]}).check([ramp(2), ramp(3, 2)], -ramp(2), -ramp(3, 2))


def test_a_function_has_its_own_opset_and_defaults(load, ramp):
    model = load("""(float[2, n] x) => (rows, columns, same) {
            rows, same = local.Total(x)  columns = local.Total<along = [0]>(x) }
        <domain: "local", opset_import: ["": 11]>
        Total <along: ints = [1]> (p, spare) => (q, p) {
            q = ReduceSum<axes: ints = @along, keepdims = 0>(p) }""")
    model.check([ramp(2, 3)], [6, 15], [5, 7, 9], ramp(2, 3))


def test_a_subgraph_in_a_function_sees_its_attributes(load, ramp):
    model = load(f"""(float[n] x, bool c) => (y) {{ y = local.MaybeScale<by = 3.0>(x, c) }}
        {LOCAL} MaybeScale <by> (p, c) => (q) {{ q = If(c) <
            then_branch = t () => (r) {{ k = Constant<value_float: float = @by>()  r = Mul(p, k) }},
            else_branch = e () => (r) {{ r = Identity(p) }}> }}""")
    model.check([ramp(2), True], [3, 6])
    model.check([ramp(2), False], [1, 2])


def tower(height, body):
    """Functions F0 to F`height`, each of which but the last has `body` in terms of the next."""
    functions = [f"F{i} (p) => (q) {{ {body.format(f'local.F{i + 1}')} }}" for i in range(height)]
    functions.append(f"F{height} (p) => (q) {{ q = Neg(p) }}")
    return "(float[n] x) => (y) { y = local.F0(x) }" + "".join(LOCAL + f for f in functions)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (tower(1, "q = local.F0(p)"), "'F0' is recursive"),
        (tower(80, "r = {0}(p)  q = {0}(r)"), "more than 2000000 nodes"),
        (tower(150, "q = {0}(p)"), "nested more than 100 deep"),
    ],
    ids=["recursive", "exponential", "deep"],
)
def test_functions_past_the_limits(load, model, message):
    with refused(message):
        load(model)


def nested_ifs(parse, depth):
    model = parse("(float[n] x, bool c) => (y0) {}")
    graph = model.graph
    for level in range(depth):
        node = graph.node.add(op_type="If", input=["c"], output=[f"y{level}"])
        node.attribute.add(name="else_branch", type=onnx.AttributeProto.GRAPH).g.output.add(
            name="x"
        )
        graph = node.attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH).g
        graph.output.add(name=f"y{level + 1}")
    graph.node.add(op_type="Neg", input=["x"], output=[f"y{depth}"])
    return model


def test_subgraphs_nest_up_to_the_limit(load, parse, ramp):
    load(nested_ifs(parse, 100)).check([ramp(2), True], [-1, -2])
    for depth in [101, 500]:
        with refused("nested more than 100 deep"):
            load(nested_ifs(parse, depth))


def test_a_long_chain_in_reverse_order(load, parse, ramp):
    model = parse("(float[n] v0) => (v50000) {}")
    for i in reversed(range(50_000)):
        model.graph.node.add(op_type="Identity", input=[f"v{i}"], output=[f"v{i + 1}"])
    load(model).check([ramp(2)], ramp(2))
