"""What can be tested without Keras, on edited copies of one file.

linear.keras is Sequential([Input((None, 3), name="x"), Dense(2, name="y")]) with KERNEL and BIAS.
"""

import json
import random
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest

import limber

KERNEL = np.array([[1, 2], [3, 4], [5, 6]], np.float32)
BIAS = np.array([0.5, -0.5], np.float32)

with zipfile.ZipFile(Path(__file__).with_name("linear.keras")) as archive:
    ENTRIES = {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def config():
    return json.loads(ENTRIES["config.json"])


@pytest.fixture
def write(tmp_path):
    def write_model(config=None, replaced=None):
        entries = (
            ENTRIES | ({"config.json": json.dumps(config)} if config else {}) | (replaced or {})
        )
        with zipfile.ZipFile(tmp_path / "model.keras", "w") as archive:
            for name, contents in entries.items():
                if contents is not None:
                    archive.writestr(name, contents)
        return tmp_path / "model.keras"

    return write_model


def vmc(path, *flags):
    command = ["vmc", path, "-o", path.with_suffix(".vmb"), *flags]
    return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)


def refusal(path, *flags):
    done = vmc(path, *flags)
    assert done.returncode == 1, done.stderr
    return done.stderr


def layer(class_name, name, module="keras.layers", **settings):
    return {"module": module, "class_name": class_name, "config": {"name": name, **settings}}


def session(path, *flags):
    done = vmc(path, *flags)
    assert done.returncode == 0, done.stderr
    return limber.Session(path.with_suffix(".vmb"))


@pytest.mark.parametrize("shape", [(2, 5, 3), (1, 1, 3), (0, 4, 3)])
def test_none_is_a_dynamic_size(write, config, shape):
    config["config"]["layers"] += [layer("ReLU", "top", max_value=float("inf"))]
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    y = session(write(config)).run({"x": x})["top"]
    np.testing.assert_allclose(y, np.maximum(x @ KERNEL + BIAS, 0), atol=1e-5)


def test_a_float64_policy_computes_in_float64(write, config):
    for entry in config["config"]["layers"]:
        entry["config"]["dtype"] = "float64"
    x = np.random.default_rng(0).standard_normal((2, 5, 3))
    y = session(write(config)).run({"x": x})["y"]
    np.testing.assert_allclose(y, x @ KERNEL + BIAS, rtol=1e-13, strict=True)


def test_shape_replaces_the_declared_one(write):
    square = session(write(), "--shape", "x=n,n,3")
    square.run({"x": np.zeros((2, 2, 3), np.float32)})
    with pytest.raises(limber.InputError, match="'x'"):
        square.run({"x": np.zeros((2, 3, 3), np.float32)})
    assert "inputs are: x" in refusal(write(), "--shape", "z=1,2,3")
    assert "layer 'y' (Dense)" in refusal(write(), "--shape", "x=1,2,4")


def test_looks_up_integers(write, config):
    config["config"]["layers"] += [
        layer("IntegerLookup", "ids", mask_token=0, oov_token=-1, num_oov_indices=2)
    ]
    vocabulary = "assets/layers/integer_lookup/vocabulary.txt"
    # The layer before gives 1.5, 1.5, 3.5, 3.5, 0.5, -0.5, 10.5 and 19.5, cut to integers.
    x = np.array([[[1, 0, 0], [0, 1, 0], [0, 0, 0], [10, 0, 0]]], np.float32)
    path = write(config, {vocabulary: "0\n-1\n-1\n19\n3"})
    assert session(path).run({"x": x})["ids"].tolist() == [[[2, 2], [4, 4], [0, 0], [1, 3]]]
    assert "an integer on each line" in refusal(write(config, {vocabulary: "many"}))
    assert "vocabulary.txt" in refusal(write(config))


def test_lists_everything_unsupported_at_once(write, config):
    config["config"]["layers"] += [
        layer("Lambda", "code"),
        layer("Dense", "namesake", module=None),
        layer("Hashing", "hash"),
        layer("Flatten", "future", order="spiral"),
    ]
    message = refusal(write(config))
    for words in ("'code' (Lambda)", "'namesake' (Dense)", "'hash' (Hashing)", "'order'", "ONNX"):
        assert words in message


def test_refuses_weights_that_do_not_fit(write, config):
    settings = config["config"]["layers"][1]["config"]
    settings["use_bias"] = False
    assert "'layers/dense/vars/1' is not understood" in refusal(write(config))
    settings["units"] = 7
    assert "got [3, 2]" in refusal(write(config))


@pytest.mark.parametrize(
    ("entry", "contents", "words"),
    [
        ("config.json", "{", "not valid JSON"),
        ("config.json", "[" * 100_000 + "]" * 100_000, "nests more than"),
        ("metadata.json", '{"keras_version": "2.15.0"}', "Keras 2.15.0"),
        ("model.weights.h5", None, "missing"),
        ("model.weights.h5", "", "damaged"),
        ("model.weights.h5", ENTRIES["model.weights.h5"][:3000], "damaged"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_names_a_damaged_entry(write, entry, contents, words):
    message = refusal(write(replaced={entry: contents}))
    assert entry in message and words in message


def test_survives_damaged_weights(write):
    generator = random.Random(0)
    good = ENTRIES["model.weights.h5"]
    meaningful = [position for position, byte in enumerate(good) if byte]
    for _ in range(150):
        damaged = bytearray(good)
        for position in generator.sample(meaningful, 3):
            damaged[min(position + generator.randrange(4), len(good) - 1)] = generator.randrange(
                256
            )
        assert vmc(write(replaced={"model.weights.h5": bytes(damaged)})).returncode in (0, 1)
