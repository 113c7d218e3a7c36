"""Writes the CUDA C for fused loops.

Sizes, strides and addresses are arguments, so one build serves other batch sizes and every layer that computes the same
thing. Neighbouring threads take neighbouring elements, 128 bits at a time where they are aligned. Sums are added in a
fixed order, without atomics.
"""

from __future__ import annotations

from ....codegen.expressions import REDUCTIONS
from ....codegen.trace import FusedLoop, Statement, Trace
from .elementwise import elementwise_launch
from .launches import KernelLaunch, batch_launches, module_source
from .reductions import reduction_launch
from .rows import MAX_ROW_WIDTH, row_launch

__all__ = ["MAX_ROW_WIDTH", "KernelLaunch", "batch_launches", "generate_kernels", "module_source"]


def generate_kernels(trace: Trace) -> Trace:
    """KernelLaunches for the fused loops."""
    statements: list[Statement] = []
    for each in trace.statements:
        statements += _launches(each) if isinstance(each, FusedLoop) else [each]
    return trace.with_statements(statements)


def _launches(loop: FusedLoop) -> list[KernelLaunch]:
    """The launches that compute a loop: one, or more if it leaves partial totals."""
    if any(scalar.op in REDUCTIONS for scalar in loop.scalars):
        first, rest = row_launch(loop)
    elif loop.reductions:
        first, rest = reduction_launch(loop)
    else:
        return [elementwise_launch(loop)]
    return [first, *_launches(rest)] if rest else [first]
