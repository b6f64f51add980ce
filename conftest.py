"""Fixtures for every pytest_test."""

import functools
import subprocess

import onnx
import onnx.parser
import pytest

import limber


def pytest_addoption(parser):
    parser.addoption("--target", default="cpu", help="what the tests compile their models for")


def pytest_configure(config):
    limber.compile = functools.partial(limber.compile, target=config.getoption("target"))


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Compiles a graph in ONNX's text form, once."""
    programs = {}

    def compile_once(graph):
        if graph not in programs:
            path = tmp_path_factory.mktemp("model") / "model.onnx"
            header = '<ir_version: 13, opset_import: ["": 25]>'
            onnx.save(onnx.parser.parse_model(f"{header} model {graph}"), path)
            programs[graph] = limber.compile(path)
        return programs[graph]

    return compile_once


@pytest.fixture
def vmrun(tmp_path, monkeypatch):
    """Runs vmrun in the test's own folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        done = subprocess.run(["vmrun", *arguments], capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done

    return run
