"""The standard collections of variables, and the ops that initialize and check them."""

from __future__ import annotations

from collections.abc import Iterable

from gpugraph.framework import dtypes
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import constant
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import colocate_with, device, get_collection, name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.ops.array.core import group
from gpugraph.ops.array.selecting import boolean_mask
from gpugraph.ops.state.assignments import is_variable_initialized
from gpugraph.variables.variable import Variable


def global_variables(scope: str | None = None) -> list[Variable]:
    """The variables that a Saver keeps. `scope` is a regular expression for the start of their names."""
    return get_collection(GraphKeys.GLOBAL_VARIABLES, scope)


def local_variables(scope: str | None = None) -> list[Variable]:
    """The variables, such as counters, that a Saver leaves out."""
    return get_collection(GraphKeys.LOCAL_VARIABLES, scope)


def trainable_variables(scope: str | None = None) -> list[Variable]:
    """The variables that optimizers change by default."""
    return get_collection(GraphKeys.TRAINABLE_VARIABLES, scope)


def model_variables(scope: str | None = None) -> list[Variable]:
    """The variables that layers have marked as part of the model."""
    return get_collection(GraphKeys.MODEL_VARIABLES, scope)


def moving_average_variables(scope: str | None = None) -> list[Variable]:
    """The variables of which a moving average is kept."""
    return get_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, scope)


def variables_initializer(var_list: Iterable[Variable], name: str = "init") -> Operation:
    """An op that gives each variable its initial value."""
    return group([variable.initializer for variable in var_list], name=name)


def global_variables_initializer() -> Operation:
    """An op that initializes the global variables made so far."""
    return variables_initializer(global_variables())


def local_variables_initializer() -> Operation:
    """An op that initializes the local variables made so far."""
    return variables_initializer(local_variables())


def assert_variables_initialized(var_list: Iterable[Variable] | None = None) -> Tensor | None:
    """A tensor whose run is a FailedPreconditionError if a variable has no value; None if there are no variables."""
    ranks = []
    for variable in _or_all(var_list):
        with colocate_with(variable.op):
            ranks.append(make_tensor("Rank", variable))
    if len(ranks) > 1:
        return make_tensor("Pack", ranks, name="stack")
    return ranks[0] if ranks else None


def report_uninitialized_variables(
    var_list: Iterable[Variable] | None = None, name: str = "report_uninitialized_variables"
) -> Tensor:
    """The names of the variables that have no value. By default the global and local ones are looked at."""
    variables = _or_all(var_list)
    with name_scope(name):
        flags = [is_variable_initialized(variable) for variable in variables]
        with device("/cpu:0"):
            if not flags:
                return constant([], dtypes.string)
            missing = make_tensor("LogicalNot", make_tensor("Pack", flags, name="stack"))
            names = constant([variable.op.name for variable in variables])
            return boolean_mask(names, missing)


def _or_all(var_list: Iterable[Variable] | None) -> list[Variable]:
    return global_variables() + local_variables() if var_list is None else list(var_list)


def all_variables() -> list[Variable]:
    """The old name of `global_variables`."""
    return global_variables()
