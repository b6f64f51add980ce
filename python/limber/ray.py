"""Runs a model on Ray, behind HTTP or over a data set. Needs `pip install limber[ray]`.

Every node must have the .vmb file at the same path. Workers on one node share its pages.
"""

import asyncio
import os
from collections.abc import Mapping
from typing import Any

import ray.data
from ray import serve
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from limber import _requests
from limber._runtime import Session
from limber.errors import DeadlineError, Error, InputError, LoadError, OutOfMemoryError

_STATUSES = {InputError: 400, OutOfMemoryError: 413, DeadlineError: 504}


def _open(path: str, threads: int, memory_limit: int | None) -> Session:
    session = Session(path, threads, memory_limit=memory_limit)
    if session.program.states:
        raise LoadError(f"'{path}' keeps state, which unrelated requests would share")
    return session


class _Replica:
    def __init__(
        self, path: str, threads: int, memory_limit: int | None, timeout: float, request_limit: int
    ) -> None:
        self._session = _open(path, threads, memory_limit)
        self._timeout = timeout
        self._request_limit = request_limit

    async def __call__(self, request: Request) -> Response:
        is_npz = request.headers.get("content-type") == _requests.NPZ
        media_type = _requests.NPZ if is_npz else _requests.JSON
        try:
            answer = await asyncio.to_thread(self._answer, await self._read(request), media_type)
        except Error as error:
            return JSONResponse({"error": str(error)}, _STATUSES.get(type(error), 500))
        return Response(answer, media_type=media_type)

    async def _read(self, request: Request) -> bytes:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > self._request_limit:
                raise OutOfMemoryError(f"the request is over {self._request_limit} bytes")
        return bytes(body)

    def _answer(self, body: bytes, media_type: str) -> bytes:
        inputs = _requests.decode(body, media_type, self._session.inputs, self._request_limit)
        return _requests.encode(self._session.run(inputs, timeout=self._timeout), media_type)


def deployment(
    path: str | os.PathLike[str],
    *,
    threads: int = 1,
    memory_limit: int | None = None,
    timeout: float = 60,
    request_limit: int = 256 << 20,
    **options: Any,
) -> Any:
    """An application for `ray.serve.run`. `options` go to `ray.serve.deployment`.

    A POST holds the inputs by name, as a JSON object of nested lists or, with the content type
    application/x-npz, as a .npz file. The outputs come back in the same form.
    """
    options = {"name": "Limber", "ray_actor_options": {"num_cpus": threads}, **options}
    replica = serve.deployment(**options)(_Replica)
    return replica.bind(os.path.abspath(path), threads, memory_limit, timeout, request_limit)


class _BatchRunner:
    def __init__(self, path: str, threads: int, memory_limit: int | None) -> None:
        self._session = _open(path, threads, memory_limit)

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, Any]:
        inputs = {
            port.name: batch[port.name] for port in self._session.inputs if port.name in batch
        }
        return {**batch, **self._session.run(inputs)}


def map_batches(
    dataset: ray.data.Dataset,
    path: str | os.PathLike[str],
    *,
    workers: int = 1,
    threads: int = 1,
    memory_limit: int | None = None,
    **options: Any,
) -> ray.data.Dataset:
    """Adds a column for each output. The columns named after the model's inputs feed it, with the
    rows as their first axis. `options` go to `Dataset.map_batches`.
    """
    return dataset.map_batches(
        _BatchRunner,
        fn_constructor_args=(os.path.abspath(path), threads, memory_limit),
        compute=ray.data.ActorPoolStrategy(size=workers),
        **{"num_cpus": threads, "batch_size": 64, **options},
    )
