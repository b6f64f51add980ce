"""Writes the Python package, vmc and vmrun as a wheel."""

import argparse
import base64
import hashlib
import shutil
import tempfile
import zipfile
from pathlib import Path

from tools.package.bundle import PROJECT, bundle_library, bundle_programs, user_path

DISTRIBUTION = f"{PROJECT['name']}-{PROJECT['version']}"
# The first whose libstdc++ is GCC 11's.
PLATFORM = "manylinux_2_34_x86_64"


def stage_files(root: Path) -> None:
    package = Path("python/limber")
    shutil.copytree(
        package,
        root / "limber",
        ignore=shutil.ignore_patterns("*.so"),
        copy_function=shutil.copyfile,
    )
    bundle_library(package / "_runtime.so", root / "limber")
    # Every scheme of installation has its scripts in the bin/ of the folder that gets the data. As
    # data, the programs find their libraries inside the wheel too, where auditwheel looks.
    bundle_programs(root / f"{DISTRIBUTION}.data/data")


def stage_metadata(root: Path, tag: str) -> None:
    folder = root / f"{DISTRIBUTION}.dist-info"
    folder.mkdir()
    metadata = [
        "Metadata-Version: 2.1",
        f"Name: {PROJECT['name']}",
        f"Version: {PROJECT['version']}",
        f"Summary: {PROJECT['description']}",
        f"Requires-Python: {PROJECT['requires-python']}",
        *(f"Requires-Dist: {requirement}" for requirement in PROJECT["dependencies"]),
    ]
    for extra, requirements in PROJECT["optional-dependencies"].items():
        metadata.append(f"Provides-Extra: {extra}")
        metadata += [f'Requires-Dist: {each}; extra == "{extra}"' for each in requirements]
    wheel = ["Wheel-Version: 1.0", "Generator: limber", "Root-Is-Purelib: false", f"Tag: {tag}"]
    for name, lines in (("METADATA", metadata), ("WHEEL", wheel)):
        (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")


def pack(root: Path, wheel: Path) -> None:
    record_name = f"{DISTRIBUTION}.dist-info/RECORD"
    record = ""
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in sorted(path for path in root.rglob("*") if path.is_file()):
            contents = path.read_bytes()
            digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=")
            record += f"{path.relative_to(root)},sha256={digest.decode()},{len(contents)}\n"
            archive.write(path, path.relative_to(root))
        archive.writestr(record_name, f"{record}{record_name},,\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--abi", required=True, help="of the extension: abi3, or such as 311")
    parser.add_argument("folder", type=user_path)
    args = parser.parse_args()

    python = "cp312-abi3" if args.abi == "abi3" else f"cp{args.abi.rstrip('dt')}-cp{args.abi}"
    tag = f"{python}-{PLATFORM}"
    wheel = args.folder / f"{DISTRIBUTION}-{tag}.whl"
    args.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as staging:
        stage_files(Path(staging))
        stage_metadata(Path(staging), tag)
        pack(Path(staging), wheel)
    print(wheel)


if __name__ == "__main__":
    main()
