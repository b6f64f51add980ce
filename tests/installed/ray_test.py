"""limber.ray against a real Ray on loopback. `run` beside this file installs what it needs."""

import io
import json
import socket
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import pytest
import ray
from ray import serve

import limber
import limber.ray

MODEL = Path(__file__).parents[2] / "examples/classifier.onnx"
TOKENS = np.random.default_rng(0).random((10, 7, 16), np.float32)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    ray.init("local", num_cpus=3, include_dashboard=False, _node_ip_address="127.0.0.1")
    yield limber.compile(MODEL, tmp_path_factory.mktemp("model") / "classifier.vmb")
    ray.shutdown()


@pytest.fixture(scope="module")
def expected(program):
    return limber.Session(program).run({"tokens": TOKENS})["scores"]


@pytest.fixture(scope="module")
def post(program):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    serve.start(http_options={"host": "127.0.0.1", "port": port})
    serve.run(limber.ray.deployment(program, request_limit=100_000))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def send(body, media_type="application/json"):
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/", body, {"Content-Type": media_type}
        )
        try:
            return 200, opener.open(request).read()
        except urllib.error.HTTPError as error:
            return error.code, json.load(error)["error"]

    yield send
    serve.shutdown()


def npz(tokens):
    buffer = io.BytesIO()
    np.savez_compressed(buffer, tokens=tokens)
    return buffer.getvalue(), "application/x-npz"


def test_serves_json_and_npz(post, expected):
    _, body = post(json.dumps({"tokens": TOKENS.tolist()}).encode())
    np.testing.assert_array_equal(np.float32(json.loads(body)["scores"]), expected)
    _, body = post(*npz(TOKENS))
    np.testing.assert_array_equal(np.load(io.BytesIO(body))["scores"], expected)


@pytest.mark.parametrize(
    ("request_", "status", "words"),
    [
        ([b"{"], 400, "expected arrays by name"),
        ([b"[1]"], 400, "expected arrays by name"),
        ([b'{"tokens": [[1], [2, 3]]}'], 400, "expected arrays by name"),
        ([b'{"tokens": [["a"]]}'], 400, "expected values that float32 holds"),
        ([b'{"tokens": [1.5]}'], 400, "got float32[1]"),
        ([b'{"other": 1}'], 400, "no input 'other'"),
        ([b"PK", "application/x-npz"], 400, "expected arrays by name"),
        (npz(TOKENS.astype(float)), 400, "got float64[10, 7, 16]"),
        (npz(np.zeros((1000, 7, 16), "f")), 413, "more than 100000 bytes"),
        ([b" " * 200_000], 413, "over 100000 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_told_why(post, request_, status, words):
    code, message = post(*request_)
    assert (code, words in message) == (status, True), message


def test_maps_a_data_set(program, expected):
    rows = [{"row": row, "tokens": tokens} for row, tokens in enumerate(TOKENS)]
    scored = limber.ray.map_batches(ray.data.from_items(rows), program, batch_size=4).take_all()
    got = [row["scores"] for row in sorted(scored, key=lambda row: row["row"])]
    np.testing.assert_allclose(got, expected, rtol=1e-5)
