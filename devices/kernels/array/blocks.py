"""Moving blocks of an image into the batch or the channels. The size rules also take unknown sizes, as None."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..registry import kernel, shape_text
from ..xp import Array, Namespace

Sizes = Sequence[int | None]
Margins = Sequence[Sequence[int]]  # before and after each spatial axis


def _times(size: int | None, factor: int) -> int | None:
    return None if size is None else size * factor


def _divided(size: int | None, divisor: int) -> int | None:
    if size is not None and size % divisor:
        raise ValueError(f"A size of {size} is not divisible by {divisor}")
    return None if size is None else size // divisor


def _margin_totals(shape: Sizes, block: list[int], margins: Margins | None) -> list[int | None]:
    if np.ndim(block) != 1 or len(block) >= len(shape) or min(block, default=1) < 1:
        raise ValueError(f"block_shape must be a vector of fewer than {len(shape)} positive sizes, got {block}")
    if margins is None:
        return [None] * len(block)
    if (block or margins) and (np.shape(margins) != (len(block), 2) or np.min(margins) < 0):
        raise ValueError(f"Expected {len(block)} pairs of paddings or crops that are not negative, got {margins}")
    return [sum(pair) for pair in margins]


def batched_sizes(shape: Sizes, block: list[int], paddings: Margins | None) -> list[Any]:
    """The shape that SpaceToBatchND gives."""
    totals = zip(_margin_totals(shape, block, paddings), shape[1:], block, strict=False)
    spatial = [None if total is None or size is None else _divided(size + total, step) for total, size, step in totals]
    return [_times(shape[0], math.prod(block)), *spatial, *shape[len(block) + 1 :]]


def unbatched_sizes(shape: Sizes, block: list[int], crops: Margins | None) -> list[Any]:
    """The shape that BatchToSpaceND gives."""
    totals = zip(_margin_totals(shape, block, crops), shape[1:], block, strict=False)
    spatial = [None if total is None or size is None else size * step - total for total, size, step in totals]
    if any(size is not None and size < 0 for size in spatial):
        raise ValueError(f"The crops {crops} leave a negative size: {spatial}")
    return [_divided(shape[0], math.prod(block)), *spatial, *shape[len(block) + 1 :]]


def _by_letter(shape: Sizes, block_size: int, data_format: str) -> dict[str, int | None]:
    if len(shape) != 4 or block_size < 2:
        raise ValueError(f"Expected 4 dimensions and a block_size of 2 or more, got {shape_text(shape)}, {block_size}")
    return dict(zip(data_format, shape, strict=True))


def deepened_sizes(shape: Sizes, block_size: int, data_format: str) -> list[Any]:
    """The shape that SpaceToDepth gives."""
    of = _by_letter(shape, block_size, data_format)
    of.update(H=_divided(of["H"], block_size), W=_divided(of["W"], block_size), C=_times(of["C"], block_size**2))
    return list(of.values())


def shallow_sizes(shape: Sizes, block_size: int, data_format: str) -> list[Any]:
    """The shape that DepthToSpace gives."""
    of = _by_letter(shape, block_size, data_format)
    of.update(H=_times(of["H"], block_size), W=_times(of["W"], block_size), C=_divided(of["C"], block_size**2))
    return list(of.values())


def _by_blocks(spatial: Array, block: list[int]) -> Array:
    """A view of a contiguous array with the axes (place in the block..., batch, block..., the rest...)."""
    count = len(block)
    split = [part for size, step in zip(spatial.shape[1:], block, strict=False) for part in (size // step, step)]
    view = spatial.reshape((len(spatial), *split, *spatial.shape[count + 1 :]))
    places = range(2, 2 * count + 1, 2)
    blocks = range(1, 2 * count, 2)
    return view.transpose((*places, 0, *blocks, *range(2 * count + 1, view.ndim)))


def _with_margins(
    xp: Namespace, shape: Sequence[int], margins: Margins, dtype: np.dtype
) -> tuple[Array, tuple[slice, ...]]:
    """Zeros that are larger than `shape` by the margins, and the index of the part within them."""
    pairs = list(zip(shape, [(0, 0), *margins, *[(0, 0)] * len(shape)], strict=False))
    inner = tuple(slice(before, before + size) for size, (before, _) in pairs)
    return xp.zeros(tuple(size + sum(pair) for size, pair in pairs), dtype), inner


@kernel("SpaceToBatchND", host_inputs=("block", "paddings"))
def space_to_batch(xp: Namespace, x: Array, block: np.ndarray, paddings: np.ndarray) -> Array:
    shape = batched_sizes(x.shape, block.tolist(), paddings.tolist())
    padded, inner = _with_margins(xp, x.shape, paddings.tolist(), x.dtype)
    padded[inner] = x
    return _by_blocks(padded, block.tolist()).reshape(tuple(shape))


@kernel("BatchToSpaceND", host_inputs=("block", "crops"))
def batch_to_space(xp: Namespace, x: Array, block: np.ndarray, crops: np.ndarray) -> Array:
    whole, inner = _with_margins(xp, unbatched_sizes(x.shape, block.tolist(), crops.tolist()), crops.tolist(), x.dtype)
    view = _by_blocks(whole, block.tolist())
    view[...] = x.reshape(view.shape)
    return xp.ascontiguousarray(whole[inner])


def _block_layouts(deep: Sequence[int], block_size: int, data_format: str) -> tuple[dict[str, int], str, str]:
    """The sizes of the six axes, where y and x run within a block, and their order in shallow and in deep images."""
    of = dict(zip(data_format, deep, strict=True), y=block_size, x=block_size)
    of["C"] //= block_size**2
    return of, data_format.replace("HW", "HyWx"), data_format.replace("C", "yxC")


def _rearranged(x: Array, of: dict[str, int], source: str, target: str) -> Array:
    return x.reshape(tuple(of[axis] for axis in source)).transpose(tuple(map(source.index, target))).copy()


@kernel("SpaceToDepth")
def space_to_depth(xp: Namespace, x: Array, *, block_size: int, data_format: str) -> Array:
    shape = deepened_sizes(x.shape, block_size, data_format)
    of, shallow, deep = _block_layouts(shape, block_size, data_format)
    return _rearranged(x, of, shallow, deep).reshape(tuple(shape))


@kernel("DepthToSpace")
def depth_to_space(xp: Namespace, x: Array, *, block_size: int, data_format: str) -> Array:
    shape = shallow_sizes(x.shape, block_size, data_format)
    of, shallow, deep = _block_layouts(x.shape, block_size, data_format)
    return _rearranged(x, of, deep, shallow).reshape(tuple(shape))
