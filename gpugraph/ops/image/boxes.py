"""Bounding boxes: `[batch, count, 4]`, each box its top, left, bottom and right as fractions of the image."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.dtypes import INTEGERS, REALS, float16, float32
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import merged_size, sizes_of_rank
from gpugraph.framework.static_values import constant_value_as_shape
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.random.sampling import SEED_ATTRS


class SampledBox(NamedTuple):
    """A crop as the arguments of `slice`, and as a box to draw."""

    begin: Tensor
    size: Tensor
    bboxes: Tensor


def _sampled_shapes(op: Operation) -> list[list[int]]:
    ratios = op.attrs["aspect_ratio_range"]
    areas = op.attrs["area_range"]
    if not (len(ratios) == len(areas) == 2 and min(*ratios, *areas, op.attrs["max_attempts"]) > 0 and max(areas) <= 1):
        raise ValueError("aspect_ratio_range and area_range must be positive pairs, the areas at most 1")
    sizes_of_rank(op.inputs[0], 1)
    merged_size(sizes_of_rank(op.inputs[1], 3)[2], 4)
    return [[3], [3], [1, 1, 4]]


for _version, _colours in (("", ""), ("V2", ", colors: float32")):
    define(
        f"DrawBoundingBoxes{_version}",
        f"images: T, boxes: float32{_colours}",
        "output: T",
        {"T": one_of({float16, float32}, float32)},
        shape=lambda op: sizes_of_rank(op.inputs[0], 4),
        grad=NOT_DIFFERENTIABLE,
    )
for _version, _inputs, _attrs in (
    ("", "", {"min_object_covered": 0.10000000149011612}),
    ("V2", ", min_object_covered: float32", {}),
):
    define(
        f"SampleDistortedBoundingBox{_version}",
        f"image_size: T, bounding_boxes: float32{_inputs}",
        "begin: T, size: T, bboxes: float32",
        {
            "T": INTEGERS,
            **SEED_ATTRS,
            **_attrs,
            "aspect_ratio_range": [0.75, 1.3300000429153442],
            "area_range": [0.05000000074505806, 1.0],
            "max_attempts": 100,
            "use_image_if_no_bounding_boxes": False,
        },
        shape=_sampled_shapes,
        grad=NOT_DIFFERENTIABLE,
        stateful=True,
    )
define(
    "RandomCrop",
    "image: T, size: int64",
    "output: T",
    {"T": REALS, **SEED_ATTRS},
    shape=lambda op: [*constant_value_as_shape(op.inputs[1]).with_rank(2), sizes_of_rank(op.inputs[0], 3)[2]],
    grad=NOT_DIFFERENTIABLE,
    stateful=True,
)


def draw_bounding_boxes(
    images: Operand, boxes: Operand, name: str | None = None, colors: Operand | None = None
) -> Tensor:
    """A batch of float images with the outlines of the boxes drawn in, cycling through the colours."""
    if colors is None:
        return make_tensor("DrawBoundingBoxes", images, boxes, name=name)
    return make_tensor("DrawBoundingBoxesV2", images, boxes, colors, name=name)


def sample_distorted_bounding_box(
    image_size: Operand,
    bounding_boxes: Operand,
    seed: int | None = None,
    seed2: int | None = None,
    min_object_covered: Operand = 0.1,
    aspect_ratio_range: Sequence[float] | None = None,
    area_range: Sequence[float] | None = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> SampledBox:
    """A random crop that holds a share of one of the boxes; the whole image if none is found."""
    with name_scope(name, "sample_distorted_bounding_box"):
        results = apply_op(
            "SampleDistortedBoundingBoxV2",
            image_size,
            bounding_boxes,
            min_object_covered,
            seed=seed,
            seed2=seed2,
            aspect_ratio_range=aspect_ratio_range,
            area_range=area_range,
            max_attempts=max_attempts,
            use_image_if_no_bounding_boxes=use_image_if_no_bounding_boxes,
        )
        return SampledBox(*results)
