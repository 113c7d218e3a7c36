"""`train_and_evaluate`: trains, and evaluates and exports the checkpoints as they are written."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Iterable
from typing import NamedTuple, Self

from gpugraph.addons.estimator.estimator import Estimator
from gpugraph.addons.estimator.exporters import Exporter
from gpugraph.addons.estimator.tasks import is_distributed, start_delay_secs, start_server
from gpugraph.addons.estimator.types import EvalResult, Hooks, InputFn, check_positive, checked_hooks
from gpugraph.session.session import Session
from gpugraph.training.monitored.hooks import SecondOrStepTimer
from gpugraph.training.monitored.saving_hooks import CheckpointSaverListener
from gpugraph.training.monitored.session_run_hook import SessionRunHook
from gpugraph.training.saving.checkpoint_files import checkpoints_iterator

_log = logging.getLogger("tensorflow")


class _TrainFields(NamedTuple):
    input_fn: InputFn
    max_steps: int | None
    hooks: tuple[SessionRunHook, ...]


class TrainSpec(_TrainFields):
    """The arguments of `Estimator.train`."""

    def __new__(cls, input_fn: InputFn, max_steps: int | None = None, hooks: Hooks = None) -> Self:
        _check_input_fn(input_fn)
        check_positive("max_steps", max_steps)
        return super().__new__(cls, input_fn, max_steps, checked_hooks(hooks))


class _EvalFields(NamedTuple):
    input_fn: InputFn
    steps: int | None
    name: str | None
    hooks: tuple[SessionRunHook, ...]
    exporters: tuple[Exporter, ...]
    start_delay_secs: float
    throttle_secs: float


class EvalSpec(_EvalFields):
    """The arguments of `Estimator.evaluate`, and the exporters. Evaluations are at least `throttle_secs` apart.

    Only a task that is an evaluator waits for `start_delay_secs`.
    """

    def __new__(
        cls,
        input_fn: InputFn,
        steps: int | None = 100,
        name: str | None = None,
        hooks: Hooks = None,
        exporters: Exporter | Iterable[Exporter] | None = None,
        start_delay_secs: float = 120,
        throttle_secs: float = 600,
    ) -> Self:
        _check_input_fn(input_fn)
        check_positive("steps", steps)
        if not isinstance(name, str | None):
            raise TypeError(f"name must be a string or None, not {name!r}.")
        if min(start_delay_secs, throttle_secs) < 0:
            raise ValueError(
                f"start_delay_secs={start_delay_secs} and throttle_secs={throttle_secs} must be 0 or more."
            )
        listed = _checked_exporters(exporters)
        return super().__new__(
            cls, input_fn, steps, name, checked_hooks(hooks), listed, start_delay_secs, throttle_secs
        )


def _check_input_fn(input_fn: InputFn) -> None:
    if not callable(input_fn):
        raise TypeError(f"input_fn must be a function, not {input_fn!r}.")


def _checked_exporters(exporters: Exporter | Iterable[Exporter] | None) -> tuple[Exporter, ...]:
    listed = (exporters,) if isinstance(exporters, Exporter) else tuple(exporters or ())
    if not all(isinstance(each, Exporter) for each in listed):
        raise TypeError(f"exporters must be Exporter objects, not {listed}.")
    names = [each.name for each in listed]
    if not all(name and isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise ValueError(f"Each exporter needs a name of its own, but the names are {names}.")
    return listed


class _Evaluator(CheckpointSaverListener):
    """Evaluates and exports the checkpoints that training writes, as often as the throttle lets it, and the last."""

    def __init__(self, estimator: Estimator, spec: EvalSpec, max_steps: int | None) -> None:
        self._estimator = estimator
        self._spec = spec
        self._max_steps = max_steps
        self._timer = SecondOrStepTimer(every_secs=spec.throttle_secs)
        self._has_trained = False
        self.result: EvalResult | None = None
        self.exports: list[bytes | None] | None = None

    def after_save(self, session: Session, global_step_value: int) -> None:
        if self._has_trained and self._timer.should_trigger_for_step(global_step_value):
            self._evaluate_newest(global_step_value)
        self._has_trained = True  # the first checkpoint is written before any step

    def end(self, session: Session, global_step_value: int) -> None:
        if global_step_value != self._timer.last_triggered_step():
            self._evaluate_newest(global_step_value)

    def evaluate(self, checkpoint: str) -> bool:
        """Evaluate and export a checkpoint, and say whether it is the final one."""
        estimator, spec = self._estimator, self._spec
        self.result = estimator.evaluate(spec.input_fn, spec.steps, spec.hooks, checkpoint, spec.name)
        is_final = bool(self._max_steps and self.result["global_step"] >= self._max_steps)
        base = os.path.join(estimator.model_dir, "export")
        self.exports = [
            each.export(estimator, os.path.join(base, each.name), checkpoint, self.result, is_final)
            for each in spec.exporters
        ]
        return is_final

    def _evaluate_newest(self, step: int) -> None:
        self._timer.update_last_triggered_step(step)
        checkpoint = self._estimator.latest_checkpoint()
        if checkpoint is None:
            raise RuntimeError(f"Training has written no checkpoint to evaluate in {self._estimator.model_dir}.")
        self.evaluate(checkpoint)


def train_and_evaluate(
    estimator: Estimator, train_spec: TrainSpec, eval_spec: EvalSpec
) -> tuple[EvalResult | None, list[bytes | None] | None]:
    """Train, evaluating and exporting on the way. Returns the last metrics and exports, or two Nones if it was done.

    If TF_CONFIG makes this task the evaluator, it follows another process's checkpoints instead, up to `max_steps`.
    In a cluster, a `ps` task serves for ever, a `chief` or a `worker` only trains, and a `master` also evaluates.
    """
    for value, kind in (estimator, Estimator), (train_spec, TrainSpec), (eval_spec, EvalSpec):
        if not isinstance(value, kind):
            raise TypeError(f"train_and_evaluate needs a tf.estimator.{kind.__name__}, not {value!r}.")
    evaluator = _Evaluator(estimator, eval_spec, train_spec.max_steps)
    if estimator.config.task_type == "evaluator":
        _log.info("Evaluation starts in %s seconds.", eval_spec.start_delay_secs)
        time.sleep(eval_spec.start_delay_secs)
        for checkpoint in checkpoints_iterator(estimator.model_dir, eval_spec.throttle_secs):
            if evaluator.evaluate(checkpoint):
                break
        return evaluator.result, evaluator.exports
    config = estimator.config
    if is_distributed(config):
        server = start_server(config)
        if config.task_type == "ps":
            server.join()
        time.sleep(start_delay_secs(config))
    listeners = [evaluator] if config.task_type == "master" or not is_distributed(config) else []
    estimator.train(train_spec.input_fn, train_spec.hooks, None, train_spec.max_steps, listeners)
    return evaluator.result, evaluator.exports
