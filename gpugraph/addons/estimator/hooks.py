"""The training hooks that need to know their Estimator."""

from __future__ import annotations

import os

from gpugraph.addons.estimator.estimator import Estimator
from gpugraph.addons.estimator.results import write_results
from gpugraph.addons.estimator.types import Hooks, InputFn, check_positive, checked_hooks
from gpugraph.addons.evaluation import StopAfterNEvalsHook, evaluate_once
from gpugraph.framework.graph import get_default_graph
from gpugraph.inputs.datasets.saveables import IteratorSaveable
from gpugraph.session.session import Session
from gpugraph.training.monitored.coordinator import Coordinator
from gpugraph.training.monitored.hooks import GlobalStepHook, SecondOrStepTimer, StopAtStepHook
from gpugraph.training.monitored.scaffold import Scaffold
from gpugraph.training.monitored.session_run_hook import (
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)
from gpugraph.training.saving.checkpoint_files import latest_checkpoint
from gpugraph.training.saving.saver import Saver
from gpugraph.variables.collections import global_variables

_INPUT_STATE_FILE = "checkpoint_input"


def make_stop_at_checkpoint_step_hook(
    estimator: Estimator, last_step: int, wait_after_file_check_secs: float = 30
) -> SessionRunHook:
    """A hook that stops at `last_step`. The one process that trains also writes the checkpoint, so it need not wait."""
    return StopAtStepHook(last_step=last_step)


class InMemoryEvaluatorHook(SessionRunHook):
    """Evaluates the live variables, with no checkpoint: at the start, every `every_n_iter` runs and at the end."""

    def __init__(
        self,
        estimator: Estimator,
        input_fn: InputFn,
        steps: int | None = None,
        hooks: Hooks = None,
        name: str | None = None,
        every_n_iter: int = 100,
    ) -> None:
        check_positive("every_n_iter", every_n_iter)
        check_positive("steps", steps)
        self._estimator = estimator
        self._input_fn = input_fn
        self._hooks = [*checked_hooks(hooks), *([StopAfterNEvalsHook(steps)] if steps else [])]
        self._name = name
        self._every_n_iter = every_n_iter

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        self._runs = 0
        self._evaluate(session)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        self._runs += 1
        if self._runs % self._every_n_iter == 0:
            self._evaluate(run_context.session)

    def end(self, session: Session) -> None:
        self._evaluate(session)

    def _evaluate(self, training: Session) -> None:
        with training.graph.as_default():
            trained = {variable.name: variable for variable in global_variables()}

        def load(scaffold: Scaffold, session: Session) -> None:
            for variable in global_variables():
                if variable.name in trained:
                    variable.load(training.run(trained[variable.name]), session)

        estimator = self._estimator
        hooks = list(self._hooks)
        with estimator._new_graph():
            spec, update, values = estimator._build_evaluation(self._input_fn, hooks)
            scaffold = Scaffold(init_fn=load, copy_from_scaffold=spec.scaffold)
            config = estimator.config.session_config
            results = evaluate_once(None, "", scaffold, update, final_ops=values, hooks=hooks, config=config)
            write_results(estimator.eval_dir(self._name), results, None)


class CheckpointInputPipelineHook(GlobalStepHook):
    """Saves the position of each iterator as often as the Estimator writes checkpoints, and resumes from there."""

    def __init__(self, estimator: Estimator) -> None:
        config = estimator.config
        self._model_dir = estimator.model_dir
        self._timer = SecondOrStepTimer(config.save_checkpoints_secs, config.save_checkpoints_steps)

    def begin(self) -> None:
        super().begin()
        ops = [op for op in get_default_graph().get_operations() if op.type in ("IteratorV2", "OneShotIterator")]
        if not ops:
            raise ValueError("CheckpointInputPipelineHook needs an input_fn that uses a tf.data.Dataset.")
        self._saver = Saver([IteratorSaveable(op.outputs[0]) for op in ops], save_relative_paths=True)

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        self._has_resumed = False

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        if not self._has_resumed:  # only now, since a later hook's `after_create_session` starts the iterator
            self._has_resumed = True
            session = run_context.session
            if checkpoint := latest_checkpoint(self._model_dir, _INPUT_STATE_FILE):
                self._saver.restore(session, checkpoint)
            else:
                self._save(session, session.run(self._global_step_tensor))
        return super().before_run(run_context)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._timer.should_trigger_for_step(run_values.results):
            self._save(run_context.session, run_values.results)

    def end(self, session: Session) -> None:
        step = session.run(self._global_step_tensor)
        if self._has_resumed and step != self._timer.last_triggered_step():
            self._save(session, step)

    def _save(self, session: Session, step: int) -> None:
        self._timer.update_last_triggered_step(step)
        self._saver.save(session, os.path.join(self._model_dir, "input.ckpt"), step, _INPUT_STATE_FILE)
