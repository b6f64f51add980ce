"""A dim_param that several axes share is a hint: the operators decide what may differ."""

import numpy as np
import onnx
import pytest

import limber

ADD = "(float[n, 3] x, float[n, 3] y) => (z) { z = Add(x, y) }"


def test_axes_may_differ_wherever_the_operators_allow(load, ramp):
    model = load(ADD)
    assert [port.shape for port in model.session.inputs] == [("n", 3), ("n", 3)]
    assert model.session.outputs[0].shape == ("n", 3)
    for rows in [(4, 4), (1, 4), (4, 1), (0, 1), (2, 2)]:
        x, y = (ramp(n, 3) for n in rows)
        model.check((x, y), x + y)
        assert model.session.output_shapes({"x": x, "y": y}) == {"z": (x + y).shape}
    model.refuses((ramp(2, 3), ramp(4, 3)), "broadcast.*'n' is 4 on axis 0 of input 'y' but 2")


def test_sizes_are_each_inputs_own(load, ramp):
    model = load("""(float[n] x, float[n] y) => (joined, difference) {
        joined = Concat<axis = 0>(x, y)
        a = Size(x) b = Size(y) difference = Sub(a, b) }""")
    model.check((ramp(2), ramp(5)), [1, 2, 1, 2, 3, 4, 5], -3)
    model.check((ramp(2), ramp(2)), [1, 2, 1, 2], 0)


def test_a_model_that_only_works_with_unequal_sizes(load, ramp):
    model = load("""(float[n, 1] x, float[n, 1] y) => (z) {
        longer = Concat<axis = 0>(x, x)
        row = Constant<value = float[1, 1] {0}>()
        padded = Concat<axis = 0>(longer, row)
        z = Concat<axis = 1>(padded, y) }""")
    model.check((ramp(1, 1), ramp(3, 1)), [[1, 1], [1, 2], [0, 3]])


def test_the_rank_of_an_output_may_hang_on_it(load, ramp):
    model = load("""(float[n] x, float[n] y) => (z) <int64[1] first = {0}> {
        a = Size(x) b = Size(y) same = Equal(a, b)
        z = If(same) <then_branch = t () => (p) { p = Neg(x) },
                      else_branch = e () => (q) { q = Unsqueeze(y, first) }> }""")
    assert model.session.outputs[0].shape is None
    model.check((ramp(2), ramp(2)), [-1, -2])
    model.check((ramp(1), ramp(2)), [[1, 2]])


def test_names_from_the_user_bind(load, ramp):
    model = load(ADD, shapes={"x": ["n", 3], "y": ["n", 3]})
    model.refuses((ramp(1, 3), ramp(4, 3)), "'n' is 4 on axis 0 of input 'y' but 1")


def test_caches_with_one_name_for_their_lengths(load, ramp):
    model = load(
        """(float[n] x, float[n] y, float[past] past_x, float[past] past_y)
        => (z, present_x, present_y) {
            present_x = Concat<axis = 0>(past_x, x)
            present_y = Concat<axis = 0>(past_y, y)
            z = Concat<axis = 0>(present_x, present_y) }""",
        state={"present_*": "past_*"},
    )
    model.check((ramp(1), ramp(1)), [1, 1])
    model.check((ramp(2), ramp(0)), [1, 1, 2, 1])
    model.check((ramp(1), ramp(1)), [1, 1, 2, 1, 1, 1])


@pytest.mark.parametrize("preparation", ["u = Identity(w)", "u = MatMul(w, w)"])
def test_weights_are_stored_once(parse, tmp_path, preparation):
    model = parse(f"""(float[n, 512] x, float[n, 512] y) => (z) {{
        {preparation} sum = Add(x, y) z = MatMul(sum, u) }}""")
    weights = np.random.default_rng(0).standard_normal((512, 512), "f")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, tmp_path / "model.onnx")
    assert limber.compile(tmp_path / "model.onnx").stat().st_size < 1.3 * weights.nbytes
