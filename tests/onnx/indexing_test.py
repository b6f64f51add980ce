"""Every index is either in range or an error that quotes it, and the next run works."""

import numpy as np
import pytest

BAD_INDICES = [4, -5, 2**32 + 1, 2**63 - 1, -(2**63)]


@pytest.mark.parametrize(
    "node",
    ["Gather(x, i)", "GatherElements(x, i)", "GatherND(x, column)"],
)
def test_gathers(load, ramp, node):
    model = load(f"""(float[n] x, int64[k] i) => (y) <int64[1] last = {{1}}> {{
        column = Unsqueeze(i, last)  y = {node} }}""")
    for bad in BAD_INDICES:
        model.refuses([ramp(4), np.array([0] * 20 + [bad])], f"index {bad} is out of range")
    model.refuses([ramp(0), np.array([0])], "out of range")
    model.check([ramp(0), np.array([], np.int64)], [])
    model.check([ramp(4), np.array([-4, 3, -1, 1])], [1, 4, 4, 2])


@pytest.mark.parametrize(
    ("reduction", "combine"),
    [("add", np.add), ("mul", np.multiply), ("max", np.maximum), ("min", np.minimum)],
)
@pytest.mark.parametrize(
    ("operator", "indices"), [("ScatterElements", "i"), ("ScatterND", "column")]
)
def test_scatters_combine_repeated_indices(load, ramp, operator, indices, reduction, combine):
    model = load(f"""(float[n] x, int64[k] i, float[k] u) => (y) <int64[1] last = {{1}}> {{
        column = Unsqueeze(i, last)
        y = {operator}<reduction = "{reduction}">(x, {indices}, u) }}""")
    for bad in BAD_INDICES:
        model.refuses([ramp(4), np.array([1, bad]), ramp(2)], f"index {bad} is out of range")
    x, at, updates = ramp(4), np.array([1, -3, 1, 3, 3] * 2), ramp(10) - 3
    expected = x.copy()
    combine.at(expected, at, updates)
    model.check([x, at, updates], expected)
    np.testing.assert_array_equal(x, ramp(4))


@pytest.mark.parametrize("node", ["Gather(x, i)", "Gather(wide, i)", "ScatterElements(x, i, x)"])
def test_an_index_is_checked_where_every_position_holds_the_same(load, ramp, node):
    model = load(f"""(float[1] x, int64[1] i) => (y) <int64[1] four = {{4}}> {{
        wide = Expand(x, four)  y = {node} }}""")
    model.refuses([ramp(1), np.array([4])], "index 4 is out of range")
    model.check([ramp(1), np.array([-1])], [1])


def test_constant_indices_are_checked_against_the_run_s_size(load, ramp):
    model = load("""(float[n, 2] x) => (last, some)
        <int64 minus = {-1}, int32[3] list = {2, -2, 0}> {
        last = Gather(x, minus)  some = Gather(x, list) }""")
    x = ramp(5, 2)
    model.check([x], x[-1], x[[2, -2, 0]])
    model.refuses([ramp(2, 2)], "index 2 is out of range for an axis of size 2")
    model.refuses([ramp(0, 2)], "out of range")


def test_indices_of_another_shape_are_refused(load, ramp):
    model = load(
        "(float[a, b] x, int64[c, d] i, float[e, f] u) => (y) { y = ScatterElements(x, i, u) }"
    )
    model.refuses([ramp(2, 2), np.zeros((1, 3), np.int64), ramp(1, 3)], "no larger than")
    model.refuses([ramp(2, 2), np.zeros((1, 2), np.int64), ramp(1, 1)], "updates of shape")


def test_tensor_scatter_stays_inside_the_cache(load, ramp):
    model = load(
        "(float[1, n, 1] c, float[1, k, 1] u, int64[1] at) => (y) { y = TensorScatter(c, u, at) }",
        opset=24,
    )
    model.check([ramp(1, 4, 1), -ramp(1, 2, 1), np.array([2])], [[[1], [2], [-1], [-2]]])
    for bad in [3, -1, 2**63 - 1]:
        model.refuses([ramp(1, 4, 1), ramp(1, 2, 1), np.array([bad])], f"at {bad} into")


def test_reverse_sequence_checks_its_lengths(load, ramp):
    model = load("(float[t, 2] x, int64[2] lengths) => (y) { y = ReverseSequence(x, lengths) }")
    model.check([ramp(3, 2), np.array([2, 0])], [[3, 2], [1, 4], [5, 6]])
    for bad in [4, -1]:
        model.refuses([ramp(3, 2), np.array([1, bad])], f"got {bad}")


def test_a_bad_index_is_an_error_even_if_its_row_is_dropped(load, ramp):
    model = load("""(float[5, 3] table, int64[b, s] ids) => (y) <int64 first = {0}> {
        rows = Gather(table, ids)
        y = Gather<axis = 1>(rows, first)
    }""")
    model.refuses([ramp(5, 3), np.int64([[0, 7]])], "index 7")
