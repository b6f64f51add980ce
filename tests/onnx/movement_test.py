"""Reshapes, slices, pads and ranges against NumPy, at the sizes and arguments that trip others."""

import itertools

import numpy as np
import pytest

import limber

MAX, MIN = 2**63 - 1, -(2**63)


def ints(*values):
    return np.array(values, np.int64)


def sliced(x, start, end, step):
    # Going backwards, ONNX clamps a start before the first element to it, where Python takes none.
    return x[max(start, -len(x)) if step < 0 else start : end : step]


def test_slice_with_bounds_from_the_run(load, ramp):
    model = load(
        "(float[n] x, int64[1] a, int64[1] b, int64[1] s) => (y) { y = Slice(x, a, b, , s) }"
    )
    bounds = [MIN, -6, -5, -1, 0, 1, 4, 5, MAX]
    for size, a, b, s in itertools.product([0, 1, 5], bounds, bounds, [MIN, -2, -1, 1, 3, MAX]):
        model.check([ramp(size), ints(a), ints(b), ints(s)], sliced(ramp(size), a, b, s))
    model.refuses([ramp(3), ints(0), ints(3), ints(0)], "steps other than 0")


def test_slice_with_constant_bounds(load, ramp):
    bounds = list(
        itertools.product([MIN, -3, 0, 2, MAX], [MIN, -1, 3, 2**31 - 1], [-2, -1, 1, MAX])
    )
    constant = "{}{} = Constant<value_ints = [{}]>()".format
    nodes = [
        f"{constant('a', i, a)} {constant('b', i, b)} {constant('s', i, s)}"
        f" y{i} = Slice(x, a{i}, b{i}, , s{i})"
        for i, (a, b, s) in enumerate(bounds)
    ]
    outputs = ", ".join(f"y{i}" for i in range(len(bounds)))
    model = load(f"(float[n] x) => ({outputs}) {{ {' '.join(nodes)} }}")
    for size in range(6):
        model.check([ramp(size)], *(sliced(ramp(size), *each) for each in bounds))


def test_slice_with_axes_from_the_run(load, ramp):
    model = load("""(float[a, b, c] x, int64[2] axes) => (y)
        <int64[2] starts = {1, -2}, int64[2] ends = {3, 100}> {
        y = Slice(x, starts, ends, axes) }""")
    x = ramp(3, 4, 5)
    model.check([x, ints(0, -1)], x[1:3, :, -2:])
    model.check([x, ints(2, 1)], x[:, -2:, 1:3])
    model.refuses([x, ints(0, 3)], "axis 3 is out of range")
    model.refuses([x, ints(2, -1)], "axis 2 is named twice")


def test_reshape_with_a_target_from_the_run(load, ramp):
    model = load("(float[a, b] x, int64[3] target) => (y) { y = Reshape(x, target) }")
    x = ramp(4, 6)
    model.check([x, ints(2, 3, 4)], x.reshape(2, 3, 4))
    model.check([x, ints(0, -1, 2)], x.reshape(4, 3, 2))
    model.check([x, ints(-1, 0, 1)], x.reshape(4, 6, 1))
    model.check([ramp(0, 6), ints(-1, 2, 3)], ramp(0, 2, 3))
    model.refuses([x, ints(5, -1, 1)], r"24 elements\) to \[5, -1, 1\]")
    model.refuses([x, ints(-1, -1, 2)], "at most one size of -1")
    model.refuses([x, ints(-2, -3, 4)], "-1 or more")
    model.refuses([x, ints(2**62 + 6, 4, 1)], "Reshape")


def test_reshape_to_computed_sizes_is_never_wrong_about_a_zero(load, ramp):
    model = load("""(float[a, b] x) => (y) <int64[2] swap = {1, 0}> {
        shape = Shape(x)  target = Gather(shape, swap)  y = Reshape(x, target) }""")
    model.check([ramp(2, 3)], ramp(3, 2))
    model.check([ramp(0, 0)], ramp(0, 0))
    # Copying gives [3, 3], which is invalid, so the literal reading is the only one.
    model.check([ramp(3, 0)], ramp(0, 3))

    model = load("""(float[a, b, c] x) => (y) <int64[1] rest = {-1}> {
        last = Shape<start = 2>(x)  target = Concat<axis = 0>(rest, last)
        y = Reshape(x, target) }""")
    model.check([ramp(2, 3, 4)], ramp(6, 4))
    model.refuses([ramp(2, 3, 0)], "allowzero")


def test_squeeze_and_unsqueeze_with_axes_from_the_run(load, ramp):
    model = load("""(float[a, b, c] x, int64[1] out, int64[2] added) => (y, z) {
        y = Squeeze(x, out)  z = Unsqueeze(x, added) }""")
    model.check([ramp(2, 1, 3), ints(1), ints(-1, 0)], ramp(2, 3), ramp(1, 2, 1, 3, 1))
    model.check([ramp(2, 3, 1), ints(-1), ints(1, 2)], ramp(2, 3), ramp(2, 1, 1, 3, 1))
    model.refuses([ramp(2, 1, 3), ints(0), ints(0, 1)], "expected 1 on axis 0")


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad_crops_and_then_pads(load, ramp, mode):
    model = load(f'(float[2, n] x, int64[4] pads) => (y) {{ y = Pad<mode = "{mode}">(x, pads) }}')
    for size, before, after in itertools.product([1, 2, 19], [-1, 0, 2, 7], [-1, 0, 3]):
        x = ramp(2, size)
        kept = x[:, max(-before, 0) : size + min(after, 0)]
        if kept.size:
            expected = np.pad(kept, [(1, 0), (max(before, 0), max(after, 0))], mode)
            model.check([x, ints(1, before, 0, after)], expected)
    model.refuses([ramp(2, 3), ints(0, -2, 0, -2)], "0 or more")
    model.refuses([ramp(2, 3), ints(0, MAX, 0, MAX)], str(MAX))
    if mode == "constant":
        model.check([ramp(2, 0), ints(0, 1, 0, 1)], np.zeros((2, 2)))
    else:
        model.refuses([ramp(2, 0), ints(0, 1, 0, 1)], "no elements left")


def test_split_leaves_the_last_part_smaller(load, ramp):
    model = load("(float[n] x) => (a, b, c) { a, b, c = Split<num_outputs = 3>(x) }")
    for size, cuts in [(0, [0, 0]), (4, [2, 4]), (7, [3, 6]), (9, [3, 6])]:
        model.check([ramp(size)], *np.split(ramp(size), cuts))
    model.refuses([ramp(1)], "cannot split")


def test_split_before_opset_18_must_be_even(load, ramp):
    model = load("(float[n] x) => (a, b) { a, b = Split(x) }", opset=13)
    model.check([ramp(4)], [1, 2], [3, 4])
    model.refuses([ramp(5)], "add up")


def test_tile_and_expand_with_sizes_from_the_run(load, ramp):
    model = load("(float[a, b] x, int64[2] s) => (y, z) { y = Tile(x, s)  z = Expand(x, s) }")
    for x, sizes in [(ramp(1, 3), (2, 3)), (ramp(2, 1), (1, 0)), (ramp(0, 2), (1, 2))]:
        model.check([x, ints(*sizes)], np.tile(x, sizes), x * np.ones(sizes))
    model.refuses([ramp(1, 1), ints(2, -3)], "-3")
    model.refuses([ramp(1, 1), ints(2**32, 2**32)], "4294967296")


@pytest.mark.parametrize(("name", "dtype"), [("int64", "i8"), ("int16", "i2"), ("float", "f")])
def test_range(load, name, dtype):
    model = load(f"({name} a, {name} b, {name} s) => (y) {{ y = Range(a, b, s) }}")
    for bounds in itertools.product([-7, 0, 5], [-7, 0, 6], [-3, -1, 1, 4]):
        model.check(np.array(bounds, dtype), np.arange(*bounds))
    model.refuses(np.array([0, 5, 0], dtype), "step other than 0")


def test_range_that_cannot_be_counted(load):
    model = load("(float a, float b, float s) => (y) { y = Range(a, b, s) }")
    model.refuses(np.array([0, np.nan, 1], "f"), "range of numbers")
    model.refuses(np.array([0, np.inf, 1], "f"), "too large")


def test_trilu_with_an_extreme_diagonal(load, ramp):
    model = load("(float[a, b] x, int64 k) => (y) { y = Trilu(x, k) }")
    x = ramp(3, 4)
    for k, expected in [
        (MIN, x),
        (-1, np.triu(x, -1)),
        (2, np.triu(x, 2)),
        (MAX, 0 * x),
    ]:
        model.check([x, k], expected)


def test_a_mistake_in_constant_sizes_is_refused_when_compiling(load):
    with pytest.raises(limber.CompileError, match=r"node 'y' \(Reshape\).*'x' float32\[2, 3\]"):
        load("(float[2, 3] x) => (y) <int64[1] five = {5}> { y = Reshape(x, five) }")


def test_a_list_needs_no_fixed_length_where_the_operator_implies_one(load, ramp):
    model = load("(float[n] x, int64[k] pads) => (y) { y = Pad(x, pads) }")
    model.check([ramp(2), np.int64([1, 2])], [0, 1, 2, 0, 0])
    model.refuses([ramp(2), np.int64([1])], "a list of 2")


def test_a_chain_of_slices_keeps_its_size_short(load, ramp):
    chain = " ".join(f"x{i + 1} = Slice(x{i}, one, end)" for i in range(30))
    bounds = f"int64[1] one = {{1}}, int64[1] end = {{{2**63 - 1}}}"
    model = load(f"(float[n] x0) => (x30) <{bounds}> {{ {chain} }}")
    assert model.session.outputs[0].shape == ("n - min(n, 30)",)
    model.check([ramp(32)], [31, 32])
