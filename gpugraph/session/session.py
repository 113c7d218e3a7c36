"""Session and InteractiveSession."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpugraph.devices import Aborted, Cancelled, FailedPrecondition, OpFailed, deadline
from gpugraph.formats import protos
from gpugraph.framework import defaults, errors
from gpugraph.framework.error_translation import op_error_class
from gpugraph.framework.graph import Graph, get_default_graph
from gpugraph.framework.graph_link import link_graph
from gpugraph.framework.library import operation_named
from gpugraph.framework.locations import located
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import TensorLike
from gpugraph.framework.types import FeedDict
from gpugraph.lowering import origin_of
from gpugraph.session.config import open_runtime
from gpugraph.session.device_lib import attributes_of
from gpugraph.session.feeds import Feed, flat_feeds, flat_keys
from gpugraph.session.fetches import leaves, rebuild, resolve
from gpugraph.session.partial_runs import PartialRun
from gpugraph.session.run_metadata import filled
from gpugraph.session.signature import Signature
from gpugraph.session.targets import GRPC, LOCAL_TASK, TARGETS, Cluster, declared_in, find_target, join_cluster, name_of

Result = TypeVar("Result")

# A program that builds new ops for every run must not keep every plan.
_MAX_SIGNATURES = 512
_MAX_SIGNATURE_BYTES = 256 << 20
_SINGLE = (TensorLike, Operation, str)
_partial_run_numbers = itertools.count()


class Device(NamedTuple):
    """One of a Session's devices."""

    name: str
    device_type: str
    memory_limit_bytes: int
    incarnation: int
    physical_device_desc: str


class Session:
    """Runs a graph, and holds the values of its variables. `run` may be called from many threads.

    With the `target` of a `tf.train.Server`, the variables and the named queues are the server's. With a target
    `grpc://HOST:PORT`, each op runs on the task of that server's cluster that its device names.
    """

    def __init__(
        self, target: str | bytes = "", graph: Graph | None = None, config: protos.ConfigProto | None = None
    ) -> None:
        if not (graph is None or isinstance(graph, Graph)):
            raise TypeError(f"A Session's `graph` takes a tf.Graph, not a {type(graph)}")
        self.graph = graph or get_default_graph()
        self.sess_str = target
        self._signatures: dict[Hashable, Signature] = {}
        self._planning = threading.Lock()
        self._as_context: list[ExitStack] = []
        self._closed = False
        self._partial_runs: dict[str, PartialRun] = {}
        self._cluster: Cluster | None = None
        name = name_of(target) if target else ""
        if config is None and name in TARGETS:
            config = TARGETS[name].config
        if name.startswith(GRPC):
            self._cluster = join_cluster(name, self.graph, config)
            self._runtime = self._cluster.runtime
        elif name:
            self._runtime = find_target(name).attach(self, config, partial(declared_in, self.graph))
        else:
            self._runtime = open_runtime(config)
        link_graph(self._runtime.resources, self.graph)
        self._adds_shapes = config is not None and config.graph_options.infer_shapes
        self._timeout_ms = 0 if config is None else config.operation_timeout_in_ms

    @property
    def graph_def(self) -> protos.GraphDef:
        """The graph as a GraphDef."""
        return self.graph.as_graph_def(add_shapes=self._adds_shapes)

    def run(
        self,
        fetches: Any,
        feed_dict: FeedDict | None = None,
        options: protos.RunOptions | None = None,
        run_metadata: protos.RunMetadata | None = None,
    ) -> Any:
        """Compute `fetches`: a tensor, an op or a name, or any nesting of lists, tuples and dicts of them.

        The result is nested alike, with an array or scalar for each tensor and None for each op. `feed_dict` maps
        tensors or names to the values that they take in this run.
        """
        if run_metadata is not None:
            with filled(run_metadata, options):
                return Session.run(self, fetches, feed_dict, options)
        timeout_ms = self._timeout_ms if options is None else options.timeout_in_ms or self._timeout_ms
        try:
            if timeout_ms <= 0:
                return self._run(fetches, feed_dict or {})
            with deadline.limited_to(timeout_ms / 1000):
                return self._run(fetches, feed_dict or {})
        except OpFailed as failure:
            error = self._op_error(failure)
            # A kernel's own frames help only with a failure that nobody foresaw; a py_func's are the user's.
            unforeseen = failure.cause if isinstance(error, errors.UnknownError) else None
            raise error from failure.cause.__cause__ or unforeseen

    def partial_run_setup(self, fetches: Any, feeds: Sequence[Hashable] | Hashable | None = None) -> str:
        """Begin a step whose `feeds` and `fetches` come over several calls of `partial_run`. Gives its handle."""
        self._check_open()
        keys = [] if feeds is None else feeds if isinstance(feeds, list | tuple) else [feeds]
        fed = [Feed(self.graph, key).tensor for key in flat_keys(keys)]
        elements = [resolve(self.graph, fetch) for fetch in leaves(fetches)]
        if not elements:
            raise errors.InvalidArgumentError(None, None, "A partial run needs at least one fetch.")
        handle = f"partial run {next(_partial_run_numbers)}"
        self._partial_runs[handle] = PartialRun(elements, fed)
        return handle

    def partial_run(self, handle: str, fetches: Any, feed_dict: FeedDict | None = None) -> Any:
        """Go on with a step, from the values that it has so far. Each feed and each fetch may come once."""
        self._check_open()
        if handle not in self._partial_runs:
            raise errors.InvalidArgumentError(None, None, f"No partial run is open under the handle {handle!r}.")
        step = self._partial_runs[handle]
        feeds = {}
        for key, value in flat_feeds(feed_dict or {}):
            feed = Feed(self.graph, key)
            feeds[feed.tensor] = feed.convert(value).copy()  # the caller may reuse its array before the next call
        elements = [resolve(self.graph, fetch) for fetch in leaves(fetches)]
        values = step.advance(elements, feeds, partial(Session.run, self))
        if step.is_complete:
            del self._partial_runs[handle]
        return rebuild(fetches, iter(values))

    def make_callable(
        self, fetches: Any, feed_list: Sequence[Hashable] | None = None, accept_options: bool = False
    ) -> Callable[..., Any]:
        """A function from the values of `feed_list` to those of `fetches`."""
        keys = list(feed_list or ())
        return lambda *values, **options: self.run(fetches, dict(zip(keys, values, strict=True)), **options)

    def list_devices(self) -> list[Device]:
        """The devices that this Session can use."""
        return [
            Device(each.name, each.device_type, each.memory_limit, each.incarnation, each.physical_device_desc)
            for each in (self._cluster.devices() if self._cluster else attributes_of(self._runtime))
        ]

    def as_default(self) -> AbstractContextManager[Session]:
        """Make this the Session of `eval()` and `run()` in this thread, for the block. It stays open afterwards."""
        return defaults.sessions.pushed(self)

    def close(self) -> None:
        """Give back the memory of the variables and plans, and close the resources that can be closed."""
        if self._closed:
            return
        self._closed = True
        self._signatures.clear()
        self._partial_runs.clear()
        (self._cluster or self._runtime).close()

    @staticmethod
    def reset(
        target: str | bytes, containers: Sequence[str] | None = None, config: protos.ConfigProto | None = None
    ) -> None:
        """Abort a server's Sessions, and drop the variables and queues of `containers`, or else of the default one.

        In a cluster it does so on each task that the `device_filters` of `config` let through.
        """
        if not target:
            raise errors.UnimplementedError(None, None, "Only a server can be reset. Close any other Session instead.")
        if isinstance(containers, str):
            raise TypeError(f"containers must be a list of names, not {containers!r}")
        name = name_of(target)
        if name.startswith(GRPC):
            with closing(join_cluster(name, Graph(), config)) as cluster:
                cluster.reset(containers or [""])
        else:
            find_target(name).reset(containers or [""])

    def __enter__(self) -> Session:
        self._make_default(self.graph)
        return self

    def __exit__(self, *error: object) -> None:
        self._as_context.pop().close()
        self.close()

    def _visit(self, variables: Sequence[Operation], function: Callable[[Iterator[np.ndarray]], Result]) -> Result:
        """Call `function` with the variables' values, uncopied and one at a time, while no run can change them."""
        self._check_open()
        try:
            return (self._cluster or self._runtime).visit([op.name for op in variables], function)
        except OpFailed as failure:
            raise self._op_error(failure) from None
        except FailedPrecondition as error:
            raise errors.FailedPreconditionError(None, None, str(error)) from None

    def _adopt(self, values: Mapping[Operation, np.ndarray]) -> None:
        """Make some arrays, which the caller gives away, the values of variables, all at once."""
        self._check_open()
        try:
            (self._cluster or self._runtime).adopt({origin_of(op): array for op, array in values.items()})
        except OpFailed as failure:
            raise self._op_error(failure) from None

    def _check_open(self) -> None:
        if self._closed:
            raise RuntimeError("Cannot use a closed Session. Make a new one, or move this call into its `with` block.")
        try:
            self._runtime.resources.check()
        except (Aborted, Cancelled) as error:
            raise op_error_class(error)(None, None, str(error)) from None

    def _abort(self, reason: str) -> None:
        """Fail the runs that wait, and all later ones, with an AbortedError."""
        with self._planning:
            self._runtime.resources.end(Aborted, reason)
            self._signatures.clear()
        if self._cluster:
            self._cluster.abort(reason)

    def _replace_graph(self, graph: Graph) -> None:
        """Go on in a cluster with a graph that has all the nodes of the present one. Their state stays."""
        assert self._cluster
        with self._planning:
            self.graph = self._cluster.graph = graph
            link_graph(self._runtime.resources, graph)
            self._signatures.clear()

    def _make_default(self, graph: Graph | None) -> None:
        stack = ExitStack()
        if graph is not None:
            stack.enter_context(graph.as_default())
        stack.enter_context(self.as_default())
        self._as_context.append(stack)

    def _run(self, fetches: Any, feed_dict: FeedDict) -> Any:
        is_single = isinstance(fetches, _SINGLE)
        # The usual fetches and feeds are flat already, so try them as they come.
        flat = (fetches,) if is_single else tuple(fetches) if type(fetches) is list else None
        try:
            signature = self._signatures[flat, tuple(feed_dict)]
        except (KeyError, TypeError):
            signature = None
        if signature is None:
            feed_dict = dict(flat_feeds(feed_dict))
            key = tuple(leaves(fetches)), tuple(feed_dict)
            signature = self._known_signature(*key) or self._new_signature(*key)
            return rebuild(fetches, iter(signature.run(feed_dict.values())))
        values = signature.run(feed_dict.values())
        return values[0] if is_single else values

    def _known_signature(
        self, fetches: tuple[Hashable, ...] | None, feed_keys: tuple[Hashable, ...]
    ) -> Signature | None:
        try:
            return self._signatures.get((fetches, feed_keys))
        except TypeError:  # a nested list, or a fetch that will be refused by name
            return None

    def _new_signature(self, fetches: tuple[Hashable, ...], feed_keys: tuple[Hashable, ...]) -> Signature:
        self._check_open()
        if not self.graph.version:
            raise RuntimeError(
                "This session's graph is empty, so there is nothing to run. Were the ops built in another graph?"
            )
        signature = Signature(self.graph, fetches, feed_keys, self._runtime, self._cluster)
        if signature.is_final:
            with self._planning:
                self._check_open()
                self._make_room()
                self._signatures[fetches, feed_keys] = signature
        return signature

    def _make_room(self) -> None:
        """Drop the plans that have gone longest without a run. The latest stays, however large."""
        by_age = sorted(self._signatures.items(), key=lambda item: item[1].last_run)
        nbytes = sum(signature.executable.nbytes for _, signature in by_age[:-1])
        for key, signature in by_age[:-1]:
            if len(self._signatures) < _MAX_SIGNATURES and nbytes <= _MAX_SIGNATURE_BYTES:
                break
            nbytes -= signature.executable.nbytes
            self._signatures.pop(key, None)

    def _op_error(self, failure: OpFailed) -> errors.OpError:
        op = operation_named(self.graph, failure.origin.name)
        message = str(failure.cause) or type(failure.cause).__name__
        if op is not None:
            device = failure.device and "on " + failure.device.removeprefix(LOCAL_TASK)
            message = located(message, op._built_at, op.name, op.type, device)
        return op_error_class(failure.cause)(None, op, message)


class InteractiveSession(Session):
    """A Session that is the default from its creation until it is closed."""

    def __init__(self, target: str = "", graph: Graph | None = None, config: protos.ConfigProto | None = None) -> None:
        # As in TF, a notebook does not take all of a GPU's memory unless it asks to.
        super().__init__(
            target, graph, protos.ConfigProto(gpu_options={"allow_growth": True}) if config is None else config
        )
        self._make_default(graph)

    def close(self) -> None:
        super().close()
        while self._as_context:
            self._as_context.pop().close()
