"""The standard hooks that write checkpoints and summaries."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable

from gpugraph.formats import protos
from gpugraph.formats.errors import FilePath
from gpugraph.framework.graph import Graph
from gpugraph.framework.graph_io.graph_util import write_graph
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.tensor import TensorLike
from gpugraph.session.session import Session
from gpugraph.summaries.events import FileWriter, FileWriterCache
from gpugraph.training.monitored.coordinator import Coordinator
from gpugraph.training.monitored.hooks import GlobalStepHook, SecondOrStepTimer
from gpugraph.training.monitored.scaffold import Scaffold
from gpugraph.training.monitored.session_run_hook import SessionRunArgs, SessionRunContext, SessionRunValues
from gpugraph.training.saving.saver import Saver, export_meta_graph

_log = logging.getLogger("tensorflow")


def record_graph(graph: Graph, saver: Saver | None, directory: FilePath | None, writer: FileWriter | None) -> None:
    """Write a graph to `graph.pbtxt` in `directory`, and to a FileWriter. Either may be None."""
    graph_def = graph.as_graph_def(add_shapes=True)
    if directory:
        write_graph(graph_def, os.fsdecode(directory), "graph.pbtxt")
    if writer:
        meta_graph = export_meta_graph(graph_def=graph_def, saver_def=saver.saver_def if saver else None, graph=graph)
        writer.add_graph(graph_def)
        writer.add_meta_graph(meta_graph)


def record_rate(writer: FileWriter | None, tag: str, steps_per_sec: float, step: int) -> None:
    """Log the speed of training, and give it to a FileWriter if there is one."""
    if writer:
        writer.add_summary(protos.Summary(value=[{"tag": tag, "simple_value": steps_per_sec}]), step)
    _log.info("%s: %g", tag, steps_per_sec)


class CheckpointSaverListener:
    """Is told of the checkpoints that a CheckpointSaverHook writes. Override any of the methods."""

    def begin(self) -> None:
        """Called once, while the graph can still be changed."""

    def before_save(self, session: Session, global_step_value: int) -> None:
        """Called before each checkpoint."""

    def after_save(self, session: Session, global_step_value: int) -> bool | None:
        """Called after each checkpoint. Return True to stop training."""
        return None

    def end(self, session: Session, global_step_value: int) -> None:
        """Called after the last checkpoint."""


class CheckpointSaverHook(GlobalStepHook):
    """Writes a checkpoint at the start, every `save_secs` or `save_steps`, and at the end."""

    def __init__(
        self,
        checkpoint_dir: FilePath,
        save_secs: float | None = None,
        save_steps: int | None = None,
        saver: Saver | None = None,
        checkpoint_basename: str = "model.ckpt",
        scaffold: Scaffold | None = None,
        listeners: Iterable[CheckpointSaverListener] | None = None,
    ) -> None:
        _log.info("Create CheckpointSaverHook.")
        if saver is not None and scaffold is not None:
            raise ValueError("Give `saver` or `scaffold`, not both.")
        self._saver = saver
        self._scaffold = scaffold
        self._checkpoint_dir = os.fsdecode(checkpoint_dir)
        self._save_path = os.path.join(self._checkpoint_dir, checkpoint_basename)
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._listeners = list(listeners or ())

    def begin(self) -> None:
        super().begin()
        self._summary_writer = FileWriterCache.get(self._checkpoint_dir)
        for listener in self._listeners:
            listener.begin()

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        record_graph(session.graph, self._saver_of(session.graph), self._checkpoint_dir, self._summary_writer)
        self._save(session, session.run(self._global_step_tensor))

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = run_values.results
        if self._timer.should_trigger_for_step(step) and self._save(run_context.session, step):
            run_context.request_stop()

    def end(self, session: Session) -> None:
        step = session.run(self._global_step_tensor)
        if step != self._timer.last_triggered_step():
            self._save(session, step)
        for listener in self._listeners:
            listener.end(session, step)

    def _save(self, session: Session, step: int) -> bool:
        """Write a checkpoint, and say whether a listener asks to stop."""
        _log.info("Saving checkpoints for %d into %s.", step, self._save_path)
        self._timer.update_last_triggered_step(step)
        for listener in self._listeners:
            listener.before_save(session, step)
        self._saver_of(session.graph).save(session, self._save_path, global_step=step)
        self._summary_writer.add_session_log(
            protos.SessionLog(status="CHECKPOINT", checkpoint_path=self._save_path), step
        )
        wishes = [listener.after_save(session, step) for listener in self._listeners]
        return any(wishes)

    def _saver_of(self, graph: Graph) -> Saver:
        saver = self._scaffold.saver if self._scaffold else self._saver
        if saver is not None:
            return saver
        savers = graph.get_collection(GraphKeys.SAVERS)
        if len(savers) != 1:
            raise RuntimeError(
                f"The collection 'savers' has {len(savers)} members: give CheckpointSaverHook a `saver`."
            )
        return savers[0]


class _WritingHook(GlobalStepHook):
    """A hook that writes now and then, to `summary_writer` or else to the writer of `output_dir`."""

    def __init__(
        self, timer: SecondOrStepTimer, output_dir: FilePath | None, summary_writer: FileWriter | None
    ) -> None:
        self._timer = timer
        self._output_dir = output_dir
        self._summary_writer = summary_writer

    def begin(self) -> None:
        super().begin()
        if self._summary_writer is None and self._output_dir:
            self._summary_writer = FileWriterCache.get(os.fsdecode(self._output_dir))


class StepCounterHook(_WritingHook):
    """Logs the steps per second, and writes them as the summary `global_step/sec`."""

    def __init__(
        self,
        every_n_steps: int | None = 100,
        every_n_secs: float | None = None,
        output_dir: FilePath | None = None,
        summary_writer: FileWriter | None = None,
    ) -> None:
        if (every_n_steps is None) == (every_n_secs is None):
            raise ValueError("Give exactly one interval: every_n_steps or every_n_secs.")
        super().__init__(SecondOrStepTimer(every_n_secs, every_n_steps), output_dir, summary_writer)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = run_values.results
        if self._timer.should_trigger_for_step(step):
            seconds, steps = self._timer.update_last_triggered_step(step)
            if seconds and steps is not None:
                self._record(steps / seconds, step)

    def _record(self, steps_per_sec: float, step: int) -> None:
        record_rate(self._summary_writer, f"{self._global_step_tensor.op.name}/sec", steps_per_sec, step)


class SummarySaverHook(_WritingHook):
    """Adds `summary_op` (one or a list), or the Scaffold's, to a run now and then, and writes the result."""

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: FilePath | None = None,
        summary_writer: FileWriter | None = None,
        scaffold: Scaffold | None = None,
        summary_op: TensorLike | list[TensorLike] | None = None,
    ) -> None:
        if (scaffold is None) == (summary_op is None):
            raise ValueError("The summaries come from `summary_op` or from `scaffold`. Give exactly one.")
        super().__init__(SecondOrStepTimer(save_secs, save_steps), output_dir, summary_writer)
        self._scaffold = scaffold
        self._summary_op = summary_op

    def begin(self) -> None:
        super().begin()
        self._next_step: int | None = None

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        self._is_due = self._next_step is None or self._timer.should_trigger_for_step(self._next_step)
        summaries = self._scaffold.summary_op if self._scaffold else self._summary_op
        if not self._is_due or summaries is None:
            return SessionRunArgs(self._global_step_tensor)
        return SessionRunArgs([self._global_step_tensor, *(summaries if isinstance(summaries, list) else [summaries])])

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if not self._summary_writer:
            return
        step, *summaries = run_values.results if isinstance(run_values.results, list) else [run_values.results]
        if self._next_step is None:
            self._summary_writer.add_session_log(protos.SessionLog(status="START"), step)
        if self._is_due:
            self._timer.update_last_triggered_step(step)
        for summary in summaries:
            self._summary_writer.add_summary(summary, step)
        self._next_step = step + 1

    def end(self, session: Session | None = None) -> None:
        if self._summary_writer:
            self._summary_writer.flush()
