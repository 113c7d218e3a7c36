"""The standard hooks that stop, feed, check and log a run.

A variable that is fetched directly shows its new value, so the global step that a hook fetches is never stale.
"""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.tensor import TensorLike
from gpugraph.framework.types import FeedDict
from gpugraph.session.session import Session
from gpugraph.training.global_step import get_global_step
from gpugraph.training.monitored.coordinator import Coordinator
from gpugraph.training.monitored.session_run_hook import (
    SessionRunArgs,
    SessionRunContext,
    SessionRunHook,
    SessionRunValues,
)

_log = logging.getLogger("tensorflow")


class SecondOrStepTimer:
    """Says when something is due: at once, and then every so many seconds or steps."""

    def __init__(self, every_secs: float | None = None, every_steps: int | None = None) -> None:
        if every_secs is None and every_steps is None:
            raise ValueError("The timer has no interval. Give every_secs or every_steps.")
        if every_secs is not None and every_steps is not None:
            raise ValueError("The timer takes one interval: every_secs or every_steps, not both.")
        self._every_secs = every_secs
        self._every_steps = every_steps
        self.reset()

    def reset(self) -> None:
        """Forget the last trigger."""
        self._last_step: int | None = None
        self._last_time = 0.0

    def should_trigger_for_step(self, step: int) -> bool:
        """Whether the time has come. It comes at most once for a step."""
        if self._last_step is None or self._last_step == step:
            return self._last_step is None
        if self._every_steps is not None:
            return bool(step >= self._last_step + self._every_steps)
        return time.time() >= self._last_time + (self._every_secs or 0)

    def update_last_triggered_step(self, step: int) -> tuple[float, int] | tuple[None, None]:
        """Note a trigger. Gives the seconds and the steps since the one before, which are None the first time."""
        now = time.time()
        elapsed = (None, None) if self._last_step is None else (now - self._last_time, step - self._last_step)
        self._last_time = now
        self._last_step = step
        return elapsed

    def last_triggered_step(self) -> int | None:
        """The step of the last trigger, if there was one."""
        return self._last_step


class GlobalStepHook(SessionRunHook):
    """A hook that needs the global step, and by default fetches it with each run."""

    def begin(self) -> None:
        step = get_global_step()
        if step is None:
            raise RuntimeError(
                f"{type(self).__name__} needs a global step, and the graph has none. "
                "Call tf.train.create_global_step first."
            )
        self._global_step_tensor = step

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        return SessionRunArgs(self._global_step_tensor)


class StopAtStepHook(GlobalStepHook):
    """Stops when the global step reaches `last_step`, or has grown by `num_steps`."""

    def __init__(self, num_steps: int | None = None, last_step: int | None = None) -> None:
        if num_steps is None and last_step is None:
            raise ValueError("StopAtStepHook has no step to stop at. Give num_steps or last_step.")
        if num_steps is not None and last_step is not None:
            raise ValueError("StopAtStepHook takes num_steps or last_step, not both.")
        self._num_steps = num_steps
        self._last_step = last_step

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        if self._last_step is None:
            self._last_step = session.run(self._global_step_tensor) + self._num_steps

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if run_values.results >= self._last_step:
            run_context.request_stop()


class GlobalStepWaiterHook(GlobalStepHook):
    """Holds the first run back until other Sessions have brought the global step to `wait_until_step`."""

    def __init__(self, wait_until_step: int) -> None:
        self._wait_until_step = wait_until_step

    def begin(self) -> None:
        super().begin()
        self._is_waiting = self._wait_until_step > 0

    def before_run(self, run_context: SessionRunContext) -> None:
        if self._is_waiting:
            _log.info("Waiting for global step %d before starting training.", self._wait_until_step)
            while run_context.session.run(self._global_step_tensor) < self._wait_until_step:
                time.sleep(0.05)
            self._is_waiting = False


class LoggingTensorHook(SessionRunHook):
    """Logs tensors (a list, or a dict from labels to tensors or names) at the level INFO.

    `formatter` turns a dict from the labels to the values into the line to log.
    """

    def __init__(
        self,
        tensors: Any,
        every_n_iter: int | None = None,
        every_n_secs: float | None = None,
        at_end: bool = False,
        formatter: Callable[[dict[Any, Any]], str] | None = None,
    ) -> None:
        is_only_at_end = at_end and every_n_iter is None and every_n_secs is None
        if not is_only_at_end and (every_n_iter is None) == (every_n_secs is None):
            raise ValueError(
                "Say when to log: give exactly one interval (every_n_iter or every_n_secs), or at_end=True, or both."
            )
        if every_n_iter is not None and every_n_iter <= 0:
            raise ValueError(f"invalid every_n_iter={every_n_iter}.")
        if isinstance(tensors, Mapping):
            self._tensors = {label: tensors[label] for label in sorted(tensors)}
        else:
            self._tensors = {each: each for each in tensors}
        self._timer = None if is_only_at_end else SecondOrStepTimer(every_n_secs, every_n_iter)
        self._at_end = at_end
        self._formatter = formatter

    def begin(self) -> None:
        if self._timer:
            self._timer.reset()
        self._iter_count = 0
        self._current_tensors = {label: _tensor_of(each) for label, each in self._tensors.items()}

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs | None:
        self._should_trigger = bool(self._timer and self._timer.should_trigger_for_step(self._iter_count))
        return SessionRunArgs(self._current_tensors) if self._should_trigger else None

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if self._should_trigger:
            self._log_tensors(run_values.results)
        self._iter_count += 1

    def end(self, session: Session) -> None:
        if self._at_end:
            self._log_tensors(session.run(self._current_tensors))

    def _log_tensors(self, values: dict[Any, Any]) -> None:
        seconds = self._timer.update_last_triggered_step(self._iter_count)[0] if self._timer else None
        with np.printoptions(suppress=True):
            if self._formatter:
                _log.info(self._formatter(values))
            else:
                line = ", ".join(f"{label} = {value!s}" for label, value in values.items())
                _log.info("%s%s", line, "" if seconds is None else f" ({seconds:.3f} sec)")


def _tensor_of(tensor_or_name: TensorLike | str) -> TensorLike:
    if not isinstance(tensor_or_name, str):
        return tensor_or_name
    return get_default_graph().get_tensor_by_name(tensor_or_name if ":" in tensor_or_name else tensor_or_name + ":0")


class NanLossDuringTrainingError(RuntimeError):
    """The loss has become NaN."""

    def __str__(self) -> str:
        return "NaN loss during training."


class NanTensorHook(SessionRunHook):
    """When the loss is NaN, raises an error or, without `fail_on_nan_loss`, only stops."""

    def __init__(self, loss_tensor: TensorLike, fail_on_nan_loss: bool = True) -> None:
        self._loss_tensor = loss_tensor
        self._fail_on_nan_loss = fail_on_nan_loss

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(self._loss_tensor)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        if np.isnan(run_values.results).any():
            _log.log(logging.ERROR if self._fail_on_nan_loss else logging.WARNING, "Model diverged with loss = NaN.")
            if self._fail_on_nan_loss:
                raise NanLossDuringTrainingError
            run_context.request_stop()


class FinalOpsHook(SessionRunHook):
    """Runs `final_ops` at the end, and keeps the result as `final_ops_values`."""

    def __init__(self, final_ops: Any, final_ops_feed_dict: FeedDict | None = None) -> None:
        self._final_ops = final_ops
        self._feed_dict = final_ops_feed_dict
        self.final_ops_values: Any = None

    def end(self, session: Session) -> None:
        if self._final_ops is not None:
            self.final_ops_values = session.run(self._final_ops, self._feed_dict)


class FeedFnHook(SessionRunHook):
    """Feeds each run with the dict that `feed_fn()` returns."""

    def __init__(self, feed_fn: Callable[[], FeedDict]) -> None:
        self.feed_fn = feed_fn

    def before_run(self, run_context: SessionRunContext) -> SessionRunArgs:
        return SessionRunArgs(None, self.feed_fn())
