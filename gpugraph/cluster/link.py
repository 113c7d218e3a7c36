"""A connection to one task. It waits for the task to start, and sends a request again if the connection breaks."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, count
from queue import SimpleQueue

import grpc
import numpy as np

from gpugraph.cluster import keys, wire
from gpugraph.cluster.cancellation import Cancellation, current_cancellation
from gpugraph.cluster.roster import Task
from gpugraph.cluster.settings import INSECURE, Settings
from gpugraph.cluster.transport import TASK_SERVICE, DaemonThreads, open_channel
from gpugraph.devices import OpFailed, Origin, signals
from gpugraph.formats import protos
from gpugraph.framework import errors

Reply = tuple[protos.TaskReply, list[np.ndarray]]

_NOTICE_SECONDS = 10.0  # between the lines that say which task is awaited
_FIRST_NOTICE_SECONDS = 1.0
_GOODBYE_SECONDS = 1.0

_log = logging.getLogger("tensorflow")
_answered: set[str] = set()  # the addresses where this process has found a task, which is therefore not just starting


class _Lane:
    """A stream with one request at a time. Its number and its count of requests outlast a broken stream."""

    def __init__(
        self, method: grpc.StreamStreamMultiCallable[bytes, bytes], number: int, on_break: Callable[[], None]
    ) -> None:
        self.number = number
        self.sequence = 0
        self._method = method
        self._on_break = on_break
        self._stream: tuple[SimpleQueue[Iterable[bytes] | None], grpc._CallIterator[bytes]] | None = None

    @property
    def is_connected(self) -> bool:
        return self._stream is not None

    def exchange(self, request: wire.Outgoing, cancellation: Cancellation) -> Reply:
        is_new = not self.is_connected
        if self._stream is None:
            queue: SimpleQueue[Iterable[bytes] | None] = SimpleQueue()
            self._stream = queue, self._method(_chunks_from(queue))
        requests, replies = stream = self._stream
        try:
            with cancellation.calling(lambda _: replies.cancel()):
                requests.put(request)
                received = wire.receive(replies)
            if received is None or not received[0].HasField("reply"):
                raise wire.Malformed("it is no reply")
        except BaseException:
            self.hang_up()
            raise
        if cancellation.error:  # it came too late for the request, but may have ended the stream
            self.hang_up()
        elif is_new:
            replies.add_callback(lambda: self._on_break() if self._stream is stream else None)
        return received[0].reply, received[1]

    def hang_up(self) -> None:
        stream, self._stream = self._stream, None
        if stream:
            stream[1].cancel()
            stream[0].put(None)


def _chunks_from(requests: SimpleQueue[Iterable[bytes] | None]) -> Iterator[bytes]:
    return chain.from_iterable(iter(requests.get, None))


class Link:
    """Any number of threads may call at once. The task carries out each request at most once."""

    def __init__(self, address: str, settings: Settings, session: str = "", task: Task | None = None) -> None:
        self.address = address
        self.task = task
        self.released: deque[int] = deque()  # these go with the next request to prepare or to run
        self.watchers: set[Cancellation] = set()  # the runs that must end if the task is lost, wherever they wait
        self._settings = settings
        self._session = session
        self._channel = open_channel(address, settings)
        self._method: grpc.StreamStreamMultiCallable[bytes, bytes] = self._channel.stream_stream(
            f"/{TASK_SERVICE}/Call"
        )
        self._lanes: list[_Lane] = []
        self._idle: list[_Lane] = []
        self._numbers = count()
        self._lock = threading.Lock()
        self._touching = threading.Lock()
        self._is_closed = False

    def __str__(self) -> str:
        return f"{self.task or 'the server'} at {self.address}"

    def call(self, request: protos.TaskRequest, arrays: Sequence[np.ndarray] = (), *, is_first: bool = False) -> Reply:
        """The reply to a request, or else its error. One that `is_first` waits longer for the task to come up."""
        settings = self._settings
        patience = settings.retry_time
        if is_first:
            is_starting = self.address not in _answered
            patience = settings.start_timeout if is_starting else settings.timeout - 2 * settings.connect_timeout
        action = request.WhichOneof("action")
        lane = self._idle_lane()
        try:
            lane.sequence += 1
            request.session = request.session or self._session
            request.lane = lane.number
            request.sequence = lane.sequence
            with suppress(IndexError):  # another thread may take some of them
                while self.released and action in ("prepare", "run"):
                    request.released.append(self.released.popleft())
            outgoing = wire.Outgoing(protos.TaskChunk(request=request), arrays)
            reply, results = self._persist(lane, outgoing, patience, is_awaited=action != "touch")
        finally:
            was_hung_up = not lane.is_connected
            self._idle.append(lane)
            if was_hung_up and action in ("prepare", "run", "take"):
                self._on_break()
        _answered.add(self.address)
        if reply.HasField("failure"):
            raise _error_of(reply.failure)
        return reply, results

    def close(self) -> None:
        """Have the task free the Session's state, if it answers soon. If not, it will when its lease ends."""
        with self._lock:
            self._is_closed = True
        if self._session and self._lanes:
            request = protos.TaskRequest(session=self._session, close={})
            with suppress(grpc.RpcError):
                list(self._method(iter(wire.Outgoing(protos.TaskChunk(request=request))), timeout=_GOODBYE_SECONDS))
        for lane in self._lanes:
            lane.hang_up()
        self._channel.close()

    def _idle_lane(self) -> _Lane:
        with self._lock:
            if not self._idle:
                self._lanes.append(_Lane(self._method, next(self._numbers), self._on_break))
                return self._lanes[-1]
            return self._idle.pop()

    def _on_break(self) -> None:
        if self._session and not self._is_closed and self._touching.acquire(blocking=False):
            DaemonThreads().submit(self._touch)

    def _touch(self) -> None:
        """Connect again, since a task frees a Session that has no stream."""
        try:
            self.call(protos.TaskRequest(touch={}))
        except errors.OpError as error:
            for run in list(self.watchers):
                run.cancel(error)
        finally:
            self._touching.release()

    def _persist(self, lane: _Lane, request: wire.Outgoing, patience: float, is_awaited: bool) -> Reply:
        cancellation = current_cancellation()
        failed_at = notice_at = None
        while True:
            try:
                return lane.exchange(request, cancellation)
            except wire.Malformed as error:
                raise errors.InternalError(None, None, f"The answer of {self} is malformed: {error}.") from None
            except (grpc.RpcError, ValueError) as error:
                cancellation()
                reason = self._reason_to_retry(error)
            now = time.monotonic()
            if failed_at is None or notice_at is None:
                failed_at, notice_at = now, now + _FIRST_NOTICE_SECONDS
            if now - failed_at >= patience:
                raise errors.UnavailableError(None, None, f"Cannot reach {self}: {reason}")
            if now >= notice_at and is_awaited:
                _log.warning("Waiting for %s: %s", self, reason)
                notice_at = now + _NOTICE_SECONDS
            time.sleep(signals.PAUSE_SECONDS)

    def _reason_to_retry(self, error: Exception) -> str:
        """What went wrong, in words. Raises an error if another attempt cannot help."""
        if self._is_closed:
            raise errors.CancelledError(None, None, "Session has been closed.") from None
        if not isinstance(error, grpc.RpcError):
            raise error
        code, details = error.code(), error.details() or ""
        if "CERTIFICATE_VERIFY_FAILED" in details:
            problem = (
                f"This process and {self} do not have the same key. Copy the file {keys.key_path()} from one host of "
                "the cluster to all the others, readable by you alone, and start their tasks again."
            )
            raise errors.UnauthenticatedError(None, None, problem) from None
        if "WRONG_VERSION_NUMBER" in details:
            problem = f"There is no TLS on {self}. Set {INSECURE} alike for all tasks and their clients."
            raise errors.UnauthenticatedError(None, None, problem) from None
        if code is grpc.StatusCode.UNIMPLEMENTED:
            problem = f"What answers as {self} is not gpugraph. TensorFlow's own tasks cannot be in its clusters."
            raise errors.UnimplementedError(None, None, problem) from None
        # A server that shuts down cancels its streams.
        if code not in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
            raise errors.exception_type_from_error_code(code.value[0])(None, None, f"{self}: {details}") from None
        hint = f" ({INSECURE} is set here. Is it set there?)" if self._settings.is_insecure else ""
        return details.rpartition("last error: ")[2] + hint


def _error_of(failure: protos.TaskReply.Failure) -> Exception:
    code = failure.code if errors.OK < failure.code <= errors.UNAUTHENTICATED else errors.UNKNOWN
    error = errors.exception_type_from_error_code(code)(None, None, failure.message)
    return OpFailed(error, Origin(failure.node, ""), failure.device) if failure.node else error
