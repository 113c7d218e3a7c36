"""The unexported helpers of `tensorflow.python.framework` that programs and libraries call."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from gpugraph.autodiff import rules
from gpugraph.autodiff.gradients import gradients
from gpugraph.devices import DeviceSpec
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.graph import Graph, get_default_graph, graph_of
from gpugraph.framework.indexed_slices import IndexedSlices, convert_to_tensor_or_indexed_slices
from gpugraph.framework.op_def import OP_DEFS
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops.array.core import stop_gradient
from gpugraph.ops.math.arithmetic import multiply
from gpugraph.platform.decorators import unchanged

_uids = itertools.count(1)


def uid() -> int:
    """A number that no other call in this process gives."""
    return next(_uids)


def get_name_scope() -> str:
    """The default graph's current name scope."""
    return get_default_graph().get_name_scope()


def name_from_scope_name(name: str) -> str:
    """A scope's name without its last slash."""
    return name.removesuffix("/") if name else name


def get_all_collection_keys() -> list[str]:
    """The names of the default graph's collections."""
    return get_default_graph().get_all_collection_keys()


def get_graph_from_inputs(op_input_list: Iterable[Any], graph: Graph | None = None) -> Graph:
    """The graph in which an op with these inputs belongs."""
    return graph or graph_of(op_input_list)


def canonical_name(device: str | DeviceSpec | None) -> str:
    """The full spelling of a device's name."""
    return (device if isinstance(device, DeviceSpec) else DeviceSpec.from_string(device or "")).to_string()


def is_dense_tensor_like(t: object) -> bool:
    """Whether `t` is a tensor or a variable."""
    return isinstance(t, TensorLike)


def internal_convert_to_tensor(
    value: Operand,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    as_ref: bool = False,
    preferred_dtype: DTypeLike | None = None,
) -> Tensor:
    """`convert_to_tensor`. With `as_ref`, a variable gives the tensor that can be assigned to."""
    if as_ref and isinstance(value, TensorLike):
        value = value._as_tensor(as_ref=True)
    return convert_to_tensor(value, dtype, name, preferred_dtype)


def convert_n_to_tensor(
    values: Iterable[Operand],
    dtype: DTypeLike | None = None,
    name: str | None = None,
    preferred_dtype: DTypeLike | None = None,
) -> list[Tensor]:
    """`convert_to_tensor` of each value."""
    return [
        convert_to_tensor(value, dtype, name and f"{name}_{at}", preferred_dtype) for at, value in enumerate(values)
    ]


def convert_n_to_tensor_or_indexed_slices(
    values: Iterable[Operand | IndexedSlices | None], dtype: DTypeLike | None = None, name: str | None = None
) -> list[Tensor | IndexedSlices | None]:
    """`convert_to_tensor_or_indexed_slices` of each value but None."""
    return [
        None if value is None else convert_to_tensor_or_indexed_slices(value, dtype, name and f"{name}_{at}")
        for at, value in enumerate(values)
    ]


def RegisterShape(op_type: str) -> Callable[[Any], Any]:
    """A decorator from before shape rules moved into ops' definitions. Its function is never called."""
    return unchanged


def get_gradient_function(op: Operation) -> rules.Rule | None:
    """The function that differentiates `op`, or None if it has no inputs."""
    if not op.inputs:
        return None
    rule = rules.vjp_for(op)
    return rule if rule and rules.is_users_vjp(op) else GRADIENT_REGISTRY.lookup(op._gradient or op.type)


@functools.cache
def gradient_function(op_type: str) -> rules.Rule | None:
    """An op's own rule, as programs call it from theirs: every gradient is built, and a single one is in no list."""
    rule = OP_DEFS[op_type].grad if op_type in OP_DEFS else None
    if rule is None:
        return None

    def differentiate(op: Operation, *grads: Tensor | IndexedSlices | None) -> Any:
        built = [each() if callable(each) else each for each in rule(op, *grads)]
        return built[0] if len(built) == 1 else built

    return differentiate


def hessian_vector_product(ys: Tensor, xs: Sequence[TensorLike], v: Sequence[Tensor]) -> list[Any]:
    """The Hessian of `ys` by `xs`, times `v`, from two backward passes. `v` counts as a constant."""
    if len(v) != len(xs):
        raise ValueError(f"xs has {len(xs)} tensors, but v has {len(v)}.")
    pairs = zip(gradients(ys, list(xs)), v, strict=True)
    return gradients([multiply(grad, stop_gradient(vector)) for grad, vector in pairs if grad is not None], list(xs))


class _GradientRegistry:
    """Programs look here to avoid registering a gradient twice."""

    @property
    def _registry(self) -> dict[str, rules.Rule]:
        return {name: each.grad for name, each in OP_DEFS.items() if each.grad} | rules._REGISTERED

    def list(self) -> Iterable[str]:
        """The names that have a gradient."""
        return self._registry.keys()

    def lookup(self, name: str) -> rules.Rule:
        """The gradient of that name. Raises LookupError if there is none."""
        if rule := rules._REGISTERED.get(name) or gradient_function(name):
            return rule
        raise LookupError(f"No gradient is registered for {name}.")


GRADIENT_REGISTRY = _GradientRegistry()
