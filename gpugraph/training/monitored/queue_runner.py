"""Threads that keep queues filled."""

from __future__ import annotations

import logging
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from gpugraph.formats import protos
from gpugraph.framework import errors
from gpugraph.framework.defaults import get_default_session
from gpugraph.framework.graph import get_default_graph
from gpugraph.framework.graph_io.collection_protos import prepend_name_scope, register_proto_function, strip_name_scope
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.session.session import Session
from gpugraph.training.monitored.coordinator import TASK_LOST, Coordinator
from gpugraph.training.types import SessionLike, Update

_log = logging.getLogger("tensorflow")


class QueueRunner:
    """Runs each of `enqueue_ops` over and over in a thread of its own, and closes `queue` when all inputs have ended.

    The end of an input is an error of `queue_closed_exception_types`, by default OutOfRangeError.
    """

    def __init__(
        self,
        queue: Any = None,
        enqueue_ops: Sequence[Update] | None = None,
        close_op: Update | None = None,
        cancel_op: Update | None = None,
        queue_closed_exception_types: tuple[type[errors.OpError], ...] | None = None,
        queue_runner_def: protos.QueueRunnerDef | None = None,
        import_scope: str | None = None,
    ) -> None:
        endings = queue_closed_exception_types
        if queue_runner_def is not None:
            if queue or enqueue_ops:
                raise ValueError("A QueueRunner made from queue_runner_def takes no queue or enqueue_ops.")
            saved = queue_runner_def
            graph = get_default_graph()
            names = saved.queue_name, saved.close_op_name, saved.cancel_op_name, *saved.enqueue_op_name
            queue, close_op, cancel_op, *enqueue_ops = (
                graph.as_graph_element(prepend_name_scope(name, import_scope)) for name in names
            )
            endings = tuple(map(errors.exception_type_from_error_code, saved.queue_closed_exception_types)) or None
        if not queue or not enqueue_ops:
            raise ValueError("Must provide queue and enqueue_ops.")
        if endings is not None and not (
            isinstance(endings, tuple) and endings and all(issubclass(each, errors.OpError) for each in endings)
        ):
            raise TypeError(f"queue_closed_exception_types is {endings}. Give a tuple of tf.errors classes.")
        self.queue = queue
        self.enqueue_ops = enqueue_ops
        self.close_op = queue.close() if close_op is None else close_op
        self.cancel_op = queue.close(cancel_pending_enqueues=True) if cancel_op is None else cancel_op
        self.queue_closed_exception_types = endings or (errors.OutOfRangeError,)
        self.exceptions_raised: list[Exception] = []  # by threads that have no Coordinator to report to
        self._lock = threading.Lock()
        self._running: weakref.WeakKeyDictionary[SessionLike, int] = weakref.WeakKeyDictionary()

    @property
    def name(self) -> str:
        """The queue's name."""
        return self.queue.name

    def create_threads(
        self, sess: SessionLike, coord: Coordinator | None = None, daemon: bool = False, start: bool = False
    ) -> list[threading.Thread]:
        """A thread for each op, and with `coord` one that closes the queue at a stop; unless `sess` has them."""
        with self._lock:
            if self._running.get(sess):
                return []
            self._running[sess] = len(self.enqueue_ops)
            self.exceptions_raised = []
        jobs = [
            (getattr(op, "name", op), partial(self._fill, sess, coord, index))
            for index, op in enumerate(self.enqueue_ops)
        ]
        if coord is not None:
            jobs.append(("close_on_stop", partial(self._cancel_at_stop, sess, coord)))
        threads = [
            threading.Thread(target=work, name=f"QueueRunnerThread-{self.name}-{label}", daemon=daemon)
            for label, work in jobs
        ]
        for thread in threads:
            if coord is not None:
                coord.register_thread(thread)
            if start:
                thread.start()
        return threads

    def _enqueue(self, sess: SessionLike, index: int) -> None:
        sess.run(self.enqueue_ops[index])

    def _fill(self, sess: SessionLike, coord: Coordinator | None, index: int) -> None:
        has_ended = False
        try:
            while coord is None or not coord.should_stop():
                self._enqueue(sess, index)
        except self.queue_closed_exception_types:
            has_ended = True
        except Exception as error:
            if getattr(sess, "_closed", False):
                return  # closing the Session is a way to end its threads
            if coord is None:
                _log.error("Exception in QueueRunner: %s", error)
                self.exceptions_raised.append(error)
                raise
            coord.request_stop(error)
        finally:
            with self._lock:
                self._running[sess] -= 1
                is_last = not self._running[sess]
            if has_ended and is_last:
                _close(sess, self.close_op)

    def _cancel_at_stop(self, sess: SessionLike, coord: Coordinator) -> None:
        coord.wait_for_stop()
        cause = getattr(coord, "_error", None)
        if isinstance(cause, TASK_LOST) and isinstance(sess, Session) and self._has_shared_queue():
            # To close the queue would end the other workers' training, and it would stay closed for the next Session.
            sess._abort(f"The Session was given up after this error: {cause}")
        else:
            _close(sess, self.cancel_op)

    def _has_shared_queue(self) -> bool:
        handle = getattr(self.queue, "queue_ref", self.queue)  # an imported runner has only the node
        return bool(getattr(getattr(handle, "op", handle), "attrs", {}).get("shared_name"))

    def to_proto(self, export_scope: str | None = None) -> protos.QueueRunnerDef | None:
        """The QueueRunnerDef, with names relative to `export_scope`; None if the queue lies outside that."""
        if export_scope and not self.name.startswith(export_scope):
            return None
        return protos.QueueRunnerDef(
            queue_name=strip_name_scope(self.name, export_scope),
            enqueue_op_name=[strip_name_scope(op.name, export_scope) for op in self.enqueue_ops],
            close_op_name=strip_name_scope(self.close_op.name, export_scope),
            cancel_op_name=strip_name_scope(self.cancel_op.name, export_scope),
            queue_closed_exception_types=map(errors.error_code_from_exception_type, self.queue_closed_exception_types),
        )

    @staticmethod
    def from_proto(queue_runner_def: protos.QueueRunnerDef, import_scope: str | None = None) -> QueueRunner:
        """The QueueRunner for nodes that were imported into `import_scope`."""
        return QueueRunner(queue_runner_def=queue_runner_def, import_scope=import_scope)


register_proto_function(GraphKeys.QUEUE_RUNNERS, "QueueRunnerDef", QueueRunner.to_proto, QueueRunner.from_proto)


def _close(sess: SessionLike, op: Update) -> None:
    # The queue may be closed already, or the whole Session, or its task may be gone.
    with suppress(errors.CancelledError, RuntimeError, *TASK_LOST):
        sess.run(op)


def add_queue_runner(qr: QueueRunner, collection: str = GraphKeys.QUEUE_RUNNERS) -> None:
    """Add a QueueRunner to those that `start_queue_runners` starts."""
    get_default_graph().add_to_collection(collection, qr)


def start_queue_runners(
    sess: SessionLike | None = None,
    coord: Coordinator | None = None,
    daemon: bool = True,
    start: bool = True,
    collection: str = GraphKeys.QUEUE_RUNNERS,
) -> list[threading.Thread]:
    """Start the threads of all the graph's QueueRunners, and return them."""
    sess = get_default_session() if sess is None else sess
    if sess is None:
        raise ValueError("There is no default session for the queue runners to use. Pass `sess=sess`.")
    if hasattr(sess, "run_step_fn"):
        return []  # a monitored session has started them itself
    if not isinstance(sess, Session):
        raise TypeError(f"Queue runners run in a tf.Session, but `sess` is a {type(sess)}")
    runners = sess.graph.get_collection(collection)
    return [thread for runner in runners for thread in runner.create_threads(sess, coord, daemon, start)]
