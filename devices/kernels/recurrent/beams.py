"""The sequences of a beam search, traced back from their ends."""

from __future__ import annotations

import numpy as np

from ..host.twins import twinned
from ..registry import kernel, shape_text
from ..xp import Array, Namespace
from .steps import require_shapes


@kernel("GatherTree", opaque=True)  # a trace would grow with the sequences' length
def gather_tree(xp: Namespace, ids: Array, parents: Array, lengths: Array, end_token: Array) -> Array:
    if ids.ndim != 3:
        raise ValueError(f"step_ids must be [time, batch, beam], not {shape_text(ids.shape)}")
    require_shapes("parents, lengths and end token", (parents, lengths, end_token), [ids.shape, ids.shape[1:2], ()])
    return traced_beams(xp, ids, parents, lengths, end_token) if ids.size else ids.copy()


@twinned
def traced_beams(xp: Namespace, ids: Array, parents: Array, lengths: Array, end_token: Array) -> Array:
    """Each beam's tokens, and from its first end token or its example's length on, only end tokens."""
    steps, _, width = ids.shape
    is_running = xp.arange(steps)[:, None, None] < lengths[:, None]
    beams = xp.empty(ids.shape, parents.dtype)
    beams[-1] = xp.arange(width, dtype=parents.dtype)
    for time in range(steps - 1, 0, -1):
        followed = xp.take_along_axis(parents[time], xp.minimum(xp.maximum(beams[time], 0), width - 1), axis=1)
        beams[time - 1] = xp.where(is_running[time], followed, beams[time])
    xp.require(
        (beams >= 0) & (beams < width),
        beams,
        lambda at, parent: f"The parent id {int(parent)} at time {at[0] + 1} of example {at[1]} is not in [0, {width})",
    )
    found = xp.take_along_axis(ids, beams, axis=2)
    has_ended = xp.cumsum(found == end_token, axis=0, dtype=np.int32) > 0
    return xp.where(is_running & ~has_ended, found, end_token)
