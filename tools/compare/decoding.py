"""Times a decoder with state, and holds its steps against the rate of the machine's memory.

The model takes input_ids, attention_mask and perhaps position_ids, as exporters name them.
"""

import argparse
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import limber

PROMPT, SHALLOW, DEEP, BATCH, STEPS = 512, 128, 2048, 8, 32


class Decoder:
    def __init__(self, program: Path, threads: int) -> None:
        self.session = limber.Session(program, threads)

    def append(self, batch: int, tokens: int) -> float:
        """Returns the seconds that it takes."""
        past = self.session.state_length
        positions = np.tile(np.arange(past, past + tokens), (batch, 1))
        feed = {
            "input_ids": positions % 256,
            "attention_mask": np.ones((batch, past + tokens), np.int64),
            "position_ids": positions,
        }
        start = time.perf_counter()
        self.session.run({port.name: feed[port.name] for port in self.session.inputs})
        return time.perf_counter() - start

    def prompt(self, batch: int, tokens: int) -> float:
        self.session.reset_state()
        return self.append(batch, tokens)

    def step(self, batch: int, depth: int) -> float:
        self.prompt(batch, depth)
        return statistics.median(self.append(batch, 1) for _ in range(STEPS))


def memory_rate(threads: int) -> float:
    """Bytes a second, as NumPy reads far more than any cache holds."""
    parts = np.ones((threads, 64 << 20), np.float32)
    with ThreadPoolExecutor(threads) as pool:
        start = time.perf_counter()
        list(pool.map(np.max, parts))
        return parts.nbytes / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="a .vmb file with state")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--turns", type=int, default=5)
    args = parser.parse_args()

    decoder = Decoder(args.program, args.threads)

    def turn() -> dict[str, float]:
        step = decoder.step(1, SHALLOW)
        return {
            "GB/s of the file in a step": args.program.stat().st_size / step / 1e9,
            "GB/s of the memory": memory_rate(args.threads) / 1e9,
            f"tokens/s after {SHALLOW}": 1 / step,
            f"tokens/s after {SHALLOW}, in a batch of {BATCH}": BATCH
            / decoder.step(BATCH, SHALLOW),
            f"tokens/s after {DEEP}": 1 / decoder.step(1, DEEP),
            f"tokens/s in a prompt of {PROMPT}": PROMPT / decoder.prompt(1, PROMPT),
        }

    turns = [turn() for _ in range(args.turns)]
    for name in turns[0]:
        print(f"{statistics.median(figures[name] for figures in turns):8.1f} {name}")


if __name__ == "__main__":
    main()
