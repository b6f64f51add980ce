"""vmrun reads what NumPy and ONNX write, and they read what it writes."""

import os
import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

TYPES = [
    name
    for name in onnx.TensorProto.DataType.keys()  # noqa: SIM118
    if name not in ("UNDEFINED", "STRING", "COMPLEX64", "COMPLEX128")
]
DTYPES = [helper.tensor_dtype_to_np_dtype(onnx.TensorProto.DataType.Value(t)) for t in TYPES]
COPY = "(float[a, b, c] x) => (float[a, b, c] y) { y = Identity(x) }"
ADD = "(float[n] a, float[n] b) => (float[n] sum) { sum = Add(a, b) }"
X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.fixture
def copy_each_type(compiled):
    def ports(letter):
        return ", ".join(f"{name.lower()}[n] {letter}{k}" for k, name in enumerate(TYPES))

    nodes = " ".join(f"y{k} = Identity(x{k})" for k in range(len(TYPES)))
    return compiled(f"({ports('x')}) => ({ports('y')}) {{ {nodes} }}")


def sample(dtype):
    signed = not dtype.name.startswith(("uint", "float8_e8m0"))
    return np.array([1, -2 if signed else 2, 1, -1 if signed else 1, 1]).astype(dtype)


def write_data_set(folder, *protos):
    Path(folder).mkdir()
    for position, proto in enumerate(protos):
        Path(folder, f"input_{position}.pb").write_bytes(proto.SerializeToString())


@pytest.mark.parametrize("raw", [True, False])
def test_every_dtype_in_pb(vmrun, copy_each_type, raw):
    def encode(array):
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        return numpy_helper.from_array(array) if raw else helper.make_tensor("", code, [5], array)

    write_data_set("in", *(encode(sample(dtype)) for dtype in DTYPES))
    vmrun(copy_each_type, "--input", "in", "--output", "out/nested")
    for position, dtype in enumerate(DTYPES):
        proto = onnx.load_tensor(f"out/nested/output_{position}.pb")
        assert proto.name == f"y{position}"
        np.testing.assert_array_equal(numpy_helper.to_array(proto), sample(dtype), strict=True)


def test_every_dtype_in_npz(vmrun, copy_each_type):
    np.savez("in.npz", **{f"x{k}": sample(dtype) for k, dtype in enumerate(DTYPES)})
    printed = vmrun(copy_each_type, "--input", "in.npz").stdout
    for line in ("int4[5] = 1, -2, 1, -1, 1", "bfloat16[5] = 1, -2,", "bool[5] = true, true"):
        assert line in printed
    vmrun(copy_each_type, "--input", "in.npz", "--output", "out.npz")
    with np.load("out.npz") as outputs:
        for position, dtype in enumerate(DTYPES):
            output = outputs[f"y{position}"]
            assert output.tobytes() == sample(dtype).tobytes(), dtype
            assert output.dtype == dtype or dtype.type.__module__ == "ml_dtypes"


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("descr", ["<f4", ">f4"])
def test_npy_layouts(vmrun, compiled, version, order, descr):
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, X.astype(descr, order=order), version)
    vmrun(compiled(COPY), "--input", "x=x.npy", "--output", "y.npz")
    np.testing.assert_array_equal(np.load("y.npz")["y"], X, strict=True)


def test_compressed_zip64_rank_0_and_empty(vmrun, compiled, monkeypatch):
    program = compiled(
        "(int64 s, float[n, 2] e, float[m] v) => (int64 s2, float[n, 2] e2, float[m] v2)"
        "{ s2 = Identity(s) e2 = Identity(e) v2 = Identity(v) }"
    )
    given = {"s": np.int64(-(2**62)), "e": np.zeros((0, 2), "f"), "v": np.arange(9999, dtype="f")}
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 16)
        np.savez_compressed("in.npz", **given)
    assert b"PK\x06\x06" in Path("in.npz").read_bytes()
    vmrun(program, "--input", "in.npz", "--output", "out.npz")
    for name, array in given.items():
        np.testing.assert_array_equal(np.load("out.npz")[f"{name}2"], array, strict=True)


@pytest.mark.parametrize(
    ("array", "reason"),
    [
        (np.array([{}]), "pickled objects"),
        (np.zeros(2, "f4,i4"), "structured arrays"),
        (np.array(["a"]), "got string[1]"),
        (np.zeros(2, np.complex64), "complex"),
        (X.astype(ml_dtypes.bfloat16), "untyped bytes"),
        (X.astype(np.float64), "expected float32[a, b, c], got float64[2, 3, 4]"),
    ],
)
def test_other_types_are_refused(vmrun, compiled, array, reason):
    np.save("x.npy", array)
    message = vmrun(compiled(COPY), "--input", "x.npy", "--output", "y.npz", status=1).stderr
    assert "input 'x'" in message
    assert reason in message
    assert os.listdir() == ["x.npy"]


def test_damaged_and_missing_files(vmrun, compiled):
    np.savez("x.npz", x=X)
    whole = Path("x.npz").read_bytes()
    Path("changed.npz").write_bytes(whole.replace(X.tobytes(), (X + 1).tobytes()))
    Path("short.npz").write_bytes(whole[:200])
    Path("text.pb").write_text("version https://example.com/spec/v1")
    Path("text.npy").write_text("1 2 3")
    for name, reason in [
        ("changed.npz", "CRC"),
        ("short.npz", "short.npz"),
        ("text.pb", "TensorProto"),
        ("text.npy", "not a .npy file"),
        ("x=absent.npy", "'absent.npy': No such file"),
        ("absent", "'absent': No such file"),
    ]:
        assert reason in vmrun(compiled(COPY), "--input", name, status=1).stderr


def test_names_are_only_text(vmrun, compiled):
    program = compiled(
        '(float[1] "a", float[1] "a=b", float[1] "../c") => (float[3] "../größe/:0")'
        '{ "../größe/:0" = Concat<axis = 0>("a", "a=b", "../c") }'
    )
    for name, value in (("b=1.npy", 1), ("2.npy", 2), ("3.npy", 3)):
        np.save(name, np.float32([value]))
    inputs = ["--input=a=b=1.npy", "--input=a=b=2.npy", "--input=../c=3.npy"]
    vmrun(program, *inputs, "--output", "out.npz")
    assert np.load("out.npz")["../größe/:0"].tolist() == [1, 2, 3]
    vmrun(program, *inputs, "--output", "out")
    assert os.listdir("out") == ["output_0.pb"]


def test_inputs_that_are_unknown_missing_repeated_or_extra(vmrun, compiled):
    one = np.ones(1, np.float32)
    np.save("one.npy", one)
    np.savez("a.npz", a=one)
    np.savez("c.npz", c=one)
    write_data_set("three", *[numpy_helper.from_array(one)] * 3)
    for sources, reason in [
        (["c=one.npy"], "no input 'c'; it has 'a', 'b'"),
        (["c.npz"], "no input 'c'; it has 'a', 'b'"),
        (["a.npz"], "input 'b'"),
        (["a.npz", "a=one.npy"], "input 'a' is given twice"),
        (["three"], "input_2.pb', but the model has 2 inputs"),
    ]:
        flags = [f"--input={source}" for source in sources]
        assert reason in vmrun(compiled(ADD), *flags, status=1).stderr
    assert "= 2" in vmrun(compiled(ADD), "--input", "a.npz", "--input", "b=one.npy").stdout


def test_a_folder_keeps_no_output_of_an_earlier_run_and_all_other_files(vmrun, compiled):
    Path("out").mkdir()
    for name in ("output_12.pb", "output_notes.pb"):
        Path("out", name).write_text("not vmrun's")
    vmrun(compiled("(float[n] x) => (a, b) { a = Neg(x) b = Abs(x) }"), "--output", "out")
    vmrun(compiled(COPY), "--output", "out")
    assert sorted(os.listdir("out")) == ["output_0.pb", "output_12.pb", "output_notes.pb"]
    assert onnx.load_tensor("out/output_0.pb").dims == [1, 1, 1]


def test_output_replaces_neither_inputs_nor_expected_results_unless_told_to(vmrun, compiled):
    Path("set").mkdir()
    onnx.save_tensor(numpy_helper.from_array(X), "set/input_0.pb")
    onnx.save_tensor(numpy_helper.from_array(-X), "set/output_0.pb")
    np.savez("x.npz", x=X)
    for place, file in (("set", Path("set/output_0.pb")), ("x.npz", Path("x.npz"))):
        before = file.read_bytes()
        command = (compiled(COPY), "--input", place, "--output", place)
        assert "--overwrite" in vmrun(*command, status=1).stderr
        assert file.read_bytes() == before
        vmrun(*command, "--overwrite")
        assert file.read_bytes() != before


def test_its_own_files_are_read_back_and_replaced_until_someone_edits_them(vmrun, compiled):
    copy = compiled(COPY)
    np.save("x.npy", X)
    for output in ("out", "out", "y.npz", "y.npz"):
        vmrun(copy, "--input", "x.npy", "--output", output)
    vmrun(copy, "--input", "out/output_0.pb", "--output", "y.npz")
    np.testing.assert_array_equal(np.load("y.npz")["y"], X)
    assert "reads" in vmrun(copy, "--input", "out/output_0.pb", "--output", "out", status=1).stderr

    edited = onnx.load_tensor("out/output_0.pb")
    edited.raw_data = (-X).tobytes()
    onnx.save_tensor(edited, "out/output_0.pb")
    np.savez("y.npz", y=-X)
    for flags in (["--output", "out"], ["--output", "y.npz"], ["--profile", "--trace", "x.npy"]):
        assert "not written by vmrun" in vmrun(copy, *flags, status=1).stderr


def test_names_of_files_in_any_letter_case(vmrun, compiled):
    Path("set").mkdir()
    onnx.save_tensor(numpy_helper.from_array(X), "set/INPUT_0.PB", "protobuf")
    with open("X.NPY", "wb") as array, open("X.Npz", "wb") as archive:
        np.save(array, X)
        np.savez(archive, x=X)
    for source in ("X.NPY", "X.Npz", "x=set/INPUT_0.PB", "set"):
        vmrun(compiled(COPY), "--input", source, "--output", "Y.NPZ")
        np.testing.assert_array_equal(np.load("Y.NPZ")["y"], X)
    Path("set/input_0.pb").touch()
    assert "both" in vmrun(compiled(COPY), "--input", "set", status=1).stderr


def test_an_output_that_cannot_be_written(vmrun, compiled):
    Path("file").touch()
    for output in ("file", "absent/y.npz"):
        assert f"'{output}'" in vmrun(compiled(COPY), "--output", output, status=1).stderr


def test_sequences(vmrun, compiled):
    program = compiled("(seq(float[n]) x) => (seq(float[n]) y) { y = Identity(x) }")
    for name, items in (("none", []), ("two", [np.ones(2, "f"), np.zeros(3, "f")])):
        write_data_set(name, numpy_helper.from_list(items))
        vmrun(program, "--input", name, "--output", name)
        proto = onnx.SequenceProto.FromString(Path(name, "output_0.pb").read_bytes())
        np.testing.assert_equal(numpy_helper.to_list(proto), items)
    assert "sequence" in vmrun(program, "--input", "two", "--output", "y.npz", status=1).stderr
    write_data_set("tensor", numpy_helper.from_array(np.ones(2, "f")))
    assert "SequenceProto" in vmrun(program, "--input", "tensor", status=1).stderr


@pytest.mark.parametrize("value", [None, np.float32([1, 2])])
def test_optionals(vmrun, compiled, value):
    program = compiled("(optional(float[n]) x) => (optional(float[n]) y) { y = Identity(x) }")
    write_data_set("set", numpy_helper.from_optional(value))
    vmrun(program, "--input", "set", "--output", "set")
    proto = onnx.OptionalProto.FromString(Path("set/output_0.pb").read_bytes())
    np.testing.assert_equal(numpy_helper.to_optional(proto), value)
    vmrun(program, "--input", "set", "--output", "y.npz")
    assert list(np.load("y.npz")) == ([] if value is None else ["y"])
