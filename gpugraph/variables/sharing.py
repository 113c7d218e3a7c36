"""`get_variable`: variables that are made once and then found again by name."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import add_to_collection, colocate_with, init_scope, name_scope
from gpugraph.framework.tensor_shape import TensorShape, as_shape
from gpugraph.ops.array.slicing import slice_
from gpugraph.variables.initializers import GlorotUniform, Zeros
from gpugraph.variables.partitioned import PartitionedVariable, PartitionInfo, parts_of, planned_parts
from gpugraph.variables.registry import registry
from gpugraph.variables.scope import VariableScope, get_variable_scope
from gpugraph.variables.variable import Variable, VariableAggregation, VariableSynchronization


def get_variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool | None = None,
    collections: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: Any = None,
    constraint: Any = None,
    synchronization: VariableSynchronization = VariableSynchronization.AUTO,
    aggregation: VariableAggregation = VariableAggregation.NONE,
) -> Any:
    """Make the variable `name` in the current variable scope, or return it if the scope is reusing.

    What is not given comes from the scope. `initializer` is a value, or a function of the shape; by default it is
    Glorot uniform for floats and zeros otherwise. What `regularizer` gives joins the regularization losses.
    With a `partitioner`, the result is a PartitionedVariable.
    """
    return _get_in(get_variable_scope(), None, **locals())


def _get_in(
    scope: VariableScope,
    var_store: Any,
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    reuse: Any = None,
    trainable: bool | None = None,
    collections: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: Any = None,
    constraint: Any = None,
    synchronization: VariableSynchronization = VariableSynchronization.AUTO,
    aggregation: VariableAggregation = VariableAggregation.NONE,
) -> Any:
    """As `tf.get_variable`, in this scope. A graph has one store of variables, so `var_store` is not consulted."""
    full_name = scope.full_name(name)
    optional = {
        "dtype": dtype,
        "initializer": initializer,
        "regularizer": regularizer,
        "caching_device": caching_device,
        "partitioner": partitioner,
        "use_resource": use_resource,
        "constraint": constraint,
        "custom_getter": custom_getter,
        "reuse": reuse,
    }
    options = {key: getattr(scope, key) if value is None else value for key, value in optional.items()}
    options |= {"name": full_name, "shape": shape, "collections": collections}
    options |= {"validate_shape": validate_shape, "synchronization": synchronization, "aggregation": aggregation}
    options["trainable"] = synchronization != VariableSynchronization.ON_READ if trainable is None else trainable
    with name_scope(None):
        if dtype is not None and initializer is not None and not callable(initializer):
            given = convert_to_tensor(initializer).dtype.base_dtype
            if given is not as_dtype(dtype).base_dtype:
                raise ValueError(
                    f"Initializer type '{given}' and explicit dtype '{as_dtype(dtype)}' don't match, for {full_name}."
                )
        getter = options.pop("custom_getter")
        if getter is None:
            return _shared_variable(**options)
        if not callable(getter):
            raise ValueError(f"Passed a custom_getter which is not callable: {getter!r}")
        if options["constraint"] is None and not _takes(getter, "constraint"):
            del options["constraint"]  # older getters do not list it
        return getter(_shared_variable, **options)


VariableScope.get_variable = _get_in  # type: ignore[attr-defined]


def get_local_variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = False,
    collections: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: Any = None,
    constraint: Any = None,
    synchronization: VariableSynchronization = VariableSynchronization.AUTO,
    aggregation: VariableAggregation = VariableAggregation.NONE,
) -> Any:
    """As `get_variable`, for a local variable, which is never trainable."""
    trainable, collections = False, [*(collections or ()), GraphKeys.LOCAL_VARIABLES]
    return get_variable(**locals())


def no_regularizer(_: Any) -> None:
    """The regularizer that exempts a variable from its scope's."""


def _shared_variable(
    name: str,
    shape: Any = None,
    dtype: Any = dtypes.float32,
    initializer: Any = None,
    regularizer: Any = None,
    reuse: Any = None,
    trainable: bool | None = None,
    collections: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    **options: Any,
) -> Variable | PartitionedVariable:
    """The getter that custom getters wrap. `name` is the full name."""
    shape, dtype, wholes = as_shape(shape), as_dtype(dtype).base_dtype, registry().partitioned
    options |= {"regularizer": regularizer, "reuse": reuse, "trainable": trainable, "collections": collections}
    if name in wholes:
        return _reused(wholes[name], name, shape, dtype, reuse)
    if partitioner is None or shape.rank == 0:
        return _single_variable(name, shape, dtype, initializer, **options)
    if name in registry().shared:
        raise ValueError(f"A partitioner was provided, but an unpartitioned version of the variable was found: {name}.")
    if not shape.is_fully_defined():
        raise ValueError(
            f"Shape of a new partitioned variable ({name}) must be fully defined, but instead was {shape}."
        )
    axis, plans = planned_parts(name, shape.as_list(), partitioner(shape=shape, dtype=dtype))
    parts = [_part(f"{name}/part_{index}", plan, dtype, initializer, **options) for index, plan in enumerate(plans)]
    wholes[name] = PartitionedVariable(name, parts, axis)
    return wholes[name]


def _part(name: str, plan: Any, dtype: DType, initializer: Any, **options: Any) -> Variable:
    info, shape = PartitionInfo(list(plan.full_shape), list(plan.var_offset)), list(plan.var_shape)
    if initializer is None or callable(initializer):
        part = _single_variable(name, as_shape(shape), dtype, initializer, partition_info=info, **options)
    else:
        with name_scope(f"{name}/PartitionedInitializer"):
            value = slice_(convert_to_tensor(initializer, dtype), info.var_offset, shape)
        part = _single_variable(name, as_shape(None), dtype, value, **options)
    part._save_slice_info = plan
    return part


def _single_variable(
    name: str,
    shape: TensorShape,
    dtype: DType,
    initializer: Any,
    regularizer: Any,
    reuse: Any,
    partition_info: PartitionInfo | None = None,
    **options: Any,
) -> Variable:
    shared, is_value = registry().shared, initializer is not None and not callable(initializer)
    if shape.rank is not None and is_value:
        raise ValueError(f"If initializer is a constant, do not specify shape (variable {name}).")
    if name in shared:
        return _reused(shared[name], name, shape, dtype, reuse)
    if reuse is True:
        raise ValueError(
            f"Variable {name} does not exist, or was not created with tf.get_variable(). "
            "Did you mean to set reuse=tf.AUTO_REUSE in VarScope?"
        )
    if not is_value:
        initializer = _bound(initializer, name, shape, dtype, partition_info)
    variable = shared[name] = Variable(initializer, name=name, dtype=None if is_value else dtype, **options)
    if regularizer:
        with colocate_with(variable), name_scope(f"{name}/Regularizer/"), init_scope():
            loss = regularizer(variable)
        if loss is not None:
            add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)
    return variable


def _reused(variable: Any, name: str, shape: TensorShape, dtype: DType, reuse: Any) -> Any:
    if reuse is False:
        file, line = parts_of(variable)[0].op._built_at
        raise ValueError(
            f"Variable {name} already exists, disallowed. Did you mean to set reuse=True or reuse=tf.AUTO_REUSE in "
            f"VarScope? Originally defined at {file}:{line}"
        )
    if not shape.is_compatible_with(variable.shape):
        raise ValueError(
            f"Trying to share variable {name}, but specified shape {shape} and found shape {variable.shape}."
        )
    if not dtype.is_compatible_with(variable.dtype):
        raise ValueError(
            f"Trying to share variable {name}, but specified dtype {dtype.name} and found dtype {variable.dtype.name}."
        )
    return variable


def _bound(
    initializer: Any, name: str, shape: TensorShape, dtype: DType, info: PartitionInfo | None
) -> Callable[[], Any]:
    """An initializer, or the default one, as a function of nothing."""
    if initializer is None:
        if not (dtype.is_floating or dtype.is_integer or dtype.is_bool or dtype is dtypes.string):
            raise ValueError(f"An initializer for variable {name} of {dtype} is required")
        initializer = GlorotUniform() if dtype.is_floating else Zeros()
    elif isinstance(initializer, type):
        initializer = initializer()
    if shape.is_fully_defined():
        extra = {"partition_info": info} if _takes(initializer, "partition_info") else {}
        return partial(initializer, shape.as_list(), dtype=dtype, **extra)
    if _needs_arguments(initializer):
        raise ValueError(f"Shape of a new variable ({name}) must be fully defined, but instead was {shape}.")
    return initializer


def _takes(function: Callable[..., Any], keyword: str) -> bool:
    parameters = inspect.signature(function).parameters
    return keyword in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _needs_arguments(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return True
    return False
