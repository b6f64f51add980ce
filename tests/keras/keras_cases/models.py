"""Nesting, sharing, policies and real models."""

import functools

import keras
from keras import layers, ops
from keras.src.applications import convnext, inception_resnet_v2

from .case import (
    ON_TORCH,
    SEQUENCE,
    SIZES,
    TOKENS,
    In,
    case,
)


@case(SEQUENCE, SEQUENCE)
def nested_and_shared(x, y):
    shared, between = layers.Dense(6), layers.Dense(6)
    a, b = keras.Input((None, 6), name="a"), keras.Input((None, 6), name="b")
    pair = keras.Model({"b": b, "a": a}, {"z": shared(a) - b, "y": [between(b), a * b]})
    chain = keras.Sequential([layers.Dense(6), shared, keras.Sequential([layers.Dense(6)])])
    first = pair({"a": shared(shared(x)), "b": layers.Dense(6)(y)})
    second = pair({"a": chain(first["z"]), "b": first["y"][1]})
    return {"second": [*second["y"], second["z"]], "first": first["y"][0], "chain": chain(y)}


@case(SEQUENCE)
def shared_between_siblings(x):
    shared = layers.Dense(6)
    towers = [keras.Sequential([shared, layers.Dense(2)]) for _ in range(2)]
    a, b = keras.Input((None, 6)), keras.Input((None, 6))
    other = layers.Dense(3)
    towers += [keras.Model(a, other(a)), keras.Model(b, other(-b))]
    return [tower(x) for tower in towers]


@case(TOKENS)
def sequential(ids):
    return keras.Sequential(
        [
            keras.Input((None,), dtype="int32"),
            layers.Embedding(9, 4, mask_zero=True),
            layers.LSTM(3, return_sequences=True),
            layers.GRU(3),
            layers.Dense(2, activation="softmax"),
        ]
    )


def policy_layers(x, dtype):
    y = layers.Conv1D(4, 3, padding="same", activation="silu", dtype=dtype)(x)
    y = layers.BatchNormalization(dtype=dtype)(y)
    return [
        layers.LayerNormalization(dtype=dtype)(x),
        layers.MultiHeadAttention(2, 2, dtype=dtype)(y, y),
        layers.LSTM(3, recurrent_initializer="glorot_uniform", dtype=dtype)(
            layers.Masking(dtype=dtype)(y)
        ),
        layers.Dense(3, dtype=dtype)(layers.Add(dtype=dtype)([y, y])),
    ]


for dtype, tolerance in (("mixed_float16", 1e-2), ("mixed_bfloat16", 8e-2), ("bfloat16", 8e-2)):
    case(SEQUENCE, name=f"policy_{dtype}", tolerance=tolerance)(
        lambda x, dtype=dtype: policy_layers(x, dtype)
    )


def policy_float64(x):
    y = layers.Conv1D(4, 3, padding="same", activation="silu", dtype="float64")(x)
    return [y, layers.Activation("softmax", dtype="float64")(y)]


# Elsewhere Keras itself narrows float64 to float32, so it is no reference.
if ON_TORCH and keras.version().startswith("3.15."):
    case(In(SEQUENCE, "float64"), tolerance=1e-12)(policy_float64)


@case(SEQUENCE)
def layers_of_applications(x):
    return inception_resnet_v2.CustomScaleLayer(0.2)([x, convnext.LayerScale(0.5, 6)(x)])


def train(model, inputs):
    model.compile("adam", "mse", metrics=["mae"], jit_compile=False)
    model.train_on_batch(inputs[0], inputs[0][..., :2])


@case(SEQUENCE, prepare=train)
def trained(x):
    hidden = [layers.Dense(4), layers.BatchNormalization(), layers.Dropout(0.2, seed=1)]
    return keras.Sequential([keras.Input((None, 6)), *hidden, layers.Dense(2)])


def calibrate(model, inputs):
    """Gives each batch norm the statistics of its input, so that the signal survives the depth."""
    norms = [layer for layer in model.layers if isinstance(layer, layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
    model(inputs[0], training=True)
    # A channel that these few images leave nearly constant would blow up on others.
    for variance in (norm.moving_variance for norm in norms):
        variance.assign(variance + 0.02 * ops.mean(variance))


def application(name, image, sizes, tolerance, **options):
    model = functools.partial(getattr(keras.applications, name.split("_")[0]), weights=None)
    case(("b", *image, 3), name=name, tolerance=tolerance, sizes=sizes, prepare=calibrate)(
        lambda x: model(input_shape=x.shape[1:], **options)
    )


# The first set calibrates. It has the largest images, where padding weakens the signal least.
IMAGES = ({"b": 2, "h": 224, "w": 224}, {"b": 1, "h": 128, "w": 128}, {"b": 3, "h": 97, "w": 130})
for name in ("MobileNetV2", "EfficientNetB0"):
    application(name, (224, 224), SIZES, 1e-4, classifier_activation=None)
    application(f"{name}_trunk", ("h", "w"), IMAGES, 1e-3, include_top=False)
