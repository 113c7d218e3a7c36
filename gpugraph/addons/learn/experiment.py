"""Experiment and `learn_runner`, which came before `tf.estimator.train_and_evaluate`."""

from __future__ import annotations

import functools
import os
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gpugraph.addons.estimator import estimator as core
from gpugraph.addons.estimator.config import RunConfig
from gpugraph.addons.estimator.tasks import is_distributed, start_delay_secs, start_server
from gpugraph.addons.estimator.types import EvalResult, Hooks, InputFn, Params, call_with_declared
from gpugraph.addons.learn.estimator import Estimator, MetricSpec
from gpugraph.addons.learn.export_strategies import ExportStrategy
from gpugraph.addons.learn.monitors import Monitors, replace_monitors_with_hooks
from gpugraph.formats.errors import FilePath
from gpugraph.session.session import Session
from gpugraph.training.monitored.hooks import SecondOrStepTimer
from gpugraph.training.monitored.saving_hooks import CheckpointSaverListener
from gpugraph.training.saving.checkpoint_files import checkpoints_iterator, latest_checkpoint

# Is given the last results, at first None, and may take `checkpoint_path`. Says whether to go on.
Predicate = Callable[..., bool]


class _EvaluateOnSave(CheckpointSaverListener):
    def __init__(self, evaluate: Callable[[], object], every_steps: int) -> None:
        self._evaluate = evaluate
        self._timer = SecondOrStepTimer(every_steps=every_steps)

    def after_save(self, session: Session, global_step_value: int) -> None:
        if self._timer.should_trigger_for_step(global_step_value):
            _, steps = self._timer.update_last_triggered_step(global_step_value)
            if steps:  # the first checkpoint is written before any step
                self._evaluate()


class Experiment:
    """An Estimator of either kind, its inputs and its numbers of steps. Each public method is a schedule to run.

    In a cluster, workers join after a time: `delay_workers_by_global_step` has no effect.
    """

    def __init__(
        self,
        estimator: core.Estimator | Estimator,
        train_input_fn: InputFn,
        eval_input_fn: InputFn,
        eval_metrics: Mapping[str, MetricSpec] | None = None,
        train_steps: int | None = None,
        eval_steps: int | None = 100,
        train_monitors: Monitors = None,
        eval_hooks: Hooks = None,
        local_eval_frequency: int | None = None,
        eval_delay_secs: float = 120,
        continuous_eval_throttle_secs: float = 60,
        min_eval_frequency: int | None = None,
        delay_workers_by_global_step: bool = False,
        export_strategies: ExportStrategy | Iterable[ExportStrategy] | None = None,
        train_steps_per_iteration: int | None = None,
        checkpoint_and_export: bool = False,
        saving_listeners: Iterable[CheckpointSaverListener] | None = None,
        check_interval_secs: float = 5,
    ) -> None:
        if not isinstance(estimator, core.Estimator | Estimator):
            raise ValueError(f"estimator must be an Estimator of tf.estimator or of contrib.learn, not {estimator!r}.")
        if eval_metrics and isinstance(estimator, core.Estimator):
            raise ValueError("A tf.estimator.Estimator takes no eval_metrics. Use tf.estimator.add_metrics.")
        strategies = [export_strategies] if isinstance(export_strategies, ExportStrategy) else export_strategies
        self._export_strategies = list(strategies or ())
        if not all(isinstance(each, ExportStrategy) for each in self._export_strategies):
            raise ValueError(f"export_strategies must be ExportStrategy objects, not {export_strategies!r}.")
        self._exports_each_evaluation = checkpoint_and_export
        self.estimator = estimator
        self.eval_metrics = eval_metrics
        self.train_steps = train_steps
        self.eval_steps = eval_steps
        self._train_input_fn = train_input_fn
        self._eval_input_fn = eval_input_fn
        self._train_hooks = list(train_monitors or ())
        self._eval_hooks = list(eval_hooks or ())
        self._local_eval_frequency = local_eval_frequency
        self._min_eval_frequency = 1 if min_eval_frequency is None else min_eval_frequency
        self._eval_delay_secs = eval_delay_secs
        self._throttle_secs = continuous_eval_throttle_secs
        self._steps_per_iteration = train_steps_per_iteration
        self._listeners = list(saving_listeners or ())

    def extend_train_hooks(self, additional_hooks: Monitors) -> None:
        """Add hooks to those of training."""
        self._train_hooks.extend(additional_hooks or ())

    def train(self, delay_secs: float | None = None) -> core.Estimator | Estimator:
        """Train up to `train_steps`."""
        time.sleep(start_delay_secs(self.estimator.config) if delay_secs is None else delay_secs)
        self._train(None, self.train_steps)
        return self.estimator

    def run_std_server(self) -> None:
        """Serve as the task that TF_CONFIG names, for ever."""
        start_server(self.estimator.config).join()

    def evaluate(self, delay_secs: float | None = None, name: str | None = None) -> EvalResult:
        """Evaluate the newest checkpoint, by default after `eval_delay_secs`."""
        time.sleep(self._eval_delay_secs if delay_secs is None else delay_secs)
        return self._evaluate(name or "one_pass", self.eval_steps)

    def train_and_evaluate(self) -> tuple[EvalResult, list[bytes]]:
        """Train, evaluating checkpoints that are at least `min_eval_frequency` steps apart, and export the last."""
        return self._train_and_evaluate(self._min_eval_frequency)

    def local_run(self) -> tuple[EvalResult, list[bytes]]:
        """`train_and_evaluate`, with `local_eval_frequency`."""
        return self._train_and_evaluate(self._local_eval_frequency)

    def continuous_train_and_eval(
        self, continuous_eval_predicate_fn: Predicate | None = None
    ) -> tuple[EvalResult | None, list[bytes]]:
        """Alternate `train_steps_per_iteration` steps (by default a tenth of all) with an evaluation, and export."""
        steps = self._steps_per_iteration or (max(self.train_steps // 10, 1) if self.train_steps else 1000)
        result = None
        while not self._has_finished() and self._goes_on(continuous_eval_predicate_fn, result):
            self._train(steps, None)
            result = self._evaluate("one_pass", self.eval_steps)
        return result, self._export(result)

    def continuous_eval(
        self,
        delay_secs: float | None = None,
        throttle_delay_secs: float | None = None,
        evaluate_checkpoint_only_once: bool = True,
        continuous_eval_predicate_fn: Predicate | None = None,
        name: str = "continuous",
    ) -> None:
        """Evaluate and export each checkpoint that another process writes, until one has reached `train_steps`."""
        if not evaluate_checkpoint_only_once:
            raise NotImplementedError("Each checkpoint is evaluated once: leave evaluate_checkpoint_only_once=True.")
        time.sleep(self._eval_delay_secs if delay_secs is None else delay_secs)
        interval = self._throttle_secs if throttle_delay_secs is None else throttle_delay_secs
        checkpoints = checkpoints_iterator(self.estimator.model_dir, interval)
        result = None
        while self._goes_on(continuous_eval_predicate_fn, result):
            checkpoint = next(checkpoints)
            result = self._evaluate(name, self.eval_steps, checkpoint)
            self._export(result, checkpoint)
            if self.train_steps and result["global_step"] >= self.train_steps:
                return

    def test(self) -> EvalResult:
        """Train for one step, evaluate for one, and export."""
        self._train(1, None)
        result = self._evaluate("one_pass", 1)
        self._export(result)
        return result

    def _train_and_evaluate(self, frequency: int | None) -> tuple[EvalResult, list[bytes]]:
        def evaluate() -> None:
            result = self._evaluate(None, self.eval_steps)
            if self._exports_each_evaluation:
                self._export(result)

        self._train(None, self.train_steps, [_EvaluateOnSave(evaluate, frequency)] if frequency else [])
        result = self._evaluate(None, self.eval_steps)
        return result, self._export(result)

    def _export(self, result: EvalResult | None, checkpoint: str | None = None) -> list[bytes]:
        base = os.path.join(self.estimator.model_dir, "export")
        return [
            each.export(self.estimator, os.path.join(base, each.name), checkpoint, result)
            for each in self._export_strategies
        ]

    def _train(self, steps: int | None, max_steps: int | None, more: Iterable[CheckpointSaverListener] = ()) -> None:
        if is_distributed(self.estimator.config):
            start_server(self.estimator.config)
        trainer = self.estimator._core if isinstance(self.estimator, Estimator) else self.estimator
        hooks = replace_monitors_with_hooks(self._train_hooks, self.estimator)
        trainer.train(self._train_input_fn, hooks, steps, max_steps, [*self._listeners, *more])

    def _evaluate(self, name: str | None, steps: int | None, checkpoint: str | None = None) -> EvalResult:
        options: dict[str, Any] = {"steps": steps, "name": name, "checkpoint_path": checkpoint}
        options |= {"metrics": self.eval_metrics} if self.eval_metrics else {}
        return self.estimator.evaluate(input_fn=self._eval_input_fn, hooks=self._eval_hooks, **options)

    def _has_finished(self) -> bool:
        return self.train_steps is not None and core.saved_global_step(self.estimator.model_dir) >= self.train_steps

    def _goes_on(self, predicate: Predicate | None, result: EvalResult | None) -> bool:
        if predicate is None:
            return True
        checkpoint = latest_checkpoint(self.estimator.model_dir) if result else None
        return call_with_declared(functools.partial(predicate, result), checkpoint_path=checkpoint)


def run(
    experiment_fn: Callable[..., Experiment],
    output_dir: FilePath | None = None,
    schedule: str | None = None,
    run_config: RunConfig | None = None,
    hparams: Params | None = None,
) -> Any:
    """Make an Experiment with `experiment_fn(output_dir)` or `experiment_fn(run_config, hparams)`, and run it.

    `schedule` names its method; by default `train_and_evaluate`, or what suits a cluster's worker or server.
    """
    if (output_dir is None) == (run_config is None) or (run_config is None and hparams is not None):
        raise ValueError("Give either output_dir, or run_config with any hparams.")
    experiment = experiment_fn(output_dir) if run_config is None else experiment_fn(run_config, hparams)
    if not isinstance(experiment, Experiment):
        raise TypeError(f"experiment_fn must return an Experiment, but it returned {experiment!r}.")
    config = experiment.estimator.config
    if not schedule and is_distributed(config):
        schedule = {"ps": "run_std_server", "worker": "train"}.get(config.task_type or "")
    method = getattr(experiment, schedule or "train_and_evaluate", None)
    if not callable(method):
        raise ValueError(f"The schedule {schedule!r} is no method of the Experiment.")
    return method()
