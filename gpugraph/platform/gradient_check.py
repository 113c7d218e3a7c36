"""`tf.test.compute_gradient`: symbolic Jacobians beside central differences, in the default Session."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpugraph.autodiff.gradients import gradients
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.defaults import session_for
from gpugraph.framework.dtypes import DType
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import FeedDict
from gpugraph.ops.array.core import placeholder
from gpugraph.training.types import Runnable


def compute_gradient(
    x: TensorLike | list[TensorLike],
    x_shape: Sequence[Any],
    y: Tensor,
    y_shape: Sequence[int],
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Iterable[Runnable] | None = None,
    extra_feed_dict: FeedDict | None = None,
) -> Any:
    """The symbolic and the numeric Jacobian, each [size of x, size of y]; a list of such pairs for a list `x`.

    They are taken at `x_init_value`, or at a random point. A complex element counts as two, its real part first.
    """
    session = session_for(y.graph, None, "compute a gradient")
    for target in init_targets or ():
        session.run(target)

    def jacobians(x: TensorLike, shape: Sequence[int], start: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
        if not all(dtype.is_floating or dtype.is_complex for dtype in (x.dtype, y.dtype)):
            raise TypeError(
                f"Gradients are checked for floats and complex numbers, not {x.dtype.name} to {y.dtype.name}."
            )
        point: np.ndarray = np.array(_random(shape, x.dtype) if start is None else start, x.dtype.as_numpy_dtype)

        def run(fetch: Tensor, step: np.ndarray | float = 0, more: FeedDict | None = None) -> np.ndarray:
            return _reals(session.run(fetch, {**(extra_feed_dict or {}), x: point + step, **(more or {})}))

        columns = math.prod(y_shape) * (1 + y.dtype.is_complex)
        symbolic, numeric = np.zeros((2, _reals(point).size, columns), _reals(point).dtype)
        upstream = placeholder(y.dtype.base_dtype, y_shape)
        (gradient,) = gradients(y, x, upstream)
        if gradient is not None:
            dense = convert_to_tensor(gradient)
            if not columns:  # there is nothing to compare, but the gradient must be zeros of the right shape
                found = session.run(dense, {**(extra_feed_dict or {}), x: point, upstream: np.zeros(y_shape)})
                if found.shape != point.shape or found.any():
                    raise ValueError(
                        f"The gradient of an empty tensor must be zeros of shape {point.shape}, not {found!r}."
                    )
            for column in range(columns):
                symbolic[:, column] = run(dense, more={upstream: _unit(y_shape, column, y.dtype)})
        for row in range(len(numeric)):
            step = delta * _unit(point.shape, row, x.dtype)
            numeric[row] = (run(y, step).astype(float) - run(y, -step)) / (2 * delta)
        return symbolic, numeric

    if not isinstance(x, list):
        return jacobians(x, x_shape, x_init_value)
    starts = [None] * len(x) if x_init_value is None else x_init_value
    return [jacobians(*each) for each in zip(x, x_shape, starts, strict=True)]


def compute_gradient_error(
    x: TensorLike | list[TensorLike],
    x_shape: Sequence[Any],
    y: Tensor,
    y_shape: Sequence[int],
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Iterable[Runnable] | None = None,
    extra_feed_dict: FeedDict | None = None,
) -> np.float64:
    """The largest difference between the Jacobians of `compute_gradient`."""
    found = compute_gradient(x, x_shape, y, y_shape, x_init_value, delta, init_targets, extra_feed_dict)
    pairs = found if isinstance(x, list) else [found]
    return np.float64(np.max([np.abs(symbolic - numeric).astype(float).max(initial=0) for symbolic, numeric in pairs]))


def _random(shape: Sequence[int], dtype: DType) -> np.ndarray:
    real = np.random.random_sample(shape)
    return real + 1j * np.random.random_sample(shape) if dtype.is_complex else real


def _reals(values: ArrayLike) -> np.ndarray:
    flat = np.ravel(values)
    return np.ascontiguousarray(flat).view(flat.real.dtype)


def _unit(shape: Sequence[int], index: int, dtype: DType) -> np.ndarray:
    """Zeros, but for a one at a place of `_reals`."""
    reals = np.eye(1, math.prod(shape) * (1 + dtype.is_complex), index)
    return (reals.view(complex) if dtype.is_complex else reals).reshape(shape)
