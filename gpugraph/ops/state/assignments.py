"""Variables' storage, and the ops that assign to it. Most come twice: for references, and for resource handles."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, cast

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import ANY, INDICES, NUMBERS
from gpugraph.framework.graph import graph_of
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import UNKNOWN, TensorShape
from gpugraph.framework.types import DTypeLike, Operand, ShapeLike, ShapeRule

RESOURCE_TWINS: dict[str, str] = {}  # from the op type for references to the one for handles


def handle_of(variable: Operand) -> Tensor | None:
    """The handle of a resource variable; None for anything else."""
    return getattr(variable, "handle", None)


def variable_shape(tensor: Tensor) -> TensorShape:
    """The static shape of the variable that a reference or a handle stands for."""
    if tensor.dtype is not dtypes.resource:
        return tensor.shape
    while tensor.op.type in ("Identity", "Switch", "Enter"):
        tensor = tensor.op.inputs[0]
    return tensor.op.attrs["shape"] if tensor.op.type == "VarHandleOp" else UNKNOWN


def define_update(
    name: str | None,
    twin: str,
    variables: str,
    inputs: str,
    attrs: Mapping[str, Any],
    shape: ShapeRule,
    **rules: Any,
) -> None:
    """Define an op that changes the references `variables`, and its `twin`, which takes handles and has no output.

    In TF, the twins of the assignments and of the scatters by row call their type `dtype` and have no options;
    those of the scatters by element lock by default. Without a `name` there is only the twin.
    """
    written = tuple(variables.split())
    rules = {"shape": shape, "grad": NOT_DIFFERENTIABLE, "stateful": True, "writes": written, **rules}
    if name is not None:
        output = "out" if "Apply" in name else "output_ref"
        define(name, ", ".join([*(f"{each}: Ref(T)" for each in written), inputs]), f"{output}: Ref(T)", attrs, **rules)
        RESOURCE_TWINS[name] = twin
    if twin.endswith("VariableOp") or ("Scatter" in twin and "Nd" not in twin):
        written = ("resource",)
        inputs = inputs.removesuffix("T") + "dtype"
        attrs = {"dtype": attrs["T"]} | {key: attrs[key] for key in attrs.keys() & {"Tindices"}}
        rules |= {"writes": written, "by_name": "resource" if "by_name" in rules else ""}
    elif "ScatterNd" in twin:
        attrs = {**attrs, "use_locking": True}
    rules["kernel"] = name or twin.removeprefix("Resource")
    define(twin, ", ".join([*(f"{each}: resource" for each in written), inputs]), "", attrs, **rules)


def _assigned_shape(op: Operation) -> TensorShape:
    value = op.inputs[1].shape
    return variable_shape(op.inputs[0]).merge_with(value) if op.attrs.get("validate_shape", True) else value


_STORAGE = {"shape": TensorShape, "dtype": ANY, "container": "", "shared_name": ""}
_VARIABLE: dict[str, Any] = {"grad": NOT_DIFFERENTIABLE, "stateful": True, "is_variable": True}
_QUERY: dict[str, Any] = {"shape": scalar_shape, "grad": NOT_DIFFERENTIABLE, "stateful": True}

define("VariableV2", "", "ref: Ref(dtype)", _STORAGE, shape=lambda op: op.attrs["shape"], **_VARIABLE)
# The oldest files write an unknown shape as a scalar's.
define(
    "Variable",
    "",
    "ref: Ref(dtype)",
    _STORAGE,
    shape=lambda op: op.attrs["shape"] if op.attrs["shape"].rank else UNKNOWN,
    **_VARIABLE,
)
define("VarHandleOp", "", "resource: resource", _STORAGE, shape=scalar_shape, **_VARIABLE)
define("IsVariableInitialized", "ref: Ref(dtype)", "is_initialized: bool", {"dtype": ANY}, by_name="ref", **_QUERY)
define(
    "VarIsInitializedOp",
    "resource: resource",
    "is_initialized: bool",
    by_name="resource",
    kernel="IsVariableInitialized",
    **_QUERY,
)
define(
    "ReadVariableOp",
    "resource: resource",
    "value: dtype",
    {"dtype": ANY},
    shape=lambda op: variable_shape(op.inputs[0]),
    grad=lambda op, grad: [grad],
    sparse_grad=True,
    stateful=True,
    kernel="Identity",
)
define(
    "VariableShape",
    "input: resource",
    "output: out_type",
    {"out_type": one_of(INDICES, dtypes.int32)},
    shape=lambda op: [variable_shape(op.inputs[0]).rank],
    grad=NOT_DIFFERENTIABLE,
    stateful=True,
    kernel="Shape",
)
define_update(
    "Assign",
    "AssignVariableOp",
    "ref",
    "value: T",
    {"T": ANY, "validate_shape": True, "use_locking": True},
    _assigned_shape,
    by_name="ref",
)
for _name in ("AssignAdd", "AssignSub"):
    define_update(_name, f"{_name}VariableOp", "ref", "value: T", {"T": NUMBERS, "use_locking": False}, _assigned_shape)
define_update(
    "StridedSliceAssign",
    "ResourceStridedSliceAssign",
    "ref",
    "begin: Index, end: Index, strides: Index, value: T",
    {"T": ANY, "Index": INDICES}
    | {f"{mask}_mask": 0 for mask in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")},
    lambda op: variable_shape(op.inputs[0]),
)
define("CountUpTo", "ref: Ref(T)", "output: T", {"limit": int, "T": INDICES}, writes=("ref",), **_QUERY)
define(
    "ResourceCountUpTo",
    "resource: resource",
    "output: T",
    {"limit": int, "T": INDICES},
    writes=("resource",),
    kernel="CountUpTo",
    **_QUERY,
)


def update(
    op_type: str, ref: TensorLike, *inputs: Operand, name: str | None = None, read: bool = True, **attrs: Any
) -> Any:
    """Add an op that changes `ref`, or its twin. Gives the new value, or the op if `read` is false.

    The last input is the one with the variable's dtype.
    """
    if op_type == "Assign" and isinstance(ref, Tensor) and hasattr(ref, "assign"):  # a slice of a variable
        return ref.assign(*inputs, name=name)
    if not isinstance(ref, TensorLike):
        raise TypeError(f"'{op_type}' Op changes a tf.Variable, not {ref!r}.")
    handle = handle_of(ref)
    if handle is None:
        with graph_of([ref]).colocate_with(ref._as_graph_element()):
            result = apply_op(op_type, ref, *inputs, name=name, **attrs)
        return result if read else result.op
    with graph_of([handle]).as_default():
        dtype = handle.op.attrs["dtype"]
        # Every update is atomic, and a handle's shape is always checked.
        attrs = {key: value for key, value in attrs.items() if key not in ("use_locking", "validate_shape")}
        value = convert_to_tensor(inputs[-1], dtype)
        op = apply_op(RESOURCE_TWINS[op_type], handle, *inputs[:-1], value, name=name, **attrs)
        return cast(Any, ref)._after(op) if read else op


def assign(
    ref: TensorLike,
    value: Operand,
    validate_shape: bool | None = None,
    use_locking: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """Set a variable, and give its new value. Without `validate_shape`, it takes the shape of `value`."""
    return update("Assign", ref, value, validate_shape=validate_shape, use_locking=use_locking, name=name)


def assign_add(ref: TensorLike, value: Operand, use_locking: bool | None = None, name: str | None = None) -> Tensor:
    """Add to a variable, and give its new value."""
    return update("AssignAdd", ref, value, use_locking=use_locking, name=_unless_resource(ref, name))


def assign_sub(ref: TensorLike, value: Operand, use_locking: bool | None = None, name: str | None = None) -> Tensor:
    """Subtract from a variable, and give its new value."""
    return update("AssignSub", ref, value, use_locking=use_locking, name=_unless_resource(ref, name))


def _unless_resource(ref: TensorLike, name: str | None) -> str | None:
    """TF drops the name that these functions are given for a resource variable."""
    return name if handle_of(ref) is None else None


def variable_op(
    shape: ShapeLike,
    dtype: DTypeLike,
    name: str = "Variable",
    set_shape: bool = True,
    container: str = "",
    shared_name: str = "",
) -> Tensor:
    """A bare variable: storage with no initializer, in no collection."""
    attrs = {"shape": shape if set_shape else UNKNOWN, "container": container, "shared_name": shared_name}
    return make_tensor("VariableV2", dtype=dtype, name=name, **attrs)


def count_up_to(ref: TensorLike, limit: int, name: str | None = None) -> Tensor:
    """Add one to a scalar variable and give its old value. Running it at `limit` is an OutOfRangeError."""
    handle = handle_of(ref)
    if handle is not None:
        return make_tensor("ResourceCountUpTo", handle, limit=limit, T=ref.dtype, name=name)
    with graph_of([ref]).colocate_with(ref):
        return make_tensor("CountUpTo", ref, limit=limit, name=name)


def is_variable_initialized(variable: TensorLike) -> Tensor:
    """Whether a variable has a value yet."""
    handle = handle_of(variable)
    if handle is not None:
        return make_tensor("VarIsInitializedOp", handle)
    with graph_of([variable]).colocate_with(variable):
        return make_tensor("IsVariableInitialized", variable)
