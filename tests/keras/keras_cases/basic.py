"""Layers that treat each position alike, or work on images."""

import keras
from keras import layers, ops

from .case import ON_TORCH, PADDED, SEQUENCE, TOKENS, In, case, for_each_image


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
        lambda x: ops.cast(x, "float32"),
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
