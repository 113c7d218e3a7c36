"""The Recorder for a trace whose shapes hold Sizes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..support.sizes import Symbols, are_constant
from .recorder import Recorder
from .views import Buffer, Role, View


def _unguarded(method: Callable[..., Any]) -> Callable[..., Any]:
    def call(self: SizedRecorder, *arguments: Any) -> Any:
        with self._symbols.unguarded():
            return method(self, *arguments)

    return call


class SizedRecorder(Recorder):
    """Its choices of layout leave no guards. They hold as long as no Size in a shape is less than 2."""

    def __init__(self, symbols: Symbols) -> None:
        super().__init__()
        self._symbols = symbols
        self.parameters: dict[Buffer, np.ndarray] = {}  # inputs, with the Sizes that they hold
        self._inputs: dict[str, Buffer] = {}  # by text, since to compare Sizes leaves guards

    def constant(self, array: np.ndarray) -> View:
        if not array.dtype.hasobject or are_constant(*array.flat):
            return super().constant(array)
        buffer = self._inputs.setdefault(repr(array.tolist()), Buffer(np.dtype(np.int64), array.shape, Role.INPUT))
        self.parameters[buffer] = array
        return buffer.whole()

    store = _unguarded(Recorder.store)
    elementwise = _unguarded(Recorder.elementwise)
    reshape = _unguarded(Recorder.reshape)
    dense = _unguarded(Recorder.dense)
    reduce = _unguarded(Recorder.reduce)
    matmul = _unguarded(Recorder.matmul)
