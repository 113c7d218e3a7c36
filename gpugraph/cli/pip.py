"""Runs `pip install` so that a project which requires TF1 gets an empty stand-in for it, and not TensorFlow."""

from __future__ import annotations

import importlib.metadata
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from gpugraph.patches.versions import DISTRIBUTIONS, metadata_of

_USAGE = "usage: gpugraph pip install [ARGS...]    with the arguments of `pip install`"
_MINOR_RELEASES = ("0.12", *(f"1.{minor}" for minor in range(16)))
_PATCH_RELEASES = range(6)  # 1.15 had the most


def main(argv: Sequence[str]) -> int:
    """Returns pip's exit status."""
    if not argv or argv[0] != "install":
        asked = bool(argv) and argv[0] in ("-h", "--help")
        print(f"{_USAGE}\n\n{__doc__}", file=sys.stdout if asked else sys.stderr)
        return 0 if asked else 2
    with tempfile.TemporaryDirectory() as directory:
        # Whatever a project pins is on offer, and the constraint keeps an open range from reaching TensorFlow 2.
        for name in DISTRIBUTIONS:
            for version in (f"{minor}.{patch}" for minor in _MINOR_RELEASES for patch in _PATCH_RELEASES):
                _write_wheel(Path(directory), name, f"{version}+gpugraph")
        constraints = Path(directory, "constraints.txt")
        constraints.write_text("".join(f"{name}<2\n" for name in DISTRIBUTIONS), encoding="utf-8")
        options = ["--find-links", directory, "--constraint", str(constraints)]
        before = _cloudpickle_version()
        status = _install(*options, *argv[1:])
    after = _cloudpickle_version()
    if status == 0 and after != before and after.startswith(("0.", "1.")):
        # TensorFlow Probability and Gym pin one that is tied to the bytecode of its day.
        print(f"gpugraph: cloudpickle {after} does not work in this Python. Installing a newer one.", file=sys.stderr)
        return _install("--no-warn-conflicts", "cloudpickle>=2.2")
    return status


def _install(*arguments: str) -> int:
    return subprocess.run([sys.executable, "-m", "pip", "install", *arguments]).returncode


def _cloudpickle_version() -> str:
    importlib.invalidate_caches()
    try:
        return importlib.metadata.version("cloudpickle")
    except importlib.metadata.PackageNotFoundError:
        return ""


def _write_wheel(directory: Path, name: str, version: str) -> None:
    stem = f"{name.replace('-', '_')}-{version}"
    files = {
        "METADATA": metadata_of(name, version),
        "WHEEL": "Wheel-Version: 1.0\nGenerator: gpugraph\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "".join(f"{stem}.dist-info/{file},,\n" for file in ("METADATA", "WHEEL", "RECORD")),
    }
    with zipfile.ZipFile(directory / f"{stem}-py3-none-any.whl", "w") as wheel:
        for file, text in files.items():
            wheel.writestr(f"{stem}.dist-info/{file}", text)
