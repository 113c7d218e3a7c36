"""The C functions that this process has loaded: those under c/, and the generated loops."""

from __future__ import annotations

import ctypes
import os
import threading
from collections.abc import Collection
from contextlib import ExitStack
from typing import NamedTuple

from ...support.caches import BoundedCache
from . import toolchain
from .builder import Waiting
from .codegen import Body, library_source

RUNTIME_SOURCE = '#include "runtime.c"\n'
_MAX_LOOP_BYTES = 64 << 20
_LOOP_BYTES = 24 << 10  # at most about: a shared object of its own is five pages


class Function(NamedTuple):
    """A C function's address, and the shared object that must live as long as that is in use."""

    address: int
    owner: ctypes.PyDLL

    @classmethod
    def named(cls, name: str, owner: ctypes.PyDLL) -> Function:
        """Look one up."""
        return cls(ctypes.cast(owner[name], ctypes.c_void_p).value or 0, owner)


class Library:
    """What one compiler has built."""

    def __init__(self, compiler: tuple[str, ...]) -> None:
        self.files: dict[str, ctypes.PyDLL] = {}  # by source; there are a handful, and they stay
        self._loops: BoundedCache[Body, Function] = BoundedCache(_MAX_LOOP_BYTES)
        self._compiler = compiler
        self._reset_lock()
        os.register_at_fork(after_in_child=self._reset_lock)

    def _reset_lock(self) -> None:
        self._lock = threading.RLock()  # one build at a time leaves the other cores to the program

    def loaded(self, sources: Collection[str], bodies: Collection[Body]) -> dict[Body, Function] | None:
        """The loops, if they and the sources need no building."""
        loops = self._known(bodies)
        return loops if len(loops) == len(bodies) and all(source in self.files for source in sources) else None

    def build(self, sources: Collection[str], bodies: Collection[Body], waiting: Waiting) -> dict[Body, Function]:
        """Build what is missing, and give the loops. Raises BuildError."""
        with ExitStack() as queueing:
            queueing.enter_context(waiting())
            with self._lock:
                queueing.close()
                return self._build(sources, bodies, waiting)

    def _build(self, sources: Collection[str], bodies: Collection[Body], waiting: Waiting) -> dict[Body, Function]:
        for source in sources:
            if source not in self.files:
                self.files[source] = toolchain.load(source, self._compiler, waiting)
        loops = self._known(bodies)
        if missing := [body for body in bodies if body not in loops]:
            owner = toolchain.load(library_source(missing), self._compiler, waiting)
            toolchain.unload_when_unused(owner)
            for index, body in enumerate(missing):
                loops[body] = Function.named(f"loop{index}", owner)
                self._loops.put(body, loops[body], _LOOP_BYTES)
        return loops

    def _known(self, bodies: Collection[Body]) -> dict[Body, Function]:
        return {body: function for body in bodies if (function := self._loops.get(body))}


LIBRARIES: dict[tuple[str, ...], Library] = {}


def library_of(compiler: tuple[str, ...]) -> Library:
    """The process's one Library for a compiler."""
    return LIBRARIES.get(compiler) or LIBRARIES.setdefault(compiler, Library(compiler))
