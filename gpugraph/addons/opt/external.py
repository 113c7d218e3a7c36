"""Minimizing a loss with an optimizer that works on NumPy vectors, such as SciPy's."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpugraph.autodiff.gradients import gradients
from gpugraph.framework.defaults import SessionLike, session_for
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import FeedDict
from gpugraph.ops.array.core import placeholder
from gpugraph.ops.array.filling import zeros_like
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.shapes import reshape
from gpugraph.variables.collections import trainable_variables
from gpugraph.variables.variable import ResourceVariable, Variable

# From all the variables' values, as one vector, to a list with the values of some tensors.
Evaluator = Callable[[np.ndarray], list[Any]]

_log = logging.getLogger("tensorflow")


class ExternalOptimizerInterface:
    """Presents the variables as one vector to a subclass's `_minimize`.

    `equalities` are scalars to hold at zero, and `inequalities` scalars to keep from being negative. `var_to_bounds`
    has a (lower, upper) pair for some variables, each of which is broadcast. Private names are TF's, for subclasses.
    """

    def __init__(
        self,
        loss: Tensor,
        var_list: Sequence[Variable] | None = None,
        equalities: Sequence[Tensor] | None = None,
        inequalities: Sequence[Tensor] | None = None,
        var_to_bounds: Mapping[Variable, tuple[ArrayLike, ArrayLike]] | None = None,
        **optimizer_kwargs: Any,
    ) -> None:
        self.optimizer_kwargs = optimizer_kwargs
        self._loss = loss
        self._equalities = list(equalities or ())
        self._inequalities = list(inequalities or ())
        self._vars = trainable_variables() if var_list is None else list(var_list)
        if not self._vars:
            raise ValueError("No variables to optimize.")
        self._shapes = [var.shape.as_list() for var in self._vars]
        edges = accumulate(map(math.prod, self._shapes), initial=0)
        self._packing_slices = [slice(start, stop) for start, stop in pairwise(edges)]
        self._packed_bounds = None if var_to_bounds is None else self._bounds(var_to_bounds)
        self._update_placeholders = [placeholder(var.dtype.base_dtype) for var in self._vars]
        self._var_updates = [
            var.assign(reshape(new, sizes))
            for var, new, sizes in zip(self._vars, self._update_placeholders, self._shapes, strict=True)
        ]
        grads = [self._gradients(each) for each in (loss, *self._equalities, *self._inequalities)]
        self._packed_var = self._pack(self._vars)
        self._packed_loss_grad, *others = map(self._pack, grads)
        self._packed_equality_grads = others[: len(self._equalities)]
        self._packed_inequality_grads = others[len(self._equalities) :]

    def minimize(
        self,
        session: SessionLike | None = None,
        feed_dict: FeedDict | None = None,
        fetches: Sequence[Any] | None = None,
        step_callback: Callable[[np.ndarray], object] | None = None,
        loss_callback: Callable[..., object] | None = None,
        **run_kwargs: Any,
    ) -> None:
        """Run the whole optimization, and leave the result in the variables.

        `step_callback` gets the vector after each step, and `loss_callback` the `fetches` at each evaluation.
        """
        session = session or session_for(self._loss.graph, None, "minimize")
        feeds = feed_dict or {}

        def each_of(tensors: Sequence[Tensor]) -> list[Evaluator]:
            return [self._make_eval_func([tensor], session, feeds, fetches) for tensor in tensors]

        best = self._minimize(
            initial_val=session.run(self._packed_var),
            loss_grad_func=self._make_eval_func(
                [self._loss, self._packed_loss_grad], session, feeds, fetches, loss_callback
            ),
            equality_funcs=each_of(self._equalities),
            equality_grad_funcs=each_of(self._packed_equality_grads),
            inequality_funcs=each_of(self._inequalities),
            inequality_grad_funcs=each_of(self._packed_inequality_grads),
            packed_bounds=self._packed_bounds,
            step_callback=step_callback or (lambda vector: None),
            optimizer_kwargs=self.optimizer_kwargs,
        )
        session.run(self._var_updates, self._unpacked(best, self._update_placeholders), **run_kwargs)

    def _minimize(self, initial_val: np.ndarray, **problem: Any) -> np.ndarray:
        """The best vector."""
        raise NotImplementedError(f"{type(self).__name__} must define _minimize.")

    def _make_eval_func(
        self,
        tensors: Sequence[Tensor],
        session: SessionLike,
        feed_dict: FeedDict,
        fetches: Sequence[Any] | None,
        callback: Callable[..., object] | None = None,
    ) -> Evaluator:
        # Each use of a resource variable is a read of its own, so it cannot be fed.
        must_assign = any(isinstance(var, ResourceVariable) for var in self._vars)

        def evaluate(vector: np.ndarray) -> list[np.ndarray]:
            feeds = dict(feed_dict)
            if must_assign:
                session.run(self._var_updates, self._unpacked(vector, self._update_placeholders))
            else:
                feeds = self._unpacked(vector, self._vars) | feeds
            results, extras = session.run([list(tensors), list(fetches or ())], feeds)
            if callback is not None:
                callback(*extras)
            return results

        return evaluate

    def _unpacked(self, vector: np.ndarray, keys: Sequence[TensorLike]) -> dict[TensorLike, np.ndarray]:
        parts = zip(keys, self._packing_slices, self._shapes, strict=True)
        return {key: vector[part].reshape(sizes) for key, part, sizes in parts}

    def _bounds(self, var_to_bounds: Mapping[Variable, tuple[ArrayLike, ArrayLike]]) -> list[tuple[float, float]]:
        pairs: list[tuple[float, float]] = []
        for var, sizes in zip(self._vars, self._shapes, strict=True):
            lower, upper = (np.broadcast_to(each, sizes).flat for each in var_to_bounds.get(var, (-np.inf, np.inf)))
            pairs += zip(lower, upper, strict=True)
        return pairs

    def _gradients(self, tensor: Tensor) -> list[Any]:
        pairs = zip(gradients(tensor, self._vars), self._vars, strict=True)
        return [zeros_like(var) if grad is None else grad for grad, var in pairs]

    @classmethod
    def _pack(cls, tensors: Sequence[TensorLike]) -> Tensor:
        flat = [reshape(tensor, [-1]) for tensor in tensors]
        return flat[0] if len(flat) == 1 else concat(flat, 0)


class ScipyOptimizerInterface(ExternalOptimizerInterface):
    """Uses `scipy.optimize.minimize`, which gets the other keywords; `method` is L-BFGS-B by default."""

    _DEFAULT_METHOD = "L-BFGS-B"

    def _minimize(  # type: ignore[override]
        self,
        initial_val: np.ndarray,
        loss_grad_func: Evaluator,
        equality_funcs: Sequence[Evaluator],
        equality_grad_funcs: Sequence[Evaluator],
        inequality_funcs: Sequence[Evaluator],
        inequality_grad_funcs: Sequence[Evaluator],
        packed_bounds: Sequence[tuple[float, float]] | None,
        step_callback: Callable[[np.ndarray], object],
        optimizer_kwargs: Mapping[str, Any],
    ) -> np.ndarray:
        try:
            import scipy.optimize
        except ImportError:
            raise ImportError('ScipyOptimizerInterface needs SciPy: pip install "gpugraph[scipy]"') from None

        def objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = loss_grad_func(vector)
            return float(np.asarray(loss).item()), gradient.astype(np.float64)

        def constraints(kind: str, values: Sequence[Evaluator], slopes: Sequence[Evaluator]) -> list[dict[str, object]]:
            pairs = zip(map(_in_float64, values), map(_in_float64, slopes), strict=True)
            return [{"type": kind, "fun": value, "jac": slope} for value, slope in pairs]

        ours = {
            "jac": True,
            "callback": lambda vector: step_callback(vector),  # SciPy tells callbacks apart by their parameters
            "bounds": packed_bounds,
            "constraints": constraints("eq", equality_funcs, equality_grad_funcs)
            + constraints("ineq", inequality_funcs, inequality_grad_funcs),
        }
        if taken := sorted(ours.keys() & optimizer_kwargs.keys()):
            raise ValueError(f"The interface sets {taken} itself. Give bounds as `var_to_bounds`.")
        options = {"method": self._DEFAULT_METHOD, **optimizer_kwargs, **ours}
        # Today's SciPy would keep its iterates in the float32 of the start; that of TF's day used float64.
        result = scipy.optimize.minimize(objective, initial_val.astype(np.float64), **options)
        _log.info("Optimization ended with the loss %s: %s", result.fun, result.message)
        return result.x


def _in_float64(evaluate: Evaluator) -> Callable[[np.ndarray], np.ndarray]:
    return lambda vector: np.asarray(evaluate(vector)[0], np.float64)
