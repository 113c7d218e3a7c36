"""The convolutions that have C of their own, and the pass that calls it. The others become im2col and a Gemm."""

from __future__ import annotations

import math

import numpy as np

from ...codegen.trace import LibraryCall, Map, Statement, Trace
from ...codegen.views import Buffer, Role, View
from ...kernels.nn.whole_convolution import Computed, Convolution
from .gemm import power_of_two_within
from .table import MAX_TAPS, Depthwise
from .winograd import plan_winograd, transformed_size

_MIN_DEPTHWISE_FEATURES = 16  # fewer would not fill the widest vector
_PART_WORK = 1 << 18
_MIN_PART_PIXELS = 64
_MAX_PARTS = 64


def has_own_code(convolution: Convolution, allows_winograd: bool) -> bool:
    """Whether `lower_convolutions` takes it."""
    return _is_depthwise(convolution) or (allows_winograd and plan_winograd(convolution) is not None)


def _is_depthwise(convolution: Convolution) -> bool:
    return (
        convolution.dtype in (np.float32, np.float64)
        and convolution.groups == convolution.channels > 1
        and convolution.features >= _MIN_DEPTHWISE_FEATURES
        and len(convolution.spatial) == 2
        and all(each.taps <= MAX_TAPS for each in convolution.spatial)
    )


def lower_convolutions(trace: Trace) -> Trace:
    """The calls `depthwise` and `winograd`, whose views are flat and whose attrs are the structs of table.py."""
    statements: list[Statement] = []
    for each in trace.statements:
        if isinstance(each, LibraryCall) and isinstance(convolution := each.attrs, Convolution):
            statements += (_depthwise if _is_depthwise(convolution) else _winograd)(each, convolution)
        else:
            statements.append(each)
    return trace.with_statements(statements)


def _winograd(call: LibraryCall, convolution: Convolution) -> list[Statement]:
    plan = plan_winograd(convolution)
    assert plan is not None
    result, after = _in_parts(call.writes[0], plan.parts)
    transformed = Buffer(result.dtype, (transformed_size(plan),)).whole()
    reads = _image_first(call, convolution)
    return [call._replace(name="winograd", writes=(result, transformed), reads=reads, attrs=plan), *after]


def _depthwise(call: LibraryCall, convolution: Convolution) -> list[Statement]:
    """With a multiplier, each of the input's channels is repeated that often."""
    computed, dtype, images, spatial, channels, features, _ = convolution
    multiplier = features // channels
    pixels, factors = _image_first(call, convolution)
    parts = _depthwise_parts(convolution) if computed is Computed.FILTER_GRADIENT else 1
    result, after = _in_parts(call.writes[0], parts)
    before: list[Statement] = []
    if multiplier > 1:
        single = result if computed is Computed.INPUT_GRADIENT else pixels
        repeated = Buffer(dtype, (single.size, multiplier)).whole()
        spread = single.indexed((slice(None), None)).broadcast(repeated.shape)
        if computed is Computed.INPUT_GRADIENT:
            result, after = _flat(repeated), [Map("sum", spread, (repeated,))]
        else:
            pixels, before = _flat(repeated), [Map("copy", repeated, (spread,))]
    zeros = Buffer(dtype, (features,), Role.CONSTANT, np.zeros(features, dtype)).whole()
    plan = Depthwise(computed.value, images, features, parts, spatial)
    call = call._replace(name="depthwise", writes=(result,), reads=(pixels, factors, zeros), attrs=plan)
    return [*before, call, *after]


def _depthwise_parts(convolution: Convolution) -> int:
    images, height, width, _ = convolution.shapes[2]
    pixels = images * height * width
    work = pixels * math.prod(convolution.shapes[1])
    return power_of_two_within(min(images * height, pixels // _MIN_PART_PIXELS, work // _PART_WORK, _MAX_PARTS))


def _image_first(call: LibraryCall, convolution: Convolution) -> tuple[View, View]:
    """The operand that the window slides over, and the other one."""
    first, second = map(_flat, call.reads)
    return (second, first) if convolution.computed is Computed.INPUT_GRADIENT else (first, second)


def _in_parts(result: View, parts: int) -> tuple[View, list[Statement]]:
    """Where to write so many partial results, and what adds them up."""
    if parts == 1:
        return _flat(result), []
    partials = Buffer(result.dtype, (parts, result.size)).whole()
    return _flat(partials), [Map("sum", _flat(result).broadcast(partials.shape), (partials,))]


def _flat(dense: View) -> View:
    return dense._replace(shape=(dense.size,), strides=(1,))
