"""Usage: fuzz.py FUZZER SECONDS. Starts it from valid files of every kind."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def write_tensors(folder: Path) -> None:
    x = np.arange(6).reshape(2, 3)
    for number, array in enumerate([x, x.astype(">f4").T, x.astype(bool), np.float16(1), x[:0]]):
        np.save(folder / f"{number}.npy", array)
    np.savez(folder / "stored.npz", x=x)
    np.savez_compressed(folder / "deflated.npz", x=x)
    protos = [
        numpy_helper.from_array(x),
        numpy_helper.from_list([x]),
        numpy_helper.from_optional(x),
    ]
    for dtype in (TensorProto.FLOAT, TensorProto.INT4, TensorProto.UINT64, TensorProto.BFLOAT16):
        protos.append(helper.make_tensor("x", dtype, x.shape, x.flatten()))
    for number, proto in enumerate(protos):
        (folder / f"{number}.pb").write_bytes(proto.SerializeToString())


if __name__ == "__main__":
    fuzzer, seconds = sys.argv[1:]
    corpus = Path(os.environ["TEST_TMPDIR"], "corpus")
    corpus.mkdir()
    if "tensor" in fuzzer:
        write_tensors(corpus)
    else:
        shutil.copy(max(Path("tests/released").glob("*/appender.vmb")), corpus)
    findings = f"-artifact_prefix={os.environ['TEST_UNDECLARED_OUTPUTS_DIR']}/"
    subprocess.run(
        [fuzzer, f"-max_total_time={seconds}", "-timeout=20", findings, corpus], check=True
    )
