"""Layers after model.quantize()."""

from keras import layers, quantizers

from .case import IS_NEW, SEQUENCE, TOKENS, case

WIDE = ("b", "t", 40)


def products(x):
    heads = layers.Reshape((-1, 4, 10))(x)
    return [
        layers.Dense(33, activation="relu")(x),
        layers.Dense(3, use_bias=False)(x),
        layers.EinsumDense("abc,cde->abde", (None, 2, 3), bias_axes="de")(x),
        layers.EinsumDense("abcd,cde->abe", (None, 7))(heads),
        # Keras 3.15 cannot quantise an equation with an ellipsis.
        layers.EinsumDense("...x,yx->...y" if IS_NEW else "abx,yx->aby", (None, 5)[IS_NEW:])(x),
        layers.EinsumDense("abcd,edc->abce", (None, 4, 3))(heads),
    ]


def quantize(mode, config=None):
    return lambda model, inputs: model.quantize(mode, config=config)


def scale_float8(model, inputs):
    """Only training moves the scales from 1."""
    model.quantize("float8")
    for variable in model.weights:
        if variable.name.endswith("_scale"):
            variable.assign(0.005 if variable.name == "inputs_scale" else 0.03)


def embeddings(ids, x):
    tied = layers.ReversibleEmbedding(9, 40, logit_soft_cap=2.0)
    untied = layers.ReversibleEmbedding(9, 40, tie_weights=False)
    odd = layers.Embedding(9, 7)(ids)
    outputs = [tied(x, reverse=True), untied(x, reverse=True), tied(ids), untied(ids)]
    return [*outputs, odd]


MODES = {
    "int8": quantize("int8"),
    "int8_weights": quantize("int8", quantizers.Int8QuantizationConfig(activation_quantizer=None)),
    "int4_blocks": quantize("int4", quantizers.Int4QuantizationConfig(block_size=16)),
    "int4_columns": quantize(
        "int4",
        quantizers.Int4QuantizationConfig(
            activation_quantizer=quantizers.AbsMaxQuantizer(), block_size=-1
        ),
    ),
}
for mode, prepare in MODES.items():
    case(WIDE, name=f"quantized_{mode}", prepare=prepare)(products)
    case(TOKENS, WIDE, name=f"embeddings_{mode}", prepare=prepare)(embeddings)
case(WIDE, name="quantized_float8", prepare=scale_float8)(products)


def attention(x):
    return [
        layers.MultiHeadAttention(2, 4, value_dim=3)(x, x),
        layers.MultiHeadAttention(2, 4, output_shape=(2, 3), use_bias=False)(x, x),
        layers.GroupQueryAttention(4, 4, 2)(x, x),
    ]


# A rounding error before the last projection may move one of its inputs by a level.
case(SEQUENCE, name="attention_int8", prepare=quantize("int8"), tolerance=2e-3)(attention)
case(SEQUENCE, name="attention_int4", prepare=quantize("int4"))(attention)
case(SEQUENCE, name="attention_float8", prepare=scale_float8)(attention)


@case(WIDE, prepare=quantize("int8"), tolerance=8e-2)
def quantized_mixed_policy(x):
    return layers.Dense(8, dtype="mixed_bfloat16")(x * 4)
