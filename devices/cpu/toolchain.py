"""Builds C with the system's compiler, and keeps the libraries in a per-user cache."""

from __future__ import annotations

import ctypes
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from .builder import Waiting

SOURCES = Path(__file__).with_name("c")

# Arithmetic keeps IEEE's rules and NumPy's rounding; the flags only free the compiler from errno and traps.
_FLAGS = (
    *("-std=gnu11", "-O2", "-march=native", "-shared", "-fPIC", "-pthread", "-pipe", "-fopenmp-simd", "-fwrapv"),
    *("-fno-strict-aliasing", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"),
    # Compilers otherwise use half of AVX-512, to spare a clock rate that the products have lowered anyway.
    *(["-mprefer-vector-width=512"] if platform.machine() == "x86_64" else []),
)
# Three passes of GCC's turn conditional expressions into branches, which then keep a loop from being vectorised.
# Peeling lets the totals of short rows stay in registers.
_GCC_FLAGS = ("-fno-thread-jumps", "-fno-tree-pre", "-fno-tree-sink", "-fpeel-loops")
_MAX_CACHED = 2000  # libraries, of about 20 kB each
_DIGEST_SIZE = hashlib.sha256().digest_size
_TIMEOUT_SECONDS = 300


class BuildError(Exception):
    """The compiler failed, or what it made cannot be loaded."""


def find_compiler() -> tuple[str, ...] | None:
    """The command in CC, or else `cc`; None if there is no such program or this is not Linux."""
    program, *arguments = shlex.split(os.environ.get("CC", "")) or ["cc"]
    path = shutil.which(program) if sys.platform == "linux" else None
    return (path, *arguments) if path else None


def cache_folder() -> Path:
    """Where built libraries are kept."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("GPUGRAPH_CACHE") or Path(user_cache, "gpugraph"))


def load(source: str, compiler: tuple[str, ...], waiting: Waiting) -> ctypes.PyDLL:
    """The library built from `source`. Its functions are called with the GIL held."""
    cached = cache_folder() / f"{hashlib.sha256(_build_identity(compiler) + source.encode()).hexdigest()[:40]}.so"
    with suppress(OSError):
        # The loader crashes on a truncated library, so each one ends in its own checksum.
        content = cached.read_bytes()
        if hashlib.sha256(content[:-_DIGEST_SIZE]).digest() == content[-_DIGEST_SIZE:]:
            return ctypes.PyDLL(str(cached.absolute()))
    try:
        with tempfile.TemporaryDirectory(prefix="gpugraph-") as folder:
            built = Path(folder, cached.name)
            command = [*compiler, *_flags(compiler), "-I", str(SOURCES), "-x", "c", "-", "-o", str(built), "-lm"]
            with waiting():
                subprocess.run(
                    command, input=source.encode(), capture_output=True, check=True, timeout=_TIMEOUT_SECONDS
                )
            with suppress(OSError):  # a cache that cannot be written only costs time
                _store(built.read_bytes(), cached)
            return ctypes.PyDLL(str(built))
    except subprocess.CalledProcessError as error:
        raise BuildError(f"{compiler[0]} failed: {error.stderr.decode(errors='replace')[:2000]}") from error
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BuildError(str(error)) from error


def _flags(compiler: tuple[str, ...]) -> tuple[str, ...]:
    is_clang = any("clang" in Path(part).name for part in (*compiler, os.path.realpath(compiler[0])))
    return _FLAGS if is_clang else _FLAGS + _GCC_FLAGS


@cache
def _build_identity(compiler: tuple[str, ...]) -> bytes:
    """All that a build depends on but its source. A home folder may be shared by machines with different CPUs."""
    lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    cpu = [line for line in lines if line.startswith(("model", "flags", "Features", "CPU part", "isa", "cpu\t"))]
    headers = [path.read_bytes() for path in sorted(SOURCES.iterdir())]
    return hashlib.sha256(
        repr((compiler, os.stat(compiler[0]).st_mtime, _flags(compiler), cpu, headers)).encode()
    ).digest()


def _store(library: bytes, path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".tmp", delete=False) as file:
        file.write(library + hashlib.sha256(library).digest())
    os.replace(file.name, path)
    entries = list(path.parent.glob("?" * len(path.stem) + ".so"))
    if len(entries) > _MAX_CACHED:
        for entry in sorted(entries, key=os.path.getmtime)[: _MAX_CACHED // 2]:
            entry.unlink(missing_ok=True)
