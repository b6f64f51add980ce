"""vmc --state: a session that keeps tensors must agree with a caller who feeds them back."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import numpy_helper

import limber

# A decoder's step. The cache's batch has a name of its own, as some exporters give it.
DECODER = """(float[batch, 2, new, 8] x, int64 pick, float[b, 2, past, 8] "past.key",
              float[b, 2, past, 8] "past.value")
    => (y, picked, "present.key", "present.value") {
    key = Neg(x)
    "present.key" = Concat<axis = 2>("past.key", key)
    "present.value" = Concat<axis = -2>("past.value", x)
    keys = Transpose<perm = [0, 1, 3, 2]>("present.key")
    scores = MatMul(x, keys)
    weights = Softmax(scores)
    y = MatMul(weights, "present.value")
    picked = Gather<axis = 2>("present.value", pick)
}"""
CACHE = {"present.*": "past.*"}
# A hidden state, and the last three columns.
RECURRENT = """(float[batch, n] x, float[batch, 1] h, float[batch, w] window)
    => (y, next_h, next_window) <int64[1] one = {1}, int64[1] from = {-3}, int64[1] to = {999}> {
    sum = ReduceSum(x, one)
    next_h = Add(h, sum)
    all = Concat<axis = 1>(window, x)
    next_window = Slice(all, from, to, one)
    y = Add(next_h, next_window)
}"""

random = np.random.default_rng(0)


def step(new, batch=3, pick=0):
    return {"x": random.standard_normal((batch, 2, new, 8), np.float32), "pick": np.int64(pick)}


class FedBack:
    """The same model without state."""

    def __init__(self, session, batch=3):
        self.session = session
        self.cache = {name: np.zeros((batch, 2, 0, 8), "f") for name in ("key", "value")}

    def check(self, stateful, inputs):
        want = self.session.run(inputs | {f"past.{name}": t for name, t in self.cache.items()})
        self.cache = {name: want[f"present.{name}"] for name in self.cache}
        got = stateful.run(inputs)
        assert list(got) == ["y", "picked"]
        for name in got:
            np.testing.assert_allclose(got[name], want[name], rtol=1e-5, atol=1e-6)
        assert stateful.state_length == self.cache["key"].shape[2]

    def index(self, where):
        self.cache = {name: tensor[where] for name, tensor in self.cache.items()}


@pytest.fixture
def pair(load):
    return load(DECODER, state=CACHE).session, FedBack(load(DECODER).session)


def test_a_cache_is_appended_truncated_reordered_and_reset(pair):
    session, plain = pair
    assert [port.name for port in session.inputs] == ["x", "pick"]
    for new in (5, 1, 1, 0, 300, 1):
        plain.check(session, step(new))
    session.truncate_state(6)
    plain.index(np.s_[:, :, :6])
    plain.check(session, step(2, pick=-1))
    session.reorder_state(np.array([2, 0, 0, 1]))
    plain.index([2, 0, 0, 1])
    plain.check(session, step(1, batch=4))
    session.reset_state()
    FedBack(plain.session, batch=1).check(session, step(2, batch=1))


def test_a_failure_leaves_the_state_as_it_was(pair):
    session, plain = pair
    plain.check(session, step(4))
    cancel = threading.Event()
    cancel.set()
    failures = {
        "index 9": lambda: session.run(step(2, pick=9)),
        "reset or reorder": lambda: session.run(step(1, batch=2)),
        "expected a buffer": lambda: session.run(step(1), out={"y": np.zeros(1, "f")}),
        "cancelled": lambda: session.run(step(1), cancel=cancel),
        "from 0 to the state's 4": lambda: session.truncate_state(5),
        "index 3 is out of range": lambda: session.reorder_state([0, 3]),
    }
    for words, fail in failures.items():
        with pytest.raises(limber.Error, match=words):
            fail()
        assert session.state_length == 4
    plain.check(session, step(1))


def test_each_request_has_a_state_of_its_own(pair):
    session, _ = pair

    def request(token):
        state = session.new_state()
        feed = {"x": np.full((3, 2, 1, 8), token, "f"), "pick": np.int64(0)}
        for length in range(1, 20):
            outputs = session.run(feed, state=state)
            np.testing.assert_allclose(outputs["y"], token, rtol=1e-6)
            assert state.length == length
        state.truncate(2)
        state.reorder([2])
        shapes = {"x": (1, 2, 5, 8), "pick": ()}
        assert session.output_shapes(shapes, state=state)["y"] == (1, 2, 5, 8)
        state.reset()
        return state.length

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(request, range(8))) == [0] * 8
    assert session.state_length == 0
    with pytest.raises(limber.InputError, match="not one that this session made"):
        limber.Session(session.program).run(step(1), state=session.new_state())


def test_the_sessions_own_state_is_one_threads_until_a_reset(pair):
    session, _ = pair
    session.run(step(1))
    with ThreadPoolExecutor(1) as other:
        with pytest.raises(limber.Error, match="belongs to another thread"):
            other.submit(session.run, step(1)).result()
        other.submit(session.reset_state).result()
        other.submit(session.run, step(2)).result()
    with pytest.raises(limber.Error, match="belongs to another thread"):
        session.run(step(1))
    assert session.state_length == 2


def test_the_cache_is_written_in_place(load, tmp_path, vmrun):
    load(DECODER, state=CACHE)
    bytecode = vmrun(tmp_path / "model0.vmb", "--inspect").stdout
    assert bytecode.count(" Extend ") == 2 * 2  # keys and values, for equal and for unequal sizes
    assert "MakeUnique" not in bytecode
    memory = bytecode.partition("memory in bytes:")[2].partition("contents:")[0]
    # A GPU's attention keeps one row for each part of the keys.
    assert "past" not in re.sub(r"\(new \+ past\)/\d\d+", "parts", memory)


def test_state_that_is_replaced_starts_as_zeros(load):
    session = load(RECURRENT, state={"next_*": "*"}).session
    assert session.output_shapes({"x": (1, 2)}) == {"y": (1, 2)}
    np.testing.assert_array_equal(session.run({"x": np.float32([[1, 2]])})["y"], [[4, 5]])
    session.reorder_state([0, 0])
    got = session.run({"x": np.float32([[3, 4], [0, 0]])})["y"]
    np.testing.assert_array_equal(got, [[12, 13, 14], [5, 3, 3]])
    with pytest.raises(limber.Error, match="state 'h': it has no length axis"):
        session.truncate_state(1)


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ({"future.*": "past.*"}, "no output matches 'future"),
        ({"present.*": "old.*"}, "no input 'old.key'"),
        ({"picked": "past.key"}, "cannot take output 'picked'"),
    ],
)
def test_a_pair_that_does_not_fit_is_refused(load, state, words):
    with pytest.raises(limber.CompileError, match=words):
        load(DECODER, state=state)


# As Optimum merges a decoder: one branch starts a sequence and projects the encoder's output, and
# the other continues it, and gives a placeholder for those keys.
MERGED = """(float[batch, new, 64] x, float[batch, heard, 64] encoded, bool[1] use_cache,
             float[batch, past, 64] "past.own", float[batch, HEARD, 64] "past.cross")
    => (y, "present.own", "present.cross") {
    y, "present.own", "present.cross" = If(use_cache) <
        then_branch = step () => (y1, own1, nothing) {
            key1 = MatMul(x, w)
            own1 = Concat<axis = 1>("past.own", key1)
            mixed1 = local.Attend(x, own1)
            y1 = local.Attend(mixed1, "past.cross")
            nothing = Constant<value = float[0, 1, 64] {}>()
        },
        else_branch = start () => (y0, own0, cross) {
            own0 = MatMul(x, w)
            cross = MatMul(encoded, w)
            mixed0 = local.Attend(x, own0)
            y0 = local.Attend(mixed0, cross)
        }>
}
<domain: "local", opset_import: ["": 21]>
Attend (query, keys) => (y) {
    transposed = Transpose<perm = [0, 2, 1]>(keys)
    scores = MatMul(query, transposed)
    weights = Softmax(scores)
    y = MatMul(weights, keys)
}"""
PROJECTION = random.standard_normal((64, 64), np.float32) / 16


def attend(query, keys):
    weights = np.exp(query @ keys.swapaxes(1, 2))
    return weights / weights.sum(-1, keepdims=True) @ keys


class MergedDecoder:
    """Runs a session beside the same arithmetic in NumPy."""

    def __init__(self, load, parse, name_of_length="heard"):
        model = parse(MERGED.replace("HEARD", name_of_length))
        model.graph.initializer.append(numpy_helper.from_array(PROJECTION, "w"))
        self.session = load(model, state=CACHE).session

    def start(self, batch, heard):
        self.encoded = random.standard_normal((batch, heard, 64), np.float32)
        self.seen = np.zeros((batch, 0, 64), "f")
        self.check(3, use_cache=False)

    def check(self, new, use_cache=True, encoded=None):
        x = random.standard_normal((len(self.seen), new, 64), np.float32)
        self.seen = np.concatenate([self.seen, x], 1)
        encoded = self.encoded if encoded is None else encoded
        got = self.session.run({"x": x, "encoded": encoded, "use_cache": np.array([use_cache])})
        want = attend(attend(x, self.seen @ PROJECTION), self.encoded @ PROJECTION)
        np.testing.assert_allclose(got["y"], want, atol=1e-4)
        assert self.session.state_length == self.seen.shape[1]

    def reorder(self, entries, encoded=None):
        self.session.reorder_state(entries)
        self.seen, self.encoded = self.seen[entries], self.encoded[entries]
        self.check(1, encoded=encoded)


@pytest.mark.parametrize("name_of_length", ["heard", "another_name"])
def test_a_merged_decoder_keeps_the_encoders_keys(load, parse, name_of_length):
    decoder = MergedDecoder(load, parse, name_of_length)
    decoder.start(batch=2, heard=30)
    for new in (1, 1, 0, 4):
        decoder.check(new)
    decoder.check(1, encoded=np.zeros((1, 0, 64), "f"))  # A step does not read it.
    for length in (2, 0):
        decoder.session.truncate_state(length)
        decoder.seen = decoder.seen[:, :length]
        decoder.check(2)
    for entries in ([0, 0, 1, 1], [1, 0, 3, 3], [2, 0, 3, 1], [1, 0, 2, 3], [3, 2]):
        decoder.reorder(entries)
    decoder.start(batch=2, heard=7)  # Without a reset, and the two entries differ again.
    decoder.reorder([1, 1])
    decoder.session.reset_state()
    decoder.start(batch=1, heard=50)
    decoder.check(1)


def test_neither_a_step_nor_beam_search_copies_the_encoders_keys(load, parse, tmp_path):
    decoder = MergedDecoder(load, parse, "another_name")
    program = (tmp_path / "model0.vmb").read_bytes()
    assert sum(program.count(w[0, :16].tobytes()) for w in (PROJECTION, PROJECTION.T)) == 1
    # There is room for the keys of one entry and of its eight beams, but not for those twice.
    heard = 4096
    decoder.session = limber.Session(decoder.session.program, memory_limit=14 * heard * 64 * 4)
    decoder.start(batch=1, heard=heard)
    unread = np.zeros((8, 0, 64), "f")  # since a GPU takes a copy of each input
    decoder.reorder([0] * 8, unread)
    decoder.reorder([7, 1, 1, 0, 4, 4, 2, 3], unread)


def test_a_branch_may_clear_a_cache(load):
    model = """(float[n] x, bool flush, float[past] kept) => (y, next) {
        y = Concat<axis = 0>(kept, x)
        next = If(flush) <then_branch = a () => (none) { none = Constant<value = float[0] {}>() },
                          else_branch = b () => (all) { all = Identity(y) }>
    }"""
    cache = load(model, state={"next": "kept"})
    cache.check([np.float32([1]), np.False_], [1])
    cache.check([np.float32([2]), np.True_], [1, 2])
    cache.check([np.float32([3]), np.False_], [3])
