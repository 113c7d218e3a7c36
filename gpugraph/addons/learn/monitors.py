"""The monitors of `contrib.learn`, which came before SessionRunHook. They count the first step as 1."""

from __future__ import annotations

import logging
import math
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from gpugraph.addons.estimator import estimator as core
from gpugraph.addons.estimator.types import Data, EvalResult, Hooks, InputFn, call_with_declared
from gpugraph.formats.errors import FilePath
from gpugraph.framework import nest
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import get_collection
from gpugraph.framework.tensor import TensorLike
from gpugraph.session.session import Session
from gpugraph.summaries.events import FileWriter, FileWriterCache
from gpugraph.training.monitored.coordinator import Coordinator
from gpugraph.training.monitored.hooks import GlobalStepHook, NanLossDuringTrainingError, SecondOrStepTimer
from gpugraph.training.monitored.saving_hooks import record_rate
from gpugraph.training.monitored.scaffold import Scaffold
from gpugraph.training.monitored.session_run_hook import (
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)
from gpugraph.training.saving.checkpoint_files import latest_checkpoint

if TYPE_CHECKING:
    from gpugraph.addons.learn.estimator import Estimator, MetricSpec

# A tensor or its name, and the values of those that a monitor asked for.
Request: TypeAlias = TensorLike | str
Outputs: TypeAlias = Mapping[Request, Any]
Monitors: TypeAlias = "Iterable[BaseMonitor | SessionRunHook] | None"

_log = logging.getLogger("tensorflow")


class BaseMonitor:
    """Is told of each step of training. Override any of the methods."""

    _estimator: core.Estimator | Estimator

    @property
    def run_on_all_workers(self) -> bool:
        """Whether other tasks than the chief run it."""
        return False

    def set_estimator(self, estimator: core.Estimator | Estimator) -> None:
        """Called with the Estimator that is about to train."""
        self._estimator = estimator

    def begin(self, max_steps: int | None = None) -> None:
        """Called once, while the graph can still be changed."""

    def end(self, session: Session | None = None) -> None:
        """Called after the last step."""

    def epoch_begin(self, epoch: int) -> None:
        """An Estimator knows no epochs, and does not call this."""

    def epoch_end(self, epoch: int) -> None:
        """An Estimator knows no epochs, and does not call this."""

    def step_begin(self, step: int) -> Sequence[Request]:
        """Returns what to fetch with the step."""
        return []

    def step_end(self, step: int, output: Outputs) -> bool:
        """Is given what was fetched. Returns True to stop training."""
        return False

    def post_step(self, step: int, session: Session | None) -> None:
        """Called after every monitor's `step_end`."""


class EveryN(BaseMonitor):
    """Calls its `every_n_` methods in the first `first_n_steps` steps, and then every `every_n_steps` steps."""

    def __init__(self, every_n_steps: int = 100, first_n_steps: int = 1) -> None:
        self._every_n_steps = every_n_steps
        self._first_n_steps = first_n_steps
        self._last_due_step = 0
        self._last_step = 0

    def every_n_step_begin(self, step: int) -> Sequence[Request]:
        """As `step_begin`."""
        return []

    def every_n_step_end(self, step: int, outputs: Outputs) -> bool:
        """As `step_end`."""
        return False

    def every_n_post_step(self, step: int, session: Session | None) -> None:
        """As `post_step`. It is also called for the last step."""

    def step_begin(self, step: int) -> Sequence[Request]:
        if self._first_n_steps < step < self._last_due_step + self._every_n_steps:
            return []
        self._last_due_step = step
        return self.every_n_step_begin(step)

    def step_end(self, step: int, output: Outputs) -> bool:
        return step == self._last_due_step and self.every_n_step_end(step, output)

    def post_step(self, step: int, session: Session | None) -> None:
        self._last_step = step
        if step == self._last_due_step:
            self.every_n_post_step(step, session)

    def end(self, session: Session | None = None) -> None:
        if self._last_step != self._last_due_step:
            self.every_n_post_step(self._last_step, session)


class StopAtStep(BaseMonitor):
    """Stops after `num_steps` steps, or at `last_step`."""

    def __init__(self, num_steps: int | None = None, last_step: int | None = None) -> None:
        if (num_steps is None) == (last_step is None):
            raise ValueError("Give exactly one of num_steps and last_step.")
        self._num_steps = num_steps or 0
        self._last_step = last_step

    @property
    def run_on_all_workers(self) -> bool:
        return True

    def step_end(self, step: int, output: Outputs) -> bool:
        if self._last_step is None:
            self._last_step = step + self._num_steps - 1
        return step >= self._last_step


class PrintTensor(EveryN):
    """Logs tensors: a list, or a dict from labels to tensors or names."""

    def __init__(
        self, tensor_names: Mapping[str, Request] | Iterable[Request], every_n: int = 100, first_n: int = 1
    ) -> None:
        super().__init__(every_n, first_n)
        labelled = tensor_names if isinstance(tensor_names, Mapping) else {each: each for each in tensor_names}
        self._tensors: Mapping[Any, Request] = labelled

    def every_n_step_begin(self, step: int) -> Sequence[Request]:
        return list(self._tensors.values())

    def every_n_step_end(self, step: int, outputs: Outputs) -> bool:
        _log.info("Step %d: %s", step, ", ".join(f"{key} = {outputs[each]!s}" for key, each in self._tensors.items()))
        return False


class LoggingTrainable(PrintTensor):
    """Logs the trainable variables whose names begin with `scope`."""

    def __init__(self, scope: str | None = None, every_n: int = 100, first_n: int = 1) -> None:
        super().__init__([], every_n, first_n)
        self._scope = scope

    def begin(self, max_steps: int | None = None) -> None:
        self._tensors = {each.name: each for each in get_collection(GraphKeys.TRAINABLE_VARIABLES, self._scope)}


class CaptureVariable(EveryN):
    """Keeps the values of a tensor in `values`, by step."""

    def __init__(self, var_name: Request, every_n: int = 100, first_n: int = 1) -> None:
        super().__init__(every_n, first_n)
        self._request = var_name
        self.values: dict[int, Any] = {}

    def every_n_step_begin(self, step: int) -> Sequence[Request]:
        return [self._request]

    def every_n_step_end(self, step: int, outputs: Outputs) -> bool:
        self.values[step] = outputs[self._request]
        return False


class NanLoss(EveryN):
    """When the loss is NaN, raises an error or, without `fail_on_nan_loss`, only stops."""

    def __init__(self, loss_tensor: Request, every_n_steps: int = 100, fail_on_nan_loss: bool = True) -> None:
        super().__init__(every_n_steps)
        self._loss = loss_tensor
        self._fails = fail_on_nan_loss

    def every_n_step_begin(self, step: int) -> Sequence[Request]:
        return [self._loss]

    def every_n_step_end(self, step: int, outputs: Outputs) -> bool:
        is_nan = bool(np.isnan(outputs[self._loss]).any())
        if is_nan and self._fails:
            raise NanLossDuringTrainingError
        return is_nan


class _Writing(EveryN):
    """Writes to `summary_writer`, or else into `output_dir`, or else into the model directory."""

    def __init__(self, every_n_steps: int, output_dir: FilePath | None, summary_writer: FileWriter | None) -> None:
        super().__init__(every_n_steps)
        self._output_dir = output_dir
        self._given_writer = summary_writer

    @property
    def _writer(self) -> FileWriter:
        return self._given_writer or FileWriterCache.get(os.fsdecode(self._output_dir or self._estimator.model_dir))

    def end(self, session: Session | None = None) -> None:
        super().end(session)
        self._writer.flush()


class SummarySaver(_Writing):
    """Writes `summary_op`, or else the Scaffold's."""

    def __init__(
        self,
        summary_op: Request | None,
        save_steps: int = 100,
        output_dir: FilePath | None = None,
        summary_writer: FileWriter | None = None,
        scaffold: Scaffold | None = None,
    ) -> None:
        super().__init__(save_steps, output_dir, summary_writer)
        self._summary_op = summary_op
        self._scaffold = scaffold

    def every_n_step_begin(self, step: int) -> Sequence[Request]:
        summary = self._scaffold.summary_op if self._summary_op is None and self._scaffold else self._summary_op
        return [] if summary is None else nest.flatten(summary)

    def every_n_step_end(self, step: int, outputs: Outputs) -> bool:
        for summary in outputs.values():
            self._writer.add_summary(summary, step)
        return False


class StepCounter(_Writing):
    """Logs the steps per second, and writes them as the summary `global_step/sec`."""

    def __init__(
        self, every_n_steps: int = 100, output_dir: FilePath | None = None, summary_writer: FileWriter | None = None
    ) -> None:
        super().__init__(every_n_steps, output_dir, summary_writer)
        self._timer = SecondOrStepTimer(every_steps=every_n_steps)

    def every_n_step_end(self, step: int, outputs: Outputs) -> bool:
        seconds, steps = self._timer.update_last_triggered_step(step)
        if seconds and steps:
            record_rate(self._writer, "global_step/sec", steps / seconds, step)
        return False


class ValidationMonitor(EveryN):
    """Evaluates the newest checkpoint if it has not yet, at most once in `check_interval_secs`.

    It stops training when a metric has not improved for `early_stopping_rounds` steps.
    """

    def __init__(
        self,
        x: Data | None = None,
        y: Data | None = None,
        input_fn: InputFn | None = None,
        batch_size: int | None = None,
        eval_steps: int | None = None,
        every_n_steps: int = 100,
        metrics: Mapping[str, MetricSpec] | None = None,
        hooks: Hooks = None,
        early_stopping_rounds: int | None = None,
        early_stopping_metric: str = "loss",
        early_stopping_metric_minimize: bool = True,
        name: str | None = None,
        check_interval_secs: float = 5,
    ) -> None:
        if x is None and input_fn is None:
            raise ValueError("A ValidationMonitor needs x or input_fn.")
        super().__init__(every_n_steps, first_n_steps=0)
        older = {"x": x, "y": y, "batch_size": batch_size, "metrics": metrics}
        self._older_options: dict[str, Any] = {key: value for key, value in older.items() if value is not None}
        self._options: dict[str, Any] = {"input_fn": input_fn, "steps": eval_steps, "hooks": hooks, "name": name}
        self.early_stopping_rounds = early_stopping_rounds
        self.early_stopping_metric = early_stopping_metric
        self._sign = 1 if early_stopping_metric_minimize else -1
        self._interval = check_interval_secs
        self._checked_at = -math.inf
        self._evaluated: str | None = None
        self.early_stopped = False
        self.best_step: int | None = None
        self.best_value: float | None = None
        self.best_metrics: EvalResult | None = None

    def set_estimator(self, estimator: core.Estimator | Estimator) -> None:
        if isinstance(estimator, core.Estimator) and self._older_options:
            raise ValueError(f"A tf.estimator.Estimator cannot be evaluated with {list(self._older_options)}.")
        super().set_estimator(estimator)

    def every_n_step_end(self, step: int, outputs: Outputs) -> bool:
        if time.monotonic() < self._checked_at + self._interval:
            return False
        self._checked_at = time.monotonic()
        checkpoint = latest_checkpoint(self._estimator.model_dir)
        if checkpoint in (None, self._evaluated):
            return False
        self._evaluated = checkpoint
        results = self._estimator.evaluate(**self._options, **self._older_options)
        _log.info("Validation (step %d): %s", step, ", ".join(f"{key} = {value!s}" for key, value in results.items()))
        self.early_stopped = self._has_stalled(step, results)
        return self.early_stopped

    def _has_stalled(self, step: int, results: EvalResult) -> bool:
        if self.early_stopping_rounds is None:
            return False
        metric = self.early_stopping_metric
        if metric not in results:
            raise ValueError(f"early_stopping_metric is {metric!r}, but the metrics are {sorted(results)}.")
        if self.best_step is None or self._sign * (results[metric] - self.best_value) < 0:
            self.best_step, self.best_value, self.best_metrics = step, results[metric], results
        if step - self.best_step < self.early_stopping_rounds:
            return False
        _log.info("Stopping. The best step was %d, with %s = %s.", self.best_step, metric, self.best_value)
        return True


class RunHookAdapterForMonitors(GlobalStepHook):
    """A hook that runs some monitors."""

    def __init__(self, monitors: Iterable[BaseMonitor]) -> None:
        self._monitors = list(monitors)

    def begin(self) -> None:
        super().begin()
        for monitor in self._monitors:
            monitor.begin(max_steps=None)

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        self._step = int(session.run(self._global_step_tensor)) + 1

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        self._requests = [list(monitor.step_begin(self._step) or ()) for monitor in self._monitors]
        return SessionRunArgs((self._global_step_tensor, [list(map(_fetch_for, each)) for each in self._requests]))

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        global_step, fetched = run_values.results
        for monitor, requests, values in zip(self._monitors, self._requests, fetched, strict=True):
            if monitor.step_end(self._step, dict(zip(requests, values, strict=True))):
                run_context.request_stop()
        for monitor in self._monitors:
            monitor.post_step(self._step, run_context.session)
        self._step = int(global_step) + 1

    def end(self, session: Session) -> None:
        for monitor in self._monitors:
            call_with_declared(monitor.end, session=session)


def _fetch_for(request: Request) -> Request:
    """A node's name stands for its first output."""
    return f"{request}:0" if isinstance(request, str) and ":" not in request else request


def replace_monitors_with_hooks(
    monitors_or_hooks: Monitors, estimator: core.Estimator | Estimator
) -> list[SessionRunHook]:
    """The hooks, and one more that runs the monitors."""
    given = list(monitors_or_hooks or ())
    hooks = [each for each in given if not isinstance(each, BaseMonitor)]
    monitors = [each for each in given if isinstance(each, BaseMonitor)]
    monitors = [each for each in monitors if estimator.config.is_chief or each.run_on_all_workers]
    for monitor in monitors:
        monitor.set_estimator(estimator)
    return [*hooks, RunHookAdapterForMonitors(monitors)] if monitors else hooks
