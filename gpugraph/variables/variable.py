"""Variables: tensors whose values last from one run of a Session to the next."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, TypeAlias

from gpugraph.formats import protos
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.defaults import SessionLike, session_for
from gpugraph.framework.dtypes import DType
from gpugraph.framework.graph import Graph, get_default_graph
from gpugraph.framework.graph_io.collection_protos import prepend_name_scope, strip_name_scope
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import COLOCATION_PREFIX, Operation
from gpugraph.framework.scopes import colocate_with, control_dependencies, device, init_scope, name_scope
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import UNKNOWN, TensorShape, as_shape
from gpugraph.framework.types import CollectionKey, DeviceRequest, DTypeLike, Operand, ShapeLike
from gpugraph.ops.array.core import identity
from gpugraph.ops.control_flow import cond
from gpugraph.ops.state import assignments
from gpugraph.variables import slices
from gpugraph.variables.guards import guarded
from gpugraph.variables.registry import registry, resource_variables_enabled
from gpugraph.variables.updates import Updatable

# Takes a variable after an update, and gives the value that it is to have.
Constraint: TypeAlias = Callable[[TensorLike], Tensor]


class VariableSynchronization(enum.Enum):
    """When a distribution strategy would bring a variable's replicas together."""

    AUTO = 0
    NONE = 1
    ON_WRITE = 2
    ON_READ = 3


class VariableAggregation(enum.Enum):
    """How a distribution strategy would combine updates to a variable's replicas."""

    NONE = 0
    SUM = 1
    MEAN = 2
    ONLY_FIRST_REPLICA = 3


class _ThroughCreators(type):
    """Sends a call of `tf.Variable` through the functions of the open `variable_creator_scope` blocks."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        creators = registry().scopes.creators if cls is Variable else ()
        if not creators:
            return super().__call__(*args, **kwargs)
        arguments = inspect.signature(Variable.__init__).bind(None, *args, **kwargs)
        arguments.apply_defaults()
        known = set(arguments.arguments) - {"self"}

        def create(**given: Any) -> Variable:  # creators may pass each other keywords of their own
            return type.__call__(cls, **{name: value for name, value in given.items() if name in known})

        for creator in creators:
            create = partial(creator, create)
        return create(**{name: arguments.arguments[name] for name in known})


class Variable(Updatable, metaclass=_ThroughCreators):
    """A tensor that keeps its value between runs. Run its `initializer`, or restore it, before it is read.

    `initial_value` is a value, a tensor or a function that gives one. The variable joins `collections` (by default
    the global variables), and the trainable variables if it is `trainable`. Optimizers apply `constraint` after each
    update. With a `caching_device`, ops share one read, on that device.
    """

    SaveSliceInfo = slices.SaveSliceInfo
    _save_slice_info: Any = None  # a SaveSliceInfo, for a part of a partitioned variable
    _distribute_strategy = None

    def __new__(cls, *args: Any, **kwargs: Any) -> Variable:
        return super().__new__(ResourceVariable if cls is Variable and _wants_resource(kwargs) else cls)

    def __init__(
        self,
        initial_value: Operand | Callable[[], Operand] | None = None,
        trainable: bool | None = None,
        collections: Collection[CollectionKey] | None = None,
        validate_shape: bool = True,
        caching_device: DeviceRequest = None,
        name: str | None = None,
        variable_def: protos.VariableDef | None = None,
        dtype: DTypeLike | None = None,
        expected_shape: ShapeLike = None,
        import_scope: str | None = None,
        constraint: Constraint | None = None,
        use_resource: bool | None = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
        shape: ShapeLike = None,
    ) -> None:
        if constraint is not None and not callable(constraint):
            raise ValueError("`constraint` takes a function from the variable's value to the constrained one.")
        self.constraint = constraint
        if variable_def is not None:
            if initial_value is not None:
                raise ValueError("variable_def and initial_value are mutually exclusive.")
            self._adopt(variable_def, import_scope)
            return
        if initial_value is None:
            raise ValueError("initial_value must be specified.")
        if not (collections is None or isinstance(collections, list | tuple | set)):
            raise ValueError(f"`collections` is {collections!r}. Give the collections' keys in a list, tuple or set.")
        self.synchronization = VariableSynchronization(synchronization or 0)
        self.aggregation = VariableAggregation(aggregation or 0)
        self.trainable = self.synchronization is not VariableSynchronization.ON_READ if trainable is None else trainable
        with name_scope(name, "Variable", [initial_value]) as scope, control_dependencies(None):
            self._build(initial_value, dtype, shape, validate_shape, scope)
            self._add_read(caching_device)
        self._register()
        keys = [GraphKeys.GLOBAL_VARIABLES] if collections is None else list(collections)
        self.graph.add_to_collections(keys + [GraphKeys.TRAINABLE_VARIABLES] * bool(self.trainable), self)

    def _build(
        self,
        initial_value: Operand | Callable[[], Operand],
        dtype: DTypeLike | None,
        shape: ShapeLike,
        validate_shape: bool,
        scope: str,
    ) -> None:
        is_lazy = callable(initial_value)
        with _colocated_with_coming(scope[:-1], is_lazy):
            self._initial_value = value = _initial_tensor(initial_value, dtype, own_scope=is_lazy)
            if shape is None:
                shape = value.shape if validate_shape else UNKNOWN
                if validate_shape and not shape.is_fully_defined():
                    raise ValueError(
                        f"The initial value {value} must have a shape that is fully known, unless validate_shape=False."
                    )
            self._variable = make_tensor("VariableV2", shape=as_shape(shape), dtype=value.dtype, name=scope)
        self.initializer = assignments.assign(self._variable, guarded(value, scope), validate_shape).op

    def _add_read(self, caching_device: DeviceRequest) -> None:
        with colocate_with(self.op) if caching_device is None else device(caching_device):
            self._snapshot = identity(self._variable, name="read")

    def _adopt(self, variable_def: protos.VariableDef, import_scope: str | None) -> None:
        """Stand for nodes that are in the graph already."""
        graph = get_default_graph()

        def find(name: str) -> Any:
            return graph.as_graph_element(prepend_name_scope(name, import_scope))

        self._variable = find(variable_def.variable_name)
        self._snapshot = find(variable_def.snapshot_name)
        self.initializer = find(variable_def.initializer_name)
        if variable_def.initial_value_name:
            self._initial_value = find(variable_def.initial_value_name)
        else:
            self._initial_value = self.initializer.inputs[1]
        self.trainable = variable_def.trainable
        self.synchronization = VariableSynchronization(variable_def.synchronization)
        self.aggregation = VariableAggregation(variable_def.aggregation)
        if variable_def.HasField("save_slice_info_def"):
            self._save_slice_info = slices.SaveSliceInfo(
                save_slice_info_def=variable_def.save_slice_info_def, import_scope=import_scope
            )
        self._register()

    def _register(self) -> None:
        registry(self.graph).by_op[self.op] = self
        self.op._initializer = self.initializer
        # In a VariableDef, a resource variable's snapshot is a copy of the read.
        read = self._snapshot.op
        read._is_snapshot = bool(read.inputs) and read.inputs[0] is self._variable

    @staticmethod
    def from_proto(variable_def: protos.VariableDef, import_scope: str | None = None) -> Variable:
        """The variable of the default graph that a VariableDef describes."""
        return Variable(variable_def=variable_def, import_scope=import_scope)

    def to_proto(self, export_scope: str | None = None) -> protos.VariableDef | None:
        """This variable as a VariableDef, with names relative to `export_scope`; None if it lies outside that."""
        if export_scope and not self.name.startswith(export_scope):
            return None
        return protos.VariableDef(
            variable_name=strip_name_scope(self.name, export_scope),
            initial_value_name=strip_name_scope(self._initial_value.name, export_scope),
            initializer_name=strip_name_scope(self.initializer.name, export_scope),
            snapshot_name=strip_name_scope(self._stored_snapshot().name, export_scope),
            save_slice_info_def=self._save_slice_info and self._save_slice_info.to_proto(export_scope),
            is_resource=isinstance(self, ResourceVariable),
            trainable=self.trainable,
            synchronization=self.synchronization.value,
            aggregation=self.aggregation.value,
        )

    def _stored_snapshot(self) -> Tensor:
        return self._snapshot

    @property
    def name(self) -> str:
        return self._variable.name

    @property
    def op(self) -> Operation:
        return self._variable.op

    @property
    def graph(self) -> Graph:
        return self._variable.graph

    @property
    def device(self) -> str:
        return self._variable.device

    @property
    def dtype(self) -> DType:
        return self._variable.dtype

    @property
    def shape(self) -> TensorShape:
        """The static shape."""
        return self._as_graph_element().shape

    def get_shape(self) -> TensorShape:
        """The static shape."""
        return self.shape

    def set_shape(self, shape: ShapeLike) -> None:
        """Add to what is known of the static shape."""
        self._as_graph_element().set_shape(shape)
        self._snapshot.set_shape(shape)

    @property
    def initial_value(self) -> Tensor:
        """The tensor that the variable was given to start from."""
        return self._initial_value

    def initialized_value(self) -> Tensor:
        """The variable's value if it has one, and otherwise its initial value."""
        with self.graph.as_default(), init_scope():
            # What the initializer assigns is safe to compute while other variables have no value.
            start = self.initializer.inputs[1] if len(self.initializer.inputs) == 2 else self._initial_value
            return cond.cond(assignments.is_variable_initialized(self), self.read_value, lambda: start)

    def value(self) -> Tensor:
        """The tensor that ops read in the variable's place."""
        return self._snapshot

    def read_value(self) -> Tensor:
        """The value at the time that a new op, which obeys the open control dependencies, runs."""
        return identity(self._variable, name="read")

    def sparse_read(self, indices: Operand, name: str | None = None) -> Tensor:
        """Some rows of the value."""
        return make_tensor("GatherV2", self, indices, 0, name=name)

    def gather_nd(self, indices: Operand, name: str | None = None) -> Tensor:
        """The slices of the value that index vectors pick."""
        return make_tensor("GatherNd", self, indices, name=name)

    def eval(self, session: SessionLike | None = None) -> Any:
        """The value in `session`, or else in the default Session."""
        return self._as_graph_element().eval(session=session)

    def load(self, value: Operand, session: SessionLike | None = None) -> None:
        """Set the value in `session`, or else in the default Session, without adding an op."""
        session_for(self.graph, session, "load a variable").run(self.initializer, {self.initializer.inputs[1]: value})

    def _as_tensor(self, as_ref: bool = False) -> Tensor:
        return self._variable if as_ref else self._snapshot

    @property
    def _shared_name(self) -> str:
        return self.op.name

    def _set_save_slice_info(self, save_slice_info: slices.SaveSliceInfo) -> None:
        self._save_slice_info = save_slice_info

    def _get_save_slice_info(self) -> slices.SaveSliceInfo | None:
        return self._save_slice_info

    def _ref(self) -> Tensor:
        return self._variable

    def __repr__(self) -> str:
        return f"<tf.Variable '{self.name}' shape={self.shape} dtype={self.dtype.name}>"


class ResourceVariable(Variable):
    """A variable that ops reach through a handle. Each use adds a read, which obeys the open control dependencies."""

    _cached_value: Tensor | None = None

    def _build(
        self,
        initial_value: Operand | Callable[[], Operand],
        dtype: DTypeLike | None,
        shape: ShapeLike,
        validate_shape: bool,
        scope: str,
    ) -> None:
        with _colocated_with_coming(scope[:-1]):
            self._initial_value = value = _initial_tensor(initial_value, dtype, own_scope=True)
            shape = value.shape if shape is None else as_shape(shape)
            self._variable = make_tensor(
                "VarHandleOp", shape=shape, dtype=value.dtype, shared_name=scope[:-1], name=scope
            )
        with name_scope("IsInitialized"):
            assignments.is_variable_initialized(self)
        start = guarded(value, scope)
        with device(self.device):
            self.initializer = apply_op("AssignVariableOp", self.handle, start, name="Assign")

    def _add_read(self, caching_device: DeviceRequest) -> None:
        with name_scope("Read"):
            self._snapshot = self.value()
            if caching_device is not None:
                with colocate_with(None, ignore_existing=True), device(caching_device):
                    self._cached_value = identity(self._snapshot)

    def _adopt(self, variable_def: protos.VariableDef, import_scope: str | None) -> None:
        super()._adopt(variable_def, import_scope)
        if self._snapshot.op.type == "Identity":
            self._cached_value = self._snapshot

    def _stored_snapshot(self) -> Tensor:
        return self._snapshot if self._cached_value is None else self._cached_value

    @property
    def create(self) -> Operation:
        """The initializer."""
        return self.initializer

    @property
    def handle(self) -> Tensor:
        """The tensor that stands for the variable's storage."""
        return self._variable

    @property
    def dtype(self) -> DType:
        return self.handle.op.attrs["dtype"]

    def value(self) -> Tensor:
        """A new read of the variable, or the one on its caching device."""
        return self._read() if self._cached_value is None else self._cached_value

    def _read(self) -> Tensor:
        with self.graph.colocate_with(None, ignore_existing=True), self.graph.device(self.device):
            return make_tensor("ReadVariableOp", self.handle, dtype=self.dtype)

    def read_value(self) -> Tensor:
        """A new read of the variable, on the current device."""
        with name_scope("Read", values=[self]):
            value = self._read()
        return identity(value)

    def sparse_read(self, indices: Operand, name: str | None = None) -> Tensor:
        """Some rows of the value."""
        return identity(make_tensor("ResourceGather", self.handle, indices, dtype=self.dtype, name=name or "Gather"))

    def gather_nd(self, indices: Operand, name: str | None = None) -> Tensor:
        """The slices of the value that index vectors pick."""
        return identity(
            make_tensor("ResourceGatherNd", self.handle, indices, dtype=self.dtype, name=name or "GatherNd")
        )

    def _as_tensor(self, as_ref: bool = False) -> Tensor:
        return self.value()

    def _as_graph_element(self) -> Tensor:
        return self._snapshot

    def _after(self, update: Operation) -> ResourceVariable:
        """What an update gives."""
        return _Updated(self, update)


class _Updated(ResourceVariable):
    """A resource variable once an update has run: each use adds a read that waits for it."""

    def __init__(self, variable: ResourceVariable, update: Operation) -> None:
        vars(self).update(vars(variable), _cached_value=None)
        self._update = update
        self._snapshot = self._read()

    @property
    def name(self) -> str:
        return self._update.name

    @property
    def op(self) -> Operation:
        return self._update

    @property
    def graph(self) -> Graph:
        return self._update.graph  # which may be a function's

    def _read(self) -> Tensor:
        with self.graph.as_default(), self.graph.control_dependencies([self._update]):
            return make_tensor("ReadVariableOp", self.handle, dtype=self.dtype)

    def read_value(self) -> Tensor:
        return self._read()


def is_resource_variable(var: object) -> bool:
    """Whether `var` is a variable that ops reach through a handle."""
    return isinstance(var, ResourceVariable)


def _reading_first(operator: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda variable, *operands: operator(variable.value(), *operands)


# TF adds an operator's read before the operator's own nodes, and node order decides random seeds.
for _name, _method in vars(TensorLike).items():
    if _name.startswith("__") and callable(_method) and _name not in ("__getitem__", "__iter__", "__array__"):
        setattr(ResourceVariable, _name, _reading_first(_method))


def _wants_resource(arguments: dict[str, Any]) -> bool:
    if arguments.get("variable_def") is not None:
        return arguments["variable_def"].is_resource
    choices = arguments.get("use_resource"), getattr(registry().scopes.current, "use_resource", None)
    return next((choice for choice in choices if choice is not None), resource_variables_enabled())


def _initial_tensor(initial_value: Operand | Callable[[], Operand], dtype: DTypeLike | None, own_scope: bool) -> Tensor:
    if own_scope or callable(initial_value):
        with name_scope("Initializer"), device(None):
            return _initial_tensor(initial_value() if callable(initial_value) else initial_value, dtype, False)
    tensor = convert_to_tensor(initial_value, dtype, name="initial_value")
    if tensor.op._control_context is not None:
        raise ValueError(
            f"The initial value {tensor.name} was built inside a loop or a cond, where an initializer cannot run. "
            "Give a function as the initial value instead."
        )
    return tensor


@contextmanager
def _colocated_with_coming(name: str, wanted: bool = True) -> Iterator[None]:
    """Keep the block's operations on the device of a variable that the block is still to add."""
    graph = get_default_graph()
    first = graph.version
    yield
    if wanted:
        variable = graph._ops[name]
        group = variable.attrs.get("_class") or [COLOCATION_PREFIX + name]
        with graph._lock:
            for op in islice(reversed(graph._ops.values()), graph.version - first):
                op._update_attr("_class", op.attrs.get("_class", group))
