"""What //:install and the wheel hold works by itself, away from the build."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

MODEL = Path("examples/classifier.onnx").absolute()
NEWEST = {"GLIBCXX_3.4": 29, "CXXABI_1.3": 13}  # GCC 11's


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def as_user(folder, *command):
    return output_of(*command, cwd=folder, env={"PATH": "/usr/bin:/bin", "HOME": str(folder)})


def exports(library):
    symbols = output_of("llvm-nm", "-DC", "--defined-only", "--format=just-symbols", library)
    return symbols.splitlines()


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    output_of(sys.executable, "tools/package/install.py", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    wheel = output_of(sys.executable, "tools/package/build_wheel.py", "--abi=abi3", folder)
    venv = folder / "venv"
    output_of(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    as_user(folder, *pip, "install", "--no-index", "--no-deps", wheel.strip())
    for module in (np, ml_dtypes):
        source = Path(module.__file__).parent
        (next(venv.glob("lib/*/site-packages")) / source.name).symlink_to(source)
    return venv


@pytest.fixture(scope="module")
def extension(venv):
    return next(venv.glob("lib/*/site-packages/limber/_runtime.so"))


@pytest.mark.parametrize(
    ("target", "banned"),
    [("vmrun", "llvm"), ("library", "llvm|proto"), ("extension", "llvm|proto")],
)
def test_the_runtime_does_not_depend_on_the_compiler(target, banned):
    labels = Path(f"tools/package/{target}_dependencies").read_text().split()
    assert "//vm:vm" in labels
    assert [label for label in labels if re.search(f"//compiler|{banned}", label.lower())] == []


@pytest.mark.parametrize("tree", ["prefix", "venv"])
def test_the_programs_are_native_and_work(tree, request, tmp_path):
    folder = request.getfixturevalue(tree) / "bin"
    for name in ("vmc", "vmrun"):
        assert (folder / name).read_bytes()[:4] == b"\x7fELF"
    as_user(tmp_path, folder / "vmc", MODEL, "-o", "m.vmb")
    assert "float32[5, 4]" in as_user(tmp_path, folder / "vmrun", "m.vmb", "--dim", "batch=5")


def test_nothing_is_loaded_from_the_build_environment(prefix, venv, extension):
    programs = [tree / "bin" / name for tree in (prefix, venv) for name in ("vmc", "vmrun")]
    for binary in [*programs, prefix / "lib/liblimber.so", extension]:
        loaded = as_user(prefix, "ldd", "-r", binary)
        assert not re.search("undefined symbol: (?!_?Py)", loaded)
        assert "libabsl_status" in loaded
        assert "not found" not in loaded
        assert f"{sys.prefix}/lib/" not in loaded
        assert f"{sys.prefix}/bin/" not in loaded


def test_the_libraries_suit_any_process(prefix, extension):
    libraries = [*(prefix / "lib").glob("*.so*"), *extension.parent.glob("*.so*")]
    assert [path for path in libraries if re.search(r"protobuf|stdc\+\+", path.name)] == []
    needs = output_of("llvm-nm", "-DC", "--undefined-only", *libraries)
    versions = re.findall(r"U (.*)@(GLIBCXX_3\.4|CXXABI_1\.3)\.(\d+)", needs)
    assert versions
    assert {symbol for symbol, family, last in versions if int(last) > NEWEST[family]} == set()


def test_the_libraries_export_only_their_api(prefix, extension):
    assert exports(extension) == ["PyInit__runtime"]
    symbols = exports(prefix / "lib/liblimber.so")
    assert any(symbol.startswith("limber::Session::Run") for symbol in symbols)
    assert [symbol for symbol in symbols if not re.match("limber(::[A-Z]|_)", symbol)] == []


def test_the_wheel_compiles_and_runs_without_its_bin_on_path(venv, tmp_path):
    script = f"""
import limber, numpy
session = limber.Session({str(MODEL)!r})
print(limber.__file__, session.run({{"tokens": numpy.ones((2, 3, 16), "f")}})["scores"].shape)
"""
    printed = as_user(tmp_path, venv / "bin/python", "-c", script)
    assert printed.startswith(str(venv))
    assert printed.endswith("(2, 4)\n")


def test_the_example_builds_with_the_compiler_of_the_system(prefix, tmp_path):
    tools = [shutil.which(name, path="/usr/bin") for name in ("g++", "pkg-config")]
    if not all(tools):
        pytest.skip("the system has no g++ or no pkg-config")
    flags = as_user(
        tmp_path, "pkg-config", "--cflags", "--libs", prefix / "lib/pkgconfig/limber.pc"
    )
    source = Path("examples/classify.cc").absolute()
    as_user(tmp_path, "g++", "-std=c++20", source, "-o", "classify", *shlex.split(flags))
    as_user(tmp_path, prefix / "bin/vmc", MODEL, "-o", "m.vmb")
    assert "scores: float32[3, 4]" in as_user(tmp_path, "./classify", "m.vmb")


def test_the_library_and_what_it_bundles_are_small(prefix):
    assert sum(path.stat().st_size for path in (prefix / "lib").glob("*.so*")) < 5_000_000


def test_the_c_example_builds_with_cmake_outside_the_checkout(prefix, tmp_path):
    if not all(shutil.which(name, path="/usr/bin") for name in ("cc", "cmake", "make")):
        pytest.skip("the system has no C compiler, CMake or make")
    shutil.copytree("examples/c", tmp_path / "source")
    as_user(tmp_path, "cmake", "-S", "source", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    as_user(tmp_path, "cmake", "--build", "build")
    as_user(tmp_path, prefix / "bin/vmc", MODEL, "-o", "m.vmb")
    assert "scores[3, 4]" in as_user(tmp_path, "build/classify", "m.vmb")


def test_the_bazel_rules_work_in_another_workspace(prefix, tmp_path):
    workspace = tmp_path / "workspace"
    shutil.copytree("tests/cases/external_data", workspace / "case")
    (workspace / "WORKSPACE").write_text(
        f'local_repository(name = "limber", path = "{prefix}/share/limber/bazel")'
    )
    (workspace / "BUILD").write_text("""
load("@limber//:limber.bzl", "limber_model", "limber_test")
limber_model(name = "model", src = "case/model.onnx", data = glob(["case/*"]))
limber_test(name = "model_test", model = ":model", data_sets = glob(["case/**"]))
""")
    # These flags only keep Bazel off the network.
    stand_ins = Path(os.path.realpath("limber.bzl")).parent / "third_party/offline_rules"
    offline = [
        f"--override_repository={name}={stand_ins}" for name in ("rules_cc", "rules_java_builtin")
    ]
    # Only the copy that conda has unpacked can find its libraries.
    (unpacked,) = (
        path.parent for path in Path(sys.prefix).glob("share/bazel/install/*/A-server.jar")
    )
    command = [
        "bazel-real",
        "--batch",
        f"--install_base={unpacked}",
        f"--output_user_root={tmp_path}/bazel",
        "test",
    ]
    environment = {**os.environ, "JAVA_HOME": f"{sys.prefix}/lib/jvm", "HOME": str(tmp_path)}
    printed = output_of(
        *command, "--noenable_bzlmod", *offline, "//:model_test", cwd=workspace, env=environment
    )
    assert "1 test passes" in printed
