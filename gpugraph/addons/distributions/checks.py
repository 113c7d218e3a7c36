"""The conversion of parameters, and the checks that `validate_args` asks for."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager

import numpy as np

from gpugraph.addons.distributions.axes import last_axis
from gpugraph.framework import dtypes
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import DType
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops.array import shapes
from gpugraph.ops.array.core import identity, no_op, with_dependencies
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.linalg.diagonals import matrix_transpose
from gpugraph.ops.math.arithmetic import floor
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.elementary import log, log1p, sigmoid
from gpugraph.ops.math.reductions import reduce_sum
from gpugraph.ops.nn.activations import softmax


def positive_if(is_wanted: bool, *values: Operand) -> AbstractContextManager[None]:
    """Make a block's nodes wait for a check that some values are positive."""
    return control_dependencies([assertions.assert_positive(each) for each in values] if is_wanted else [])


def as_parameters(validate_args: bool, positive: str, **values: Operand) -> list[Tensor]:
    """A node of its own name for each value, all of one float dtype. `positive` names those that must be so."""
    with positive_if(validate_args, *(values[name] for name in positive.split())):
        parameters = [identity(value, name) for name, value in values.items()]
    assertions.assert_same_float_dtype(parameters)
    return parameters


def as_positive(value: Operand, name: str, validate_args: bool, dtype: DType | None = None) -> Tensor:
    """`value` as a tensor that is checked to be positive."""
    value = convert_to_tensor(value, dtype, name)
    if not validate_args:
        return value
    return with_dependencies([assertions.assert_positive(value, message=f"{name} must be positive.")], value)


def positive_sample(x: Tensor, distribution_dtype: DType, validate_args: bool) -> Tensor:
    """`x`, which must be of a distribution's dtype and be positive."""
    assertions.assert_same_float_dtype([x], distribution_dtype)
    return as_positive(x, "sample", validate_args)


def assert_sums_to_one(x: Tensor, name: str) -> Operation:
    """Fails unless the last axis adds up to 1, but for rounding."""
    return assertions.assert_near(reduce_sum(x, -1), constant(1, x.dtype), message=f"{name} does not sum to 1.")


def assert_integer_form(
    x: Operand,
    data: Sequence[Operand] | None = None,
    summarize: int | None = None,
    message: str | None = None,
    int_dtype: DTypeLike | None = None,
    name: str = "assert_integer_form",
) -> Operation:
    """Fails unless `x` holds whole numbers, which `int_dtype` can represent if it is given."""
    with name_scope(name, values=[x, data]):
        x = convert_to_tensor(x, name="x")
        if x.dtype.is_integer:
            return no_op()
        whole = floor(x) if int_dtype is None else cast(cast(x, int_dtype), x.dtype)
        return assertions.assert_equal(x, whole, data, summarize, message or f"{x.name} has non-integer components.")


def assert_symmetric(matrix: Tensor) -> Tensor:
    """`matrix`, checked to equal its transpose."""
    return with_dependencies([assertions.assert_equal(matrix, matrix_transpose(matrix))], matrix)


def embed_check_nonnegative_integer_form(x: Operand, name: str = "embed_check_nonnegative_integer_form") -> Tensor:
    """`x`, checked to hold whole numbers that are not negative."""
    with name_scope(name, values=[x]):
        x = convert_to_tensor(x, name="x")
        is_count = assertions.assert_non_negative(x, message=f"{x.name} must be non-negative.")
        return with_dependencies([is_count, assert_integer_form(x)], x)


def as_count(x: Operand, name: str, validate_args: bool) -> Tensor:
    """`x` as a tensor that is checked to hold counts."""
    x = convert_to_tensor(x, name=name)
    return embed_check_nonnegative_integer_form(x) if validate_args else x


def _exact_range(dtype: DType) -> tuple[int, int]:
    """The ends of the range in which a dtype has every whole number."""
    if dtype.base_dtype == dtypes.bool:
        return 0, 1
    if dtype.is_integer:
        return int(dtype.min), int(dtype.max)
    if not dtype.is_floating:
        raise TypeError(f"Expected a dtype of real numbers or truth values, not {dtype.name}.")
    largest = 2 ** (np.finfo(dtype.as_numpy_dtype).nmant + 1)
    return -largest, largest


def embed_check_integer_casting_closed(
    x: Operand, target_dtype: DType, assert_nonnegative: bool = True, name: str = "embed_check_casting_closed"
) -> Tensor:
    """`x`, checked to hold whole numbers that a cast to `target_dtype` keeps."""
    with name_scope(name, values=[x]):
        x = convert_to_tensor(x, name="x")
        own_least, own_most = _exact_range(x.dtype)
        least, most = _exact_range(target_dtype)
        if x.dtype.is_floating and target_dtype.is_floating:
            raise TypeError(f"One of {x.dtype.name} and {target_dtype.name} must be an integer type.")
        checks = (
            [assertions.assert_non_negative(x, message="Elements must be non-negative.")] if assert_nonnegative else []
        )
        if x.dtype.is_floating:
            checks.append(
                assert_integer_form(
                    x, int_dtype=target_dtype, message=f"Elements must be {target_dtype.name}-equivalent."
                )
            )
        else:
            if own_most > most:
                checks.append(assertions.assert_less_equal(x, most, message=f"Elements cannot exceed {most}."))
            if own_least < least and not assert_nonnegative:
                checks.append(
                    assertions.assert_greater_equal(x, least, message=f"Elements cannot be smaller than {least}.")
                )
        return with_dependencies(checks, x) if checks else x


def embed_check_categorical_event_shape(
    categorical_param: Operand, name: str = "embed_check_categorical_event_shape"
) -> Tensor:
    """Logits or probabilities, checked to have at least two classes, and no more than their dtype can count."""
    with name_scope(name, values=[categorical_param]):
        x = convert_to_tensor(categorical_param, name="categorical_param")
        if not x.dtype.is_floating:
            raise TypeError(f"The parameters of classes must be floats, not {x.dtype.name}.")
        most = min(_exact_range(x.dtype)[1], dtypes.int32.max)
        problem = f"There must be at least 2 classes and at most {most}, along the last axis."
        known = last_axis(x.shape).num_elements()
        if known is not None:
            if not 2 <= known <= most:
                raise ValueError(f"{problem} There are {known}.")
            return x
        count = shapes.shape(x)[-1]
        checks = [assertions.assert_rank_at_least(x, 1), assertions.Assert((count >= 2) & (count <= most), [problem])]
        return with_dependencies(checks, x)


def get_logits_and_probs(
    logits: Operand | None = None,
    probs: Operand | None = None,
    multidimensional: bool = False,
    validate_args: bool = False,
    name: str = "get_logits_and_probs",
    dtype: DTypeLike | None = None,
) -> tuple[Tensor, Tensor]:
    """Both from either. They are of classes along the last axis if `multidimensional`, and else of single events."""
    given = probs if logits is None else logits
    if given is None or (logits is not None and probs is not None):
        raise ValueError("Give exactly one of logits and probs.")
    with name_scope(name, values=[given]):
        role = "probs" if logits is None else "logits"
        given = convert_to_tensor(given, dtype, role)
        if not given.dtype.is_floating:
            raise TypeError(f"{role} must be floats, not {given.dtype.name}.")
        if validate_args and multidimensional:
            given = embed_check_categorical_event_shape(given)
        if logits is not None:
            return given, softmax(given, name="probs") if multidimensional else sigmoid(given, "probs")
        if validate_args:
            with name_scope("validate_probs"):
                is_bounded = (
                    assert_sums_to_one(given, "probs")
                    if multidimensional
                    else assertions.assert_less_equal(
                        given, constant(1, given.dtype), message="probs has components greater than 1."
                    )
                )
                given = with_dependencies([assertions.assert_non_negative(given), is_bounded], given)
        with name_scope("logits"):
            return log(given) if multidimensional else log(given) - log1p(-1.0 * given), given
