"""`slim.learning.train`: the loop that runs a train op under a Supervisor."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from gpugraph.formats import protos
from gpugraph.formats.errors import FilePath
from gpugraph.framework import errors, nest
from gpugraph.framework.graph import Graph, get_default_graph
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import FeedDict
from gpugraph.ops.array.core import group
from gpugraph.ops.state.lookup import tables_initializer
from gpugraph.platform.files import write_string_to_file
from gpugraph.session.session import Session
from gpugraph.session.timeline import Timeline
from gpugraph.summaries.events import FileWriter
from gpugraph.training.global_step import get_or_create_global_step
from gpugraph.training.monitored.supervisor import Supervisor, UseDefault
from gpugraph.training.saving.saver import Saver
from gpugraph.training.types import Runnable, SessionLike
from gpugraph.variables.collections import local_variables_initializer

_DEFAULT: UseDefault = Supervisor.USE_DEFAULT

_log = logging.getLogger("tensorflow")


def train_step(
    sess: SessionLike, train_op: Tensor, global_step: TensorLike, train_step_kwargs: Mapping[str, Any]
) -> tuple[float, bool]:
    """Run one step. Gives the loss, and the value of the tensor `train_step_kwargs["should_stop"]`."""
    tracing: dict[str, Any] = {}
    if "should_trace" in train_step_kwargs:
        if "logdir" not in train_step_kwargs:
            raise ValueError("train_step_kwargs must have a logdir for the traces that should_trace asks for.")
        if sess.run(train_step_kwargs["should_trace"]):
            options = protos.RunOptions(trace_level=protos.RunOptions.FULL_TRACE)
            tracing = {"options": options, "run_metadata": protos.RunMetadata()}
    start = time.monotonic()
    loss, step = sess.run([train_op, global_step], **tracing)
    seconds = time.monotonic() - start
    if tracing:
        trace = Timeline(tracing["run_metadata"].step_stats).generate_chrome_trace_format()
        write_string_to_file(os.path.join(train_step_kwargs["logdir"], f"tf_trace-{step}.json"), trace)
        if "summary_writer" in train_step_kwargs:
            train_step_kwargs["summary_writer"].add_run_metadata(tracing["run_metadata"], f"run_metadata-{step}")
    should_log = "should_log" in train_step_kwargs and sess.run(train_step_kwargs["should_log"])
    should_stop = "should_stop" in train_step_kwargs and sess.run(train_step_kwargs["should_stop"])
    if should_log:
        _log.info("global step %d: loss = %.4f (%.3f sec/step)", step, loss, seconds)
    return loss, should_stop


def train(
    train_op: Tensor,
    logdir: FilePath | None,
    train_step_fn: Callable[..., tuple[float, bool]] = train_step,
    train_step_kwargs: Any = _DEFAULT,
    log_every_n_steps: int = 1,
    graph: Graph | None = None,
    master: str = "",
    is_chief: bool = True,
    global_step: TensorLike | None = None,
    number_of_steps: int | None = None,
    init_op: Runnable | UseDefault | None = _DEFAULT,
    init_feed_dict: FeedDict | None = None,
    local_init_op: Runnable | UseDefault | None = _DEFAULT,
    init_fn: Callable[[Session], Any] | None = None,
    ready_op: Runnable | UseDefault | None = _DEFAULT,
    summary_op: Runnable | UseDefault | None = _DEFAULT,
    save_summaries_secs: float = 600,
    summary_writer: FileWriter | UseDefault | None = _DEFAULT,
    startup_delay_steps: int = 0,
    saver: Saver | None = None,
    save_interval_secs: float = 600,
    sync_optimizer: Any = None,
    session_config: protos.ConfigProto | None = None,
    session_wrapper: Callable[[Session], SessionLike] | None = None,
    trace_every_n_steps: int | None = None,
    ignore_live_threads: bool = False,
) -> float | None:
    """Train, resuming from `logdir`, to the global step `number_of_steps` or the input's end. Gives the last loss."""
    if train_op is None:
        raise ValueError("train_op cannot be None.")
    if logdir is None and (saver is not None or summary_op is not _DEFAULT):
        raise ValueError("Cannot provide saver or summary_op because logdir=None")
    if number_of_steps is not None and number_of_steps <= 0:
        raise ValueError("number_of_steps is below 1. To train with no limit, pass None.")
    if logdir is None and trace_every_n_steps is not None:
        raise ValueError("trace_every_n_steps needs a logdir to write the traces to.")
    if sync_optimizer is not None and (startup_delay_steps > 0 or not hasattr(sync_optimizer, "get_init_tokens_op")):
        raise ValueError("sync_optimizer must be a SyncReplicasOptimizer, and cannot go with startup_delay_steps.")
    ready_for_local_init_op = _DEFAULT
    graph = graph or get_default_graph()
    with graph.as_default():
        global_step = get_or_create_global_step() if global_step is None else global_step
        saver = saver or Saver()
        if sync_optimizer is not None:
            usual = (
                [local_variables_initializer(), tables_initializer()] if local_init_op is _DEFAULT else local_init_op
            )
            own = sync_optimizer.chief_init_op if is_chief else sync_optimizer.local_step_init_op
            with control_dependencies(nest.flatten([] if usual is None else usual)):
                local_init_op = group(own)
            ready_for_local_init_op = sync_optimizer.ready_for_local_init_op
            init_tokens = sync_optimizer.get_init_tokens_op() if is_chief else None
        if train_step_kwargs is _DEFAULT:
            with name_scope("train_step"):
                train_step_kwargs = {"should_stop": global_step >= number_of_steps} if number_of_steps else {}
                if log_every_n_steps > 0:
                    train_step_kwargs["should_log"] = global_step % log_every_n_steps < 1
                if is_chief and trace_every_n_steps is not None:
                    train_step_kwargs |= {"should_trace": global_step % trace_every_n_steps < 1, "logdir": logdir}
    supervisor = Supervisor(
        graph,
        ready_op,
        ready_for_local_init_op=ready_for_local_init_op,
        is_chief=is_chief,
        init_op=init_op,
        init_feed_dict=init_feed_dict,
        local_init_op=local_init_op,
        logdir=logdir,
        summary_op=summary_op,
        saver=saver,
        global_step=global_step,
        save_summaries_secs=save_summaries_secs,
        save_model_secs=save_interval_secs,
        summary_writer=summary_writer,
        init_fn=init_fn,
    )
    if supervisor.summary_writer:
        train_step_kwargs["summary_writer"] = supervisor.summary_writer
    loss = None
    should_stop = False
    with supervisor.managed_session(master, session_config, start_standard_services=False) as session:
        stepping = session_wrapper(session) if session_wrapper else session
        if supervisor.save_path:
            supervisor.start_standard_services(session)
        while not is_chief and session.run(global_step) < min(startup_delay_steps, number_of_steps or float("inf")):
            time.sleep(0.05)
        supervisor.start_queue_runners(session)
        if sync_optimizer is not None and is_chief:
            supervisor.start_queue_runners(session, [sync_optimizer.get_chief_queue_runner()])
            session.run(init_tokens)
        with suppress(errors.OutOfRangeError):
            while not (should_stop or supervisor.should_stop()):
                loss, should_stop = train_step_fn(stepping, train_op, global_step, train_step_kwargs)
        # The threads end first, so that no older checkpoint of theirs can follow the last one.
        supervisor.stop(close_summary_writer=False, ignore_live_threads=ignore_live_threads)
        if supervisor.save_path:
            _log.info("Training is over. Writing the last checkpoint.")
            saver.save(session, supervisor.save_path, global_step=global_step)
    return loss
