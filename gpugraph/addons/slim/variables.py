"""slim's variables: those of the model, and ways of finding variables by name."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import cycle
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gpugraph.addons.slim.scopes import add_arg_scope
from gpugraph.devices import DeviceSpec
from gpugraph.framework import dtypes, scopes
from gpugraph.framework.graph import Graph
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import add_to_collection, get_collection
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import DeviceRequest, DTypeLike, Operand, ShapeLike
from gpugraph.networks.types import ScopeLike
from gpugraph.ops.array.core import group, placeholder
from gpugraph.ops.array.filling import zeros
from gpugraph.ops.control_flow.assertions import Assert
from gpugraph.ops.math.comparisons import logical_not
from gpugraph.ops.state.assignments import assign, is_variable_initialized
from gpugraph.session.session import Session
from gpugraph.training.global_step import assert_global_step, get_global_step
from gpugraph.variables.initializers import InitializerLike
from gpugraph.variables.partitioned import Partitioner
from gpugraph.variables.regularizers import Regularizer
from gpugraph.variables.scope import CustomGetter, VariableScope, get_variable_scope
from gpugraph.variables.sharing import get_variable
from gpugraph.variables.variable import Variable, VariableAggregation, VariableSynchronization

# The collections for all of a layer's variables, or those for each by its role, such as "weights".
VariablesCollections: TypeAlias = Iterable[str] | Mapping[str, Iterable[str] | None]


@add_arg_scope
def variable(
    name: str,
    shape: ShapeLike = None,
    dtype: DTypeLike | None = None,
    initializer: InitializerLike | None = None,
    regularizer: Regularizer | None = None,
    trainable: bool = True,
    collections: Iterable[str] | None = None,
    caching_device: DeviceRequest = None,
    device: DeviceRequest = None,
    partitioner: Partitioner | None = None,
    custom_getter: CustomGetter | None = None,
    use_resource: bool | None = None,
    synchronization: VariableSynchronization = VariableSynchronization.AUTO,
    aggregation: VariableAggregation = VariableAggregation.NONE,
) -> Any:
    """`get_variable`, or `custom_getter` in its place, on a device."""
    collections = [GraphKeys.GLOBAL_VARIABLES] if collections is None else list(dict.fromkeys(collections))
    getter = get_variable if custom_getter is None else partial(custom_getter, reuse=get_variable_scope().reuse)
    with scopes.device(device) if device else nullcontext():
        return getter(
            name,
            shape=shape,
            dtype=dtype,
            initializer=initializer,
            regularizer=regularizer,
            trainable=trainable,
            collections=collections,
            caching_device=caching_device,
            partitioner=partitioner,
            use_resource=use_resource,
            synchronization=synchronization,
            aggregation=aggregation,
        )


@add_arg_scope
def model_variable(
    name: str,
    shape: ShapeLike = None,
    dtype: DTypeLike = dtypes.float32,
    initializer: InitializerLike | None = None,
    regularizer: Regularizer | None = None,
    trainable: bool = True,
    collections: Iterable[str] | None = None,
    caching_device: DeviceRequest = None,
    device: DeviceRequest = None,
    partitioner: Partitioner | None = None,
    custom_getter: CustomGetter | None = None,
    use_resource: bool | None = None,
    synchronization: VariableSynchronization = VariableSynchronization.AUTO,
    aggregation: VariableAggregation = VariableAggregation.NONE,
) -> Any:
    """`variable`, for one that joins MODEL_VARIABLES."""
    return variable(
        name=name,
        shape=shape,
        dtype=dtype,
        initializer=initializer,
        regularizer=regularizer,
        trainable=trainable,
        collections=[*(collections or ()), GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES],
        caching_device=caching_device,
        device=device,
        partitioner=partitioner,
        custom_getter=custom_getter,
        use_resource=use_resource,
        synchronization=synchronization,
        aggregation=aggregation,
    )


def model_getter(renamed: dict[str, str]) -> CustomGetter:
    """A custom getter that makes model variables, with the last parts of their names `renamed`."""

    def get(getter: CustomGetter, name: str, **options: Any) -> Any:
        scope, slash, leaf = name.rpartition("/")
        passed_on = {key: options.pop(key) for key in ("reuse", "validate_shape", "constraint") if key in options}
        return model_variable(
            scope + slash + renamed.get(leaf, leaf), custom_getter=partial(getter, **passed_on), **options
        )

    return get


def get_variable_collections(variables_collections: VariablesCollections | None, name: str) -> Iterable[str] | None:
    """The collections for the variable `name`, from a dictionary by name or from a list for all."""
    return variables_collections.get(name) if isinstance(variables_collections, Mapping) else variables_collections


def collect_variable(var: Variable | None, collections: Iterable[str] | None) -> None:
    """Add a variable, if there is one, to those of the collections that lack it."""
    for key in collections or ():
        if var is not None and all(var is not each for each in get_collection(key)):
            add_to_collection(key, var)


def add_model_variable(var: Variable) -> None:
    """Count a variable made elsewhere as part of the model."""
    collect_variable(var, [GraphKeys.MODEL_VARIABLES])


def local_variable(
    initial_value: Operand | Callable[[], Operand],
    validate_shape: bool = True,
    name: str | None = None,
    use_resource: bool | None = None,
) -> Variable:
    """A new local variable, not trainable."""
    collections = [GraphKeys.LOCAL_VARIABLES]
    return Variable(initial_value, False, collections, validate_shape, name=name, use_resource=use_resource)


def global_variable(
    initial_value: Operand | Callable[[], Operand],
    validate_shape: bool = True,
    name: str | None = None,
    use_resource: bool | None = None,
) -> Variable:
    """A new global variable, not trainable."""
    return Variable(initial_value, False, None, validate_shape, name=name, use_resource=use_resource)


def get_variables(
    scope: ScopeLike | None = None, suffix: str | None = None, collection: str = GraphKeys.GLOBAL_VARIABLES
) -> list[Variable]:
    """A collection's variables whose names start with `scope` and end with `suffix`, both regular expressions."""
    scope = scope.name if isinstance(scope, VariableScope) else scope
    if suffix is not None:
        scope = f"{scope or ''}.*{suffix}{'' if ':' in suffix else ':'}"
    return get_collection(collection, scope)


def get_model_variables(scope: ScopeLike | None = None, suffix: str | None = None) -> list[Variable]:
    """`get_variables` among the model's."""
    return get_variables(scope, suffix, GraphKeys.MODEL_VARIABLES)


def get_local_variables(scope: ScopeLike | None = None, suffix: str | None = None) -> list[Variable]:
    """`get_variables` among the local ones."""
    return get_variables(scope, suffix, GraphKeys.LOCAL_VARIABLES)


def get_trainable_variables(scope: ScopeLike | None = None, suffix: str | None = None) -> list[Variable]:
    """`get_variables` among the trainable ones."""
    return get_variables(scope, suffix, GraphKeys.TRAINABLE_VARIABLES)


def get_variables_by_suffix(suffix: str, scope: ScopeLike | None = None) -> list[Variable]:
    """The variables whose names end with `suffix`."""
    return get_variables(scope, suffix)


def get_variables_by_name(given_name: str, scope: ScopeLike | None = None) -> list[Variable]:
    """The variables that were given this name, in whatever scope."""
    return [each for each in get_variables(scope) if re.search(f"(^|/)({given_name}):", each.name)]


def get_unique_variable(var_op_name: str) -> Variable:
    """The variable with exactly this name."""
    for each in get_variables():
        if each.op.name == var_op_name:
            return each
    raise ValueError(f"Couldn't find variable {var_op_name}")


def get_variable_full_name(var: Variable) -> str:
    """The name under which a checkpoint keeps a variable."""
    return var._save_slice_info.full_name if var._save_slice_info else var.op.name


def get_variables_to_restore(
    include: Sequence[ScopeLike] | None = None, exclude: Sequence[ScopeLike] | None = None
) -> list[Variable]:
    """The variables of the scopes `include`, by default all, but for those of the scopes `exclude`."""
    for role, value in (("include", include), ("exclude", exclude)):
        if not (value is None or isinstance(value, list | tuple)):
            raise TypeError(f"`{role}` takes a list or tuple of scopes, or None.")
    excluded = {id(each) for scope in exclude or () for each in get_variables(scope)}
    included = (each for scope in ([None] if include is None else include) for each in get_variables(scope))
    return [each for each in included if id(each) not in excluded]


def filter_variables(
    var_list: Iterable[Variable],
    include_patterns: Iterable[str] | None = None,
    exclude_patterns: Iterable[str] | None = None,
    reg_search: bool = True,
) -> list[Variable]:
    """The variables whose names have one of `include_patterns` (by default any) and none of `exclude_patterns`."""
    find = re.search if reg_search else re.match

    def has(var: Variable, patterns: Iterable[str]) -> bool:
        return any(find(pattern, var.name) for pattern in patterns)

    wanted = [""] if include_patterns is None else include_patterns
    return [each for each in var_list if has(each, wanted) and not has(each, exclude_patterns or ())]


def zero_initializer(ref: Variable, use_locking: bool = True, name: str = "zero_initializer") -> Tensor:
    """Fill a variable with zeros, and give its value. The run fails if it has been initialized already."""
    with scopes.name_scope(name, values=[ref]) as scope:
        is_new = Assert(logical_not(is_variable_initialized(ref)), [f"{ref.op.name} is already initialized"])
        with scopes.control_dependencies([is_new]):
            return assign(ref, zeros(ref.shape, ref.dtype.base_dtype), use_locking=use_locking, name=scope)


def assert_or_get_global_step(
    graph: Graph | None = None, global_step_tensor: TensorLike | None = None
) -> TensorLike | None:
    """The given global step, checked, or else the graph's."""
    if global_step_tensor is None:
        return get_global_step(graph)
    assert_global_step(global_step_tensor)
    return global_step_tensor


class VariableDeviceChooser:
    """A device function that gives the ops it is asked about to `num_tasks` parameter servers in turn."""

    def __init__(
        self,
        num_tasks: int = 0,
        job_name: str = "ps",
        device_type: str = "CPU",
        device_index: int = 0,
        replica: int | None = None,
    ) -> None:
        self._spec = partial(DeviceSpec, replica=replica, device_type=device_type, device_index=device_index)
        self._job_name = job_name
        self._tasks = cycle(range(num_tasks))

    def __call__(self, op: Operation) -> str:
        task = next(self._tasks, None)
        return self._spec(job=None if task is None else self._job_name, task=task).to_string()


def assign_from_values(var_names_to_values: Mapping[str, ArrayLike]) -> tuple[Operation, dict[Tensor, np.ndarray]]:
    """An op that gives variables new values, and the feeds to run it with."""
    feeds = {}
    assignments = []
    for name, value in var_names_to_values.items():
        var = get_unique_variable(name.partition(":")[0])
        fed = placeholder(var.dtype.base_dtype, var.shape, f"placeholder/{var.op.name}")
        feeds[fed] = np.reshape(value, var.shape.as_list())
        assignments.append(var.assign(fed))
    return group(assignments), feeds


def assign_from_values_fn(var_names_to_values: Mapping[str, ArrayLike]) -> Callable[[Session], None]:
    """A function of a Session that gives variables new values."""
    assignments, feeds = assign_from_values(var_names_to_values)
    return lambda session: session.run(assignments, feeds)
