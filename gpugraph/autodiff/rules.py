"""Which VJP (vector-Jacobian product, or gradient rule) differentiates an op, and those that users register."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from gpugraph.framework.graph import Graph, GraphLocal
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, OP_DEFS
from gpugraph.framework.operation import Operation

# A user's VJP may give one gradient without a list, and values that are not yet tensors.
Rule = Callable[..., Any]

_REGISTERED: dict[str, Rule] = {}
_ANONYMOUS = GraphLocal[dict[str, Rule]](dict)


class RegisterGradient:
    """Decorator that registers `rule(op, *output_gradients)` for an op type, or for `gradient_override_map`."""

    def __init__(self, op_type: str) -> None:
        if not isinstance(op_type, str):
            raise TypeError("op_type must be a string")
        self._op_type = op_type

    def __call__(self, f: Rule) -> Rule:
        if _named(self._op_type) is not None:
            raise KeyError(f"Registering two gradient with name '{self._op_type}'!")
        _REGISTERED[self._op_type] = f
        return f


def NotDifferentiable(op_type: str) -> None:
    """Declare that no gradient flows through ops of this type."""
    RegisterGradient(op_type)(NOT_DIFFERENTIABLE)


def register_anonymous(graph: Graph, rule: Rule) -> str:
    """Register a rule for as long as `graph` lives. Gives its name, for `gradient_override_map`."""
    rules = _ANONYMOUS.get(graph)
    name = f"CustomGradient-{len(rules)}"
    rules[name] = rule
    return name


def _named(name: str) -> Rule | None:
    return _REGISTERED.get(name) or (OP_DEFS[name].grad if name in OP_DEFS else None)


def vjp_for(op: Operation) -> Rule | None:
    """The VJP that differentiates `op`, if there is one."""
    if op._gradient is None:
        return _REGISTERED.get(op.type) or op._definition.grad  # the type of a call may be its function
    return _ANONYMOUS.get(op.graph).get(op._gradient) or _named(op._gradient)


def is_users_vjp(op: Operation) -> bool:
    """Whether the VJP for `op` was registered by name, rather than defined with an op."""
    name = op._gradient or op.type
    return name in _REGISTERED or name not in OP_DEFS
