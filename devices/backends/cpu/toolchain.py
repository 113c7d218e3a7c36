"""Builds C with the system's compiler: into a per-user cache, or ahead of time for a wheel.

setup.py loads this file by itself, so it imports only the standard library.
"""

from __future__ import annotations

import ctypes
import hashlib
import os
import platform
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .builder import Waiting

SOURCES = Path(__file__).with_name("c")
PREBUILT = Path(__file__).with_name("prebuilt")  # only an installation has it


class Level(NamedTuple):
    """A set of instructions to build for. All CPUs of one level run the same code, wherever that was built."""

    name: str
    flags: tuple[str, ...] = ()
    features: tuple[str, ...] = ()  # as /proc/cpuinfo has them, which leaves out what the kernel does not support


def _extended(level: Level, name: str, features: tuple[str, ...], *flags: str) -> Level:
    return Level(name, (*level.flags, *(f"-m{each}" for each in features), *flags), level.features + features)


_SSE2 = Level("baseline", ("-march=x86-64", "-mtune=generic"))
# Haswell, which alone of these lacks prefetches for writing, ignores them.
_AVX2 = _extended(_SSE2, "avx2", ("avx2", "fma", "f16c", "bmi2", "popcnt"), "-mprfchw")
# Compilers otherwise use half of AVX-512, to spare a clock rate that the GEMMs have lowered anyway.
_AVX512 = _extended(_AVX2, "avx512", ("avx512f", "avx512bw", "avx512dq", "avx512vl"), "-mprefer-vector-width=512")
LEVELS = (_SSE2, _AVX2, _AVX512) if platform.machine() == "x86_64" else (Level("baseline"),)

_REALS = {"float32": ("float", "int"), "float64": ("double", "long long")}


class Unit(NamedTuple):
    """A library of the fixed runtime: a file under c/, and a dtype if the file is written for any type REAL."""

    file: str
    dtype: str = ""

    @property
    def source(self) -> str:
        types = "#define REAL {}\n#define INTEGER {}\n".format(*_REALS[self.dtype]) if self.dtype else ""
        return f'{types}#include "{self.file}"\n'

    def path(self, directory: Path, level: Level) -> Path:
        """Its place among prebuilt libraries."""
        return directory / level.name / f"{Path(self.file).stem}{self.dtype and '-'}{self.dtype}.so"


# The compiler would work these out in ways of its own, where the loop interpreter calls the library.
_LIBM = "exp expm1 log log1p log2 erf pow sin cos tan sinh cosh tanh asin acos atan atan2 asinh acosh atanh"
# Arithmetic keeps IEEE's rules and NumPy's rounding; the flags only free the compiler from errno and traps.
_FLAGS = (
    *("-std=gnu11", "-O2", "-shared", "-fPIC", "-pthread", "-pipe", "-fopenmp-simd", "-fwrapv"),
    *("-fno-strict-aliasing", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"),
    *(f"-fno-builtin-{name}{suffix}" for name in _LIBM.split() for suffix in ("", "f")),
)
_NO_ALIGNING = "--param=vect-max-peeling-for-alignment=0"  # or a sum's order could depend on a feed's address
# Three passes of GCC's turn conditional expressions into branches, which then keep a loop from being vectorised.
# Peeling lets the totals of short rows stay in registers.
_GCC_FLAGS = ("-fno-thread-jumps", "-fno-tree-pre", "-fno-tree-sink", "-fpeel-loops", _NO_ALIGNING)
_SMALL_FLAGS = ("-s", "-fno-asynchronous-unwind-tables", "-Wl,-z,noseparate-code")  # they change no instruction
_CPUINFO = Path("/proc/cpuinfo")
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


def current_level() -> Level:
    """The level that GPUGRAPH_CPU_LEVEL names, or else the best that this machine runs."""
    levels = _supported_levels()
    name = os.environ.get("GPUGRAPH_CPU_LEVEL") or next(reversed(levels))
    if name not in levels:
        raise ValueError(f"GPUGRAPH_CPU_LEVEL is {name!r}; on this machine it must be {' or '.join(levels)}.")
    return levels[name]


@cache
def _supported_levels() -> dict[str, Level]:
    features: set[str] = set()
    with suppress(OSError), _CPUINFO.open() as lines:
        features.update(next((line for line in lines if line.startswith("flags")), "").split())
    return {level.name: level for level in LEVELS if features.issuperset(level.features)}


@cache
def is_typed(file: str) -> bool:
    """Whether a file under c/ is built once for each dtype."""
    return bool(re.search(r"\bREAL\b", (SOURCES / file).read_text()))


def all_units() -> list[Unit]:
    """The whole fixed runtime."""
    files = sorted(path.name for path in SOURCES.glob("*.c"))
    return [Unit(file, dtype) for file in files for dtype in (_REALS if is_typed(file) else [""])]


def prebuild(directory: Path, compiler: tuple[str, ...], levels: Sequence[Level], units: Sequence[Unit]) -> None:
    """Fill a directory with stripped libraries, as PREBUILT has them. Raises BuildError."""
    from concurrent.futures import ThreadPoolExecutor

    def build(unit: Unit, level: Level) -> None:
        path = unit.path(directory, level)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_compiled(unit.source, (*compiler, *_SMALL_FLAGS), level))

    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        for job in [pool.submit(build, unit, level) for unit in units for level in levels]:
            job.result()
    finally:
        pool.shutdown(cancel_futures=True)


def load_cached(source: str, compiler: tuple[str, ...], level: Level) -> ctypes.PyDLL | None:
    """The library built from `source`, if the cache has it."""
    path = _cached_path(source, compiler, level)
    with suppress(OSError):
        # The loader crashes on a truncated library, so each one ends in its own checksum.
        content = path.read_bytes()
        if hashlib.sha256(content[:-_DIGEST_SIZE]).digest() == content[-_DIGEST_SIZE:]:
            return ctypes.PyDLL(str(path.absolute()))
    return None


def load(source: str, compiler: tuple[str, ...], level: Level, waiting: Waiting = nullcontext) -> ctypes.PyDLL:
    """The library built from `source`. Its functions are called with the GIL held."""
    if cached := load_cached(source, compiler, level):
        return cached
    path = _cached_path(source, compiler, level)
    with waiting():
        library = _compiled(source, compiler, level)
    with suppress(OSError):  # a cache that cannot be written only costs time
        _store(library, path)
    try:
        with tempfile.NamedTemporaryFile(prefix="gpugraph-", suffix=path.name) as file:
            file.write(library)
            file.flush()
            return ctypes.PyDLL(file.name)
    except OSError as error:
        raise BuildError(str(error)) from error


def unload_when_unused(library: ctypes.PyDLL) -> None:
    """Unmap a library's code once the object is garbage. ctypes never does."""
    weakref.finalize(library, ctypes.CDLL(None).dlclose, ctypes.c_void_p(library._handle)).atexit = False


def _compiled(source: str, compiler: tuple[str, ...], level: Level) -> bytes:
    command = ["/bin/sh", "-c", _SCRIPT, "sh", *compiler, *_flags(compiler), *level.flags, "-I", str(SOURCES)]
    for _ in range(_MAX_TRIES):
        try:
            status, library, messages = _run(command, source.encode())
        except (OSError, subprocess.TimeoutExpired) as error:
            raise BuildError(str(error)) from error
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
        with _spawning:  # in a process group of its own, since a terminal sends Ctrl-C to the whole of ours
            process = subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=stderr, process_group=0)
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


def _cached_path(source: str, compiler: tuple[str, ...], level: Level) -> Path:
    digest = hashlib.sha256(build_identity(compiler, level) + source.encode())
    return cache_directory() / f"{digest.hexdigest()[:40]}.so"


@cache
def build_identity(compiler: tuple[str, ...], level: Level) -> bytes:
    """All that a build depends on but its source. A home directory may be shared by machines with different CPUs."""
    headers = [path.read_bytes() for path in sorted(SOURCES.iterdir())]
    command = (compiler, os.stat(compiler[0]).st_mtime, _flags(compiler), platform.machine(), level)
    return hashlib.sha256(repr((command, headers)).encode()).digest()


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
