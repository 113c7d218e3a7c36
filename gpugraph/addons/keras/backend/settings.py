"""Keras's settings, its counters of names, and the learning phase."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpugraph.framework import dtypes
from gpugraph.framework.graph import GraphLocal, get_default_graph
from gpugraph.framework.scopes import init_scope, name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import Operand
from gpugraph.networks.layers import context
from gpugraph.networks.layers.context import SETTINGS
from gpugraph.networks.types import Condition
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import placeholder_with_default
from gpugraph.ops.array.selecting import where_v2
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.math.casts import cast

VERSION = "2.2.4-tf"

_UIDS = GraphLocal[Counter[str]](Counter)
_LEARNING_PHASE = GraphLocal[Tensor | int | None](lambda: None)

# A tensor, or a function that builds one only where it is needed.
Deferred = Any


def backend() -> str:
    """Always "tensorflow"."""
    return "tensorflow"


def epsilon() -> float:
    """The small number that keeps divisions and logarithms finite."""
    return SETTINGS.epsilon


def set_epsilon(value: float) -> None:
    """Set what `epsilon` gives."""
    SETTINGS.epsilon = value


def floatx() -> str:
    """The name of the dtype that variables and placeholders have by default."""
    return SETTINGS.floatx


def set_floatx(value: str) -> None:
    """Set what `floatx` gives."""
    if value not in ("float16", "float32", "float64"):
        raise ValueError(f"floatx must be 'float16', 'float32' or 'float64', not {value!r}.")
    SETTINGS.floatx = str(value)


def cast_to_floatx(x: ArrayLike) -> np.ndarray:
    """`x` as an array of the default dtype."""
    return np.asarray(x, SETTINGS.floatx)


def image_data_format() -> str:
    """Where the channels are by default: "channels_last" or "channels_first"."""
    return SETTINGS.data_format


def set_image_data_format(data_format: str) -> None:
    """Set what `image_data_format` gives."""
    if data_format not in ("channels_first", "channels_last"):
        raise ValueError(f"The data format must be 'channels_first' or 'channels_last', not {data_format!r}.")
    SETTINGS.data_format = str(data_format)


def get_uid(prefix: str = "") -> int:
    """How often this has been called with `prefix` for the default graph, this call included."""
    counts = _UIDS.get(get_default_graph())
    counts[prefix] += 1
    return counts[prefix]


def reset_uids() -> None:
    """Number the default graph's next layers from the start."""
    _UIDS.get(get_default_graph()).clear()
    context.NAME_COUNTS.get(get_default_graph()).clear()


def learning_phase() -> Any:
    """The 0 or 1 that was set for the default graph, or else a placeholder that is False unless it is fed."""
    graph = get_default_graph()
    if _LEARNING_PHASE.get(graph) is None:
        with init_scope(), name_scope(""):
            _LEARNING_PHASE.set(graph, placeholder_with_default(False, (), "keras_learning_phase"))
    return _LEARNING_PHASE.get(graph)


def set_learning_phase(value: int) -> None:
    """Build the default graph's next layers only for training (1), or only for inference (0)."""
    if isinstance(value, TensorLike) or value not in (0, 1):
        raise ValueError(f"The learning phase must be 0 or 1, not {value!r}.")
    _LEARNING_PHASE.set(get_default_graph(), value)


@contextmanager
def learning_phase_scope(value: int) -> Iterator[None]:
    """`set_learning_phase` for a block."""
    graph = get_default_graph()
    before = _LEARNING_PHASE.get(graph)
    set_learning_phase(value)
    try:
        yield
    finally:
        _LEARNING_PHASE.set(graph, before)


def phase_for(training: Condition | None) -> Condition:
    """Whether a layer trains: as it was told, or as the layer around it was, or else by the learning phase."""
    phase = context.inherited_training() if training is None else training
    phase = learning_phase() if phase is None else phase
    return cast(phase, dtypes.bool) if isinstance(phase, TensorLike) else bool(phase)


def _builder(value: Deferred) -> Callable[[], Any]:
    return value if callable(value) else lambda: value


def switch(condition: Operand, then_expression: Deferred, else_expression: Deferred) -> Any:
    """One of two tensors. A `condition` that is no scalar picks along their leading axes."""
    chosen = cast(condition, dtypes.bool)
    if not chosen.shape.rank:
        return cond(chosen, _builder(then_expression), _builder(else_expression))
    first = _builder(then_expression)()
    second = _builder(else_expression)()
    if len(chosen.shape) > len(first.shape):
        raise ValueError(f"The condition's shape {chosen.shape} has more axes than the values', {first.shape}.")
    for _ in range(len(first.shape) - len(chosen.shape)):
        chosen = shapes.expand_dims(chosen, -1)
    return where_v2(chosen, first, second)


def in_train_phase(x: Deferred, alt: Deferred, training: Condition | None = None) -> Any:
    """`x` in training, and `alt` otherwise."""
    phase = phase_for(training)
    return switch(phase, x, alt) if isinstance(phase, TensorLike) else _builder(x if phase else alt)()


def in_test_phase(x: Deferred, alt: Deferred, training: Condition | None = None) -> Any:
    """`alt` in training, and `x` otherwise."""
    return in_train_phase(alt, x, training)
