"""Builds shared libraries with g++, behind a disk cache keyed by content."""

import functools
import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from .ledger import HostCudaError

NATIVE = Path(__file__).parent / "native"
INCLUDE = NATIVE / "include"


def cached(key: Sequence[str], suffix: str, make: Callable[[Path], object]) -> Path:
    """The cache's file for `key`, which `make` writes if it is missing.

    A file appears by an atomic rename, so processes may share the cache; at worst two of them make the same file.
    """
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpugraph-host-cuda"
    directory = Path(os.environ.get("HOST_CUDA_CACHE") or default)
    path = directory / (hashlib.sha256("\0".join(key).encode()).hexdigest()[:32] + suffix)
    if not path.exists():
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory) as scratch:
            draft = Path(scratch) / path.name
            make(draft)
            draft.replace(path)
    return path


def build_library(source: str, *flags: str) -> Path:
    """An optimised library, linked as usual."""
    command = ["g++", "-std=c++17", "-O2", "-shared", "-fPIC", f"-idirafter{INCLUDE}", "-xc++", "-", *flags]
    return cached([_fingerprint(), source, *command], ".so", lambda path: _run([*command, "-o", str(path)], source))


def build_kernel(prelude: str, source: str, flags: Sequence[str]) -> Path:
    """A library linked against nothing. Its `prelude` is precompiled, once for all the sources that share it."""

    def make(path: Path) -> None:
        header = _precompile(prelude, tuple(flags))
        unlinked = str(path.with_suffix(".o"))
        _run(["g++", *flags, "-include", str(header), "-pipe", "-c", "-xc++", "-", "-o", unlinked], source)
        _run([shutil.which("ld.gold") or "ld", "-shared", unlinked, "-o", str(path)])

    return cached([_fingerprint(), prelude, source, *flags], ".so", make)


def _precompile(prelude: str, flags: Sequence[str]) -> Path:
    def make(path: Path) -> None:
        path.with_suffix("").write_text(prelude)
        _run(["g++", *flags, "-xc++-header", str(path.with_suffix("")), "-o", str(path)])

    compiled = cached([_fingerprint(), prelude, *flags], ".h.gch", make)
    return compiled.with_suffix("")  # g++ looks for NAME.gch first, so the header itself need not exist


@functools.cache
def _fingerprint() -> str:
    """What every build depends on besides its source and flags."""
    headers = "".join(path.read_text() for path in sorted(INCLUDE.rglob("*.h")))
    return hashlib.sha256((_run(["g++", "--version"]) + headers).encode()).hexdigest()


def _run(command: Sequence[str], source: str = "") -> str:
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    if done.returncode:
        raise HostCudaError(f"{command[0]} failed:\n{done.stderr[:4000]}")
    return done.stdout
