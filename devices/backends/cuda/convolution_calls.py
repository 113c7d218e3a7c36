"""A pass that turns a trace's convolutions into calls of cuDNN or cuBLAS. It needs no GPU."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from ...codegen.trace import LibraryCall, Map, Statement, Trace
from ...codegen.views import Buffer, View
from ...kernels.nn.whole_convolution import Computed, Convolution
from .cudnn_plans import ALIGNMENT, Plan, features_first


def bind_convolutions(trace: Trace, plan_of: Callable[[Convolution], Plan]) -> Trace:
    """Make each pointwise convolution a matmul, and give each other one its plan, as `attrs`, and cuDNN's layouts.

    Such a call writes its result and then its workspace. A filter is transposed once for all the calls that read it,
    as soon as it has its values, so that the transposes of a step's variables stand together.
    """
    at_start: list[Statement] = []
    runs = [at_start]  # each statement, with the transposes that follow it
    last_writer: dict[Buffer, list[Statement]] = {}
    transposed: dict[Buffer, dict[View, View]] = defaultdict(dict)  # of each buffer's present values

    def transposed_filter(filters: View) -> View:
        known = transposed[filters.buffer]
        if filters not in known:
            known[filters] = _with_features_first(filters)
            if known[filters] != filters:
                last_writer.get(filters.buffer, at_start).append(Map("copy", known[filters], (filters,)))
        return known[filters]

    for statement in trace.statements:
        run = [statement]
        if isinstance(statement, LibraryCall) and isinstance(convolution := statement.attrs, Convolution):
            if convolution.is_pointwise:
                run = [_as_matmul(statement, convolution.computed)]
            else:
                run = _for_cudnn(statement, plan_of(convolution), transposed_filter)
        runs.append(run)
        for view in statement.writes:
            last_writer[view.buffer] = run
            transposed.pop(view.buffer, None)
    return trace.with_statements(each for run in runs for each in run)


def _as_matmul(call: LibraryCall, computed: Computed) -> LibraryCall:
    out, a, b = map(_as_matrix, call.writes + call.reads)
    swap = (0, 2, 1)
    factors = {
        Computed.OUTPUT: (a, b),
        Computed.INPUT_GRADIENT: (b, a.transposed(swap)),
        Computed.FILTER_GRADIENT: (a.transposed(swap), b),
    }
    return LibraryCall("matmul", (out,), factors[computed], call.instruction)


def _as_matrix(dense: View) -> View:
    columns = dense.shape[-1]
    return dense._replace(shape=(1, dense.size // columns, columns), strides=(dense.size, columns, 1))


def _for_cudnn(call: LibraryCall, plan: Plan, transposed_filter: Callable[[View], View]) -> list[Statement]:
    computed = plan.convolution.computed
    (result,) = call.writes
    before: list[Statement] = []
    after: list[Statement] = []
    filter_position = {Computed.OUTPUT: 1, Computed.INPUT_GRADIENT: 0}.get(computed)
    reads = []
    for position, view in enumerate(call.reads):
        if position == filter_position:
            reads.append(transposed_filter(view))
        elif _is_aligned(view):
            reads.append(view)
        else:
            reads.append(Buffer(view.dtype, view.shape).whole())
            before.append(Map("copy", reads[-1], (view,)))
    written = _with_features_first(result) if computed is Computed.FILTER_GRADIENT else result
    if written != result:
        after.append(Map("copy", result, (written,)))
    workspace = Buffer(np.dtype(np.uint8), (plan.workspace_bytes,)).whole()
    return [*before, call._replace(writes=(written, workspace), reads=tuple(reads), attrs=plan), *after]


def _is_aligned(view: View) -> bool:
    return not view.offset * view.dtype.itemsize % ALIGNMENT  # every buffer is


def _with_features_first(filters: View) -> View:
    """A view of this shape whose memory is in cuDNN's order: `filters` if it is, and otherwise a new temporary."""
    rank = len(filters.shape)
    wanted = filters.transposed(features_first(rank))
    if wanted.is_dense and _is_aligned(wanted):
        return filters
    return Buffer(filters.dtype, wanted.shape).whole().transposed((*range(1, rank), 0))
