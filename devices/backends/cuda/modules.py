"""The generated kernels that are loaded on a GPU."""

from __future__ import annotations

import weakref
from collections.abc import Iterable

from cupy._core.core import compile_with_cache  # what RawModule calls, but RawModule never unloads a module
from cupy.cuda import Function, Stream

from .codegen import module_source

_MAX_BYTES = 64 << 20
_BYTES_PER_CHARACTER = 8  # about, for a source and its machine code


def code_bytes(sources: Iterable[str]) -> int:
    """About the memory that some kernels take once they are loaded."""
    return _BYTES_PER_CHARACTER * sum(map(len, sources))


class _Module:
    def __init__(self, sources: list[str]) -> None:
        # Fused multiply-adds would make `y - y` nonzero for a product y, and differ from the interpreter for no gain.
        module = compile_with_cache(module_source(sources), ("--fmad=false",), prepend_cupy_headers=False)
        self.functions = {source: module.get_function(f"fused{number}") for number, source in enumerate(sources)}
        self.nbytes = code_bytes(sources)
        self.users: weakref.WeakSet[object] = weakref.WeakSet()


class Modules:
    """Beyond a bound, the oldest modules that no graph uses are unloaded. Callers hold the GPU's capture lock."""

    def __init__(self, stream: Stream) -> None:
        self.nbytes = 0
        self._stream = stream
        self._by_source: dict[str, _Module] = {}

    def load(self, sources: Iterable[str], user: object) -> dict[str, Function]:
        """Kernels that stay loaded while `user` lives. New ones share a module: starting NVRTC is most of its time."""
        sources = list(dict.fromkeys(sources))
        if missing := [source for source in sources if source not in self._by_source]:
            module = _Module(missing)
            self._by_source.update(dict.fromkeys(missing, module))
            self.nbytes += module.nbytes
        for source in sources:
            self._by_source[source].users.add(user)
        if self.nbytes > _MAX_BYTES:
            self._unload_idle()
        return {source: self._by_source[source].functions[source] for source in sources}

    def _unload_idle(self) -> None:
        self._stream.synchronize()  # a graph that has been dropped may still be running
        for module in dict.fromkeys(self._by_source.values()):
            if self.nbytes > _MAX_BYTES and not module.users:
                self.nbytes -= module.nbytes
                for source in module.functions:
                    del self._by_source[source]
