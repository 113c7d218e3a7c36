"""TensorFlow's MasterService, by which its own Session runs a graph here. Each of those gets a Session of ours."""

from __future__ import annotations

import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from itertools import count
from typing import Any

import grpc
import numpy as np
from google.protobuf.message import DecodeError, Message

from gpugraph.cluster.cancellation import Cancellation
from gpugraph.cluster.client import Client
from gpugraph.cluster.settings import MAX_MASTER_SESSIONS
from gpugraph.cluster.transport import STATUS_CODES
from gpugraph.formats import protos
from gpugraph.formats.tensors import array_to_proto, proto_to_array
from gpugraph.framework import errors
from gpugraph.framework.dtypes import array_dtype
from gpugraph.framework.error_translation import op_error_class
from gpugraph.framework.graph import Graph
from gpugraph.framework.graph_io.importer import import_graph_def
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.session.session import Session

_SERVICE = "tensorflow.MasterService"
_MAX_DETAILS_BYTES = 2000  # they travel in a header, escaped, and clients take 8 kB of those
_REMEMBERED_REQUESTS = 10_000


class _Guest:
    """A client's Session."""

    def __init__(self, target: str, graph_def: protos.GraphDef, config: protos.ConfigProto) -> None:
        self.session = Session(target, _imported(graph_def), config if config.ByteSize() else None)
        self.version = 0
        self.callables: dict[int, protos.CallableOptions] = {}
        self._graph_def = graph_def
        self._requests: OrderedDict[int, None] = OrderedDict()
        self._lock = threading.Lock()

    def extend(self, more: protos.GraphDef, version: int) -> int:
        """Import the whole graph anew, since the roles of the earlier nodes may depend on the later ones."""
        with self._lock:
            if version != self.version:
                raise errors.AbortedError(None, None, f"The graph is at version {self.version}, not {version}.")
            whole = protos.GraphDef()
            whole.CopyFrom(self._graph_def)
            whole.node.extend(more.node)
            functions = {each.signature.name for each in whole.library.function}
            whole.library.function.extend(
                each for each in more.library.function if each.signature.name not in functions
            )
            whole.library.gradient.extend(
                [each for each in more.library.gradient if each not in whole.library.gradient]
            )
            self.session._replace_graph(_imported(whole))
            self._graph_def = whole
            self.version += 1
            return self.version

    def check_new(self, request_id: int) -> None:
        """Refuse a request that has come before, so that no update is applied twice. 0 is no id."""
        with self._lock:
            if request_id in self._requests:
                raise errors.AbortedError(None, None, f"The request {request_id} has come before.")
            if request_id:
                self._requests[request_id] = None
            if len(self._requests) > _REMEMBERED_REQUESTS:
                self._requests.popitem(last=False)

    def tensors(self, names: Iterable[str]) -> list[Tensor]:
        return [
            self._found(self.session.graph.get_tensor_by_name, each if ":" in each else f"{each}:0") for each in names
        ]

    def operations(self, names: Iterable[str]) -> list[Operation]:
        return [self._found(self.session.graph.get_operation_by_name, each.partition(":")[0]) for each in names]

    @staticmethod
    def _found(find: Callable[[str], Any], name: str) -> Any:
        try:
            return find(name)
        except KeyError:
            raise errors.NotFoundError(None, None, f"The Session's graph has no '{name}'.") from None

    def run(
        self,
        names: protos.RunStepRequest | protos.CallableOptions,
        feeds: Sequence[tuple[str, protos.TensorProto]],
        run: Callable[[list[Tensor | Operation], dict[Tensor, np.ndarray]], list[Any]],
    ) -> list[protos.TensorProto]:
        """The tensors that `names` fetches."""
        fetches = self.tensors(names.fetch)
        fed = zip(self.tensors(name for name, _ in feeds), (proto_to_array(value) for _, value in feeds), strict=True)
        values = run([*fetches, *self.operations(names.target)], dict(fed))
        return [
            array_to_proto(np.asarray(value, array_dtype(tensor.dtype)))
            for tensor, value in zip(fetches, values, strict=False)
        ]


def _imported(graph_def: protos.GraphDef) -> Graph:
    with Graph().as_default() as graph:
        import_graph_def(graph_def, name="")
    return graph


class Master:
    """The protocol does not tell when a client has died, so past a limit the least recently used Session goes."""

    def __init__(self, target: str) -> None:
        self._target = target
        self._guests: OrderedDict[str, _Guest] = OrderedDict()  # by handle
        self._callable_numbers = count(1)
        self._lock = threading.Lock()

    def handler(self) -> grpc.GenericRpcHandler:
        methods: dict[str, Callable[[Any], Message]] = {
            "CreateSession": self._create,
            "ExtendSession": self._extend,
            "CloseSession": self._close,
            "RunStep": self._run_step,
            "PartialRunSetup": self._set_up_partial_run,
            "MakeCallable": self._make_callable,
            "RunCallable": self._run_callable,
            "ReleaseCallable": self._release_callable,
            "ListDevices": self._list_devices,
            "Reset": self._reset,
        }
        handlers: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
            name: grpc.unary_unary_rpc_method_handler(partial(_serve, getattr(protos, f"{name}Request"), method))
            for name, method in methods.items()
        }
        return grpc.method_handlers_generic_handler(_SERVICE, handlers)

    def _guest(self, handle: str) -> _Guest:
        with self._lock:
            if handle not in self._guests:
                raise errors.AbortedError(None, None, "The server does not know this Session. It may have restarted.")
            self._guests.move_to_end(handle)
            return self._guests[handle]

    def _create(self, request: protos.CreateSessionRequest) -> protos.CreateSessionResponse:
        guest = _Guest(self._target, request.graph_def, request.config)
        handle = secrets.token_hex(16)
        with self._lock:
            self._guests[handle] = guest
            oldest = self._guests.popitem(last=False)[1] if len(self._guests) > MAX_MASTER_SESSIONS else None
        if oldest:
            oldest.session.close()
        return protos.CreateSessionResponse(session_handle=handle, graph_version=guest.version)

    def _extend(self, request: protos.ExtendSessionRequest) -> protos.ExtendSessionResponse:
        version = self._guest(request.session_handle).extend(request.graph_def, request.current_graph_version)
        return protos.ExtendSessionResponse(new_graph_version=version)

    def _close(self, request: protos.CloseSessionRequest) -> protos.CloseSessionResponse:
        with self._lock:
            guest = self._guests.pop(request.session_handle, None)
        if guest:
            guest.session.close()
        return protos.CloseSessionResponse()

    def _run_step(self, request: protos.RunStepRequest) -> protos.RunStepResponse:
        response = protos.RunStepResponse()
        try:
            guest = self._guest(request.session_handle)
            guest.check_new(request.request_id)
            run = partial(guest.session.run, options=request.options, run_metadata=response.metadata)
            if request.partial_run_handle:
                run = partial(guest.session.partial_run, request.partial_run_handle)
            tensors = guest.run(request, [(each.name, each.tensor) for each in request.feed], run)
        except Exception as error:
            if not request.store_errors_in_response_body:
                raise
            return protos.RunStepResponse(status_code=_code_of(error), status_error_message=_encoded(error).decode())
        for name, tensor in zip(request.fetch, tensors, strict=True):
            response.tensor.add(name=name, tensor=tensor)
        return response

    def _set_up_partial_run(self, request: protos.PartialRunSetupRequest) -> protos.PartialRunSetupResponse:
        guest = self._guest(request.session_handle)
        guest.check_new(request.request_id)
        fetches = [*guest.tensors(request.fetch), *guest.operations(request.target)]
        handle = guest.session.partial_run_setup(fetches, guest.tensors(request.feed))
        return protos.PartialRunSetupResponse(partial_run_handle=handle)

    def _make_callable(self, request: protos.MakeCallableRequest) -> protos.MakeCallableResponse:
        guest = self._guest(request.session_handle)
        options = request.options
        if options.tensor_connection or options.feed_devices or options.fetch_devices:
            raise NotImplementedError("A callable here takes no tensor_connection, feed_devices or fetch_devices.")
        guest.tensors([*options.feed, *options.fetch])
        guest.operations(options.target)
        number = next(self._callable_numbers)
        guest.callables[number] = options
        return protos.MakeCallableResponse(handle=number)

    def _run_callable(self, request: protos.RunCallableRequest) -> protos.RunCallableResponse:
        guest = self._guest(request.session_handle)
        guest.check_new(request.request_id)
        options = guest.callables.get(request.handle)
        if options is None or len(options.feed) != len(request.feed):
            raise ValueError(f"The Session has no callable {request.handle} that takes {len(request.feed)} feeds.")
        response = protos.RunCallableResponse()
        run = partial(guest.session.run, options=options.run_options, run_metadata=response.metadata)
        response.fetch.extend(guest.run(options, list(zip(options.feed, request.feed, strict=True)), run))
        return response

    def _release_callable(self, request: protos.ReleaseCallableRequest) -> protos.ReleaseCallableResponse:
        self._guest(request.session_handle).callables.pop(request.handle, None)
        return protos.ReleaseCallableResponse()

    def _list_devices(self, request: protos.ListDevicesRequest) -> protos.ListDevicesResponse:
        if request.session_handle:
            cluster = self._guest(request.session_handle).session._cluster
            assert cluster
            return protos.ListDevicesResponse(local_device=cluster.devices())
        with closing(Client(self._target, Graph(), None)) as client:
            return protos.ListDevicesResponse(local_device=client.devices())

    def _reset(self, request: protos.ResetRequest) -> protos.ResetResponse:
        Session.reset(self._target, request.container[:], protos.ConfigProto(device_filters=request.device_filters))
        return protos.ResetResponse()


def _serve(kind: type[Message], method: Callable[[Any], Message], data: bytes, context: grpc.ServicerContext) -> bytes:
    cancellation = Cancellation()
    context.add_callback(partial(cancellation.cancel, errors.CancelledError(None, None, "The client has gone.")))
    try:
        with cancellation.heeded(None):
            return method(kind.FromString(data)).SerializeToString()
    except Exception as error:
        code, details = _code_of(error), _encoded(error)[:_MAX_DETAILS_BYTES].decode(errors="ignore")
    context.abort(STATUS_CODES[code], details)


def _code_of(error: Exception) -> int:
    if isinstance(error, DecodeError):
        return errors.INVALID_ARGUMENT
    return errors.error_code_from_exception_type(op_error_class(error))


def _encoded(error: Exception) -> bytes:
    return str(error).encode(errors="backslashreplace")
