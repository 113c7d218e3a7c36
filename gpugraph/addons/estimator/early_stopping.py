"""Hooks that stop training for what the evaluations so far have shown."""

from __future__ import annotations

import logging
import operator
from collections.abc import Callable

from gpugraph.addons.estimator.estimator import Estimator
from gpugraph.addons.estimator.results import read_eval_metrics
from gpugraph.framework import dtypes
from gpugraph.ops.state.assignments import assign
from gpugraph.training.monitored.hooks import GlobalStepHook, SecondOrStepTimer
from gpugraph.training.monitored.session_run_hook import SessionRunContext, SessionRunHook, SessionRunValues
from gpugraph.variables.initializers import Constant
from gpugraph.variables.scope import AUTO_REUSE, variable_scope
from gpugraph.variables.sharing import get_variable

History = list[tuple[int, float]]  # a metric's value at each step that was evaluated
Comparison = Callable[[float, float], bool]

_log = logging.getLogger("tensorflow")


class _StopIf(GlobalStepHook):
    def __init__(self, should_stop: Callable[[], bool], timer: SecondOrStepTimer) -> None:
        self._should_stop = should_stop
        self._timer = timer

    def begin(self) -> None:
        super().begin()
        # TensorFlow tells its other workers through this variable, and cannot resume from a checkpoint without it.
        with variable_scope("signal_early_stopping", reuse=AUTO_REUSE):
            flag = get_variable("STOP", [], dtypes.bool, Constant(False), trainable=False)
        self._raise_flag = assign(flag, True)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = run_values.results
        if self._timer.should_trigger_for_step(step):
            self._timer.update_last_triggered_step(step)
            if self._should_stop():
                _log.info("Stopping early, at step %d.", step)
                run_context.session.run(self._raise_flag)
                run_context.request_stop()


def make_early_stopping_hook(
    estimator: Estimator,
    should_stop_fn: Callable[[], bool],
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> SessionRunHook:
    """A hook that asks `should_stop_fn()` now and then. To count in steps, also pass `run_every_secs=None`."""
    if not isinstance(estimator, Estimator):
        raise TypeError(f"estimator must be a tf.estimator.Estimator, not {estimator!r}.")
    if (run_every_secs is None) == (run_every_steps is None):
        raise ValueError("Exactly one of run_every_secs and run_every_steps must be None.")
    return _StopIf(should_stop_fn, SecondOrStepTimer(run_every_secs, run_every_steps))


def stop_if_higher_hook(
    estimator: Estimator,
    metric_name: str,
    threshold: float,
    eval_dir: str | None = None,
    min_steps: int = 0,
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> SessionRunHook:
    """A hook that stops training once an evaluation from `min_steps` on has had the metric above `threshold`."""

    def should_stop() -> bool:
        return any(value > threshold for _, value in _history(estimator, metric_name, eval_dir, min_steps))

    return make_early_stopping_hook(estimator, should_stop, run_every_secs, run_every_steps)


def stop_if_lower_hook(
    estimator: Estimator,
    metric_name: str,
    threshold: float,
    eval_dir: str | None = None,
    min_steps: int = 0,
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> SessionRunHook:
    """A hook that stops training once an evaluation from `min_steps` on has had the metric below `threshold`."""

    def should_stop() -> bool:
        return any(value < threshold for _, value in _history(estimator, metric_name, eval_dir, min_steps))

    return make_early_stopping_hook(estimator, should_stop, run_every_secs, run_every_steps)


def stop_if_no_increase_hook(
    estimator: Estimator,
    metric_name: str,
    max_steps_without_increase: int,
    eval_dir: str | None = None,
    min_steps: int = 0,
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> SessionRunHook:
    """A hook that stops training once the metric has had no new high for so many steps, from `min_steps` on."""

    def should_stop() -> bool:
        history = _history(estimator, metric_name, eval_dir, min_steps)
        return _has_stalled(history, operator.gt, max_steps_without_increase)

    return make_early_stopping_hook(estimator, should_stop, run_every_secs, run_every_steps)


def stop_if_no_decrease_hook(
    estimator: Estimator,
    metric_name: str,
    max_steps_without_decrease: int,
    eval_dir: str | None = None,
    min_steps: int = 0,
    run_every_secs: float | None = 60,
    run_every_steps: int | None = None,
) -> SessionRunHook:
    """A hook that stops training once the metric has had no new low for so many steps, from `min_steps` on."""

    def should_stop() -> bool:
        history = _history(estimator, metric_name, eval_dir, min_steps)
        return _has_stalled(history, operator.lt, max_steps_without_decrease)

    return make_early_stopping_hook(estimator, should_stop, run_every_secs, run_every_steps)


def _history(estimator: Estimator, metric: str, eval_dir: str | None, min_steps: int) -> History:
    results = read_eval_metrics(eval_dir or estimator.eval_dir())
    for step, metrics in results.items():
        if step >= min_steps and metric not in metrics:
            raise KeyError(f"The evaluation at step {step} has no metric {metric!r}, only {sorted(metrics)}.")
    return [(step, metrics[metric]) for step, metrics in results.items() if step >= min_steps]


def _has_stalled(history: History, is_better: Comparison, patience: int) -> bool:
    if not history:
        return False
    best_step, best = history[0]
    for step, value in history:
        if is_better(value, best):
            best_step, best = step, value
        if step - best_step >= patience:
            return True
    return False
