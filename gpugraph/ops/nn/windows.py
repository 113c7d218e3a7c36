"""The arguments and the shape rule that convolutions and pooling share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from gpugraph.devices.kernels.nn.windows import window_dimension
from gpugraph.framework.apply import apply_op
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.op_def import Attr, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Ints, Operand
from gpugraph.ops.array import filling, shapes

PADDING = one_of({"SAME", "VALID"})
_WINDOW_ATTRS = ("ksize", "strides", "dilations", "padding", "explicit_paddings", "data_format", "use_cudnn_on_gpu")
# By the number of spatial axes: the data format with the channels last, and with them first.
FORMATS = {1: ("NWC", "NCW"), 2: ("NHWC", "NCHW"), 3: ("NDHWC", "NCDHW")}


def format_attr(spatial_rank: int) -> Attr:
    """The declaration of an op's `data_format`."""
    return one_of(FORMATS[spatial_rank], FORMATS[spatial_rank][0])


def checked_format(data_format: str | None, spatial_rank: int) -> str:
    """A data format for this many spatial axes. A sequence may go by an image's formats too."""
    last, first = FORMATS[spatial_rank]
    if data_format not in (None, last, first, *(FORMATS[2] if spatial_rank == 1 else ())):
        raise ValueError(f'data_format must be "{last}" or "{first}", not {data_format!r}.')
    return first if data_format and data_format[1] == "C" else last


def spatial_rank_of(*values: Any) -> int:
    """The number of spatial axes, from the first input or filter whose rank is known."""
    tensors = (value if hasattr(value, "shape") else convert_to_tensor(value) for value in values)
    rank = next((len(each.shape) for each in tensors if getattr(each.shape, "rank", 0) is not None), None)
    if rank is None or rank - 2 not in FORMATS:
        raise ValueError(f"The rank of the input must be known, and be 3, 4 or 5, but is {rank}.")
    return rank - 2


def spatial_axes(data_format: str) -> list[int]:
    """The axes that are neither the batch nor the channels."""
    return [axis for axis, letter in enumerate(data_format) if letter not in "NC"]


def per_axis(value: Ints | None, data_format: str, role: str) -> list[int]:
    """A size for each axis, from None, from one size, or from one for each spatial axis or for every axis."""
    elements = list(value) if isinstance(value, Iterable) else [1 if value is None else value]
    rank = len(data_format)
    if len(elements) == rank:
        return elements
    if len(elements) not in (1, rank - 2):
        raise ValueError(f"{role} has {len(elements)} entries, but takes 1, {rank - 2} or {rank}")
    spatial = iter(elements * (rank - 2))
    return [1 if letter in "NC" else next(spatial) for letter in data_format]


def as_image_sizes(value: Ints | None, data_format: str, role: str) -> list[int]:
    """`per_axis` for a sequence that is treated as an image of one row."""
    elements = per_axis(value, data_format, role)
    elements.insert(data_format.index("W"), 1)
    return elements


def as_image_format(data_format: str) -> str:
    """The format of a sequence that is treated as an image of one row."""
    return data_format.replace("W", "HW")


def axis_attr(op: Operation, name: str) -> Sequence[int]:
    """An attr that has a positive element for each axis."""
    elements = op.attrs[name]
    rank = len(op.attrs["data_format"])
    if len(elements) != rank or min(elements) < 1:
        raise ValueError(
            f"{op.type} requires the {name} attribute to contain {rank} positive values, but got {elements}"
        )
    return elements


def output_size(
    size: int | None, taps: int | None, stride: int, dilation: int, padding: str | tuple[int, int]
) -> int | None:
    """How many positions a window has along an axis, if that is known."""
    if size is None or (taps is None and padding != "SAME"):
        return None
    return window_dimension(size, 1 if taps is None else taps, stride, dilation, padding).positions


def same_attrs(op: Operation, op_type: str, *inputs: Operand) -> Tensor:
    """Add an op of the same family as `op`, over the same windows."""
    return apply_op(op_type, *inputs, **{key: op.attrs[key] for key in _WINDOW_ATTRS if key in op.attrs})


def filled_zeros(x: Tensor) -> Tensor:
    """The gradient for an input that only says where a kink is, in the nodes that TF uses for it."""
    return filling.zeros(shapes.shape(x), x.dtype)
