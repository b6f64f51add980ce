"""Writes the programs that README.md describes into the folder that the argument names."""

import sys
import tempfile
from pathlib import Path

import onnx.parser

import limber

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


def write(program: Path, graph: str, state: dict[str, str]) -> None:
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> model {graph}')
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(model, file.name)
        limber.compile(file.name, program, state=state)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    write(folder / "scorer.vmb", SCORER, {})
    write(folder / "appender.vmb", APPENDER, {"present": "past"})
