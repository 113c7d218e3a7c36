"""The backend's functions that rearrange elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from gpugraph.addons.keras.backend.tensors import is_sparse, to_dense
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.types import DTypeLike, Ints, Operand
from gpugraph.networks.layers.arguments import channel_order
from gpugraph.ops.array import filling, gathering, joining, reordering, selecting, shapes
from gpugraph.ops.array.padding import pad
from gpugraph.ops.control_flow import functional
from gpugraph.ops.image.resizing import resize_bilinear, resize_nearest_neighbor
from gpugraph.ops.math import casts
from gpugraph.ops.math.reductions import reduce_prod
from gpugraph.ops.sparse.structure import sparse_concat

if TYPE_CHECKING:
    from gpugraph.networks.types import Nested

Margins = Sequence[Sequence[int]]


def spatial_axes(rank: int, data_format: str | None) -> range:
    """The axes that are neither the batch's nor the channels', of which there are `rank`."""
    first = 2 if channel_order(data_format) == "channels_first" else 1
    return range(first, first + rank)


def channels_last(x: Tensor, data_format: str | None) -> Tensor:
    """`x` with its channels moved to the last axis."""
    return x if channel_order(data_format) == "channels_last" else shapes.transpose(x, [0, *range(2, len(x.shape)), 1])


def channels_back(x: Tensor, data_format: str | None) -> Tensor:
    """Undoes `channels_last`."""
    last = len(x.shape) - 1
    return x if channel_order(data_format) == "channels_last" else shapes.transpose(x, [0, last, *range(1, last)])


def shape(x: Operand) -> Tensor:
    """The shape, as a tensor."""
    return shapes.shape(x)


def cast(x: Operand, dtype: DTypeLike) -> Tensor:
    """`x` in another dtype."""
    return casts.cast(x, dtype)


def reshape(x: Operand, shape: Operand) -> Tensor:
    """The same elements in another shape."""
    return shapes.reshape(x, shape)


def flatten(x: Operand) -> Tensor:
    """The elements as a vector."""
    return shapes.reshape(x, [-1])


def batch_flatten(x: Operand) -> Tensor:
    """Each example's elements as a row."""
    return shapes.reshape(x, joining.stack([-1, reduce_prod(shapes.shape(x)[1:])]))


def expand_dims(x: Operand, axis: int = -1) -> Tensor:
    """`x` with a new axis of size 1."""
    return shapes.expand_dims(x, axis)


def squeeze(x: Operand, axis: int) -> Tensor:
    """`x` without an axis of size 1."""
    return shapes.squeeze(x, [axis])


def transpose(x: Operand) -> Tensor:
    """`x` with its axes reversed."""
    return shapes.transpose(x)


def permute_dimensions(x: Operand, pattern: Operand) -> Tensor:
    """`x` with its axes in the order of `pattern`."""
    return shapes.transpose(x, pattern)


def reverse(x: Operand, axes: Ints) -> Tensor:
    """`x` backwards along some axes."""
    return reordering.reverse(x, [axes] if isinstance(axes, int) else axes)


def stack(x: Sequence[Operand], axis: int = 0) -> Tensor:
    """The tensors along a new axis."""
    return joining.stack(x, axis)


def concatenate(tensors: Sequence[Any], axis: int = -1) -> Any:
    """The tensors joined along an axis. The result is sparse if they all are."""
    if axis < 0 and tensors[0].shape.rank:
        axis %= tensors[0].shape.rank
    if all(map(is_sparse, tensors)):
        return sparse_concat(axis, tensors)
    return joining.concat([to_dense(x) for x in tensors], axis)


def gather(reference: Operand, indices: Operand) -> Tensor:
    """Some rows of `reference`."""
    return gathering.gather(reference, indices)


def one_hot(indices: Operand, num_classes: Operand) -> Tensor:
    """A new last axis, with a one at each index."""
    return filling.one_hot(indices, num_classes, axis=-1)


def tile(x: Operand, n: Operand) -> Tensor:
    """`x` repeated `n[i]` times along each axis `i`."""
    return filling.tile(x, [n] if isinstance(n, int) else n)


def repeat(x: TensorLike, n: Operand) -> Tensor:
    """Each row of a matrix `n` times, along a new second axis."""
    x.shape.assert_has_rank(2)
    return filling.tile(shapes.expand_dims(x, 1), joining.stack([1, n, 1]))


def repeat_elements(x: Tensor, rep: int, axis: int) -> Tensor:
    """Each slice along an axis `rep` times in a row, as `np.repeat` gives them."""
    sizes = x.shape.as_list()
    if sizes[axis] is not None:
        return concatenate([each for each in joining.split(x, sizes[axis], axis) for _ in range(rep)], axis)
    repeated = selecting.repeat(x, rep, axis % len(sizes))
    repeated.set_shape(sizes)
    return repeated


def resize_images(
    x: Tensor, height_factor: int, width_factor: int, data_format: str, interpolation: str = "nearest"
) -> Tensor:
    """Images enlarged by whole factors. `interpolation` is "nearest" or "bilinear"."""
    if interpolation not in ("nearest", "bilinear"):
        raise ValueError(f"The interpolation must be 'nearest' or 'bilinear', not {interpolation!r}.")
    axes = spatial_axes(2, data_format)
    sizes = x.shape.with_rank(4).as_list()
    wanted = shapes.shape(x)[axes.start : axes.stop] * constant([height_factor, width_factor])
    images = channels_last(x, data_format)
    if interpolation == "nearest":
        resized = resize_nearest_neighbor(images, wanted, half_pixel_centers=True, name="resize/ResizeNearestNeighbor")
    else:
        resized = resize_bilinear(images, wanted, half_pixel_centers=True, name="resize/ResizeBilinear")
    resized = channels_back(resized, data_format)
    for axis, factor in zip(axes, (height_factor, width_factor), strict=True):
        sizes[axis] = sizes[axis] and sizes[axis] * factor
    resized.set_shape(sizes)
    return resized


def resize_volumes(x: Tensor, depth_factor: int, height_factor: int, width_factor: int, data_format: str) -> Tensor:
    """Volumes enlarged by whole factors, by repeating their elements."""
    for axis, factor in zip(spatial_axes(3, data_format), (depth_factor, height_factor, width_factor), strict=True):
        x = repeat_elements(x, factor, axis)
    return x


def spatially_padded(x: Operand, padding: Margins, rank: int, data_format: str | None) -> Tensor:
    """`x` with zeros before and after each of its `rank` spatial axes."""
    if len(padding) != rank or any(len(pair) != 2 for pair in padding):
        raise ValueError(f"The padding must be {rank} pairs of sizes, not {padding!r}.")
    margins = dict(zip(spatial_axes(rank, data_format), padding, strict=True))
    return pad(convert_to_tensor(x), [list(margins.get(axis, (0, 0))) for axis in range(rank + 2)])


def temporal_padding(x: Operand, padding: Sequence[int] = (1, 1)) -> Tensor:
    """Sequences with zeros before and after them."""
    return spatially_padded(x, [padding], 1, "channels_last")


def spatial_2d_padding(x: Operand, padding: Margins = ((1, 1), (1, 1)), data_format: str | None = None) -> Tensor:
    """Images with zeros around them."""
    return spatially_padded(x, padding, 2, data_format)


def spatial_3d_padding(
    x: Operand, padding: Margins = ((1, 1), (1, 1), (1, 1)), data_format: str | None = None
) -> Tensor:
    """Volumes with zeros around them."""
    return spatially_padded(x, padding, 3, data_format)


def map_fn(fn: Callable[..., Any], elems: Nested, name: str | None = None, dtype: Any = None) -> Any:
    """`fn` of each slice along the first axis, stacked."""
    return functional.map_fn(fn, elems, dtype=dtype, name=name)


def foldl(fn: Callable[..., Any], elems: Nested, initializer: Nested | None = None, name: str | None = None) -> Any:
    """The slices along the first axis, combined by `fn` from the first to the last."""
    return functional.foldl(fn, elems, initializer, name=name)


def foldr(fn: Callable[..., Any], elems: Nested, initializer: Nested | None = None, name: str | None = None) -> Any:
    """The slices along the first axis, combined by `fn` from the last to the first."""
    return functional.foldr(fn, elems, initializer, name=name)
