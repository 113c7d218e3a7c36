"""The nodes of a graph."""

from __future__ import annotations

import linecache
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from gpugraph.devices import DeviceSpec
from gpugraph.formats import protos
from gpugraph.framework.attrs import attr_from_proto, attr_to_proto, op_def_proto, wire_value
from gpugraph.framework.defaults import SessionLike, session_for
from gpugraph.framework.dtypes import as_ref
from gpugraph.framework.locations import located
from gpugraph.framework.op_def import OpDef
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import as_shape, bracketed
from gpugraph.framework.types import DTypeLike, FeedDict, OpLike

if TYPE_CHECKING:
    from gpugraph.framework.graph import Graph

COLOCATION_PREFIX = "loc:@"
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def user_line() -> tuple[str, int]:
    """The file and line of the innermost caller outside this package."""
    frame = sys._getframe(1)
    while frame.f_code.co_filename.startswith(_PACKAGE) and (caller := frame.f_back):
        frame = caller
    return frame.f_code.co_filename, frame.f_lineno


class Operation:
    """A node that computes tensors from tensors.

    `attrs` holds plain values: str, DType, TensorShape, arrays, lists. Nodes may share it, so it is never written to.
    """

    __slots__ = (
        *("__dict__", "__weakref__", "_built_at", "_control_context", "_control_inputs", "_definition", "_gradient"),
        *("_id", "_initializer", "_is_snapshot", "attrs", "device", "graph", "inputs", "name", "outputs", "type"),
    )
    outputs: list[Tensor]
    _original_op: Operation | None = None  # of which this is a copy, for tools that make some

    def __init__(
        self,
        node_def: protos.NodeDef,
        g: Graph,
        inputs: Sequence[Tensor] | None = None,
        output_types: Sequence[DTypeLike] | None = None,
        control_inputs: Iterable[OpLike] | None = None,
        input_types: Sequence[DTypeLike] | None = None,
        original_op: Operation | None = None,
        op_def: protos.OpDef | None = None,
    ) -> None:
        """Add the node to `g` as it stands, whatever scopes are open. Its type decides the dtypes."""
        if not isinstance(node_def, protos.NodeDef):
            raise TypeError(f"node_def must be a NodeDef, not {node_def!r}.")
        inputs = list(inputs or ())
        definition, attrs = g._resolved(node_def.op, inputs, node_def.attr)
        self._set_up(g, definition, g._checked_name(node_def.name + "/", inputs), inputs, attrs)
        self.device = node_def.device
        self._original_op = original_op
        self._control_context: Any = g._context.control
        self._add_control_inputs([g._as_operation(each) for each in control_inputs or ()])
        g._add(self)

    def _set_up(
        self, graph: Graph, definition: OpDef, name: str, inputs: Iterable[Tensor], attrs: Mapping[str, Any]
    ) -> None:
        self.graph = graph
        self.name = name
        self.type = definition.name
        self.attrs = attrs
        self.inputs = tuple(inputs)
        self.device = ""
        self._definition = definition
        self._control_inputs: tuple[Operation, ...] = ()
        self._control_context = None  # the branch or loop that the op was built in
        self._gradient: str | None = None  # a registered rule that replaces the definition's
        self._is_snapshot = False  # it stands for its variable wherever that is used as a tensor
        self._initializer: Operation | None = None  # of a variable
        self._built_at = graph._context.built_at or user_line()
        self._id = 0
        if definition.has_one_output:
            (arg,) = definition.outputs
            dtype = arg.dtype or attrs[arg.type_attr]
            self.outputs = [Tensor(self, 0, as_ref(dtype) if arg.is_ref else dtype)]
        else:
            dtypes = [as_ref(each) if arg.is_ref else each for arg in definition.outputs for each in arg.dtypes(attrs)]
            self.outputs = [Tensor(self, index, dtype) for index, dtype in enumerate(dtypes)]
        self._infer_shapes()

    @property
    def control_inputs(self) -> list[Operation]:
        """The operations that must run before this one, apart from its inputs."""
        return list(self._control_inputs)

    @property
    def _control_outputs(self) -> list[Operation]:
        return [op for op in self.graph.get_operations() if self in op._control_inputs]

    @property
    def node_def(self) -> protos.NodeDef:
        """This operation as a NodeDef."""
        inputs = [tensor.name if tensor.value_index else tensor.op.name for tensor in self.inputs]
        inputs += [f"^{op.name}" for op in self._control_inputs]
        attrs = {name: attr_to_proto(value) for name, value in self.attrs.items()}
        return protos.NodeDef(name=self.name, op=self.type, input=inputs, device=self.device, attr=attrs)

    @property
    def op_def(self) -> protos.OpDef:
        """This operation's type as an OpDef."""
        return op_def_proto(self._definition)

    @property
    def traceback(self) -> tuple[tuple[str, int, str, str], ...]:
        """Where the program built this operation. Only that one frame is kept, and not its function's name."""
        return ((*self._built_at, "", linecache.getline(*self._built_at).strip()),)

    @property
    def traceback_with_start_lines(self) -> tuple[tuple[str, int, str, str, int], ...]:
        """As `traceback`, with the line at which each function starts. That is not kept, so it is 0."""
        return tuple((*frame, 0) for frame in self.traceback)

    def values(self) -> tuple[Tensor, ...]:
        """The outputs."""
        return tuple(self.outputs)

    def get_attr(self, name: str) -> Any:
        """An attr's value, with strings as bytes, and shapes and tensors as messages."""
        if name not in self.attrs:
            raise ValueError(f"Operation '{self.name}' has no attr named '{name}'.")
        return wire_value(self.attrs[name])

    def colocation_groups(self) -> list[bytes]:
        """The groups of operations that this one shares its device with."""
        return wire_value(self._colocation())

    def run(self, feed_dict: FeedDict | None = None, session: SessionLike | None = None) -> None:
        """Run this operation in `session`, or else in the default Session."""
        session_for(self.graph, session, "execute operation using `run()`").run(self, feed_dict)

    def _colocation(self) -> list[str]:
        return self.attrs.get("_class") or [COLOCATION_PREFIX + self.name]

    def _infer_shapes(self) -> None:
        if self._definition.shape is None:
            return
        try:
            result: Any = self._definition.shape(self)  # one shape or several, as the definition's outputs are
            if self._definition.has_one_output:
                self.outputs[0]._shape = as_shape(result)
            else:
                for tensor, shape in zip(self.outputs, result or (), strict=False):
                    tensor._shape = as_shape(shape)
        except ValueError as error:
            given = ", ".join(bracketed(tensor.shape) for tensor in self.inputs)
            message = f"{error} for '{self.name}' (op: '{self.type}') with input shapes: {given}."
            raise ValueError(located(message, self._built_at)) from None

    def _update_input(self, index: int, tensor: Tensor) -> None:
        """Rewire an input, as branches and loops must while they are built, and as graph editors do."""
        self.graph._check_member(tensor)
        self.inputs[index]._consumers.remove(self)
        tensor._consumers.append(self)
        self.inputs = (*self.inputs[:index], tensor, *self.inputs[index + 1 :])

    def _add_control_inputs(self, ops: Iterable[Operation]) -> None:
        self._control_inputs = tuple(dict.fromkeys((*self._control_inputs, *ops)))

    def _add_control_input(self, op: Operation) -> None:
        self._add_control_inputs([op])

    def _remove_all_control_inputs(self) -> None:
        self._control_inputs = ()

    def _get_control_flow_context(self) -> Any:
        return self._control_context

    def _set_device(self, device: str | DeviceSpec | None) -> None:
        self.device = device.to_string() if isinstance(device, DeviceSpec) else device or ""

    def _set_attr(self, attr_name: str, attr_value: protos.AttrValue) -> None:
        self._update_attr(attr_name, attr_from_proto(attr_value))

    def _update_attr(self, name: str, value: object) -> None:
        self.attrs = {**self.attrs, name: value}

    def __repr__(self) -> str:
        return f"<tf.Operation '{self.name}' type={self.type}>"

    def __str__(self) -> str:
        return str(self.node_def)
