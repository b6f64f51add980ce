"""If, Loop, Scan, sequences and optionals, beyond what ONNX's own tests reach."""

import numpy as np
import pytest

import limber

CONSTANTS = "<int64[1] first = {0}, int64 zero = {0}, int64 one = {1}, int64 two = {2}>"


def squeeze_if_one(x, y):
    """How exporters write `x.squeeze(0)` on a dynamic axis."""
    return f"""{y}_shape = Shape({x})  {y}_size = Gather({y}_shape, zero)
        {y}_is_one = Equal({y}_size, one)
        {y} = If({y}_is_one) <
            then_branch = t () => (r) {{ r = Squeeze({x}, first) }},
            else_branch = e () => (r) {{ r = Identity({x}) }}>"""


def test_code_after_branches_of_different_rank_sees_each_rank(load, ramp):
    model = load(f"""(float[n, 3] x) => (sums, shape, flat) {CONSTANTS} {{
        {squeeze_if_one("x", "y")}
        doubled = Add(y, y)  shape = Shape(doubled)
        sums = ReduceSum<keepdims = 0>(doubled, first)
        total = ReduceSum<keepdims = 0>(sums)  flat = Neg(total) }}""")
    model.check([ramp(1, 3)], 12, [3], -12)
    model.check([ramp(2, 3)], [10, 14, 18], [2, 3], -42)
    model.check([ramp(0, 3)], [0, 0, 0], [0, 3], 0)


def test_a_rank_that_varies_leaves_a_nested_branch(load, ramp):
    model = load(f"""(float[n, 3] x, bool c) => (z) {CONSTANTS} {{
        y = If(c) <
            then_branch = t () => (inner) {{ {squeeze_if_one("x", "inner")} }},
            else_branch = e () => (wide) {{ wide = Unsqueeze(x, first) }}>
        z = Transpose(y) }}""")
    model.check([ramp(1, 3), True], ramp(3))
    model.check([ramp(2, 3), True], ramp(2, 3).T)
    model.check([ramp(2, 3), False], ramp(1, 2, 3).T)


def test_a_shape_whose_length_varies_still_sets_a_rank(load, ramp):
    model = load(f"""(float[n, 3] x) => (z) {CONSTANTS} {{
        {squeeze_if_one("x", "y")}  shape = Shape(y)  z = ConstantOfShape(shape) }}""")
    model.check([ramp(1, 3)], np.zeros(3))
    model.check([ramp(2, 3)], np.zeros((2, 3)))


def test_squeeze_without_axes_drops_whatever_is_one_in_the_run(load, ramp):
    model = load("(float[a, 1, b] x) => (z) { y = Squeeze(x)  z = Transpose(y) }")
    for shape in [(1, 1, 1), (1, 1, 4), (3, 1, 1), (3, 1, 4), (0, 1, 1)]:
        model.check([ramp(*shape)], ramp(*shape).squeeze().T)


def test_a_version_that_does_not_suit_its_rank_fails_only_its_own_runs(load, ramp):
    model = load(f"""(float[n, 3] x) => (z) {CONSTANTS} {{
        {squeeze_if_one("x", "y")}  z = Transpose<perm = [1, 0]>(y) }}""")
    model.refuses([ramp(1, 3)], r"node 'z' \(Transpose\)")
    model.check([ramp(2, 3)], ramp(2, 3).T)


def test_a_branch_that_does_not_suit_its_rank_fails_only_its_own_runs(load, ramp):
    model = load("""(float[n] x, bool c) => (y) { y = If(c) <
        then_branch = t () => (a) { a = Softmax<axis = 2>(x) },
        else_branch = e () => (b) { b = Neg(x) }> }""")
    model.refuses([ramp(2), True], "axis 2 is out of range")
    model.check([ramp(2), False], [-1, -2])


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("Softmax<axis = 2>(x)", "Softmax<axis = 3>(x)", "out of range"),
        ("Neg<axis = 2>(x)", "Neg(x)", "attribute 'axis' is not supported"),
        ("local.Mystery(x)", "Neg(x)", "local.Mystery"),
        ("Cast<to = 7>(x)", "Neg(x)", "one type"),
    ],
)
def test_other_faults_in_branches_refuse_the_model(load, first, second, message):
    with pytest.raises(limber.CompileError, match=message):
        load(f"""(float[n] x, bool c) => (y) {{ y = If(c) <
            then_branch = t () => (a) {{ a = {first} }},
            else_branch = e () => (b) {{ b = {second} }}> }}""")


def test_a_branch_that_is_never_taken_may_hold_anything(load, ramp):
    model = load(f"""(float[n] x) => (y) {CONSTANTS} {{
        shape = Shape(x)  rank = Size(shape)  c = Equal(rank, two)
        y = If(c) <
            then_branch = t () => (a) {{ a = local.Mystery(x) }},
            else_branch = e () => (b) {{ b = Neg(x) }}> }}""")
    model.check([ramp(2)], [-1, -2])


def test_branches_choose_between_shapes(load, ramp):
    model = load("""(float[a, b] x, bool c) => (y) <int64[2] column = {-1, 1}> {
        target = If(c) <
            then_branch = t () => (s) { s = Shape(x) },
            else_branch = e () => (s) { s = Identity(column) }>
        y = Reshape(x, target) }""")
    model.check([ramp(2, 3), True], ramp(2, 3))
    model.check([ramp(2, 3), False], ramp(6, 1))


def test_there_is_a_limit_on_versions(load):
    inputs = ", ".join(f"float[n{i}] x{i}" for i in range(8))
    squeezes = " ".join(f"y{i} = Squeeze(x{i})" for i in range(8))
    with pytest.raises(limber.CompileError, match="more than 64 ways"):
        load(f"({inputs}) => (z) {{ {squeezes}  z = Sum(y0, y1, y2, y3, y4, y5, y6, y7) }}")


def test_ranks_that_agree_again_do_not_add_up_to_the_limit(load, ramp):
    layers = " ".join(
        f"{squeeze_if_one(f'x{i}', f'y{i}')}  x{i + 1} = Add(y{i}, x{i})" for i in range(10)
    )
    model = load(f"(float[n, 3] x0) => (x10) {CONSTANTS} {{ {layers} }}")
    for rows in [1, 2]:
        model.check([ramp(rows, 3)], 1024 * ramp(rows, 3))


def test_a_loop_stops_at_its_count_or_its_condition(load):
    model = load(f"""(int64 count, bool go, int64 limit) => (last, seen) {CONSTANTS} {{
        last, seen = Loop(count, go, one) <body = b (int64 i, bool c, int64 x) => (more, next, x) {{
            next = Mul(x, two)  more = Less(next, limit) }}> }}""")
    model.check([3, True, 100], 8, [1, 2, 4])
    model.check([2**63 - 1, True, 5], 8, [1, 2, 4])
    model.check([9, True, 0], 2, [1])
    for count, go in [(0, True), (-4, True), (5, False)]:
        model.check([count, go, 100], 1, [])


def test_a_body_that_cannot_work_is_harmless_until_it_runs(load, ramp):
    model = load("""(int64 n, float[1] x) => (y)
        <float[2] table = {1, 2}, int64[1] far = {1099511627776}> {
        y = Loop(n, , x) <body = b (int64 i, bool c, s) => (c, next) {
            entry = Gather(table, far)  next = Add(s, entry) }> }""")
    model.refuses([1, ramp(1)], "index 1099511627776 is out of range")
    model.check([0, ramp(1)], [1])


def test_carried_values_swap(load, ramp):
    model = load("""(int64 n, float[a] x, float[b] y) => (p, q) {
        p, q = Loop(n, , x, y) <body = b (int64 i, bool c, u, v) => (c, v, u) {}> }""")
    model.check([3, ramp(2), ramp(5)], ramp(5), ramp(2))
    model.check([4, ramp(2), ramp(5)], ramp(2), ramp(5))


def test_nested_loops_with_scan_outputs(load):
    model = load("""(int64 rows, int64 columns) => (table) {
        table = Loop(rows, ) <body = outer (int64 i, bool c) => (c, row) {
            row = Loop(columns, ) <body = inner (int64 j, bool d) => (d, cell) {
                cell = Sub(i, j) }> }> }""")
    for rows, columns in [(3, 4), (2, 0), (1, 1)]:
        model.check([rows, columns], np.subtract.outer(range(rows), range(columns)))
    assert model(0, 4).shape[0] == 0


def test_a_scan_output_must_keep_its_shape(load):
    model = load(f"""(int64 n) => (y) {CONSTANTS} {{
        y = Loop(n, ) <body = b (int64 i, bool c) => (c, r) {{ r = Range(zero, i, one) }}> }}""")
    model.refuses([3], "one shape")
    model.check([1], np.zeros((1, 0)))


def test_a_carried_value_changes_rank_on_the_first_trip(load, ramp):
    model = load("""(int64 n, float[k] x) => (sum, sums) <float nothing = {0}> {
        sum, sums = Loop(n, , nothing) <body = b (int64 i, bool c, s) => (c, next, next) {
            next = Add(s, x) }> }""")
    model.check([3, ramp(2)], [3, 6], [[1, 2], [2, 4], [3, 6]])
    model.check([1, ramp(2)], [1, 2], [[1, 2]])
    total, totals = model(0, ramp(2))
    assert total.shape == ()
    assert len(totals) == 0


def test_a_loop_that_updates_rows_leaves_the_original(load, ramp):
    model = load(f"""(float[n, 2] x) => (y, same) {CONSTANTS} {{
        shape = Shape(x)  n = Gather(shape, zero)  start = Neg(x)
        y = Loop(n, , start) <body = b (int64 i, bool c, rows) => (c, updated) {{
            before = Sub(i, one)  previous = Gather(rows, before)  own = Gather(start, i)
            row = Add(previous, own)  at = Unsqueeze(i, first)
            updated = ScatterND(rows, at, row) }}>
        same = Neg(start) }}""")
    x = ramp(4, 2)
    model.check([x], -np.cumsum(x, 0) - x[-1], x)


def test_scan_with_axes_and_directions(load, ramp):
    model = load("""(float[2] start, float[2, t] x, float[u, 2] y) => (last, sums) {
        last, sums = Scan(start, x, y) <
            num_scan_inputs = 2, scan_input_axes = [-1, 0], scan_input_directions = [1, 0],
            scan_output_axes = [1], scan_output_directions = [1],
            body = b (s, p, q) => (next, next) { r = Mul(p, q)  next = Add(s, r) }> }""")
    x, y = ramp(2, 3), ramp(3, 2)
    sums = ramp(2) + np.cumsum(x.T[::-1] * y, 0)
    model.check([ramp(2), x, y], sums[-1], sums[::-1].T)
    model.check([ramp(2), ramp(2, 0), ramp(0, 2)], ramp(2), ramp(2, 0))
    model.refuses([ramp(2), x, ramp(2, 2)], "one length")


def test_scan_8_with_a_length_for_each_batch_entry(load, ramp):
    model = load(
        """(int64[2] lengths, float[2, 1] start, float[2, t, 1] x) => (last, sums) {
        last, sums = Scan(lengths, start, x) <num_scan_inputs = 1, directions = [1],
            body = b (s, p) => (next, next) { next = Add(s, p) }> }""",
        opset=8,
    )
    start, x = np.zeros((2, 1), "f"), ramp(2, 3, 1)
    model.check([np.array([3, 1]), start, x], [[6], [4]], [[[3], [5], [6]], [[4], [0], [0]]])
    model.refuses([np.array([4, 1]), start, x], "got 4")


def test_a_sequence_grows_in_a_loop(load):
    model = load(f"""(int64 n, int64 at) => (joined, picked) {CONSTANTS} {{
        empty = SequenceEmpty<dtype = 7>()
        all = Loop(n, , empty) <body = b (int64 i, bool c, s) => (c, longer) {{
            r = Range(zero, i, one)  longer = SequenceInsert(s, r) }}>
        joined = ConcatFromSequence<axis = 0>(all)  picked = SequenceAt(all, at) }}""")
    model.check([4, -2], [0, 0, 1, 0, 1, 2], [0, 1])
    model.refuses([4, 4], "position 4 is out of range")
    model.refuses([0, 0], "empty sequence|out of range")


def test_a_known_sequence_may_mix_ranks(load, ramp):
    model = load(f"""(float[n] x, float[2, n] y) => (z) {CONSTANTS} {{
        pair = SequenceConstruct(x, y)  more = SequenceInsert(pair, y, zero)
        fewer = SequenceErase(more)  a = SequenceAt(fewer, zero)  b = SequenceAt(fewer, one)
        z = Sub(a, b) }}""")
    model.check([ramp(2), ramp(2, 2)], [[0, 0], [2, 2]])


@pytest.mark.parametrize(
    ("declared", "split", "cuts"),
    [("int64", 2, [2, 4]), ("int64[k]", [1, 0, 4], [1, 1]), ("int64[2]", [3, 2], [3])],
)
def test_split_to_sequence(load, ramp, declared, split, cuts):
    model = load(f"(float[2, n] x, {declared} s) => (y) {{ y = SplitToSequence<axis = 1>(x, s) }}")
    x = ramp(2, 5)
    for got, expected in zip(model(x, np.array(split)), np.split(x, cuts, 1), strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)
    model.refuses([x, -np.array(split)], "size")


def test_an_optional_is_read_only_where_it_is_present(load, ramp):
    model = load("""(optional(float[n]) x) => (y) { has = OptionalHasElement(x)
        y = If(has) <
            then_branch = t () => (a) { content = OptionalGetElement(x)  a = Neg(content) },
            else_branch = e () => (b) { b = Constant<value_floats = [7.0]>() }> }""")
    model.check([ramp(2)], [-1, -2])
    model.check([None], [7])
    load("(optional(float[n]) x) => (y) { y = OptionalGetElement(x) }").refuses([None], "empty")


def test_a_loop_may_squeeze_its_carried_value_if_a_size_is_1(load, ramp):
    model = load("""(float[n, m] x, int64 trips) => (y) <int64[1] last = {-1}, int64[1] one = {1}> {
        y = Loop(trips, "", x) <body = trip (int64 i, bool go, before) => (again, after) {
            again = Identity(go)
            doubled = Add(before, before)
            width = Shape<start = -1>(doubled)
            is_one = Equal(width, one)
            after = If(is_one) <then_branch = yes () => (a) { a = Squeeze(doubled, last) },
                                else_branch = no () => (b) { b = Identity(doubled) }>
        }>
    }""")
    model.check([ramp(2, 3), np.int64(2)], 4 * ramp(2, 3))
    model.check([ramp(2, 1), np.int64(2)], 4 * ramp(2))
    model.check([ramp(2, 1), np.int64(0)], ramp(2, 1))
