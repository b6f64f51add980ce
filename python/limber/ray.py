"""Runs a model on Ray, behind HTTP or over a data set. Needs `pip install limber[ray]`.

Every node must have the .vmb file at the same path. With `map_file=True`, the workers on a node
share its weights, and it must not be rewritten while they run.
"""

import asyncio
import os
import threading
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import ray.data
from ray import serve
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from limber import _requests
from limber._runtime import Program, Session
from limber.errors import DeadlineError, Error, InputError, LoadError, OutOfMemoryError

_STATUSES = {InputError: 400, OutOfMemoryError: 413, DeadlineError: 504}


class _Model(NamedTuple):
    path: str
    threads: int
    memory_limit: int | None
    map_file: bool

    def open(self) -> Session:
        program = Program(self.path, map_file=self.map_file)
        if program.states:
            raise LoadError(f"'{self.path}' keeps state, which unrelated requests would share")
        if program.written_inputs:
            raise LoadError(
                f"'{self.path}' writes to input '{program.written_inputs[0]}', which its caller "
                "would never see; return the new value instead"
            )
        return Session(program, self.threads, memory_limit=self.memory_limit)


class _Replica:
    def __init__(self, model: _Model, timeout: float, request_limit: int) -> None:
        self._session = model.open()
        self._timeout = timeout
        self._request_limit = request_limit

    async def __call__(self, request: Request) -> Response:
        is_npz = request.headers.get("content-type") == _requests.NPZ
        media_type = _requests.NPZ if is_npz else _requests.JSON
        deadline, abandoned = time.monotonic() + self._timeout, threading.Event()
        try:
            # The upload, the wait for a thread and the decoding all count.
            async with asyncio.timeout(self._timeout):
                body = await self._read(request)
                answer = await asyncio.to_thread(
                    self._answer, body, media_type, deadline, abandoned
                )
        except Error as error:
            return JSONResponse({"error": str(error)}, _STATUSES.get(type(error), 500))
        except TimeoutError:
            return JSONResponse({"error": "the request passed its deadline"}, 504)
        finally:
            abandoned.set()  # Ray cancels this coroutine when the client goes away.
        return Response(answer, media_type=media_type)

    async def _read(self, request: Request) -> bytes:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > self._request_limit:
                raise OutOfMemoryError(f"the request is over {self._request_limit} bytes")
        return bytes(body)

    def _answer(
        self, body: bytes, media_type: str, deadline: float, abandoned: threading.Event
    ) -> bytes:
        inputs = _requests.decode(body, media_type, self._session.inputs, self._request_limit)
        timeout = max(deadline - time.monotonic(), 0)
        outputs = self._session.run(inputs, timeout=timeout, cancel=abandoned)
        return _requests.encode(outputs, media_type)


def deployment(
    path: str | os.PathLike[str],
    *,
    threads: int = 1,
    memory_limit: int | None = None,
    map_file: bool = False,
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
    model = _Model(os.path.abspath(path), threads, memory_limit, map_file)
    return replica.bind(model, timeout, request_limit)


class _BatchRunner:
    def __init__(self, model: _Model) -> None:
        self._session = model.open()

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
    map_file: bool = False,
    **options: Any,
) -> ray.data.Dataset:
    """Adds a column for each output. The columns named after the model's inputs feed it, with the
    rows as their first axis. `options` go to `Dataset.map_batches`.
    """
    return dataset.map_batches(
        _BatchRunner,
        fn_constructor_args=(_Model(os.path.abspath(path), threads, memory_limit, map_file),),
        compute=ray.data.ActorPoolStrategy(size=workers),
        **{"num_cpus": threads, "batch_size": 64, **options},
    )
