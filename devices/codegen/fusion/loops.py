"""A group as a FusedLoop. A temporary that stays within it becomes a scalar, and equal scalars are merged."""

from __future__ import annotations

from collections import Counter
from itertools import pairwise

from ..expressions import REDUCTIONS
from ..trace import FusedLoop, Scalar, Store
from ..views import Buffer, Role, View
from .groups import Group, totals_rows

_LITERALS = (0, 1, -1, 2, 0.5)  # other numbers stay data, so that a new rate or batch size needs no new code


def as_loop(group: Group, users: Counter[Buffer]) -> FusedLoop:
    """The loop for a group, given how many units use each buffer."""
    shape = tuple(outer // inner for inner, outer in pairwise(sorted(group.cuts)))[::-1]
    operands: dict[View, int] = {}
    scalars: dict[Scalar, int] = {}
    held: dict[View, int] = {}  # the scalar that each view holds by now
    stored: dict[View, str] = {}

    def number(scalar: Scalar) -> int:
        return scalars.setdefault(scalar, len(scalars))

    def in_loop(view: View) -> View:
        reshaped = view.reshaped(shape)
        assert reshaped is not None, "the group's cuts include those of each view"
        return reshaped

    def load(view: View) -> int:
        if view in held:
            return held[view]
        if view.buffer.role is Role.CONSTANT and not any(view.strides):
            value = view.buffer.array.flat[view.offset].item()
            if value in _LITERALS and str(value) != "-0.0":
                return number(Scalar("literal", view.dtype, number=value))
        return number(Scalar("load", view.dtype, (operands.setdefault(view, len(operands)),)))

    for op, target, sources in group.maps:
        args = tuple(load(in_loop(source)) for source in sources)
        reduces_in_memory = op in REDUCTIONS and not totals_rows(target.runs, group.width)
        target = in_loop(target)
        is_unchanged = reduces_in_memory or (op == "copy" and sources[0].dtype == target.dtype)
        held[target] = args[0] if is_unchanged else number(Scalar(op, target.dtype, args))
        stored[target] = op if reduces_in_memory else "store"
    stores = tuple(
        Store(how, operands.setdefault(view, len(operands)), held[view])
        for view, how in stored.items()
        if view.buffer.role is not Role.TEMPORARY or users[view.buffer] > 1
    )
    return FusedLoop(shape, tuple(operands), tuple(scalars), stores)
