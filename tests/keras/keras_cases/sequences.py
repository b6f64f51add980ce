"""Attention and recurrence."""

import keras
from keras import layers

from .case import ON_TORCH, PADDED, SEQUENCE, TOKENS, In, case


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
