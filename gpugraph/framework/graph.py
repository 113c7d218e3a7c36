"""The graph: its operations, names, collections and scopes."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Generic, TypeVar

from gpugraph.devices import DeviceSpec
from gpugraph.formats import protos
from gpugraph.framework import defaults, errors
from gpugraph.framework.attrs import attr_to_proto, node_attrs
from gpugraph.framework.build_context import BuildContext, Dependencies
from gpugraph.framework.library import FunctionLibrary
from gpugraph.framework.locations import located
from gpugraph.framework.op_def import OP_DEFS, OpDef
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import CollectionKey, DeviceRequest, DTypeLike, OpLike

GRAPH_DEF_VERSION = 134  # TF 1.15's

T = TypeVar("T")

_TOP_LEVEL_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\-/]*")
_NESTED_NAME = re.compile(r"[A-Za-z0-9_.\-/]*")


class Graph:
    """A computation, as operations joined by tensors."""

    building_function = False

    def __init__(self) -> None:
        self.seed: int | None = None
        self._ops: dict[str, Operation] = {}
        self._library = FunctionLibrary()
        self._name_counts: dict[str, int] = {}
        self._collections: dict[CollectionKey, list[Any]] = {}
        self._context = BuildContext()
        self._unfeedable: set[Tensor] = set()
        self._unfetchable: set[Operation] = set()
        self._finalized = False
        self._lock = threading.RLock()
        self._locals: dict[GraphLocal[Any], Any] = {}  # only GraphLocal touches this

    @property
    def version(self) -> int:
        """The number of operations so far."""
        return len(self._ops)

    def _next_op_seed(self) -> int:
        """The seed of a random op that is added next and has none of its own."""
        return self.version

    @property
    def finalized(self) -> bool:
        return self._finalized

    @property
    def graph_def_versions(self) -> protos.VersionDef:
        return protos.VersionDef(producer=GRAPH_DEF_VERSION)

    def finalize(self) -> None:
        """Refuse any further change."""
        self._finalized = True

    def _unsafe_unfinalize(self) -> None:
        self._finalized = False

    def switch_to_thread_local(self) -> None:
        """Give each thread its own device, colocation and dependency scopes, which here it always has."""

    def as_default(self) -> AbstractContextManager[Graph]:
        """Make this the graph that this thread's new operations go into, for the block."""
        return defaults.graphs.pushed(self)

    def _outermost(self) -> Graph:
        """This graph, or the one that all the functions around it belong to."""
        return self

    def as_graph_def(self, from_version: int | None = None, add_shapes: bool = False) -> protos.GraphDef:
        """The graph as a GraphDef; with `add_shapes`, each node lists its outputs' static shapes."""
        graph_def = protos.GraphDef(versions=self.graph_def_versions, library=self._library.to_proto())
        for op in self.get_operations()[from_version:]:
            graph_def.node.append(op.node_def)
            if add_shapes and op.outputs:
                graph_def.node[-1].attr["_output_shapes"].CopyFrom(attr_to_proto([t.shape for t in op.outputs]))
        return graph_def

    def create_op(
        self,
        op_type: str,
        inputs: Sequence[Tensor],
        dtypes: Sequence[DTypeLike] | None = None,
        input_types: Sequence[DTypeLike] | None = None,
        name: str | None = None,
        attrs: Mapping[str, protos.AttrValue] | None = None,
        op_def: protos.OpDef | None = None,
        compute_shapes: bool = True,
        compute_device: bool = True,
    ) -> Operation:
        """Add an operation of any type, in the open scopes. Its type and attrs decide the dtypes and the shapes."""
        definition, plain = self._resolved(op_type, inputs, attrs or {})
        with self._context.changed(devices=self._context.devices if compute_device else ()):
            return self._create_op(definition, [self._captured(each) for each in inputs], plain, name or op_type)

    def _resolved(
        self, op_type: str, inputs: Sequence[Tensor], attrs: Mapping[str, protos.AttrValue]
    ) -> tuple[OpDef, dict[str, Any]]:
        """The definition and the complete attrs of a node that comes through no builder."""
        for index, tensor in enumerate(inputs):
            if not isinstance(tensor, Tensor):
                raise TypeError(f"Input {index} of a {op_type} op must be a Tensor, not {tensor!r}.")
        if op_type not in OP_DEFS:
            raise errors.NotFoundError(None, None, f"Op type not registered '{op_type}'.")
        definition = OP_DEFS[op_type]
        return definition, node_attrs(definition, [tensor.dtype.base_dtype for tensor in inputs], attrs)

    def _create_op(self, definition: OpDef, inputs: Sequence[Tensor], attrs: Mapping[str, Any], name: str) -> Operation:
        """Add an operation with complete, checked attrs. A name that ends in a slash is taken as it stands."""
        op = Operation.__new__(Operation)
        op._set_up(self, definition, self._checked_name(name, inputs), inputs, attrs)
        self._add(op)
        self._context.apply(op)
        return op

    def _checked_name(self, name: str | bytes, inputs: Sequence[Tensor]) -> str:
        """The name for a new operation, if one with these inputs may be added."""
        self._check_not_finalized()
        name = name.decode() if isinstance(name, bytes) else name
        name = name[:-1] if name.endswith("/") else self.unique_name(name)
        if not _TOP_LEVEL_NAME.fullmatch(name):
            raise ValueError(
                f"The node name '{name}' is not valid: use letters, digits, '.' and, after the first, '_', '-' and '/'"
            )
        for tensor in inputs:
            if tensor.op.graph is not self:
                self._check_member(tensor)
        return name

    def _add(self, op: Operation) -> None:
        with self._lock:
            if self._ops.setdefault(op.name, op) is not op:
                raise ValueError(f"Duplicate node name in graph: '{op.name}'")
            op._id = len(self._ops)
            self._name_counts.setdefault(op.name.lower(), 1)
        for tensor in op.inputs:
            tensor._consumers.append(op)

    def _captured(self, tensor: Tensor) -> Tensor:
        """`tensor` as this graph's operations take it. Only a function's graph takes those of another."""
        return tensor

    def _check_not_finalized(self) -> None:
        if self._finalized:
            raise RuntimeError("Graph is finalized, so nothing more can be added to it.")

    def _check_member(self, element: Tensor | Operation) -> None:
        if element.graph is not self:
            op = element.op if isinstance(element, Tensor) else element
            message = f"{element!r} belongs to another graph. Tensors that are used together need the same graph."
            raise ValueError(located(message, op._built_at))

    # Looking things up

    def get_operations(self) -> list[Operation]:
        """Every operation, in the order of creation."""
        return list(self._ops.values())

    def get_operation_by_name(self, name: str) -> Operation:
        if not isinstance(name, str):
            raise TypeError(f"Operation names are strings, not {type(name).__name__}.")
        return self.as_graph_element(name, allow_tensor=False)

    def get_tensor_by_name(self, name: str) -> Tensor:
        if not isinstance(name, str):
            raise TypeError(f"Tensor names are strings, not {type(name).__name__}.")
        return self.as_graph_element(name, allow_operation=False)

    def as_graph_element(self, obj: Any, allow_tensor: bool = True, allow_operation: bool = True) -> Any:
        """The Tensor or Operation of this graph that `obj`, which may be a name or a variable, stands for."""
        if isinstance(obj, str | bytes):
            return self._named(obj if isinstance(obj, str) else obj.decode(), allow_tensor, allow_operation)
        if hasattr(obj, "_as_graph_element"):
            obj = obj._as_graph_element()
        kinds = (Tensor,) * allow_tensor + (Operation,) * allow_operation
        if not isinstance(obj, kinds):
            wanted = " or ".join(kind.__name__ for kind in kinds)
            raise TypeError(f"Expected {wanted}, or the name of one, but got {type(obj).__name__}.")
        self._check_member(obj)
        return obj

    def _named(self, name: str, allow_tensor: bool, allow_operation: bool) -> Tensor | Operation:
        op_name, colon, index = name.partition(":")
        if colon and not allow_tensor:
            raise ValueError(f"'{name}' has an output index, so it names a Tensor, where an Operation is needed.")
        if not (index.isdecimal() if colon else allow_operation):
            raise ValueError(f"The name '{name}' is not a Tensor's, which has the form \"<op_name>:<output_index>\".")
        op = self._ops.get(op_name)
        if op is None:
            kind = "tensor" if colon else "operation"
            raise KeyError(f"The {kind} '{name}' does not exist: the graph has no op named '{op_name}'.")
        if colon and int(index) >= len(op.outputs):
            count = len(op.outputs)
            raise KeyError(f"The tensor '{name}' does not exist: '{op_name}' has {count} outputs.")
        return op.outputs[int(index)] if colon else op

    def prevent_feeding(self, tensor: Tensor) -> None:
        self._unfeedable.add(tensor)

    def is_feedable(self, tensor: Tensor) -> bool:
        return tensor not in self._unfeedable

    def prevent_fetching(self, op: Operation) -> None:
        self._unfetchable.add(op)

    def is_fetchable(self, tensor_or_op: Tensor | Operation) -> bool:
        return (tensor_or_op.op if isinstance(tensor_or_op, Tensor) else tensor_or_op) not in self._unfetchable

    # Collections

    @property
    def collections(self) -> list[CollectionKey]:
        return list(self._collections)

    def get_all_collection_keys(self) -> list[str]:
        return [key for key in self._collections if isinstance(key, str)]

    def add_to_collection(self, name: CollectionKey, value: Any) -> None:
        self._check_not_finalized()
        self.get_collection_ref(name).append(value)

    def add_to_collections(self, names: str | Iterable[CollectionKey], value: Any) -> None:
        for name in [names] if isinstance(names, str) else dict.fromkeys(names):
            self.add_to_collection(name, value)

    def get_collection_ref(self, name: CollectionKey) -> list[Any]:
        """The collection itself, to be changed in place."""
        return self._collections.setdefault(name, [])

    def get_collection(self, name: CollectionKey, scope: str | None = None) -> list[Any]:
        """A copy of a collection; with `scope`, of the items whose names begin with that regular expression."""
        items = self._collections.get(name, ())
        if scope is None:
            return list(items)
        return [item for item in items if hasattr(item, "name") and re.match(scope, item.name)]

    def clear_collection(self, name: CollectionKey) -> None:
        self._check_not_finalized()
        self._collections.pop(name, None)

    # Scopes

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        """`name` in the current name scope, with a numeric suffix if it is taken in any letter case."""
        if scope := self._context.name_scope:
            name = f"{scope}/{name}"
        key = name.lower()
        counts = self._name_counts
        with self._lock:
            uses = suffix = counts.get(key, 0)
            while suffix and f"{key}_{suffix}" in counts:
                suffix += 1
            if mark_as_used:
                counts[key] = uses + 1
                if suffix:
                    counts[f"{key}_{suffix}"] = 1
        return f"{name}_{suffix}" if suffix else name

    def get_name_scope(self) -> str:
        return self._context.name_scope

    def _scope_named(self, name: str | bytes | None) -> str:
        """The name scope that entering `name` leads to."""
        if not name:
            return ""
        if isinstance(name, bytes):
            name = name.decode()
        if name.isalnum() and name.isascii():  # as the names of op types are; it spares most nodes the patterns
            return self.unique_name(name)
        if not (_NESTED_NAME if self._context.name_scope else _TOP_LEVEL_NAME).fullmatch(name):
            raise ValueError(
                f"The scope name '{name}' is not valid: use letters, digits, '.' and, after the first, '_', '-' and '/'"
            )
        return name[:-1] if name.endswith("/") else self.unique_name(name)

    @contextmanager
    def name_scope(self, name: str | None) -> Iterator[str]:
        """Prefix the names made in the block. A trailing slash re-enters a scope, and None returns to the top."""
        scope = self._scope_named(name)
        with self._context.changed(name_scope=scope):
            yield scope and scope + "/"

    def control_dependencies(self, control_inputs: Iterable[OpLike] | None) -> AbstractContextManager[None]:
        """Make the block's operations wait for `control_inputs`. None leaves all such blocks, branches and loops."""
        if control_inputs is None:
            return self._context.changed(dependencies=(), control=None)
        block = Dependencies(tuple(self._as_operation(each) for each in control_inputs))
        return self._context.changed(dependencies=(*self._context.dependencies, block))

    def device(self, device_name_or_function: DeviceRequest) -> AbstractContextManager[None]:
        """Ask for a device for the block's operations, by name, DeviceSpec or function. None drops outer requests."""
        request = device_name_or_function
        if request is None:
            return self._context.changed(devices=())
        if not (callable(request) or isinstance(request, DeviceSpec)):
            request = DeviceSpec.from_string(request)
        return self._context.changed(devices=(*self._context.devices, request))

    def colocate_with(self, op: OpLike | None, ignore_existing: bool = False) -> AbstractContextManager[None]:
        """Keep the block's operations on the device of `op`."""
        if op is None and not ignore_existing:
            raise ValueError("colocate_with(None) clears the colocation, and needs ignore_existing=True for that.")
        outer = () if ignore_existing else self._context.colocated
        return self._context.changed(devices=(), colocated=outer if op is None else (*outer, self._as_operation(op)))

    def gradient_override_map(self, op_type_map: Mapping[str, str]) -> AbstractContextManager[None]:
        """Differentiate the block's operations of the given types by other, registered rules."""
        return self._context.changed(gradient_overrides={**self._context.gradient_overrides, **op_type_map})

    def container(self, container_name: str) -> AbstractContextManager[None]:
        """Put the block's stateful operations in a resource container."""
        return self._context.changed(container=container_name)

    def _as_operation(self, obj: OpLike) -> Operation:
        element = self.as_graph_element(obj if isinstance(obj, str) else getattr(obj, "op", obj))
        return element.op if isinstance(element, Tensor) else element


class GraphLocal(Generic[T]):
    """State that a module keeps for each graph, as `threading.local` does for each thread. It dies with the graph."""

    def __init__(self, factory: Callable[[], T]) -> None:
        self._factory = factory

    def get(self, graph: Graph) -> T:
        """The value for `graph`, which is made on first use."""
        if self not in graph._locals:
            graph._locals.setdefault(self, self._factory())  # of two threads, the first wins
        return graph._locals[self]

    def set(self, graph: Graph, value: T) -> None:
        """Give `graph` this value, as when it shares another graph's."""
        graph._locals[self] = value


_global_graph = Graph()


def get_default_graph() -> Graph:
    """The innermost graph that this thread made its default, or else the process's own."""
    stack = defaults.graphs.items
    return stack[-1] if stack else _global_graph


def reset_default_graph() -> None:
    """Replace the process's default graph with an empty one."""
    global _global_graph
    if defaults.graphs.items:
        raise AssertionError(
            "tf.reset_default_graph() cannot run inside a graph's `as_default()`. Leave the `with` block first."
        )
    _global_graph = Graph()


def graph_of(values: Iterable[Any] | None) -> Graph:
    """The graph of the first value that has one, or else the default graph. A function being built comes first."""
    default = get_default_graph()
    for value in () if values is None or default.building_function else values:
        graph = getattr(value, "graph", None)
        if isinstance(graph, Graph):
            return graph
    return default
