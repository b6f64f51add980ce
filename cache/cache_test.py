"""Models that are compiled on first use."""

import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import limber

ONES = {"x": np.ones(3, np.float32)}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    for name in ("LIMBER_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in ("HOME", "TMPDIR"):
        (tmp_path / name).mkdir()
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "HOME/.cache/limber/programs"


@pytest.fixture
def counting_python(tmp_path):
    """Starts Python on a copy of Limber whose vmc notes each of its runs, and then pauses."""
    shutil.copytree(os.path.dirname(limber.__file__), tmp_path / "copy/lib/limber")
    vmc = tmp_path / "copy/bin/vmc"
    vmc.parent.mkdir()
    vmc.write_text(
        f'#!/bin/sh\necho $$ >>runs\n"{shutil.which("vmc")}" "$@" && exec sleep $PAUSE\n'
    )
    vmc.chmod(0o755)

    def start(pause=0):
        script = "import limber, numpy as n; s = limber.Session('m.onnx');"
        script += "print(s.run({'x': n.ones(3, 'f')})['y'][0])"
        environment = {**os.environ, "PYTHONPATH": str(tmp_path / "copy/lib"), "PAUSE": str(pause)}
        return subprocess.Popen(
            [sys.executable, "-c", script],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return start


def compiler_runs():
    return Path("runs").read_text().split() if Path("runs").exists() else []


def await_compiler():
    while not compiler_runs():
        time.sleep(0.01)


def scaler(factor, path="m.onnx", external=False):
    graph = '<ir_version: 9, opset_import: ["": 18]> m (float[3] x) => (y) { y = Mul(x, w) }'
    model = onnx.parser.parse_model(graph)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.full(3, factor, "f"), "w"))
    if os.path.exists(weights := os.path.join(os.path.dirname(path), "w.bin")):
        os.remove(weights)
    onnx.save(model, path, save_as_external_data=external, location="w.bin", size_threshold=0)
    return path


def factor_of(model):
    return limber.Session(model).run(ONES)["y"][0]


def programs(folder):
    return {path.name: path.stat().st_ino for path in folder.glob("*.vmb")}


def test_every_route_finds_one_entry(cache, vmrun):
    assert factor_of(scaler(2)) == 2
    entries = programs(cache)
    shutil.copy("m.onnx", "OTHER NAME.ONNX")
    assert factor_of("OTHER NAME.ONNX") == 2
    assert factor_of(limber.load("m.onnx")) == 2
    assert factor_of(limber.load(onnx.load("m.onnx").SerializeToString())) == 2
    assert "y: float32[3]" in vmrun("m.onnx").stdout
    assert "bytecode" in vmrun("m.onnx", "--inspect").stdout
    assert len(entries) == 1
    assert programs(cache) == entries


def test_the_key_is_the_content_the_options_and_the_compiler(cache, counting_python):
    before = os.stat(scaler(2))
    assert factor_of("m.onnx") == 2
    os.utime(scaler(3), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert factor_of("m.onnx") == 3
    limber.load("m.onnx", precision="int8")
    assert len(programs(cache)) == 3
    for _ in range(2):
        assert counting_python().communicate()[0] == "3.0\n"
    assert len(compiler_runs()) == 1
    with open("copy/bin/vmc", "a") as vmc:
        vmc.write("# another release\n")
    counting_python().communicate()
    assert len(compiler_runs()) == 2


def test_external_data_is_part_of_the_key(cache):
    for folder, factor in (("a", 2), ("b", 3)):
        os.mkdir(folder)
        assert factor_of(scaler(factor, f"{folder}/m.onnx", external=True)) == factor
    entries = programs(cache)
    assert (factor_of("a/m.onnx"), factor_of("b/m.onnx")) == (2, 3)
    assert programs(cache) == entries
    np.full(3, 5, "f").tofile("a/w.bin")
    assert factor_of("a/m.onnx") == 5
    os.remove("a/w.bin")
    with pytest.raises(limber.CompileError, match=r"w\.bin"):
        factor_of("a/m.onnx")


def test_the_data_of_bytes_lies_in_the_current_folder():
    with open(scaler(4, external=True), "rb") as file:
        assert factor_of(limber.load(file.read())) == 4
    with pytest.raises(limber.CompileError, match="the given bytes as an ONNX model"):
        limber.load(b"not a model")


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:20] + b"?" * 8 + b[28:]]
)
@pytest.mark.parametrize("pattern", ["*.vmb", "*.list", "*"])
def test_damage_is_mended(cache, damage, pattern):
    factor_of(scaler(2, external=True))
    for path in cache.glob(pattern):
        path.write_bytes(damage(path.read_bytes()))
    assert factor_of("m.onnx") == 2
    entries = programs(cache)
    assert factor_of("m.onnx") == 2
    assert programs(cache) == entries


def test_it_is_private_and_trusts_no_file_that_others_may_write(cache):
    cache.mkdir(parents=True)
    cache.chmod(0o777)
    earlier_mask = os.umask(0)
    try:
        factor_of(scaler(2))
    finally:
        os.umask(earlier_mask)
    assert {stat.S_IMODE(path.stat().st_mode) & 0o77 for path in [cache, *cache.iterdir()]} == {0}
    (entry,) = cache.glob("*.vmb")
    shutil.copyfile(limber.compile(scaler(7, "planted.onnx")), entry)
    entry.chmod(0o666)
    assert factor_of("m.onnx") == 2


def test_the_entries_used_longest_ago_make_room(cache, monkeypatch):
    names = []
    for factor in (2, 3):
        factor_of(scaler(factor, f"{factor}.onnx"))
        names += programs(cache).keys() - names
    for age, name in enumerate(names):
        os.utime(cache / name, (age, age))
    (cache / ".limber-1-0.partial").write_bytes(b"of a writer that was killed")
    os.utime(cache / ".limber-1-0.partial", (0, 0))
    monkeypatch.setenv("LIMBER_CACHE_LIMIT", str((cache / names[0]).stat().st_size * 5 // 2))
    factor_of("2.onnx")
    factor_of(scaler(4))
    assert [name in programs(cache) for name in names] == [True, False]
    assert len(programs(cache)) == 2
    assert list(cache.glob(".*")) == []


@pytest.mark.parametrize("limit", ["0", "1K"])
def test_what_does_not_fit_is_not_kept(cache, monkeypatch, limit):
    monkeypatch.setenv("LIMBER_CACHE_LIMIT", limit)
    assert factor_of(scaler(2)) == 2
    assert programs(cache) == {}


def test_a_home_that_cannot_be_written(tmp_path, monkeypatch):
    # Even root can make no folder under a file.
    monkeypatch.setenv("HOME", "/dev/null")
    assert factor_of(scaler(2)) == 2
    assert len(programs(tmp_path / f"TMPDIR/limber-{os.geteuid()}")) == 1
    monkeypatch.setenv("TMPDIR", "/dev/null")
    assert factor_of(scaler(3)) == 3


def test_racing_processes_compile_once(counting_python):
    scaler(2)
    racers = [counting_python(pause=1) for _ in range(4)]
    assert [racer.communicate()[0] for racer in racers] == ["2.0\n"] * 4
    assert len(compiler_runs()) == 1


def test_racing_threads(cache):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(factor_of, [scaler(2)] * 4)) == [2] * 4
    assert len(programs(cache)) == 1


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_process_that_ends_early_leaves_nothing(cache, counting_python, ending):
    scaler(2)
    first = counting_python(pause=20)
    await_compiler()
    first.send_signal(ending)
    assert first.wait(timeout=15) == -ending
    assert {path.name for path in cache.iterdir()} == {"lock", "secret"}
    assert counting_python().communicate()[0] == "2.0\n"


def test_a_file_that_changes_while_it_is_compiled_is_not_kept(cache, counting_python):
    scaler(2, external=True)
    np.full(3, 5, "f").tofile("other.bin")
    first = counting_python(pause=2)
    await_compiler()
    time.sleep(0.5)
    os.remove("w.bin")
    os.symlink("other.bin", "w.bin")
    first.communicate()
    assert counting_python().communicate()[0] == "5.0\n"


def test_machine_code_cannot_pass_for_a_model():
    shutil.copy(limber.compile(scaler(2)), "disguised.onnx")
    with pytest.raises(limber.CompileError, match="as an ONNX model"):
        limber.Session("disguised.onnx")
