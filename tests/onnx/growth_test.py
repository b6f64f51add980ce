"""Work that grows no faster than the job: in loops that grow a value, and in the compiler."""

import re

import numpy as np
import pytest

import limber


def loop(step, kind="float[a, b]", start="Identity(x)", end="Identity(all)"):
    return f"""(int64 trips, float[2, 3] x) => (y)
        <int64 zero = {{0}}, int64 one = {{1}}, int64 two = {{2}}> {{
        start = {start}
        all = Loop(trips, "", start) <body = trip (int64 i, bool go, {kind} old) => (on, new) {{
            on = Identity(go)
            number = Cast<to = 1>(i)
            row = Add(x, number)
            {step} }}>
        y = {end} }}"""


IF_EVEN = """parity = Mod(i, two) even = Equal(parity, zero)
    new = If(even) <then_branch = t () => (p) { p = Concat<axis = 1>(old, row) },
                    else_branch = e () => (q) { q = Identity(old) }>"""
NESTED = """new = Loop(two, "", old) <body = inner (int64 j, bool more, float[c, d] a) => (again, b)
    { again = Identity(more) b = Concat<axis = 0>(row, a) }>"""

GROWTHS = {
    "new = Concat<axis = 0>(old, row)": lambda old, row, i: np.vstack([old, row]),
    "new = Concat<axis = 1>(old, row)": lambda old, row, i: np.hstack([old, row]),
    "new = Concat<axis = 0>(row, old)": lambda old, row, i: np.vstack([row, old]),
    "new = Concat<axis = -1>(row, row, old)": lambda old, row, i: np.hstack([row, row, old]),
    "t = Concat<axis = 0>(old, row) new = Concat<axis = 0>(t, x)": lambda old, row, i: np.vstack(
        [old, row, row - i]
    ),
    IF_EVEN: lambda old, row, i: old if i % 2 else np.hstack([old, row]),
    NESTED: lambda old, row, i: np.vstack([row, row, old]),
}


@pytest.mark.parametrize("step", GROWTHS)
def test_a_carried_tensor_grows_in_place(load, ramp, tmp_path, vmrun, step):
    model = load(loop(step))
    for trips in (0, 1, 2, 37):
        x = expected = ramp(2, 3)
        for i in range(trips):
            expected = GROWTHS[step](expected, x + i, i)
        model.check((trips, x), expected)
    bytecode = vmrun(tmp_path / "model0.vmb", "--inspect").stdout
    assert " Extend " in bytecode
    assert "MakeUnique" not in bytecode


def test_tensors_that_grow_from_one_start_stay_apart(load, ramp):
    model = load("""(int64 trips, float[n] x) => (start, ups, downs) {
        start = Abs(x)
        ups, downs = Loop(trips, "", start, start) <body = trip (
            int64 i, bool go, float[a] up, float[b] down) => (on, higher, lower) {
            on = Identity(go) negated = Neg(x)
            higher = Concat<axis = 0>(up, x) lower = Concat<axis = 0>(down, negated) }> }""")
    model.check((2, ramp(1)), [1], [1, 1, 1], [1, -1, -1])


def test_a_tensor_that_also_shrinks_is_copied(load, ramp):
    step = """firsts = Constant<value = int64[1] {1}>() ends = Constant<value = int64[1] {99}>()
        rest = Slice(old, firsts, ends) new = Concat<axis = 0>(rest, row)"""
    x = ramp(2, 3)
    load(loop(step)).check((2, x), np.vstack([x, x + 1]))


@pytest.mark.parametrize("position", [0, 1, -1])
def test_sequences_change_at_either_end(load, ramp, position):
    step = f"""at = Constant<value = int64 {{{position}}}>()
        longer = SequenceInsert(old, row, at) longest = SequenceInsert(longer, x, zero)
        new = SequenceErase(longest, one)"""
    start, end = "SequenceConstruct(x, x)", "ConcatFromSequence<axis = 0>(all)"
    x = ramp(2, 3)
    expected = [x, x]
    for i in range(50):
        expected.insert(position, x + i)
        expected.insert(0, x)
        del expected[1]
    load(loop(step, "seq(float[2, 3])", start, end)).check((50, x), np.vstack(expected))


def chain(link, axes, count):
    inputs = ", ".join(f"float[{axes.format(k=k)}] x{k}" for k in range(count + 1))
    links = (link.format(old=f"v{k}", new=f"v{k + 1}", x=f"x{k + 1}") for k in range(count))
    return f"({inputs}) => (v{count}) {{ v0 = Identity(x0) {' '.join(links)} }}"


CHAINS = {
    "concat": ("{new} = Concat<axis = 0>({old}, {x})", "n{k}, 2", np.vstack),
    "add": ("{new} = Add({old}, {x})", "n{k}, m{k}", sum),
}


@pytest.mark.parametrize("name", CHAINS)
def test_chains_over_unrelated_sizes_give_programs_of_linear_size(load, tmp_path, vmrun, name):
    link, axes, combine = CHAINS[name]
    operations = []
    for number, count in enumerate((40, 160)):
        inputs = [np.full((1 + k % 2 * 2, 2), k, "f") for k in range(count + 1)]
        load(chain(link, axes, count)).check(inputs, combine(inputs))
        listing = vmrun(tmp_path / f"model{number}.vmb", "--inspect").stdout
        operations.append(len(re.findall(r"%\d+ =", listing)))
    assert operations[1] < 5 * operations[0]


def test_growing_in_place_stays_within_the_memory_limit(load, ramp):
    program = load(loop("new = Concat<axis = 0>(old, row)")).session.program
    session = limber.Session(program, memory_limit=1 << 16)
    with pytest.raises(limber.OutOfMemoryError):
        session.run({"trips": np.int64(10**6), "x": ramp(2, 3)})
    assert session.run({"trips": np.int64(3), "x": ramp(2, 3)})["y"].shape == (8, 3)
