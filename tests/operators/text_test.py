"""Strings, their operators, and maps."""

import re
import subprocess

import numpy as np
import onnx
import pytest

import limber
from tests.operators.one_node import OneNode, fed
from tests.operators.text_model import TextModel

TEXTS = ["", " ", "a", "Grüße aus  Köln ", "ΟΔΟΣ, οδός", "x,y,,z,", "日本語 の 文", "a\0b\nc"]


def strings(*shape):
    return fed(*shape, dtype=object)


def objects(nested):
    return np.array(nested, object)


def padded(rows, padding=""):
    width = max(map(len, rows), default=0)
    return [[*row, *[padding] * (width - len(row))] for row in rows]


def test_strings_are_moved_and_compared():
    labels = objects(["yes", "", "a"] * 30)
    model = TextModel(
        "string[n] a, string[n] b, int64[k] at",
        """same = Equal(a, b)
        _known = Constant<value_string = "a">()
        is_known = Equal(a, _known)
        chosen = Where(is_known, b, a)
        _all = Concat<axis = 0>(a, labels)
        picked = Gather(_all, at)
        _twice = Concat<axis = 0>(labels, labels)
        constant = Identity(_twice)
        _list = SequenceConstruct(a, b)
        joined = ConcatFromSequence<axis = 0>(_list)""",
        labels=labels,
    )
    for texts in (TEXTS, TEXTS[:1], [], TEXTS * 9):
        a, b = objects(texts), objects(texts[::-1])
        at = np.array([0, -1, -2, -3])
        got = model(a=a, b=b, at=at)
        want = {
            "same": a == b,
            "is_known": a == "a",
            "chosen": np.where(a == "a", b, a),
            "picked": np.concatenate([a, labels])[at],
            "constant": np.tile(labels, 2),
            "joined": np.concatenate([a, b]),
        }
        assert {k: v.tolist() for k, v in got.items()} == {k: v.tolist() for k, v in want.items()}


@pytest.mark.parametrize(
    "nodes", ["y = Add(a, a)", "y = Less(a, a)", "y = Unique(a)", "y = ReduceMax(a)", "y = Relu(a)"]
)
def test_their_numbers_never_show(nodes):
    with pytest.raises(limber.CompileError, match="string"):
        TextModel("string[n] a", nodes)


def test_concatenation_broadcasts_and_loops_meet_the_memory_limit():
    model = TextModel(
        "string[n, 1] a, string[m] b, int64 trips",
        """y = StringConcat(a, b)
        doubled = Loop(trips, "", b) <body = step (int64 i, bool c, string[m] s) => (d, t) {
            d = Identity(c)
            t = StringConcat(s, s) }>""",
    )
    feed = {"a": objects([["a"], ["é"]]), "b": objects(["", "1", "22"]), "trips": np.array(2)}
    got = model(**feed)
    assert got["y"].tolist() == [["a", "a1", "a22"], ["é", "é1", "é22"]]
    assert got["doubled"].tolist() == ["", "1111", "22222222"]
    session = limber.Session(model.program, memory_limit=1 << 22)
    with pytest.raises(limber.OutOfMemoryError):
        session.run({**feed, "trips": np.array(60)})
    assert session.run(feed)["doubled"][1] == "1111"


def test_casts():
    model = TextModel(
        "float[n] f, int32[m] i, string[k] s",
        """from_float = Cast<to = 8>(f)
        from_int = Cast<to = 8>(i)
        to_float = Cast<to = 1>(s)
        to_int = Cast<to = 6>(from_int)""",
    )
    feed = {"f": np.float32([0.1, -2, 1e20, np.nan, -np.inf]), "i": np.int32([0, -(2**31)])}
    got = model(**feed, s=objects(["1e-5", "-INF", "NaN", "7"]))
    assert got["from_float"].tolist() == ["0.1", "-2", "1e+20", "NaN", "-INF"]
    assert got["from_int"].tolist() == ["0", "-2147483648"]
    np.testing.assert_array_equal(got["to_float"], np.float32([1e-5, -np.inf, np.nan, 7]))
    np.testing.assert_array_equal(got["to_int"], feed["i"])
    whole = TextModel("string[n] s", "y = Cast<to = 7>(s)")
    assert whole(s=objects(["-1.5", "12."]))["y"].tolist() == [-1, 12]
    with pytest.raises(limber.InputError, match="expected an integer"):
        whole(s=objects(["1.5e3"]))
    with pytest.raises(limber.InputError, match="expected a number, got 'seven'"):
        model(**feed, s=objects(["seven"]))


@pytest.mark.parametrize(
    ("delimiter", "limit"), [(",", -1), (",", 1), ("", -1), ("", 1), (" の", 0)]
)
def test_split(tmp_path, delimiter, limit):
    limits = {"maxsplit": limit} if limit >= 0 else {}
    node = OneNode(tmp_path, "StringSplit", strings("n"), outputs=2, delimiter=delimiter, **limits)
    for texts in (TEXTS, []):
        rows = [
            (
                text.split(delimiter, limit)
                if delimiter
                else re.split(" +", text.strip(), maxsplit=max(limit, 0))
            )
            if (text if delimiter else text.strip())
            else []
            for text in texts
        ]
        pieces, counts = node.run(objects(texts))
        assert (pieces.tolist(), counts.tolist()) == (padded(rows), [len(row) for row in rows])


@pytest.mark.parametrize(
    ("attributes", "cut"),
    [
        ({"tokenexp": r"\pL+"}, lambda text: re.findall(r"[^\W\d_]+", text)),
        ({"tokenexp": "a|aus|K"}, lambda text: re.findall("aus|a|K", text)),
        ({"separators": [""]}, list),
        ({"tokenexp": "."}, list),
        ({"separators": [" ", ",+"]}, lambda text: re.findall("[^ ,]+", text)),
        ({"separators": [" "], "mincharnum": 4}, lambda text: re.findall("[^ ]{4,}", text)),
    ],
)
@pytest.mark.parametrize("mark", [0, 1])
def test_tokenizer(tmp_path, attributes, cut, mark):
    attributes = {"mincharnum": 1, "pad_value": "#", "mark": mark, **attributes}
    node = OneNode(
        tmp_path, "Tokenizer", strings("n"), opset=1, domain="com.microsoft", attributes=attributes
    )
    rows = [["\2"] * mark + cut(text) + ["\3"] * mark for text in TEXTS]
    assert node.run(objects(TEXTS))[0].tolist() == padded(rows, "#")
    assert node.run(objects(["", ""]))[0].shape == (2, 0)


def test_normalizer(tmp_path):
    node = OneNode(
        tmp_path, "StringNormalizer", strings(1, "n"), case_change_action="UPPER", stopwords=["ÄB"]
    )
    assert node.run(objects([["äb", "grüße", "Äb", "οδός"]]))[0].tolist() == [["GRÜßE", "ΟΔΌΣ"]]
    assert node.run(objects([["äb"]]))[0].tolist() == [[""]]
    with pytest.raises(limber.InputError, match="expected UTF-8"):
        node.run(objects([[b"\xff"]]))


def test_a_bad_pattern_is_refused(tmp_path):
    with pytest.raises(limber.CompileError, match=r"subject.*not valid for RE2"):
        OneNode(tmp_path, "RegexFullMatch", strings("n"), pattern="a(?=b)")


def test_what_python_may_give():
    model = TextModel("string[n, m] x", "y = Transpose(x)")
    session = limber.Session(model.program)
    rows = [["a", "bc"], ["", "é"]]
    encoded = [[text.encode() for text in row] for row in rows]
    forms = [rows, np.array(rows), objects(rows), np.array(rows, "T"), np.array(encoded)]
    for form in [*forms, objects(rows).T.copy().T]:
        y = session.run({"x": form})["y"]
        assert (y.dtype, y.tolist()) == (object, [["a", ""], ["bc", "é"]])
    for wrong in ([["a", None]], np.ones((1, 1)), ["a"], [["a"], ["b", "c"]]):
        with pytest.raises(limber.InputError, match=r"input 'x': expected string\[n, m\]"):
            session.run({"x": wrong})
    with pytest.raises(limber.InputError, match="buffer"):
        session.run({"x": rows}, out={"y": objects(rows)})


def test_files_of_strings(vmrun):
    model = TextModel("string[n, m] x", "y = StringConcat(x, x)")
    x = np.array([["a", "", "😀"], ["Köln", "b c", "d"]])
    for saved in (x, np.asfortranarray(x), x.astype(">U9"), np.char.encode(x)):
        np.save("x.npy", saved)
        vmrun(model.program, "--input", "x.npy", "--output", "y.npz")
        np.testing.assert_array_equal(np.load("y.npz")["y"], np.char.add(x, x))
    vmrun(model.program, "--input", "x.npy", "--output", "y")
    written = onnx.numpy_helper.to_array(onnx.load_tensor("y/output_0.pb"))
    assert written.tolist() == np.char.add(x, x).tolist()
    assert '"aa", "", "😀😀"' in vmrun(model.program, "--input", "x.npy").stdout
    assert "y: string[1, 1]" in vmrun(model.program).stdout


def test_maps_are_dicts(tmp_path):
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 18, "ai.onnx.ml": 3]>
        m (map(string, float) x) => (seq(map(int64, float)) y) {
            row = ai.onnx.ml.DictVectorizer<string_vocabulary = ["b", "a"]>(x)
            negated = Neg(row)
            rows = Concat<axis = 0>(row, negated)
            maps = ai.onnx.ml.ZipMap<classlabels_int64s = [7, -1]>(rows)
            y = Identity(maps) }""")
    onnx.save(model, tmp_path / "m.onnx")
    session = limber.Session(limber.compile(tmp_path / "m.onnx"))
    assert session.program.map_keys == {"x": ("b", "a"), "y": (7, -1)}
    assert session.run({"x": {"a": 2.5, "unknown": 1}})["y"] == [{7: 0, -1: 2.5}, {7: 0, -1: -2.5}]
    with pytest.raises(limber.InputError, match="input 'x', key 'b'"):
        session.run({"x": {"b": "text"}})
    listing = subprocess.check_output(["vmrun", tmp_path / "m.vmb", "--inspect"], text=True)
    assert "y: float32[2, 2], whose rows are maps with the keys 7, -1" in listing


def counted(row, grams, shortest, longest, skips):
    found = [
        tuple(row[start : start + (length - 1) * stride + 1 : stride])
        for length in range(shortest, longest + 1)
        for stride in range(1, (skips if length > 1 else 0) + 2)
        for start in range(len(row) - (length - 1) * stride)
    ]
    return [found.count(gram) for gram in grams]


@pytest.mark.parametrize("dtype", [object, np.int32])
@pytest.mark.parametrize(
    ("mode", "shortest", "longest", "skips"),
    [("TF", 1, 3, 0), ("IDF", 2, 2, 2), ("TFIDF", 1, 5, 1), ("TF", 3, 3, 50)],
)
def test_ngrams(tmp_path, dtype, mode, shortest, longest, skips):
    random = np.random.default_rng(0)
    spell = np.vectorize(str, [object]) if dtype is object else np.int32
    grams = [(3,), (0,), (0, 1), (1, 1), (2, 0), (0, 1, 2), (2, 2, 1), (1, 1, 1)]
    pool = spell([token for gram in grams for token in gram]).tolist()
    columns, weights = random.permutation(len(grams)), random.integers(1, 9, len(grams)) / 4
    node = OneNode(
        tmp_path,
        "TfIdfVectorizer",
        fed("n", "m", dtype=dtype),
        mode=mode,
        min_gram_length=shortest,
        max_gram_length=longest,
        max_skip_count=skips,
        ngram_counts=[0, 2, 8],
        ngram_indexes=columns.tolist(),
        weights=weights.tolist(),
        **{"pool_strings" if dtype is object else "pool_int64s": pool},
    )
    for shape in ((3, 40), (1, 2), (2, 1), (2, 0), (0, 4)):
        tokens = random.integers(0, 5, shape)
        want = np.zeros((len(tokens), len(grams)), np.float32)
        for row, result in zip(tokens.tolist(), want, strict=True):
            result[columns] = counted(row, grams, shortest, longest, skips)
        by_column = weights[np.argsort(columns)]
        want = {"TF": want, "IDF": (want > 0) * by_column, "TFIDF": want * by_column}[mode]
        np.testing.assert_array_equal(node.run(spell(tokens))[0], want)
