"""`get_variable`: variables that are made once and then found again by name."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, TypeVar

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.scopes import add_to_collection, colocate_with, init_scope, name_scope
from gpugraph.framework.tensor import TensorLike
from gpugraph.framework.tensor_shape import TensorShape, as_shape
from gpugraph.framework.types import CollectionKey, DeviceRequest, DTypeLike, Operand, ShapeLike
from gpugraph.ops.array.slicing import slice_
from gpugraph.variables.initializers import GlorotUniform, InitializerLike, Zeros
from gpugraph.variables.partitioned import PartitionedVariable, Partitioner, parts_of, planned_parts
from gpugraph.variables.registry import registry
from gpugraph.variables.regularizers import Regularizer
from gpugraph.variables.scope import CustomGetter, Reuse, VariableScope, get_variable_scope, variable_scope
from gpugraph.variables.slices import PartitionInfo, SaveSliceInfo
from gpugraph.variables.variable import Constraint, Variable, VariableAggregation, VariableSynchronization

Shared = TypeVar("Shared", Variable, PartitionedVariable)


def get_variable(
    name: str,
    shape: ShapeLike = None,
    dtype: DTypeLike | None = None,
    initializer: InitializerLike | None = None,
    regularizer: Regularizer | None = None,
    trainable: bool | None = None,
    collections: Collection[CollectionKey] | None = None,
    caching_device: DeviceRequest = None,
    partitioner: Partitioner | None = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: CustomGetter | None = None,
    constraint: Constraint | None = None,
    synchronization: VariableSynchronization = VariableSynchronization.AUTO,
    aggregation: VariableAggregation = VariableAggregation.NONE,
) -> Any:
    """Make the variable `name` in the current variable scope, or return it if the scope is reusing.

    What is not given comes from the scope. `initializer` is a value, or a function of the shape; by default it is
    Glorot uniform for floats and zeros otherwise. What `regularizer` gives joins the regularization losses.
    With a `partitioner`, the result is a PartitionedVariable.
    """
    return _get_in(
        get_variable_scope(),
        None,
        name,
        shape=shape,
        dtype=dtype,
        initializer=initializer,
        regularizer=regularizer,
        trainable=trainable,
        collections=collections,
        caching_device=caching_device,
        partitioner=partitioner,
        validate_shape=validate_shape,
        use_resource=use_resource,
        custom_getter=custom_getter,
        constraint=constraint,
        synchronization=synchronization,
        aggregation=aggregation,
    )


def _get_in(
    scope: VariableScope,
    var_store: object,
    name: str,
    shape: ShapeLike = None,
    dtype: DTypeLike | None = None,
    initializer: InitializerLike | None = None,
    regularizer: Regularizer | None = None,
    reuse: Reuse = None,
    trainable: bool | None = None,
    collections: Collection[CollectionKey] | None = None,
    caching_device: DeviceRequest = None,
    partitioner: Partitioner | None = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: CustomGetter | None = None,
    constraint: Constraint | None = None,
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
    options: dict[str, Any] = {key: getattr(scope, key) if value is None else value for key, value in optional.items()}
    options |= {"name": full_name, "shape": shape, "collections": collections}
    options |= {"validate_shape": validate_shape, "synchronization": synchronization, "aggregation": aggregation}
    options["trainable"] = synchronization != VariableSynchronization.ON_READ if trainable is None else trainable
    with name_scope(None):
        if dtype is not None and initializer is not None and not callable(initializer):
            given = convert_to_tensor(initializer).dtype.base_dtype
            if given is not as_dtype(dtype).base_dtype:
                raise ValueError(
                    f"The variable {full_name} has dtype '{as_dtype(dtype)}', but its initializer is '{given}'."
                )
        getter = options.pop("custom_getter")
        if getter is None:
            return _shared_variable(**options)
        if not callable(getter):
            raise ValueError(f"custom_getter takes a function, not {getter!r}")
        if options["constraint"] is None and not _takes(getter, "constraint"):
            del options["constraint"]  # older getters do not list it
        return getter(_shared_variable, **options)


VariableScope.get_variable = _get_in  # type: ignore[attr-defined]


def get_local_variable(
    name: str,
    shape: ShapeLike = None,
    dtype: DTypeLike | None = None,
    initializer: InitializerLike | None = None,
    regularizer: Regularizer | None = None,
    trainable: bool = False,
    collections: Collection[CollectionKey] | None = None,
    caching_device: DeviceRequest = None,
    partitioner: Partitioner | None = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: CustomGetter | None = None,
    constraint: Constraint | None = None,
    synchronization: VariableSynchronization = VariableSynchronization.AUTO,
    aggregation: VariableAggregation = VariableAggregation.NONE,
) -> Any:
    """As `get_variable`, for a local variable, which is never trainable."""
    return get_variable(
        name,
        shape=shape,
        dtype=dtype,
        initializer=initializer,
        regularizer=regularizer,
        trainable=False,
        collections=[*(collections or ()), GraphKeys.LOCAL_VARIABLES],
        caching_device=caching_device,
        partitioner=partitioner,
        validate_shape=validate_shape,
        use_resource=use_resource,
        custom_getter=custom_getter,
        constraint=constraint,
        synchronization=synchronization,
        aggregation=aggregation,
    )


def create_partitioned_variables(
    shape: ShapeLike,
    slicing: Sequence[int],
    initializer: InitializerLike,
    dtype: DTypeLike = dtypes.float32,
    trainable: bool = True,
    collections: Collection[CollectionKey] | None = None,
    name: str | None = None,
    reuse: Reuse = None,
) -> list[Variable]:
    """The parts of a new variable that is cut into `slicing[axis]` along each axis."""
    with variable_scope(name, "PartitionedVariable", reuse=reuse) as scope, name_scope(None):
        whole = _shared_variable(
            scope.name,
            shape,
            dtype,
            initializer,
            reuse=scope.reuse,
            trainable=trainable,
            collections=collections,
            partitioner=lambda **_: list(slicing),
            use_resource=scope.use_resource,
        )
    return parts_of(whole)


def no_regularizer(_: TensorLike) -> None:
    """The regularizer that exempts a variable from its scope's."""


def _shared_variable(
    name: str,
    shape: ShapeLike = None,
    dtype: DTypeLike = dtypes.float32,
    initializer: InitializerLike | None = None,
    regularizer: Regularizer | None = None,
    reuse: Reuse = None,
    trainable: bool | None = None,
    collections: Collection[CollectionKey] | None = None,
    caching_device: DeviceRequest = None,
    partitioner: Partitioner | None = None,
    **options: Any,
) -> Variable | PartitionedVariable:
    """The getter that custom getters wrap. `name` is the full name."""
    shape = as_shape(shape)
    dtype = as_dtype(dtype).base_dtype
    wholes = registry().partitioned
    options |= {"regularizer": regularizer, "reuse": reuse, "trainable": trainable, "collections": collections}
    options["caching_device"] = caching_device
    if name in wholes:
        whole = _reused(wholes[name], name, shape, dtype, reuse)
        counts = whole._get_partitions()
        if partitioner is not None and list(partitioner(shape=whole.shape, dtype=dtype)) != counts:
            raise ValueError(f"Trying to reuse partitioned variable {name} in other parts than its {counts}.")
        return whole
    if partitioner is None or shape.rank == 0:
        return _single_variable(name, shape, dtype, initializer, **options)
    if isinstance(initializer, TensorLike):
        shape = shape.merge_with(initializer.shape)
    if name in registry().shared:
        raise ValueError(f"The variable {name} already exists in one piece, so it cannot be had with a partitioner.")
    if not shape.is_fully_defined():
        raise ValueError(f"Partitioning the new variable {name} needs a fully defined shape, not {shape}.")
    counts = list(partitioner(shape=shape, dtype=dtype))
    plans = planned_parts(name, shape.as_list(), counts)
    parts = [_part(f"{name}/part_{index}", plan, dtype, initializer, **options) for index, plan in enumerate(plans)]
    wholes[name] = PartitionedVariable(name, shape, dtype, parts, counts)
    return wholes[name]


def _part(
    name: str, plan: SaveSliceInfo, dtype: DType, initializer: InitializerLike | None, **options: Any
) -> Variable:
    info = PartitionInfo(list(plan.full_shape), list(plan.var_offset))
    shape = list(plan.var_shape)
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
    initializer: InitializerLike | None,
    regularizer: Regularizer | None,
    reuse: Reuse,
    partition_info: PartitionInfo | None = None,
    **options: Any,
) -> Variable:
    shared = registry().shared
    is_value = initializer is not None and not callable(initializer)
    if shape.rank is not None and is_value:
        raise ValueError(
            f"The variable {name} takes its shape from the constant that initializes it. Leave `shape` out."
        )
    if name in shared:
        return _reused(shared[name], name, shape, dtype, reuse)
    if reuse is True:
        raise ValueError(
            f"Variable {name} does not exist, so it cannot be reused. Only tf.get_variable makes variables that can be "
            "shared; with reuse=tf.AUTO_REUSE it makes those that are missing."
        )
    if initializer is None or callable(initializer):
        initializer = _bound(initializer, name, shape, dtype, partition_info)
    variable = shared[name] = Variable(initializer, name=name, dtype=None if is_value else dtype, **options)
    if regularizer:
        with colocate_with(variable), name_scope(f"{name}/Regularizer/"), init_scope():
            loss = regularizer(variable)
        if loss is not None:
            add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)
    return variable


def _reused(variable: Shared, name: str, shape: TensorShape, dtype: DType, reuse: Reuse) -> Shared:
    if reuse is False:
        file, line = parts_of(variable)[0].op._built_at
        raise ValueError(
            f"Variable {name} already exists: it was made at {file}:{line}. "
            "To share it, open its scope with reuse=True or reuse=tf.AUTO_REUSE."
        )
    if not shape.is_compatible_with(variable.shape):
        raise ValueError(f"Cannot reuse the variable {name} with shape {shape}: it has shape {variable.shape}.")
    if not dtype.is_compatible_with(variable.dtype):
        raise ValueError(
            f"Cannot reuse the variable {name} with dtype {dtype.name}: it has dtype {variable.dtype.name}."
        )
    return variable


def _bound(
    initializer: Callable[..., Operand] | None, name: str, shape: TensorShape, dtype: DType, info: PartitionInfo | None
) -> Callable[..., Operand]:
    """An initializer, or the default one, as a function of nothing."""
    function: Callable[..., Operand]
    if initializer is None:
        if not (dtype.is_floating or dtype.is_integer or dtype.is_bool or dtype is dtypes.string):
            raise ValueError(f"The variable {name} needs an initializer, since {dtype} has no default one.")
        function = GlorotUniform() if dtype.is_floating else Zeros()
    else:
        function = initializer() if isinstance(initializer, type) else initializer
    if shape.is_fully_defined():
        extra = {"partition_info": info} if _takes(function, "partition_info") else {}
        return partial(function, shape.as_list(), dtype=dtype, **extra)
    if _needs_arguments(function):
        raise ValueError(f"The new variable {name} needs a fully defined shape, not {shape}.")
    return function


def _takes(function: Callable[..., Any], keyword: str) -> bool:
    parameters = inspect.signature(function).parameters
    return keyword in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _needs_arguments(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return True
    return False
