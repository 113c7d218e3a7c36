"""The C functions that this process has loaded: the fixed runtime under c/, and the code of each loop."""

from __future__ import annotations

import ctypes
import os
import threading
import time
import warnings
from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack, nullcontext, suppress
from functools import cache, partial

import numpy as np

from ...support import fallbacks
from ...support.caches import BoundedCache
from . import table, toolchain
from .builder import Background, Waiting
from .codegen import Body, library_source
from .loop_programs import program_of
from .toolchain import BuildError, Level, Unit

RUNTIME = Unit("runtime.c")
INTERPRETER = Unit("interpreter.c")
_MAX_LOOP_BYTES = 64 << 20
_LOOP_BYTES = 24 << 10  # at most about: a shared object of its own is five pages
_SECONDS_WORTH_AN_INTERPRETER = 5  # of waiting for loops; about what it takes to build one


def address_in(owner: ctypes.PyDLL, name: str) -> int:
    """The address of a C function. Its library must live as long as that is in use."""
    return ctypes.cast(owner[name], ctypes.c_void_p).value or 0


_fixed_address = cache(address_in)  # for libraries that are never unloaded
_switching = threading.RLock()  # held while any loop's Routine changes
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_switching.acquire, after_in_parent=_switching.release, after_in_child=_switching.release
    )


class LoopCode:
    """The table.Routine of one Body. Launches point at it, so generated code takes over in all of them at once."""

    def __init__(self) -> None:
        self.generated: ctypes.PyDLL | None = None
        self._program: np.ndarray | None = None
        self._words = np.zeros(len(table.Routine._fields), np.int64)
        self.address = self._words.ctypes.data

    def interpret(self, body: Body, interpreter: ctypes.PyDLL) -> None:
        """Have the interpreter run it, unless something does."""
        with _switching:
            if self._program is None and self.generated is None:
                program = np.array(table.words_of(program_of(body, partial(_fixed_address, interpreter))), np.int64)
                self._set(table.Routine(_fixed_address(interpreter, "interpret"), program.ctypes.data, True))
                self._program = program

    def use_generated(self, owner: ctypes.PyDLL, name: str) -> None:
        """Switch to a generated function. The program stays, as other threads may be running it."""
        with _switching:
            self._set(table.Routine(*self._words)._replace(function=address_in(owner, name), is_interpreted=False))
            self.generated = owner

    def _set(self, routine: table.Routine) -> None:
        for at, word in enumerate(routine):  # a copy of the whole need not write each word at once
            self._words[at] = word


class Library:
    """The code for one level of CPU: what was installed, and what one compiler has built."""

    def __init__(self, compiler: tuple[str, ...] | None, level: Level) -> None:
        self.compiler = compiler
        self.files: dict[Unit, ctypes.PyDLL] = {}  # there are a handful, and they stay
        self._level = level
        self._builds: dict[Unit, Background] = {}
        self._loops: BoundedCache[Body, LoopCode] = BoundedCache(_MAX_LOOP_BYTES)
        self._waited_seconds = 0.0
        self._reset_lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset_lock)

    def _reset_lock(self) -> None:
        self._lock = threading.RLock()  # generating for one trace at a time leaves the other cores to the program

    def find(self, unit: Unit) -> ctypes.PyDLL | None:
        """A library of the fixed runtime, if it is installed or in the cache."""
        if unit not in self.files and (found := self._installed(unit) or self._cached(unit)):
            self.files.setdefault(unit, found)
        return self.files.get(unit)

    def _installed(self, unit: Unit) -> ctypes.PyDLL | None:
        path = unit.path(toolchain.PREBUILT, self._level)
        try:
            return ctypes.PyDLL(str(path)) if path.exists() else None
        except OSError as error:  # built for a newer libc, say
            fallbacks.report(fallbacks.Cause.NOT_PREBUILT, str(error))
            return None

    def _cached(self, unit: Unit) -> ctypes.PyDLL | None:
        return toolchain.load_cached(unit.source, self.compiler, self._level) if self.compiler else None

    def load(self, units: Collection[Unit], waiting: Waiting = nullcontext) -> None:
        """Put units in `files`, building the missing ones side by side. Raises BuildError."""
        self._start(units)
        for unit in units:
            if build := self._builds.pop(unit, None):
                with waiting():
                    build.finish()
        for unit in units:
            if unit not in self.files:
                self._build(unit, waiting)  # which now raises in this thread

    def _start(self, units: Iterable[Unit]) -> None:
        for unit in units:
            if not (self.find(unit) or unit in self._builds):
                self._builds[unit] = Background(partial(self._try_to_build, unit))

    def _try_to_build(self, unit: Unit, waiting: Waiting) -> None:
        with suppress(BuildError):
            self._build(unit, waiting)

    def _build(self, unit: Unit, waiting: Waiting) -> None:
        self.files.setdefault(unit, self._compiled(unit.source, waiting))

    def _compiled(self, source: str, waiting: Waiting) -> ctypes.PyDLL:
        if not self.compiler:
            raise BuildError("There is no C compiler, and the installed libraries are not all there.")
        return toolchain.load(source, self.compiler, self._level, waiting)

    def prepare(self, units: Collection[Unit], bodies: Iterable[Body], awaits_loops: bool) -> dict[Body, LoopCode]:
        """Load units, and give code that runs each body. Raises BuildError.

        The loops are interpreted, unless they are to be awaited, or that is quicker than building the interpreter.
        """
        self._start(units)
        loops = {body: self._loop(body) for body in bodies}
        failure = None
        if not_generated(loops) and self.compiler and (awaits_loops or not self._has_interpreter()):
            start = time.monotonic()
            try:
                self.generate(loops, nullcontext)
            except BuildError as error:
                failure = str(error)
            if not awaits_loops:
                self._waited_seconds += time.monotonic() - start
        self.load(units)
        for body, code in not_generated(loops).items():
            if INTERPRETER not in self.files:
                self.load([INTERPRETER])
            code.interpret(body, self.files[INTERPRETER])
        if failure:
            warn_of_failure(failure)
        return loops

    def _has_interpreter(self) -> bool:
        if self._waited_seconds > _SECONDS_WORTH_AN_INTERPRETER:
            self._start([INTERPRETER])
        return self.find(INTERPRETER) is not None

    def _loop(self, body: Body) -> LoopCode:
        if (code := self._loops.get(body)) is None:
            self._loops.put(body, code := LoopCode(), _LOOP_BYTES)
        return code

    def generate(self, loops: Mapping[Body, LoopCode], waiting: Waiting) -> None:
        """Give generated code to the loops that have none. Raises BuildError."""
        with ExitStack() as queueing:
            queueing.enter_context(waiting())
            with self._lock:
                queueing.close()
                if missing := not_generated(loops):
                    owner = self._compiled(library_source(list(missing)), waiting)
                    toolchain.unload_when_unused(owner)
                    for index, code in enumerate(missing.values()):
                        code.use_generated(owner, f"loop{index}")


def not_generated(loops: Mapping[Body, LoopCode]) -> dict[Body, LoopCode]:
    """The loops that have no generated code yet."""
    return {body: code for body, code in loops.items() if code.generated is None}


class Generation:
    """Generates some loops in the background, while they are being interpreted."""

    def __init__(self, library: Library, loops: Mapping[Body, LoopCode]) -> None:
        self._failures: list[str] = []
        self._work = partial(self._generate, library, loops, self._failures)
        self._background = Background(self._work)

    @staticmethod
    def _generate(library: Library, loops: Mapping[Body, LoopCode], failures: list[str], waiting: Waiting) -> None:
        try:
            library.generate(loops, waiting)
        except BuildError as error:
            failures.append(str(error))

    def advance(self) -> bool:
        """Let it go on. False once it has ended."""
        if self._background.is_left_behind:
            self._background = Background(self._work)
        if not self._background.has_ended:
            self._background.make_way()
            return True
        with suppress(IndexError):
            warn_of_failure(self._failures.pop())
        return False


def warn_of_failure(message: str) -> None:
    """Say that a build has failed."""
    fallbacks.report(fallbacks.Cause.BUILD_FAILED, message)
    warnings.warn(f"gpugraph runs without generated C, and so more slowly. {message}", RuntimeWarning, 1)


LIBRARIES: dict[tuple[tuple[str, ...] | None, Level], Library] = {}


def current_library() -> Library | None:
    """The process's one Library for the present settings; None with neither a compiler nor an installed runtime."""
    key = toolchain.find_compiler(), toolchain.current_level()
    library = LIBRARIES.get(key) or LIBRARIES.setdefault(key, Library(*key))
    return library if library.compiler or library.find(RUNTIME) else None
