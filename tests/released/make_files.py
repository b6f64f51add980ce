"""Writes the programs that the folder named by the argument lacks, with the installed Limber."""

import sys
import tempfile
from pathlib import Path

import onnx
from models import MODELS, file_name

import limber

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    for name, model in MODELS.items():
        for target in ("cpu", "cuda"):
            if (program := folder / file_name(name, target)).exists() or int(
                folder.name
            ) < model.first_version:
                continue
            with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
                onnx.save(model.proto(), file.name)
                limber.compile(file.name, program, target, state=model.state)
