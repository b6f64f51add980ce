"""Keras models that between them use every supported layer and operation.

A case takes its inputs, and returns outputs. A letter in a shape is a dynamic size.
"""

import dataclasses
import functools
from collections.abc import Callable

import keras
import numpy as np
from keras import layers, ops
from keras.src.applications import convnext, inception_resnet_v2

CASES = {}
SIZES = (
    {"b": 2, "t": 5, "s": 4, "d": 6, "h": 9, "w": 8},
    {"b": 1, "t": 1, "s": 7, "d": 5, "h": 6, "w": 7},
    {"b": 3, "t": 18, "s": 2, "d": 7, "h": 12, "w": 21},
)
# On its torch backend Keras cannot do some things, and before 3.16 it pads an average wrongly.
ON_TORCH = keras.backend.backend() == "torch"
FORMATS = ("channels_last", "channels_first")


@dataclasses.dataclass
class Case:
    build: Callable
    inputs: tuple
    tolerance: float = 2e-5
    sizes: tuple = SIZES
    prepare: Callable | None = None  # of the model and a first set of inputs


@dataclasses.dataclass
class In:
    shape: tuple
    dtype: str = "float32"
    padded: bool = False  # zeroes random steps, among them all of one sequence's


def case(*inputs, name=None, **options):
    def register(build):
        specs = tuple(x if isinstance(x, In) else In(x) for x in inputs)
        CASES[name or build.__name__] = Case(build, specs, **options)
        return build

    return register


def image(rank, data_format, channels=4):
    spatial = ("d", "h", "w")[-rank:]
    return ("b", *spatial, channels) if data_format == FORMATS[0] else ("b", channels, *spatial)


def for_each_image(build):
    for rank in (1, 2, 3):
        for data_format in FORMATS:

            def specialized(x, rank=rank, data_format=data_format):
                def layer(pattern, *arguments, **options):
                    kind = getattr(layers, pattern.format(rank))
                    return kind(*arguments, data_format=data_format, **options)(x)

                return build(layer, rank)

            name = f"{build.__name__}_{rank}d_{data_format}"
            case(image(rank, data_format), name=name)(specialized)


SEQUENCE = ("b", "t", 6)
PADDED = In(SEQUENCE, padded=True)
TOKENS = In(("b", "t"), "int32", padded=True)


@case(SEQUENCE)
def dense(x):
    activation = layers.PReLU(shared_axes=[1])
    activation.build((None, None, 4))
    return [
        layers.Dense(5, activation="relu")(x),
        layers.Dense(3, use_bias=False)(x),
        layers.Dense(4, activation=activation)(x),
        layers.Dense(4, lora_rank=2)(x),
        layers.EinsumDense("abc,cde->abde", (None, 2, 3), bias_axes="d", activation="gelu")(x),
        layers.EinsumDense("...x,xy->...y", 4, bias_axes="y")(x),
        layers.SpectralNormalization(layers.Dense(3))(x),
        layers.Identity()(x),
    ]


@case(TOKENS, In(("b", "t"), "float32", padded=True))
def embedding(ids, floats):
    tied = layers.ReversibleEmbedding(9, 4, logit_soft_cap=2.0)
    untied = layers.ReversibleEmbedding(9, 4, tie_weights=False)
    return [
        layers.Embedding(9, 4, lora_rank=2)(ids),
        layers.Embedding(9, 3)(ops.abs(floats)),
        tied(tied(ids), reverse=True),
        untied(untied(ids), reverse=True),
    ]


ACTIVATIONS = """celu elu exponential gelu glu hard_shrink hard_sigmoid hard_silu hard_swish
    hard_tanh leaky_relu linear log_sigmoid log_softmax mish relu relu6 selu sigmoid silu
    soft_shrink softmax softplus softsign sparse_plus sparse_sigmoid squareplus swish tanh
    tanh_shrink"""


@case(SEQUENCE)
def activations(x):
    x = x * 3
    return [layers.Activation(name)(x) for name in ACTIVATIONS.split()] + [
        layers.ELU(0.5)(x),
        layers.LeakyReLU()(x),
        layers.PReLU(shared_axes=[1])(x),
        layers.ReLU(6.0)(x),
        layers.ReLU(2.0, negative_slope=0.1, threshold=0.5)(x),
        layers.ReLU(negative_slope=0.2)(x),
        layers.Softmax(1)(x),
        layers.Softmax((0, 2))(x),
        layers.Softmax()(x, mask=x > -2),
    ]


@for_each_image
def convolution(layer, rank):
    outputs = [
        layer("Conv{}D", 6, 3, activation="relu"),
        layer("Conv{}D", 6, (2, 3, 4)[:rank], strides=2, padding="same", groups=2),
        layer("Conv{}D", 3, 2, dilation_rate=3, padding="same", use_bias=False),
        layer("Conv{}D", 5, 1, activation="softmax", lora_rank=2),
    ]
    if rank == 1:
        outputs.append(layer("Conv1D", 3, 3, padding="causal", dilation_rate=2))
    if rank < 3:
        outputs += [
            layer("DepthwiseConv{}D", 3, strides=2, padding="same"),
            layer("DepthwiseConv{}D", 2, depth_multiplier=2, dilation_rate=2),
            layer("SeparableConv{}D", 5, 3, depth_multiplier=2, padding="same", activation="tanh"),
        ]
    return outputs


@for_each_image
def transposed(layer, rank):
    name = "Conv{}DTranspose"
    return [
        layer(name, 3, 3, strides=2),
        layer(name, 2, (3, 4, 2)[:rank], strides=2, padding="same", activation="relu"),
        layer(name, 2, 2, strides=3, padding="same"),
        layer(name, 2, 1, strides=2, use_bias=False),
        layer(name, 2, 2, dilation_rate=2, padding="same"),
        layer(name, 2, 3, strides=2, output_padding=1),
        layer(name, 2, (3, 4, 5)[:rank], strides=3, output_padding=1, padding="same"),
    ]


@for_each_image
def pooling(layer, rank):
    return [
        layer("MaxPooling{}D", 2),
        layer("MaxPooling{}D", 3, strides=2, padding="same"),
        layer("AveragePooling{}D", 3, strides=1),
        layer("AveragePooling{}D", 3, strides=1 if ON_TORCH else 2, padding="same"),
        layer("AdaptiveAveragePooling{}D", (3, 2, 4)[:rank]),
        layer("AdaptiveMaxPooling{}D", 3),
        layer("GlobalMaxPooling{}D"),
        layer("GlobalAveragePooling{}D", keepdims=True),
        layer("GlobalAveragePooling{}D"),
    ]


@for_each_image
def reshaping_images(layer, rank):
    widths = ((1, 2), (0, 1), (2, 0))[:rank] if rank > 1 else (1, 2)
    outputs = [
        layer("ZeroPadding{}D", widths),
        layer("Flatten"),
        layer("SpatialDropout{}D", 0.5) if rank > 1 else layer("ZeroPadding1D", 2),
    ]
    if rank > 1:
        outputs += [layer("Cropping{}D", widths), layer("UpSampling{}D", (2, 3, 1)[:rank])]
    if rank == 2:
        outputs.append(layer("UpSampling2D", (3, 2), interpolation="bilinear"))
    return outputs


@case(("b", "w", 6), ("b", 4))
def reshaping(x, vector):
    return [
        layers.Cropping1D((1, 2))(x),
        layers.UpSampling1D(3)(x),
        layers.Permute((2, 1))(x),
        layers.Reshape((-1, 2, 3))(x),
        layers.Reshape((2, -1))(vector),
        layers.RepeatVector(3)(vector),
    ]


@case(("b", "h", 4, 6))
def normalization(x):
    return [
        layers.BatchNormalization()(x),
        layers.BatchNormalization(axis=2, scale=False)(x),
        layers.BatchNormalization(center=False, trainable=False)(x, training=False),
        layers.BatchNormalization(renorm=True)(x),
        layers.LayerNormalization()(x),
        layers.LayerNormalization(axis=-1 if ON_TORCH else 2, center=False)(x),
        layers.LayerNormalization(axis=(2, 3), scale=False)(x),
        layers.LayerNormalization(rms_scaling=True)(x),
        layers.GroupNormalization(3)(x),
        layers.GroupNormalization(-1, center=False)(x),
        layers.GroupNormalization(2, axis=1)(layers.Permute((2, 1, 3))(x)),
        layers.RMSNormalization()(x),
        layers.RMSNormalization(axis=[2, 3])(x),
        layers.UnitNormalization()(x),
        layers.UnitNormalization((1, 2))(x),
    ]


MERGES = (layers.Add, layers.Average, layers.Maximum, layers.Minimum, layers.Multiply)


@case(SEQUENCE, SEQUENCE, ("b", 6))
def merging(x, y, vector):
    return [merge()([x, y, vector]) for merge in MERGES] + [
        layers.Subtract()([x, y]),
        layers.Concatenate()([x, y]),
        layers.Concatenate(1)([x, y, x]),
        layers.Dot(-1)([x, y]),
        layers.Dot((2, 1), normalize=True)([x, vector]),
        layers.Dot(1)([vector, vector]),
        layers.Dot(1)([x, y]),
    ]


@case(PADDED, PADDED)
def merging_masks(x, y):
    x, y = (layers.Dense(6)(layers.Masking()(z)) for z in (x, y))
    merged = [merge()([x, y]) for merge in (*MERGES, layers.Subtract, layers.Concatenate)]
    merged += [layers.Concatenate(1)([x, y]), layers.Add()([x, y * 2]), layers.Multiply()([x, -y])]
    return merged + [layers.GlobalAveragePooling1D()(z) for z in merged]


@case(TOKENS)
def masks_through_layers(ids):
    x = layers.Embedding(9, 6, mask_zero=True)(ids)
    passed = [
        layers.Dense(3),
        layers.Activation("tanh"),
        layers.Dropout(0.5),
        layers.BatchNormalization(),
        layers.LayerNormalization(),
        layers.RMSNormalization(),
        layers.Rescaling(2.0, 1.0),
        layers.Conv1D(2, 1),
        layers.EinsumDense("abc,cd->abd", (None, 2), bias_axes="d"),
        layers.TimeDistributed(layers.Dense(2)),
        layers.GRU(3, return_sequences=True),
        layers.Bidirectional(layers.SimpleRNN(2, return_sequences=True)),
        keras.Sequential([keras.Input((None, 6)), layers.Dense(2)]),
    ]
    return [layers.GlobalAveragePooling1D()(layer(x)) for layer in passed]


@case(SEQUENCE)
def regularization(x):
    for layer in (
        layers.Dropout(0.5, seed=1),
        layers.SpatialDropout1D(0.5),
        layers.AlphaDropout(0.5),
        layers.GaussianDropout(0.5),
        layers.GaussianNoise(1.0),
        layers.ActivityRegularization(0.1),
    ):
        x = layer(x)
    return x


AUGMENTATIONS = """Brightness ColorDegeneration Contrast Erasing GaussianBlur Grayscale Hue Invert
    Perspective Rotation Saturation Sharpness"""


@case(("b", "h", "w", 3), In(("b", "h", "w", 3), "uint8"))
def preprocessing(x, pixels):
    augmentations = [getattr(layers, f"Random{name}")(0.3) for name in AUGMENTATIONS.split()]
    augmentations += [
        layers.RandomColorJitter(brightness_factor=0.3),
        layers.RandomFlip(),
        layers.RandomShear(0.2, 0.2),
        layers.RandomTranslation(0.2, 0.2),
        layers.RandomZoom(0.2),
    ]
    return [augment(x) for augment in augmentations] + [
        layers.Rescaling(1 / 255, -1)(pixels),
        layers.Rescaling([1.0, 2.0, 3.0], 0.5)(x),
        layers.Normalization()(x),
        layers.Normalization(axis=None, mean=1.0, variance=4.0)(pixels),
        layers.Normalization(mean=[1, 2, 3], variance=[4.0, 0.5, 6.0], invert=True)(x),
        layers.Resizing(7, 11)(x),
        layers.Resizing(5, 4, antialias=True)(x),
        layers.Resizing(13, 5, interpolation="nearest")(x),
        layers.CenterCrop(5, 4)(x),
    ]


@case(SEQUENCE, ("b", "s", 4), ("b", "s", 3), In(("b", "t", "s"), "bool"))
def headed_attention(x, value, key, mask):
    return [
        layers.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True),
        layers.MultiHeadAttention(3, 2, value_dim=5, dropout=0.1, output_shape=(2, 3))(
            x, value, key
        ),
        layers.MultiHeadAttention(2, 4, use_bias=False)(query=x, value=value, attention_mask=mask),
        layers.MultiHeadAttention(2, 4, dropout=0.1)(x, value, attention_mask=mask),
        layers.MultiHeadAttention(2, 4, use_gate=True, sliding_window=3)(x, x),
        *layers.MultiHeadAttention(2, 4)(x, value, return_attention_scores=True),
        layers.GroupQueryAttention(4, 4, 2)(x, layers.Dense(6)(value), attention_mask=mask),
        layers.GroupQueryAttention(2, 3, 1, use_gate=True)(x, x, use_causal_mask=True),
    ]


@case(("b", "t", "s", 4))
def attention_axes(x):
    return [
        *layers.MultiHeadAttention(2, 3)(x, x, return_attention_scores=True),
        *layers.MultiHeadAttention(2, 3, attention_axes=2)(x, x, return_attention_scores=True),
        layers.MultiHeadAttention(2, 3, attention_axes=1)(x, x),
    ]


@case(SEQUENCE, ("b", "s", 6), ("b", "s", 6))
def scored_attention(x, value, key):
    return [
        layers.Attention()([x, value]),
        layers.Attention(use_scale=True)([x, x], use_causal_mask=True),
        *layers.Attention(True, "concat")([x, value, key], return_attention_scores=True),
        layers.AdditiveAttention()([x, value, key]),
        layers.AdditiveAttention(use_scale=False)([x, value]),
    ]


@case(TOKENS)
def attention_masks(ids):
    def attend(apply):
        y = apply(layers.Embedding(9, 6, mask_zero=True)(ids))
        return [y, layers.GlobalAveragePooling1D()(y)]

    return [
        *attend(lambda x: layers.MultiHeadAttention(2, 3)(x, x)),
        *attend(lambda x: layers.MultiHeadAttention(2, 3, dropout=0.1)(x, x, use_causal_mask=True)),
        *attend(lambda x: layers.GroupQueryAttention(3, 2, 1)(x, x)),
        *attend(lambda x: layers.Attention()([x, x])),
        *attend(lambda x: layers.AdditiveAttention()([x, x], use_causal_mask=True)),
    ]


@case(TOKENS)
def transformer(ids):
    x = layers.Embedding(9, 16, mask_zero=True)(ids)
    for _ in range(2):
        x = layers.LayerNormalization()(layers.Add()([x, layers.MultiHeadAttention(2, 8)(x, x)]))
        hidden = layers.Dense(16)(layers.Dense(32, activation="gelu")(x))
        x = layers.LayerNormalization()(layers.Add()([x, layers.Dropout(0.1)(hidden)]))
    return [x, layers.GlobalAveragePooling1D()(x)]


def recurrent_layers(x, state):
    every = {"return_sequences": True, "return_state": True}
    stack = [layers.LSTMCell(3), layers.GRUCell(4), layers.SimpleRNNCell(2)]
    return [
        *layers.LSTM(4, **every)(x, initial_state=[state, state * 0.5]),
        layers.LSTM(5, go_backwards=True, return_sequences=True, use_bias=False)(x),
        layers.LSTM(3, activation="softsign", recurrent_activation="hard_sigmoid")(x),
        *layers.GRU(4, go_backwards=True, **every)(x, initial_state=state),
        layers.GRU(3, reset_after=False, return_sequences=True, zero_output_for_mask=True)(x),
        layers.GRU(3, zero_output_for_mask=True, dropout=0.5)(x),
        layers.SimpleRNN(4, activation="relu")(x, initial_state=state),
        layers.RNN(layers.GRUCell(3))(x),
        layers.RNN(stack, return_sequences=True)(x),
        layers.LSTM(2)(layers.LSTM(3, return_sequences=True)(x)),
    ]


def bidirectional_layers(x, state):
    backward = layers.GRU(2, go_backwards=True, return_sequences=True)
    every = {"return_sequences": True, "return_state": True}
    return [
        layers.Bidirectional(layers.LSTM(3))(x),
        *layers.Bidirectional(layers.GRU(4, **every), "sum")(x, initial_state=[state, -state]),
        layers.Bidirectional(layers.SimpleRNN(3), "mul")(x),
        layers.Bidirectional(layers.GRU(3, return_sequences=True), "ave")(x),
        *layers.Bidirectional(layers.LSTM(2, return_sequences=True), None)(x),
        layers.Bidirectional(layers.LSTM(3, return_sequences=True), backward_layer=backward)(x),
    ]


for build in (recurrent_layers, bidirectional_layers):
    case(SEQUENCE, ("b", 4))(build)
    case(PADDED, ("b", 4), name=f"{build.__name__}_masked")(
        lambda x, state, build=build: build(layers.Masking()(x), state)
    )


@case(SEQUENCE, ("b", 4), In(("b", "t"), "bool"))
def explicit_masks(x, state, mask):
    both = layers.Bidirectional(layers.GRU(4, return_sequences=True))
    return [
        *layers.GRU(4, return_state=True)(x, initial_state=state, mask=mask)[1:],
        both(x, initial_state=[state, -state], mask=mask),
        layers.GlobalAveragePooling1D()(x, mask=mask),
    ]


@case(In(("b", 4, 3), padded=True))
def unrolled(x):
    x = x if ON_TORCH else layers.Masking()(x)
    return [
        layers.LSTM(3, unroll=True, return_sequences=True)(x),
        layers.Bidirectional(layers.GRU(3, unroll=True))(x),
    ]


@case((2, "t", 3))
def stateful(x):
    x = layers.LSTM(4, stateful=True, return_sequences=True)(x)
    return layers.Bidirectional(layers.GRU(3, stateful=True))(x)


@case(("b", "t", 5, 2), ("b", "t", 2, 5, 4), ("b", "t", 3, 4, 3, 2), In(("b", "t"), "bool"))
def convolutional_lstm(lines, images, volumes, mask):
    first = {"data_format": "channels_first", "padding": "same"}
    return [
        layers.ConvLSTM1D(3, 2, strides=2, go_backwards=True, return_sequences=True)(lines),
        layers.ConvLSTM1D(2, 3, return_sequences=True)(lines, mask=mask),
        *layers.ConvLSTM2D(2, 3, return_sequences=True, return_state=True, **first)(images),
        layers.ConvLSTM3D(2, 2, use_bias=False)(volumes),
    ]


@case(("b", "t", 5, 4, 3))
def time_distributed(x):
    inner = keras.Sequential([keras.Input((5, 4, 3)), layers.Conv2D(2, 2), layers.Flatten()])
    rows = layers.TimeDistributed(layers.Reshape((5, 12)))(x)
    return [layers.TimeDistributed(inner)(x), layers.TimeDistributed(layers.LSTM(3))(rows)]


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


UNARY = """abs arctan ceil celu copy cos cosh elu erf exp expm1 floor gelu glu hard_shrink
    hard_sigmoid hard_silu hard_tanh isfinite isinf isnan leaky_relu log_sigmoid log_softmax
    logical_not negative ones_like relu relu6 round selu sigmoid sign silu sin sinh soft_shrink
    softmax softplus softsign sparse_plus sparse_sigmoid square squareplus stop_gradient tanh
    tanh_shrink zeros_like"""
OF_FRACTIONS = "arccos arcsin log log10 log1p log2 reciprocal rsqrt sqrt tan"
BINARY = """add arctan2 divide divide_no_nan equal floor_divide greater greater_equal less
    less_equal logical_and logical_or logical_xor maximum minimum mod multiply not_equal subtract
    true_divide"""
REDUCTIONS = "all amax amin any logsumexp max mean min prod std sum var"


@case(SEQUENCE)
def unary_operations(x):
    fraction = ops.sigmoid(x)
    return [
        *(getattr(ops, name)(x) for name in UNARY.split()),
        *(getattr(ops, name)(fraction) for name in OF_FRACTIONS.split()),
        ops.gelu(x, approximate=False),
        keras.activations.relu(x, negative_slope=0.1, max_value=1.0),
        ops.clip(x, -0.5, float("inf")),
        ops.cast(x * 3, "int32"),
        ops.convert_to_tensor(x),
    ]


@case(SEQUENCE, ("b", 1, 6), In(SEQUENCE, "int32"))
def binary_operations(x, y, counts):
    return [
        *(getattr(ops, name)(x, y) for name in BINARY.split()),
        *(x * 2, 1 - x, x**2, 2.0**x, x + np.arange(6, dtype="float32"), x * counts),
        *(counts + 1, counts / 2, counts * 0.5, (counts - 4) // 3, (counts - 4) % 3),
        ops.where(x > 0, y, float("-inf")),
        ops.matmul(x, ops.transpose(y, (0, 2, 1))),
        ops.einsum("btc,buc->but", x, y),
    ]


@case(SEQUENCE)
def reducing_operations(x):
    return [
        *(getattr(ops, name)(x, axis=1) for name in REDUCTIONS.split()),
        ops.mean(x),
        ops.sum(x, axis=(0, -1), keepdims=True),
        ops.sum(x > 0, axis=1),
        ops.any(x > 1, axis=-1),
        ops.argmax(x, axis=-1),
        ops.argmin(x),
        ops.cumsum(x, axis=1),
        ops.normalize(x),
    ]


@case(("b", "w", 6), In(("s",), "int32"))
def movement_operations(x, ids):
    return [
        *(x[:, 0], x[..., 1:-1:2], x[:, None, 2:], x[-1, ..., None], x[:, -3:, -2], x[0]),
        *(() if ON_TORCH else (x[:, ::-1], x[:, 4:0:-2], x[:, -8::-1])),
        ops.concatenate([x, x * 2], axis=1),
        ops.stack([x, -x], axis=-1),
        *ops.split(x, 3, axis=-1),
        *ops.split(x, [1, 4], axis=2),
        ops.reshape(x, (-1, 2, 3)),
        ops.squeeze(ops.expand_dims(x, (1, -1)), 1),
        ops.transpose(x),
        ops.swapaxes(x, 0, -1),
        ops.moveaxis(x, 0, 2),
        ops.flip(x, 1),
        ops.repeat(x, 2, axis=1),
        ops.tile(x, (2, 1, 2)),
        ops.pad(x, ((0, 0), (1, 2), (3, 0)), constant_values=1.5),
        ops.pad(x, ((0, 0), (2, 1), (1, 0)), mode="reflect"),
        ops.take(x, ids % 6, axis=2),
        ops.one_hot(ids, 9),
    ]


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
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(inputs[0], training=True)


def application(name, image, sizes, **options):
    model = functools.partial(getattr(keras.applications, name.split("_")[0]), weights=None)
    case(("b", *image, 3), name=name, tolerance=1e-3, sizes=sizes, prepare=calibrate)(
        lambda x: model(input_shape=x.shape[1:], **options)
    )


# The first set calibrates. On larger images, with less padding, random weights would blow up.
IMAGES = ({"b": 2, "h": 224, "w": 224}, {"b": 1, "h": 128, "w": 128}, {"b": 3, "h": 97, "w": 130})
for name in ("MobileNetV2", "EfficientNetB0"):
    application(name, (224, 224), SIZES, classifier_activation=None)
    application(f"{name}_trunk", ("h", "w"), IMAGES, include_top=False)
