"""A small Llama and a small BERT, as ONNX files."""

import numpy as np
import onnx
import onnx.parser

WIDTH, HEADS, SHARED_HEADS, HIDDEN, VOCABULARY, POSITIONS = 128, 4, 2, 256, 160, 4096
DEPTH = WIDTH // HEADS
CACHE = {"present_*": "past_*"}


class Writer:
    """Collects a graph's nodes, in ONNX's text form, and its weights."""

    def __init__(self, dtype):
        self.dtype = dtype
        self.element = {np.float32: "float", np.float16: "float16"}[dtype]
        self.random = np.random.default_rng(0)
        self.nodes, self.weights = [], {}

    def constant(self, array, dtype=None):
        name = f"w{len(self.weights)}"
        self.weights[name] = np.asarray(array, dtype or self.dtype)
        return name

    def node(self, operator, *inputs, more_outputs=()):
        name = f"v{len(self.nodes)}"
        self.nodes.append(f"{', '.join([name, *more_outputs])} = {operator}({', '.join(inputs)})")
        return name

    def matrix(self, rows, columns):
        return self.constant(self.random.standard_normal((rows, columns)) / np.sqrt(rows))

    def vector(self, length, around=0):
        return self.constant(around + self.random.standard_normal(length) / 8)

    def embed(self):
        table = self.random.standard_normal((VOCABULARY, WIDTH))
        return self.node("Gather", self.constant(table), "tokens")

    def product(self, x, depth, columns):
        return self.node("MatMul", x, self.matrix(depth, columns))

    def linear(self, x, depth, columns):
        return self.node("Add", self.product(x, depth, columns), self.vector(columns))

    def save(self, path, inputs, y, more_outputs=()):
        signature = f"({', '.join(inputs)}) => ({', '.join(['y', *more_outputs])})"
        body = "\n".join([*self.nodes, f"y = Identity({y})"])
        header = '<ir_version: 11, opset_import: ["": 23]>'
        model = onnx.parser.parse_model(f"{header} model {signature} {{ {body} }}")
        tensors = map(onnx.numpy_helper.from_array, self.weights.values(), self.weights)
        model.graph.initializer.extend(tensors)
        onnx.save(model, path)
        return path


def llama(path, layers, dtype=np.float32):
    graph = Writer(dtype)
    angles = np.outer(np.arange(POSITIONS), 1e4 ** -np.linspace(0, 1, DEPTH // 2))
    rotations = graph.constant(np.cos(angles)), graph.constant(np.sin(angles))
    inputs, caches = ["int64[b, s] tokens", "int64[b, s] positions"], []

    def norm(x):
        return graph.node("RMSNormalization", x, graph.vector(WIDTH, around=1))

    def rotated(x, heads):
        product = graph.product(x, WIDTH, heads * DEPTH)
        return graph.node(f"RotaryEmbedding<num_heads = {heads}>", product, *rotations, "positions")

    x = graph.embed()
    for layer in range(layers):
        past = [f"past_{kind}{layer}" for kind in "kv"]
        present = [f"present_{kind}{layer}" for kind in "kv"]
        inputs += [f"{graph.element}[b, {SHARED_HEADS}, t, {DEPTH}] {name}" for name in past]
        caches += present
        normed = norm(x)
        attended = graph.node(
            f"Attention<q_num_heads = {HEADS}, kv_num_heads = {SHARED_HEADS}, is_causal = 1>",
            rotated(normed, HEADS),
            rotated(normed, SHARED_HEADS),
            graph.product(normed, WIDTH, SHARED_HEADS * DEPTH),
            "",
            *past,
            more_outputs=present,
        )
        x = graph.node("Add", x, graph.product(attended, WIDTH, WIDTH))
        normed = norm(x)
        gate, up = (graph.product(normed, WIDTH, HIDDEN) for _ in range(2))
        gated = graph.node("Mul", graph.node("Mul", gate, graph.node("Sigmoid", gate)), up)
        x = graph.node("Add", x, graph.product(gated, HIDDEN, WIDTH))
    return graph.save(path, inputs, graph.product(norm(x), WIDTH, VOCABULARY), caches)


def bert(path, layers, dtype=np.float32):
    graph = Writer(dtype)

    def add_and_norm(x, residual):
        scale, bias = graph.vector(WIDTH, around=1), graph.vector(WIDTH)
        return graph.node("LayerNormalization", graph.node("Add", x, residual), scale, bias)

    x = graph.embed()
    mask = graph.node("Unsqueeze", "mask", graph.constant([1, 2], np.int64))
    for _ in range(layers):
        projections = [graph.linear(x, WIDTH, WIDTH) for _ in "qkv"]
        heads = f"q_num_heads = {HEADS}, kv_num_heads = {HEADS}"
        attended = graph.node(f"Attention<{heads}>", *projections, mask)
        x = add_and_norm(graph.linear(attended, WIDTH, WIDTH), x)
        hidden = graph.node("Gelu", graph.linear(x, WIDTH, HIDDEN))
        x = add_and_norm(graph.linear(hidden, HIDDEN, WIDTH), x)
    return graph.save(path, ["int64[b, s] tokens", "bool[b, s] mask"], x)


def step(first, count, batch=1):
    """Llama's inputs for the tokens from position `first` on."""
    positions = np.tile(np.arange(first, first + count), (batch, 1))
    return {"tokens": (positions * 7 + np.c_[:batch]) % VOCABULARY, "positions": positions}


def texts(batch, length):
    """BERT's inputs, where each text is shorter than the one before."""
    return {
        "tokens": step(0, length, batch)["tokens"],
        "mask": np.arange(length) < length - np.c_[:batch],
    }
