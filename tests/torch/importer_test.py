"""What the .pt2 importer accepts and refuses, on edited copies of the cases' files."""

import json
import random
import sys
import types
import zipfile
from pathlib import Path

import numpy as np
import pytest

import limber

CASES = Path(__file__).absolute().parents[1] / "cases"
GRAPH = "models/model.json"
WEIGHTS = "data/weights/model_weights_config.json"
ADD = "export_constraints_pt2"  # signal + noise, both [n, 2] with n <= 20
BUFFER = "inplace_copy_buffer_pt2"  # copies the sum of x, [n, 3], into the buffer `totals`


def entries_of(case):
    with zipfile.ZipFile(CASES / case / "model.pt2") as archive:
        entries = {name.split("/", 1)[1]: archive.read(name) for name in archive.namelist()}
    return {name: json.loads(x) if name.endswith(".json") else x for name, x in entries.items()}


def nodes_of(entries):
    return entries[GRAPH]["graph_module"]["graph"]["nodes"]


@pytest.fixture
def build(tmp_path):
    def compile_entries(entries, **options):
        with zipfile.ZipFile(tmp_path / "model.pt2", "w") as archive:
            for name, x in entries.items():
                archive.writestr(f"top/{name}", x if isinstance(x, bytes) else json.dumps(x))
        return limber.Session(limber.compile(tmp_path / "model.pt2", **options))

    return compile_entries


def add(session, rows):
    x = np.ones((rows, 2), np.float32)
    np.testing.assert_array_equal(session.run({"signal": x, "noise": x})["add"], x + x)


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["data.pkl", "data/0"], "torch.save checkpoint.*torch.export.save"),
        (["data.pkl", "constants.pkl", "code/__torch__.py"], "TorchScript.*torch.export.save"),
        (["archive_format", "data/aotinductor/model/a.so"], "AOTInductor.*torch.export.save"),
        (["serialized_exported_program.json"], "export it again"),
        (["models/a.json", "models/b.json"], r"several programs \(a, b\)"),
        (["model.onnx"], "neither a .pt2 nor a .keras"),
    ],
)
def test_other_archives_are_named(build, names, words):
    with pytest.raises(limber.CompileError, match=words):
        build(dict.fromkeys(names, b""))


def test_all_that_is_unsupported_is_listed_at_once(build):
    entries = entries_of(BUFFER)
    nodes_of(entries)[0]["target"] = "torch.ops.mylib.fancy.default"
    nodes_of(entries)[-1]["target"] = "torch.ops.aten.linalg_svd.default"
    entries[WEIGHTS]["config"]["totals"]["use_pickle"] = True
    entries[GRAPH]["graph_module"]["graph"]["tensor_values"]["x"]["dtype"] = 11
    with pytest.raises(limber.CompileError) as refusal:
        build(entries)
    for words in [
        "mylib.fancy, at 'sum_1': a custom",
        "aten.linalg_svd",
        "subclasses, at 'totals'",
        "complex",
    ]:
        assert words in str(refusal.value)


def test_an_unknown_argument_is_refused(build):
    entries = entries_of(ADD)
    nodes_of(entries)[0]["inputs"].append({"name": "gamma", "arg": {"as_int": 2}})
    with pytest.raises(limber.CompileError, match=r"node 'add' \(aten.add\).*'gamma'"):
        build(entries)


N = "L['noise'].size()[0]"


@pytest.mark.parametrize(
    ("guard", "good", "bad"),
    [
        (f"({N} % 3) != 0", 4, 6),
        (f"max(1, 1 + (((-1) + {N}) // 2)) > 1", 3, 2),
        (f"2 <= {N} < 5", 4, 5),
        (f"not ({N} == 3 or {N}**2 == 16)", 5, 4),
        (f"math.floor(0.5*float({N})) >= 2", 4, 3),
        (f"(1 if {N} > 3 else 0) == 1", 4, 3),
        ("L['flat_args'][1].size()[0] != 1", 2, 1),
    ],
)
def test_a_failed_guard_is_quoted(build, guard, good, bad):
    entries = entries_of(ADD)
    entries[GRAPH]["guards_code"].append(guard)
    session = build(entries)
    with pytest.raises(limber.Error) as refusal:
        add(session, bad)
    assert f"`{guard}` fails for the sizes [{bad}]" in str(refusal.value)
    add(session, good)
    add(build(entries, ignore_export_guards=True), bad)


def test_a_lower_bound_of_two_admits_less(build):
    entries = entries_of(ADD)
    (bounds,) = entries[GRAPH]["range_constraints"].values()
    bounds["min_val"] = 2
    add(build(entries), 0)
    bounds["min_val"] = 3
    with pytest.raises(limber.Error, match=">= 3"):
        add(build(entries), 2)


def test_a_guard_that_is_not_understood_is_not_dropped(build):
    entries = entries_of(ADD)
    entries[GRAPH]["guards_code"].append(f"mystery({N})")
    with pytest.raises(limber.CompileError, match=r"mystery.*--ignore-export-guards"):
        build(entries)
    add(build(entries, ignore_export_guards=True), 21)


def test_guards_give_equal_axes_one_symbol(build):
    entries = entries_of(ADD)
    noise = entries[GRAPH]["graph_module"]["graph"]["tensor_values"]["noise"]
    noise["sizes"][0]["as_expr"]["expr_str"] = "Symbol('s1', positive=True, integer=True)"
    signal, noise = build(entries).inputs
    assert signal.shape == noise.shape


def test_shapes_name_and_fix_axes(build):
    entries = entries_of(ADD)
    assert [x.shape for x in build(entries, shapes={"noise": "n,2"}).inputs] == [("n", 2)] * 2
    assert [x.shape for x in build(entries, shapes={"signal": "4,2"}).inputs] == [(4, 2)] * 2
    for shapes, words in [
        ({"signal": "21,2"}, "<= 20"),
        ({"signal": "n,3"}, "== 2"),
        ({"signal": "n"}, "expected 2 sizes"),
        ({"other": "n,2"}, "signal, noise"),
    ]:
        with pytest.raises(limber.CompileError, match=words):
            build(entries, shapes=shapes)


def test_a_buffer_is_state(build):
    entries = entries_of(BUFFER)
    (copy,) = (node for node in nodes_of(entries) if "copy_" in node["target"])
    copy["target"] = "torch.ops.aten.add_.Tensor"
    copy["inputs"][1]["name"] = "other"
    entries["data/weights/weight_0"] = np.float32([10, 20, 30]).tobytes()
    session = build(entries)

    def run():
        (y,) = session.run({"x": np.ones((1, 3), np.float32)}).values()
        return (y[0] - 2).tolist()

    assert [run(), run()] == [[11, 21, 31], [12, 22, 32]]
    session.reset_state()
    assert run() == [11, 21, 31]


@pytest.mark.parametrize("case", ["inplace_copy_view_pt2", "inplace_copy_view_pt2_decomposed"])
def test_a_write_to_an_input_reaches_the_caller(build, case):
    target, source = np.zeros((3, 4), np.float32), np.ones((3, 2), np.float32)
    session = build(entries_of(case))
    assert session.program.written_inputs == ("target",)
    outputs = session.run({"target": target, "source": source})
    assert outputs["sum_1"].tolist() == target.sum(1).tolist() == [2, 2, 2]
    target.flags.writeable = False
    with pytest.raises(limber.InputError, match=r"writes to input 'target'.*read-only"):
        session.run({"target": target, "source": source})


@pytest.mark.parametrize(("data", "words"), [(b"1234", "reaches past"), (b"", "not saved")])
def test_short_weights_are_refused(build, data, words):
    with pytest.raises(limber.CompileError, match=f"weight 'totals'.*{words}"):
        build(entries_of(BUFFER) | {"data/weights/weight_0": data})


def test_deep_nesting_is_refused(build):
    entries = entries_of(ADD)
    entries[GRAPH]["guards_code"].append("(" * 1000 + "1" + ")" * 1000)
    with pytest.raises(limber.CompileError, match="nested more than"):
        build(entries)
    with pytest.raises(limber.CompileError, match="damaged"):
        build(entries | {GRAPH: b"[" * 100000 + b"]" * 100000})


def places_in(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        if key != "metadata":
            yield tree, key
            if isinstance(tree[key], dict | list):
                yield from places_in(tree[key])


@pytest.mark.parametrize("case", [BUFFER, "inplace_copy_view_pt2", "boolean_mask_pt2"])
def test_damage_never_crashes(build, case):
    generator = random.Random(0)
    refusals = []
    for _ in range(40):
        entries = entries_of(case)
        parent, key = generator.choice(list(places_in(entries[GRAPH])))
        parent[key] = generator.choice([None, -1, 7, 2**63 - 1, "", "x", [], {}, {"as_int": -5}])
        try:
            build(entries)
        except limber.CompileError as error:
            refusals.append(str(error))
    assert refusals
    assert not [text for text in refusals if "ended by signal" in text]


def test_compile_saves_an_exported_program(monkeypatch, tmp_path):
    """With a stand-in for torch.export, which the build environment lacks."""
    export = types.SimpleNamespace(ExportedProgram=type("ExportedProgram", (), {}))
    export.save = lambda _, path: path.write_bytes((CASES / ADD / "model.pt2").read_bytes())
    monkeypatch.setitem(sys.modules, "torch.export", export)
    monkeypatch.chdir(tmp_path)
    add(limber.Session(limber.compile(export.ExportedProgram())), 3)
    assert [file.name for file in tmp_path.iterdir()] == ["model.vmb"]
    with pytest.raises(TypeError, match=r"torch\.export\.export, got object"):
        limber.compile(object())
