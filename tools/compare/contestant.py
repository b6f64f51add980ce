"""One engine with one model, in a process of its own so that threads and memory are its alone."""

import importlib
import multiprocessing
import re
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from tools.compare.engines import LOADERS, Feed

TURN_SECONDS = 0.3


class EngineError(Exception):
    """The engine cannot run the model."""


@dataclass(frozen=True)
class Figures:
    call_ms: float  # the geometric mean, over the feeds, of each one's median
    load_ms: float
    peak_mb: float


def _peak_mb() -> float:
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) / 1024


def _serve(pipe: Connection, engine: str, model: Path, threads: int) -> None:
    """Sends the outputs for the feeds, takes turns until told to stop, and sends its Figures."""
    feeds: Sequence[Feed] = pipe.recv()
    try:
        module = importlib.import_module(engine)
        idle_mb, start = _peak_mb(), time.perf_counter()
        run = LOADERS[engine](module, model, threads)
        load_seconds = time.perf_counter() - start
        for feed in feeds:
            run(feed)
        peak_mb = _peak_mb() - idle_mb
        pipe.send([[np.array(output) for output in run(feed)] for feed in feeds])
    except Exception as error:
        pipe.send(EngineError(" ".join(str(error).split())))
        return

    times: list[list[float]] = [[] for _ in feeds]
    while pipe.recv():
        run(feeds[-1])  # wakes its threads
        end = time.perf_counter() + TURN_SECONDS
        while time.perf_counter() < end:
            for feed, samples in zip(feeds, times, strict=True):
                start = time.perf_counter()
                run(feed)
                samples.append(time.perf_counter() - start)
        pipe.send(None)
    call_seconds = statistics.geometric_mean(statistics.median(samples) for samples in times)
    pipe.send(Figures(1e3 * call_seconds, 1e3 * load_seconds, peak_mb))


class Contestant:
    def __init__(self, engine: str, model: Path, threads: int, feeds: Sequence[Feed]) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        context.Process(target=_serve, args=(far_end, engine, model, threads), daemon=True).start()
        far_end.close()
        self.outputs: list[list[Any]] = self._ask(feeds)

    def take_turn(self) -> None:
        time.sleep(0.1)  # until the previous engine's threads stop spinning
        self._ask(True)

    def finish(self) -> Figures:
        figures: Figures = self._ask(False)
        return figures

    def _ask(self, request: object) -> Any:
        self._pipe.send(request)
        try:
            answer = self._pipe.recv()
        except EOFError:
            raise EngineError("its process died") from None
        if isinstance(answer, EngineError):
            raise answer
        return answer
