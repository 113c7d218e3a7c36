"""`tf.train.ProfilerHook`."""

from __future__ import annotations

import os

from gpugraph.formats import protos
from gpugraph.formats.atomic import write_atomically
from gpugraph.formats.errors import FilePath
from gpugraph.session.timeline import Timeline
from gpugraph.summaries.events import FileWriterCache
from gpugraph.training.monitored.hooks import GlobalStepHook, SecondOrStepTimer
from gpugraph.training.monitored.session_run_hook import SessionRunArgs, SessionRunContext, SessionRunValues


class ProfilerHook(GlobalStepHook):
    """Traces a run now and then, never the first, and writes it as `timeline-<step>.json` for Chrome's viewer."""

    def __init__(
        self,
        save_steps: int | None = None,
        save_secs: float | None = None,
        output_dir: FilePath = "",
        show_dataflow: bool = True,
        show_memory: bool = False,
    ) -> None:
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._directory = os.fsdecode(output_dir)
        self._writer = FileWriterCache.get(self._directory)
        self._shown = show_dataflow, show_memory

    def begin(self) -> None:
        super().begin()
        self._next_step: int | None = None

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        self._is_due = self._next_step is not None and self._timer.should_trigger_for_step(self._next_step)
        options = protos.RunOptions(trace_level=protos.RunOptions.FULL_TRACE) if self._is_due else None
        return SessionRunArgs(self._global_step_tensor, options=options)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        step = int(run_values.results)
        if self._is_due or self._next_step is None:  # at first it counts from the step before the run
            self._timer.update_last_triggered_step(step if self._is_due else step - 1)
        if self._is_due and run_values.run_metadata is not None:
            trace = Timeline(run_values.run_metadata.step_stats).generate_chrome_trace_format(*self._shown)
            write_atomically(os.path.join(self._directory, f"timeline-{step}.json"), trace.encode())
            self._writer.add_run_metadata(run_values.run_metadata, f"step_{step}")
        self._next_step = step + 1
