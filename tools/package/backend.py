"""The build backend (PEP 517) behind `pip install .`. Bazel does the work."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from pathlib import Path


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    with tempfile.TemporaryDirectory(prefix="limber-build-") as scratch:
        # An output base of its own leaves a developer's Bazel server alone, and nothing behind in
        # pip's temporary clone. The disk cache still serves it.
        command = ["tools/bazel", "--batch", f"--output_base={scratch}/bazel", "run"]
        command += ["--experimental_convenience_symlinks=ignore", "--color=no", "--curses=no"]
        command += ["//tools/package:build_wheel", "--", f"{scratch}/wheel"]
        environment = {**os.environ, "LIMBER_PYTHON": sys.executable}
        if subprocess.run(command, env=environment, check=False).returncode != 0:
            sys.exit("Limber's build failed; the lines above say why.")
        (wheel,) = Path(scratch, "wheel").iterdir()
        Path(wheel_directory, wheel.name).write_bytes(wheel.read_bytes())
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
    root = f"{project['name']}-{project['version']}"
    metadata = f"Metadata-Version: 2.1\nName: {project['name']}\nVersion: {project['version']}\n"
    tracked = subprocess.check_output(["git", "ls-files", "-z"], text=True).split("\0")[:-1]
    with tarfile.open(Path(sdist_directory, f"{root}.tar.gz"), "w:gz") as archive:
        for path in tracked:
            archive.add(path, f"{root}/{path}")
        entry = tarfile.TarInfo(f"{root}/PKG-INFO")
        entry.size = len(metadata)
        archive.addfile(entry, io.BytesIO(metadata.encode()))
    return f"{root}.tar.gz"
