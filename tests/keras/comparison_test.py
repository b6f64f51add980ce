"""Compares vmc and vmrun, from PATH, with Keras. docs/keras.md says how to run it."""

import functools
import io
import json
import re
import subprocess
import zipfile
from pathlib import Path

import h5py
import keras
import numpy as np
import onnx
import pytest
from keras import layers
from keras_cases import CASES
from keras_cases.case import HAS_TENSORFLOW, IS_NEW

ROOT = Path(__file__).parents[2]
ONLY_IN_NEW_KERAS = {
    "Mosaic",
    "ops.ColumnStack",
    "ops.ConvTranspose",
    "ops.Copysign",
    "ops.Cov",
    "ops.FloatPower",
    "ops.Histogram",
    "ops.Lgamma",
    "ops.MatrixPower",
}


def run(*command):
    return subprocess.run(command, capture_output=True, text=True)


def make_input(spec, sizes, random):
    shape = [sizes.get(size, size) for size in spec.shape]
    if spec.dtype == "bool":
        x = random.random(shape) < 0.6
    elif "int" in spec.dtype:
        x = random.integers(1, 9, shape)
    else:
        x = random.standard_normal(shape)
    if spec.padded:
        x[random.random(shape[:2]) < 0.4] = 0
        x[2:] = 0
    return x.astype(spec.dtype)


def randomize(model, random):
    """Fresh biases, scales and statistics are 0 or 1, which would hide a mix-up."""
    for variable in model.weights:
        value = keras.ops.convert_to_numpy(variable).astype("float64")
        if "float" in variable.dtype and (value == value.flat[0]).all():
            variable.assign(value + random.uniform(-0.4, 0.4, value.shape))
    for layer in model.layers:
        if isinstance(layer, layers.Normalization):
            layer.finalize_state()


@functools.cache
def build(name):
    keras.utils.set_random_seed(0)
    case = CASES[name]
    inputs = [
        keras.Input(
            batch_shape=[None if isinstance(size, str) else size for size in spec.shape],
            dtype=spec.dtype,
        )
        for spec in case.inputs
    ]
    built = case.build(*inputs)
    return built if isinstance(built, keras.Model) else keras.Model(inputs, built)


def write_tensors(folder, prefix, arrays):
    for position, array in enumerate(arrays):
        onnx.save_tensor(onnx.numpy_helper.from_array(array), folder / f"{prefix}_{position}.pb")


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_keras(name, tmp_path):
    case, model, random = CASES[name], build(name), np.random.default_rng(0)
    feeds = [[make_input(spec, sizes, random) for spec in case.inputs] for sizes in case.sizes]
    randomize(model, random)
    if case.prepare:
        case.prepare(model, feeds[0])
    model.save(tmp_path / "model.keras")

    (tmp_path / "data.json").write_text(json.dumps(dict.fromkeys(["rtol", "atol"], case.tolerance)))
    for number, inputs in enumerate(feeds):
        outputs = model(inputs if len(inputs) > 1 else inputs[0], training=False)
        outputs = [keras.ops.convert_to_numpy(y) for y in keras.tree.flatten(outputs)]
        if case.prepare and len(outputs[0]) > 1:
            assert outputs[0].std(axis=0).mean() > 20 * case.tolerance, "the input hardly matters"
        folder = tmp_path / f"test_data_set_{number}"
        folder.mkdir()
        write_tensors(folder, "input", inputs)
        write_tensors(folder, "output", outputs)

    for done in (
        run("vmc", tmp_path / "model.keras", "-o", tmp_path / "model.vmb"),
        run("vmrun", tmp_path / "model.vmb", "--verify", tmp_path),
    ):
        assert done.returncode == 0, done.stdout + done.stderr


def classes_in(config):
    if isinstance(config, dict):
        if module := config.get("module"):
            is_operation = module.startswith(("keras.src.ops.", "keras.src.activations."))
            yield ("ops." if is_operation else "") + config["class_name"].replace(
                "GroupQ", "GroupedQ"
            )
        config = list(config.values())
    if isinstance(config, list | tuple):
        for child in config:
            yield from classes_in(child)


def test_every_listed_layer_has_a_case():
    section = (ROOT / "docs/operators.md").read_text().split("## Keras")[1]
    rows = re.findall(r"^\| .+ \| (.+) \|$", section, re.MULTILINE)[2:]
    listed = {name for row in rows for name in row.split(", ")}
    assert "Dense" in listed
    for name in CASES:
        listed -= set(classes_in(keras.saving.serialize_keras_object(build(name))))
    # importer_test.py has a case of IntegerLookup, which Keras needs TensorFlow for.
    if not HAS_TENSORFLOW:
        listed.remove("IntegerLookup")
    assert listed == (set() if IS_NEW else ONLY_IN_NEW_KERAS)


def test_int8_reaches_the_integer_routine(tmp_path):
    x = keras.Input((None, 64))
    y = layers.MultiHeadAttention(2, 32, name="attention")(x, x)
    y = layers.Dense(64, name="dense")(y)
    y = layers.EinsumDense("abc,cde->abde", (None, 2, 32), name="einsum")(y)
    table = layers.ReversibleEmbedding(8192, 64, name="table")
    ids = keras.Input((None,), dtype="int32")
    model = keras.Model([x, ids], [y, table(table(ids), reverse=True)])
    model.quantize("int8")
    model.save(tmp_path / "model.keras")
    done = run("vmc", tmp_path / "model.keras", "-o", tmp_path / "model.vmb", "--explain")
    products = re.findall(r"layer '(\w+)'.*: (matmul\w+)", done.stdout + done.stderr)
    assert sorted(products) == [
        (name, "matmul_u8_i8") for name in (*["attention"] * 4, "dense", "einsum", "table")
    ]
    assert (tmp_path / "model.vmb").stat().st_size < 4 * 8192 * 64


def refusal(path):
    done = run("vmc", path, "-o", path.with_suffix(".vmb"))
    assert done.returncode == 1, done.stderr
    return done.stderr


@keras.saving.register_keras_serializable("mine")
class Dense(layers.Layer):
    def call(self, x):
        return x


@keras.saving.register_keras_serializable("mine")
def cube(x):
    return x**3


def test_lists_all_that_it_cannot_import(tmp_path):
    x = keras.Input((4, 4, 3))
    inner = keras.Sequential([layers.Lambda(lambda x: x + 1, name="plus_one")])
    outputs = [
        inner(x),
        Dense(name="namesake")(x),
        layers.Dense(2, activation=cube, name="cubed")(x),
        layers.Dropout(0.5, name="always")(x, training=True),
        layers.UpSampling2D(interpolation="lanczos3", name="sharp")(x),
        layers.ContrastLimitedAdaptiveHistogramEqualization(name="local")(x),
        keras.ops.eigh(x[..., 0])[0],
    ]
    keras.Model(x, outputs).save(tmp_path / "model.keras")
    message = refusal(tmp_path / "model.keras")
    for pattern in (
        "plus_one.*Python code",
        "namesake.*custom layer",
        "cubed.*activation",
        "always.*training=True",
        "sharp.*lanczos3",
        "local.*Equalization is not supported",
        "Eigh is not supported",
    ):
        assert re.search(pattern, message), message


class Subclassed(keras.Model):
    def call(self, x):
        return x


def test_refuses_a_subclassed_model(tmp_path):
    model = Subclassed()
    model(np.ones((1, 2)))
    model.save(tmp_path / "model.keras")
    assert re.search("Subclassed.*Functional API", refusal(tmp_path / "model.keras"))


KERNEL = "layers/dense/vars/0"


def link_externally(file, other):
    file[KERNEL] = h5py.ExternalLink(str(other), KERNEL)


def store_externally(file, other):
    file.create_dataset(KERNEL, (3, 2), "float32", external=[(str(other), 0, 24)])


def map_virtually(file, other):
    layout = h5py.VirtualLayout((3, 2), "float32")
    layout[:] = h5py.VirtualSource(str(other), KERNEL, (3, 2))
    file.create_virtual_dataset(KERNEL, layout)


def compress(file, other):
    file.create_dataset(KERNEL, data=np.ones((3, 2), "float32"), compression="lzf")


def leave_unwritten(file, other):
    file.create_dataset(KERNEL, (1 << 20, 1 << 20), "float32", chunks=(1, 1))


@pytest.mark.parametrize(
    ("replace", "words"),
    [
        (link_externally, "is a link"),
        (store_externally, "another file"),
        (map_virtually, "another file"),
        (compress, "filtered"),
        (leave_unwritten, "more than the file holds"),
    ],
)
def test_reads_weights_from_the_archive_alone(replace, words, tmp_path):
    keras.Sequential([keras.Input((3,)), layers.Dense(2)]).save(tmp_path / "good.keras")
    with zipfile.ZipFile(tmp_path / "good.keras") as good:
        entries = {name: good.read(name) for name in good.namelist()}
    (tmp_path / "other.h5").write_bytes(entries["model.weights.h5"])
    weights = io.BytesIO(entries["model.weights.h5"])
    with h5py.File(weights, "r+") as file:
        del file[KERNEL]
        replace(file, tmp_path / "other.h5")
    with zipfile.ZipFile(tmp_path / "odd.keras", "w") as odd:
        for name, contents in (entries | {"model.weights.h5": weights.getvalue()}).items():
            odd.writestr(name, contents)
    assert words in refusal(tmp_path / "odd.keras")
