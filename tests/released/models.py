"""The models behind the released programs. Changing one would falsify its old files."""

from typing import NamedTuple

import numpy as np
import onnx.parser

SCORER = """(int64[n] ids) => (float[n, 16] scores, int64[1, k] nonzero)
    <float zero = {0}, float one = {1}, float columns = {16}, float elements = {256},
     int64[2] table_shape = {32, 8}, int64[2] weights_shape = {8, 16}> {
    flat = Range(zero, elements, one)
    table = Reshape(flat, table_shape)
    factors = Range(zero, columns, one)
    weights = Expand(factors, weights_shape)
    rows = Gather(table, ids)
    scores = MatMul(rows, weights)
    nonzero = NonZero(ids)
}"""
APPENDER = """(float[batch, new] x, int64 trips, float[batch, old] past)
    => (float[batch] total, seq(float[batch, new]) multiples, float[batch, all] present)
    <int64[1] across = {1}, int64 kept = {4}> {
    present = Concat<axis = 1>(past, x)
    total = ReduceSum<keepdims = 0>(present, across)
    empty = SequenceEmpty()
    multiples, last = Loop(trips, "", empty, x) <body = trip (int64 i, bool go, before, term) => (
        bool again, after, next) {
        again = Identity(go)
        early = Less(i, kept)
        after = If(early) <
            then_branch = longer () => (more) { more = SequenceInsert(before, term) },
            else_branch = same () => (as_is) { as_is = Identity(before) }>
        next = Add(term, x)
    }>
}"""
ATTENTION = """(float[batch, 2, new, 16] q, float[batch, 2, all, 16] k, float[batch, 2, all, 16] v,
    bool[new, all] mask) => (y) { y = Attention(q, k, v, mask) }"""
CONVOLUTION = """(float[batch, 3, height, width] x) => (y) {
    strided = Conv<strides = [2, 2]>(x, w0)
    positive = Relu(strided)
    dense = Conv<pads = [1, 1, 1, 1]>(positive, w1)
    depthwise = Conv<pads = [1, 1, 1, 1], group = 32>(dense, w2)
    y = Softmax<axis = 1>(depthwise)
}"""
RECURRENT = """(float[steps, batch, 8] x) => (y, last) <int64[1] direction = {1}> {
    stacked = LSTM<hidden_size = 16>(x, w0, w1)
    hidden = Squeeze(stacked, direction)
    y, last = GRU<hidden_size = 16>(hidden, w2, w3)
}"""
QUANTIZED = """(float[batch, 8, height, width] x) => (y)
    <float step = {0.125}, float fine = {0.0078125}, uint8 middle = {100}, int8 none = {0}> {
    bytes = QuantizeLinear(x, step, middle)
    filters = QuantizeLinear(w0, fine, none)
    y = ConvInteger<pads = [1, 1, 1, 1]>(bytes, filters, middle)
}"""
LABELER = """(string[n] texts) => (string[n] label, seq(map(string, float)) odds) {
    lower = StringNormalizer<case_change_action = "LOWER">(texts)
    words, lengths = StringSplit(lower)
    counts = TfIdfVectorizer<mode = "TF", min_gram_length = 1, max_gram_length = 1,
        max_skip_count = 0, ngram_counts = [0], ngram_indexes = [0], pool_strings = ["free"]>(words)
    label, scores = ai.onnx.ml.TreeEnsembleClassifier<classlabels_strings = ["ham", "spam", "?"],
        nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2], nodes_featureids = [0, 0, 0],
        nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"], nodes_values = [1.5, 0.0, 0.0],
        nodes_truenodeids = [1, 0, 0], nodes_falsenodeids = [2, 0, 0], class_treeids = [0, 0, 0],
        class_nodeids = [1, 2, 2], class_ids = [0, 1, 2], class_weights = [1.0, 0.75, 0.25]>(counts)
    odds = ai.onnx.ml.ZipMap<classlabels_strings = ["ham", "spam", "?"]>(scores)
}"""


class Model(NamedTuple):
    graph: str
    weight_shapes: tuple[tuple[int, ...], ...] = ()
    state: dict[str, str] | None = None
    first_version: int = 1

    def proto(self) -> onnx.ModelProto:
        header = '<ir_version: 11, opset_import: ["": 23, "ai.onnx.ml": 3],'
        header += 'metadata_props: ["k": "v"]>'
        model = onnx.parser.parse_model(f"{header} model {self.graph}")
        for number, shape in enumerate(self.weight_shapes):
            # Not from a generator, whose numbers NumPy may change.
            weights = np.sin(np.arange(np.prod(shape)) ** 2 % 1009).reshape(shape) / 8
            tensor = onnx.numpy_helper.from_array(weights.astype(np.float32), f"w{number}")
            model.graph.initializer.append(tensor)
        return model


MODELS = {
    "scorer": Model(SCORER),
    "appender": Model(APPENDER, state={"present": "past"}),
    "attention": Model(ATTENTION),
    "convolution": Model(CONVOLUTION, ((32, 3, 3, 3), (32, 32, 3, 3), (32, 1, 3, 3))),
    "recurrent": Model(RECURRENT, ((1, 64, 8), (1, 64, 16), (1, 48, 16), (1, 48, 16))),
    "quantized": Model(QUANTIZED, ((16, 8, 3, 3),), first_version=2),
    "labeler": Model(LABELER, first_version=2),
}


def file_name(model: str, target: str) -> str:
    return f"{model}.vmb" if target == "cpu" else f"{model}_{target}.vmb"
