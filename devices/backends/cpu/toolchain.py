"""Builds C with the system's compiler, and keeps the libraries in a per-user cache."""

from __future__ import annotations

import ctypes
import hashlib
import os
import platform
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from contextlib import suppress
from functools import cache
from pathlib import Path

from .builder import Waiting

SOURCES = Path(__file__).with_name("c")

# Arithmetic keeps IEEE's rules and NumPy's rounding; the flags only free the compiler from errno and traps.
_FLAGS = (
    *("-std=gnu11", "-O2", "-march=native", "-shared", "-fPIC", "-pthread", "-pipe", "-fopenmp-simd", "-fwrapv"),
    *("-fno-strict-aliasing", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"),
    # Compilers otherwise use half of AVX-512, to spare a clock rate that the GEMMs have lowered anyway.
    *(["-mprefer-vector-width=512"] if platform.machine() == "x86_64" else []),
)
_NO_ALIGNING = "--param=vect-max-peeling-for-alignment=0"  # or a sum's order could depend on a feed's address
# Three passes of GCC's turn conditional expressions into branches, which then keep a loop from being vectorised.
# Peeling lets the totals of short rows stay in registers.
_GCC_FLAGS = ("-fno-thread-jumps", "-fno-tree-pre", "-fno-tree-sink", "-fpeel-loops", _NO_ALIGNING)
_MAX_CACHED_BYTES = 64 << 20
_DIGEST_SIZE = hashlib.sha256().digest_size
_TIMEOUT_SECONDS = 300
_MAX_TRIES = 3
# Compiles standard input to standard output. The shell owns the directory, so no exit or fork of ours can leave it.
_SCRIPT = """
directory=$(mktemp -d) || exit
trap 'rm -rf "$directory"' EXIT
trap 'exit 129' HUP INT TERM USR1 USR2
"$@" -x c - -o "$directory/library.so" -lm >&2 && cat "$directory/library.so"
"""

_spawning = threading.RLock()  # a child forked meanwhile would inherit the pipe on which Popen waits
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_spawning.acquire, after_in_parent=_spawning.release, after_in_child=_spawning.release)


class BuildError(Exception):
    """The compiler failed, or what it made cannot be loaded."""


def find_compiler() -> tuple[str, ...] | None:
    """The command in CC, or else `cc`; None if there is no such program or this is not Linux."""
    program, *arguments = shlex.split(os.environ.get("CC", "")) or ["cc"]
    path = shutil.which(program) if sys.platform == "linux" else None
    return (path, *arguments) if path else None


def cache_directory() -> Path:
    """Where built libraries are kept."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("GPUGRAPH_CACHE") or Path(user_cache, "gpugraph"))


def load(source: str, compiler: tuple[str, ...], waiting: Waiting) -> ctypes.PyDLL:
    """The library built from `source`. Its functions are called with the GIL held."""
    cached = cache_directory() / f"{hashlib.sha256(_build_identity(compiler) + source.encode()).hexdigest()[:40]}.so"
    with suppress(OSError):
        # The loader crashes on a truncated library, so each one ends in its own checksum.
        content = cached.read_bytes()
        if hashlib.sha256(content[:-_DIGEST_SIZE]).digest() == content[-_DIGEST_SIZE:]:
            return ctypes.PyDLL(str(cached.absolute()))
    try:
        with waiting():
            library = _compiled(source, compiler)
        with suppress(OSError):  # a cache that cannot be written only costs time
            _store(library, cached)
        with tempfile.NamedTemporaryFile(prefix="gpugraph-", suffix=cached.name) as file:
            file.write(library)
            file.flush()
            return ctypes.PyDLL(file.name)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BuildError(str(error)) from error


def unload_when_unused(library: ctypes.PyDLL) -> None:
    """Unmap a library's code once the object is garbage. ctypes never does."""
    weakref.finalize(library, ctypes.CDLL(None).dlclose, ctypes.c_void_p(library._handle)).atexit = False


def _compiled(source: str, compiler: tuple[str, ...]) -> bytes:
    command = ["/bin/sh", "-c", _SCRIPT, "sh", *compiler, *_flags(compiler), "-I", str(SOURCES)]
    for _ in range(_MAX_TRIES):
        status, library, messages = _run(command, source.encode())
        if 0 <= status <= 128:  # otherwise it was killed, as when a job's manager signals all its processes
            break
    if status or not library:
        raise BuildError(f"{compiler[0]} failed with status {status}: {messages.decode(errors='replace')[:2000]}")
    return library


def _run(command: list[str], given: bytes) -> tuple[int, bytes, bytes]:
    """A command's status, output and messages. They pass through files, as a forked child would keep a pipe open."""
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        stdin.write(given)
        stdin.seek(0)
        with _spawning:  # in a session of its own, since a terminal sends Ctrl-C to the whole process group
            process = subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True)
        try:
            status = process.wait(_TIMEOUT_SECONDS)
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            process.wait()
            raise
        stdout.seek(0)
        stderr.seek(0)
        return status, stdout.read(), stderr.read()


def _flags(compiler: tuple[str, ...]) -> tuple[str, ...]:
    is_clang = any("clang" in Path(part).name for part in (*compiler, os.path.realpath(compiler[0])))
    return _FLAGS if is_clang else _FLAGS + _GCC_FLAGS


@cache
def _build_identity(compiler: tuple[str, ...]) -> bytes:
    """All that a build depends on but its source. A home directory may be shared by machines with different CPUs."""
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
    entries = [(entry.stat(), entry) for entry in path.parent.glob("?" * len(path.stem) + ".so")]
    total = sum(status.st_size for status, _ in entries)
    if total > _MAX_CACHED_BYTES:
        for status, entry in sorted(entries, key=lambda pair: pair[0].st_mtime):
            if total > _MAX_CACHED_BYTES // 2:
                entry.unlink(missing_ok=True)
                total -= status.st_size
