"""vmrun's flags, printing and exit statuses."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

PRODUCT = r"""(float[m, 3] a, float[3, n] b) => (float[m, n] y) {
    ["the \"product\" </script>"] y = MatMul(a, b)
}"""
COPY = "(float[n] x) => (float[n] y) { y = Identity(x) }"


def write_data_set(folder, x, y=None, error=None):
    Path(folder).mkdir(parents=True)
    onnx.save_tensor(numpy_helper.from_array(np.asarray(x)), f"{folder}/input_0.pb")
    if y is not None:
        onnx.save_tensor(numpy_helper.from_array(np.asarray(y)), f"{folder}/output_0.pb")
    if error is not None:
        Path(folder, "error.txt").write_text(error)


def test_seeded_inputs_are_announced_and_repeat(vmrun, compiled):
    first, second = (vmrun(compiled(PRODUCT), "--dim", "m=9") for _ in range(2))
    assert "seeded" in first.stderr
    assert "m=9 n=1" in first.stderr
    assert re.fullmatch(r"y: float32\[9, 1\] = ([\d.]+, ){8}\.\.\.\n", first.stdout)
    assert first.stdout == second.stdout


def test_several_sizes_make_several_runs(vmrun, compiled):
    printed = vmrun(compiled(PRODUCT), "--dim", "m=0,2", "--dim", "5").stdout
    assert re.findall(r"float32\[.*\]", printed) == ["float32[0, 5]", "float32[2, 5]"]


def test_an_unnamed_axis_has_a_dim_too(vmrun, compiled):
    program = compiled("(float[2, ?] x) => (float[2, ?] y) { y = Relu(x) }")
    assert "float32[2, 7]" in vmrun(program, "--dim", "x.dim1=7").stdout


def test_dims_that_cannot_be(vmrun, compiled):
    program = compiled(PRODUCT)
    assert "no dynamic size 'k'; it has 'm', 'n'" in vmrun(program, "--dim=k=2", status=1).stderr
    for size in (10**15, 2**63 - 1):
        assert f"'a': float32[{size}, 3]" in vmrun(program, f"--dim=m={size}", status=1).stderr


@pytest.mark.parametrize(
    "flags",
    [
        "--fast",
        "another.vmb",
        "--threads 0",
        "--threads two",
        "--dim m=-1",
        "--dim m",
        "--dim m=1 --dim m=2",
        "--dim m=1,2 --dim n=1,2,3",
        "--dim m=1,2 --output out",
        "--dim m=1 --input x.npz",
        "--input a.npy",
        "--output y.npy",
        "--verify sets --bench",
        "--trace t.json",
        "--seconds nan",
    ],
)
def test_bad_usage(vmrun, compiled, flags):
    assert "vmrun --help" in vmrun(compiled(PRODUCT), *flags.split(), status=2).stderr


def test_a_bad_program(vmrun):
    Path("text.vmb").write_text("not a program")
    for name in ("absent.vmb", "text.vmb"):
        assert name in vmrun(name, status=1).stderr


def test_inspect_does_not_run(vmrun, compiled):
    done = vmrun(compiled(PRODUCT), "--inspect")
    assert "float32[m, 3]" in done.stdout
    assert done.stderr == ""


def test_verify_runs_in_order_and_survives_a_refusal(vmrun, compiled):
    special = np.float32([np.nan, np.inf, -np.inf, 0])
    write_data_set("case/set_2", np.float64([1]), error="X\nfloat64\n1\n")
    write_data_set("case/set_10", special, special)
    assert vmrun(compiled(COPY), "--verify", "case").stdout == "set_2: ok\nset_10: ok\n"


def test_verify_takes_the_tolerance_from_data_json(vmrun, compiled):
    write_data_set("case/set", np.float32([1, 100]), np.float32([1, 101]))
    message = vmrun(compiled(COPY), "--verify", "case", status=1).stderr
    assert "output 'y': 1 of 2 elements differ; at [1] expected 101, got 100" in message
    for settings, status in [('{"rtol": 0.01}', 0), ('{"atol": 1}', 0), ('{"atol": "1"}', 1)]:
        Path("case/data.json").write_text(settings)
        for folder in ("case", "case/set/"):
            vmrun(compiled(COPY), "--verify", folder, status=status)


@pytest.mark.parametrize(
    ("data_set", "reason"),
    [
        ({"x": np.float32([1]), "y": np.float64([1])}, "expected float64[1], got float32[1]"),
        ({"x": np.float32([1]), "y": np.float32([[1]])}, "expected float32[1, 1], got float32[1]"),
        ({"x": np.float32([1]), "y": np.float32([np.inf])}, "expected inf, got 1"),
        ({"x": np.float32([np.nan]), "y": np.float32([1])}, "expected 1, got nan"),
        ({"x": np.float32([1])}, "no output_0.pb"),
        ({"x": np.float32([1]), "error": "x"}, "expected a refusal"),
        ({"x": np.float64([1]), "error": "32"}, "expected '32' in the refusal"),
    ],
)
def test_verify_fails(vmrun, compiled, data_set, reason):
    write_data_set("case/set", **data_set)
    assert reason in vmrun(compiled(COPY), "--verify", "case", status=1).stderr


def test_bench_has_a_row_for_each_data_set(vmrun, compiled):
    for size in (1, 2):
        write_data_set(f"case/set_{size}", np.ones(size, np.float32))
    printed = vmrun(compiled(COPY), "--bench", "--input=case", "--seconds=0", "--threads=1").stdout
    assert "Threads: 1." in printed
    assert re.findall(r"(?m)^(?: +[\d.]+ [um]?s){3} +5  (.*)$", printed) == ["set_1", "set_2"]


def test_profile_names_the_nodes_and_writes_a_trace(vmrun, compiled):
    printed = vmrun(compiled(PRODUCT), "--profile", "--dim", "8", "--seconds", "0").stdout
    origin = "node 'the \"product\" </script>' (MatMul)"
    assert "GFLOP/s" in printed
    assert origin in printed
    run, *kernels = json.loads(Path("model.trace.json").read_text())["traceEvents"]
    assert run["name"] == "m=8 n=8"
    assert any(origin in kernel["args"]["nodes"] for kernel in kernels)
    for kernel in kernels:
        assert run["ts"] <= kernel["ts"] <= kernel["ts"] + kernel["dur"] <= run["ts"] + run["dur"]


def test_limits_on_time_and_memory(vmrun, compiled):
    endless = compiled("(float[n, 1] a, float[1, m] b) => (y) { s = Add(a, b) y = ReduceL2(s) }")
    assert "deadline" in vmrun(endless, "--dim", "4000000", "--timeout", "0.1", status=1).stderr
    square = compiled("(float[n, 1] a, float[1, m] b) => (y) { y = Add(a, b) }")
    vmrun(square, "--dim", "1000", "--memory-limit", "4M", "--map-file")
    assert "3670016" in vmrun(square, "--dim", "1000", "--memory-limit=3.5MiB", status=1).stderr
    for bad in ("0", "lots", "1e30", "M"):
        vmrun(square, "--memory-limit", bad, status=2)
