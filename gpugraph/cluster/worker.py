"""The service by which a task compiles and runs its parts of other processes' Programs."""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import grpc
import numpy as np

from gpugraph.cluster import wire
from gpugraph.cluster.cancellation import Cancellation
from gpugraph.cluster.link import Link
from gpugraph.cluster.roster import Task
from gpugraph.cluster.settings import MAX_LANES, MAX_SESSIONS, PROTOCOL, Settings
from gpugraph.cluster.transport import TASK_SERVICE
from gpugraph.cluster.workspace import Arrays, Compiled, Workspace, devices_of
from gpugraph.devices import OpFailed, is_plain_data, serialization
from gpugraph.formats import protos
from gpugraph.formats.tensors import proto_to_shape
from gpugraph.framework import errors
from gpugraph.framework.dtypes import as_dtype
from gpugraph.framework.error_translation import op_error_class
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.session.run_metadata import Tracing
from gpugraph.session.targets import Declaration, Target

Request = protos.TaskRequest

_SMALL_BYTES = 16 << 10  # such a result goes by way of the Session's process, which is quicker than to ask for it
_FAREWELL_SECONDS = 1.0
_MAX_MESSAGE_CHARACTERS = 1 << 16


class _Part(NamedTuple):
    compiled: Compiled
    sends: Sequence[bool]
    keeps: Sequence[bool]


class _Call:
    """A lane's latest request. Its reply is kept until the next one comes, in case it did not arrive."""

    reply: wire.Outgoing

    def __init__(self, sequence: int) -> None:
        self.sequence = sequence
        self.cancellation = Cancellation()
        self.is_done = threading.Event()
        self.stream: _Stream | None = None  # the latest that has asked for it


class _Session:
    """What the task holds for one Session."""

    def __init__(self, workspace: Workspace, logs_placement: bool) -> None:
        self.workspace = workspace
        self.logs_placement = logs_placement
        self.parts: dict[int, _Part] = {}
        self.results: dict[int, dict[int, np.ndarray]] = {}  # by run and position
        self.calls: dict[int, _Call] = {}  # by lane
        self.streams: set[_Stream] = set()
        self.left_at = time.monotonic()  # when a stream last ended

    def kept(self, value: protos.TaskValue) -> np.ndarray:
        try:
            return self.results[value.run][value.position]
        except KeyError:
            raise ValueError(f"No result {value.position} of the run {value.run} is kept.") from None

    def close(self) -> None:
        for call in list(self.calls.values()):
            call.cancellation.cancel(errors.CancelledError(None, None, "Session has been closed."))
        self.workspace.runtime.close()
        for table in (self.parts, self.results, self.calls):
            table.clear()


class _Stream:
    """The server's end of a lane."""

    def __init__(self) -> None:
        self.session: _Session | None = None
        self.call: _Call | None = None
        self.has_ended = False


class Worker:
    """A task's Sessions. It frees one when that is closed, or has had no stream for the time of a lease."""

    def __init__(self, target: Target, settings: Settings) -> None:
        self._target = target
        self._task = Task.of(target.server_def)
        self._settings = settings
        self._sessions: dict[str, _Session] = {}
        self._peers: dict[str, Link] = {}  # by address
        self._busy: set[_Stream] = set()  # those whose reply has not been sent yet
        self._lock = threading.Lock()

    def handler(self) -> grpc.GenericRpcHandler:
        call: grpc.RpcMethodHandler[bytes, bytes] = grpc.stream_stream_rpc_method_handler(self._serve)
        return grpc.method_handlers_generic_handler(TASK_SERVICE, {"Call": call})

    def free_sessions(self, idle_seconds: float | None) -> None:
        """Close the Sessions that have had no stream for so long; with None, all."""
        now = time.monotonic()
        with self._lock:
            ended = [
                self._sessions.pop(name)
                for name, session in list(self._sessions.items())
                if idle_seconds is None or (not session.streams and now - session.left_at > idle_seconds)
            ]
        for session in ended:
            session.close()

    def finish_replies(self) -> None:
        """A task that ends when another tells it to, as through a queue, still owes that one its reply."""
        end = time.monotonic() + _FAREWELL_SECONDS
        while self._busy and time.monotonic() < end:
            time.sleep(0.01)

    def _serve(self, chunks: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        stream = _Stream()
        if not context.add_callback(partial(self._end, stream)):
            return
        try:
            while reply := self._next_reply(chunks, stream):
                yield from reply
                self._busy.discard(stream)
                del reply  # an idle stream holds no arrays
        except wire.Malformed as error:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, f"The request is refused: {error}.")
        except MemoryError:
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "There is no memory for the request's arrays.")
        finally:
            self._busy.discard(stream)

    def _next_reply(self, chunks: Iterator[bytes], stream: _Stream) -> wire.Outgoing | None:
        received = wire.receive(chunks)
        if received is None:
            return None
        head, arrays = received
        if not head.request.WhichOneof("action"):
            raise wire.Malformed("it asks for nothing")
        self._busy.add(stream)
        return _answered(self._answer, head.request, arrays, stream)

    def _end(self, stream: _Stream) -> None:
        """A dead client's dequeue must not take an element, so what waits is cancelled at once."""
        with self._lock:
            stream.has_ended = True
            session, call = stream.session, stream.call
            stream.session = stream.call = None
            if session:
                session.streams.discard(stream)
                session.left_at = time.monotonic()
        if call and call.stream is stream:
            call.cancellation.cancel(self._broken())

    def _broken(self) -> errors.OpError:
        return errors.UnavailableError(None, None, f"The connection to {self._task} broke while the run waited there.")

    def _answer(self, request: Request, arrays: list[np.ndarray], stream: _Stream) -> wire.Outgoing:
        match request.WhichOneof("action"):
            case "describe":
                return self._describe(request.describe)
            case "reset":
                self._target.reset(request.reset.containers)
            case "open":
                self._open(request, stream)
            case "touch":
                with self._lock:
                    self._attach(stream, self._session(request.session))
            case "close":
                with self._lock:
                    closed = self._sessions.pop(request.session, None)
                if closed:
                    closed.close()
            case "take":
                session = self._session(request.session)
                return _reply(protos.TaskReply(), [session.kept(value) for value in request.take.values])
            case _:
                return self._once(request, arrays, stream)
        return _reply(protos.TaskReply())

    def _describe(self, request: Request.Describe) -> wire.Outgoing:
        if request.protocol != PROTOCOL:
            problem = f"{self._task} speaks the protocol {PROTOCOL}, and this process {request.protocol}."
            raise errors.FailedPreconditionError(None, None, f"{problem} Install one version of gpugraph on both.")
        devices = devices_of(self._target) if request.lists_devices else ()
        return _reply(protos.TaskReply(server=self._target.server_def, devices=devices))

    def _open(self, request: Request, stream: _Stream) -> None:
        config = request.open.config
        new = _Session(Workspace(self._target, config), config.log_device_placement)
        with self._lock:
            if len(self._sessions) >= MAX_SESSIONS:
                raise errors.ResourceExhaustedError(None, None, f"{self._task} has {MAX_SESSIONS} open Sessions.")
            self._attach(stream, self._sessions.setdefault(request.session, new))

    def _attach(self, stream: _Stream, session: _Session) -> None:
        if stream.session not in (None, session):
            raise ValueError("A stream serves one Session.")
        if stream.has_ended:
            raise self._broken()
        stream.session = session
        session.streams.add(stream)

    def _session(self, name: str) -> _Session:
        if session := self._sessions.get(name):
            return session
        problem = f"{self._task} does not know this Session: the task has restarted, or was out of touch for too long."
        raise errors.AbortedError(None, None, problem)

    def _once(self, request: Request, arrays: list[np.ndarray], stream: _Stream) -> wire.Outgoing:
        """Carry out a request, unless it is a repetition, which gets the same reply."""
        if request.lane >= MAX_LANES:
            problem = f"A Session can have {MAX_LANES} runs under way on {self._task}."
            raise errors.ResourceExhaustedError(None, None, problem)
        with self._lock:
            session = self._session(request.session)
            self._attach(stream, session)
            last = session.calls.get(request.lane)
            if last and request.sequence < last.sequence:
                raise errors.AbortedError(None, None, "A later request has taken this one's place.")
            call = last if last and request.sequence == last.sequence else _Call(request.sequence)
            session.calls[request.lane] = stream.call = call
            call.stream = stream
        if call is not last:
            call.reply = _answered(self._carry_out, session, request, arrays, call.cancellation)
            call.is_done.set()
        call.is_done.wait()
        return call.reply

    def _carry_out(
        self, session: _Session, request: Request, arrays: list[np.ndarray], cancellation: Cancellation
    ) -> wire.Outgoing:
        for number in request.released:
            session.parts.pop(number, None)
            session.results.pop(number, None)
        if request.HasField("prepare"):
            return _prepare(session, request.prepare, arrays)
        run = request.run
        if run.part not in session.parts:
            raise ValueError(f"No part {run.part} has been prepared.")
        part = session.parts[run.part]
        tracing = Tracing(run.trace_level, []) if run.trace_level else None
        with cancellation.heeded(time.monotonic() + run.timeout_seconds if run.timeout_seconds > 0 else None):
            outputs = part.compiled.run(self._inputs(session, request, arrays), tracing)
        return _results(session, run.run, part, outputs, tracing)

    def _inputs(self, session: _Session, request: Request, arrays: list[np.ndarray]) -> Arrays:
        values = request.run.inputs
        if sum(value.is_sent for value in values) != len(arrays):
            raise ValueError("The request's arrays do not fit its inputs.")
        sent = iter(arrays)
        inputs: list[np.ndarray | None] = [None] * len(values)
        elsewhere: dict[str, list[int]] = defaultdict(list)
        for position, value in enumerate(values):
            if value.is_sent:
                inputs[position] = next(sent)
            elif value.holder:
                elsewhere[value.holder].append(position)
            elif value.run:
                inputs[position] = session.kept(value)
        for address, positions in elsewhere.items():
            take = Request(session=request.session, take={"values": [values[each] for each in positions]})
            for position, array in zip(positions, self._peer(address).call(take)[1], strict=True):
                inputs[position] = array
        return inputs

    def _peer(self, address: str) -> Link:
        with self._lock:
            if address not in self._peers:
                self._peers[address] = Link(address, self._settings)
            return self._peers[address]


def _prepare(session: _Session, request: Request.Prepare, arrays: list[np.ndarray]) -> wire.Outgoing:
    if len(arrays) != 1 or arrays[0].dtype != np.uint8:
        raise ValueError("A part comes as one array of bytes.")
    program = serialization.from_bytes(arrays.pop().tobytes())
    if not len(request.sends) == len(request.keeps) == len(program.fetches):
        raise ValueError("The request does not say what becomes of each of the part's outputs.")
    variables = {
        each.name: Declaration(each.container, as_dtype(each.dtype), TensorShape(proto_to_shape(each.shape)))
        for each in request.variables
    }
    compiled = session.workspace.compile(program, variables, request.deferred)
    session.parts[request.part] = _Part(compiled, request.sends[:], request.keeps[:])
    return _reply(protos.TaskReply(placement=compiled.placement() if session.logs_placement else None))


def _results(session: _Session, run: int, part: _Part, outputs: Arrays, tracing: Tracing | None) -> wire.Outgoing:
    reply = protos.TaskReply(trace=tracing.traces[0] if tracing else None)
    sent = []
    kept = {}
    for position, (array, sends, keeps) in enumerate(zip(outputs, part.sends, part.keeps, strict=True)):
        value = reply.values.add()
        if array is None:
            continue
        is_small = array.nbytes <= _SMALL_BYTES and (sends or is_plain_data(array))
        if sends or is_small:
            value.is_sent = True
            sent.append(array)
        if keeps and not is_small:
            value.run = run
            kept[position] = array
    if kept:
        session.results[run] = kept
    return _reply(reply, sent)


def _reply(reply: protos.TaskReply, arrays: Sequence[np.ndarray] = ()) -> wire.Outgoing:
    return wire.Outgoing(protos.TaskChunk(reply=reply), arrays)


def _answered(work: Callable[..., wire.Outgoing], *arguments: object) -> wire.Outgoing:
    """The reply that `work` gives, or else one with its error. Nothing that a request does may end the server."""
    failure = protos.TaskReply.Failure()
    try:
        return work(*arguments)
    except OpFailed as error:
        cause = error.cause
        failure.node, failure.device = _text(error.origin.name), _text(error.device)
    except Exception as error:
        cause = error
    failure.code = errors.error_code_from_exception_type(op_error_class(cause))
    failure.message = _text(cause) or type(cause).__name__
    return _reply(protos.TaskReply(failure=failure))


def _text(item: object) -> str:
    return str(item)[:_MAX_MESSAGE_CHARACTERS].encode(errors="backslashreplace").decode()
