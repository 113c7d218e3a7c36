"""The users' functions that an Estimator calls, and how it calls them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.platform.inspection import fn_args
from gpugraph.training.monitored.session_run_hook import SessionRunHook

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from gpugraph.addons.hparams import HParams

# Takes any of `mode`, `params` and `config`. Gives features, features and labels, or a dataset of either.
InputFn: TypeAlias = Callable[..., Any]
# Takes `features` and any of `labels`, `mode`, `params` and `config`. Gives a spec.
ModelFn: TypeAlias = Callable[..., Any]
Hooks: TypeAlias = Iterable[SessionRunHook] | None
# For each name, a metric's value and the op that updates it.
MetricOps: TypeAlias = Mapping[str, tuple[Any, Operation | TensorLike]]
# The values of an evaluation's metrics, with `loss` and `global_step`.
EvalResult: TypeAlias = dict[str, Any]
# A model's hyperparameters.
Params: TypeAlias = "dict[str, Any] | HParams"
# Features or labels in memory: one array, or several by name.
Arrays: TypeAlias = "np.ndarray | Mapping[str, np.ndarray]"
# The same, in any form that NumPy makes arrays of.
Data: TypeAlias = "ArrayLike | Mapping[str, ArrayLike]"
# Features, labels or predictions in the graph: one tensor, or several by name.
Batch: TypeAlias = "Tensor | Mapping[str, Tensor]"


def call_with_declared(function: Callable[..., Any], **offered: Any) -> Any:
    """Call a function with those of the keywords that it names as parameters."""
    declared = fn_args(function)
    return function(**{name: value for name, value in offered.items() if name in declared})


def checked_hooks(hooks: Hooks) -> tuple[SessionRunHook, ...]:
    """The hooks as a tuple, or a TypeError if one is something else."""
    listed = tuple(hooks or ())
    for hook in listed:
        if not isinstance(hook, SessionRunHook):
            raise TypeError(f"A hook must be a SessionRunHook, and {hook!r} is not.")
    return listed


def check_positive(name: str, count: float | None) -> None:
    """Raise a ValueError unless a count is None or above zero."""
    if count is not None and count <= 0:
        raise ValueError(f"{name} must be positive or None, not {count}.")
