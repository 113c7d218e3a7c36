"""The intensities and colours of images. Floats run from 0 to 1, and integers from 0 to their largest value."""

from __future__ import annotations

from collections.abc import Callable

from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import FLOATS, REALS, as_dtype, float16, float32, int32
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Operand, Scalar
from gpugraph.ops.array import core, filling, joining, shapes
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.image.checks import check, checked_image, rank_check
from gpugraph.ops.linalg import contractions
from gpugraph.ops.math import arithmetic, elementary, reductions
from gpugraph.ops.math.casts import cast, saturate_cast
from gpugraph.ops.random.sampling import random_uniform

_LUMA_WEIGHTS = [0.2989, 0.5870, 0.1140]
# Each has a row for each channel that it takes, and a column for each that it gives.
_RGB_TO_YIQ = [[0.299, 0.59590059, 0.2115], [0.587, -0.27455667, -0.52273617], [0.114, -0.32134392, 0.31119955]]
_YIQ_TO_RGB = [[1.0, 1.0, 1.0], [0.95598634, -0.27201283, -1.10674021], [0.6208248, -0.64720424, 1.70423049]]
_RGB_TO_YUV = [[0.299, -0.14714119, 0.61497538], [0.587, -0.28886916, -0.51496512], [0.114, 0.43601035, -0.10001026]]
_YUV_TO_RGB = [[1.0, 1.0, 1.0], [0.0, -0.394642334, 2.03206185], [1.13988303, -0.58062185, 0.0]]


def _adjusted_shape(op: Operation) -> TensorShape:
    for amount in op.inputs[1:]:
        sizes_of_rank(amount, 0)
    return op.inputs[0].shape.with_rank_at_least(3)


def _rgb_to_hsv_grad(op: Operation, grad: Tensor) -> list[Tensor]:
    rgb = op.inputs[0]
    (_, saturation, value) = joining.split(op.outputs[0], 3, -1)
    of_hue, of_saturation, of_value = joining.split(grad, 3, -1)
    largest, smallest = (apply_op(op_type, rgb, -1) for op_type in ("ArgMax", "ArgMin"))
    # Each slope has an element for red, green and blue. The hue is the two lesser ones' difference over the chroma.
    value_slope = filling.one_hot(largest, 3, dtype=rgb.dtype)
    chroma_slope = value_slope - filling.one_hot(smallest, 3, dtype=rgb.dtype)
    difference_slope = make_tensor("Roll", value_slope, 1, -1) - make_tensor("Roll", value_slope, 2, -1)
    difference, chroma = (reductions.reduce_sum(rgb * each, -1, True) for each in (difference_slope, chroma_slope))
    hue_slope = arithmetic.div_no_nan(
        difference_slope - arithmetic.div_no_nan(difference, chroma) * chroma_slope, 6 * chroma
    )
    saturation_slope = arithmetic.div_no_nan(chroma_slope - saturation * value_slope, value)
    return [of_hue * hue_slope + of_saturation * saturation_slope + of_value * value_slope]


def _three_channel_shape(op: Operation) -> TensorShape:
    shape = op.inputs[0].shape.with_rank_at_least(1)
    return shape.merge_with(shape[:-1].concatenate([3]))


for _op_type, _amount in (
    ("AdjustContrastv2", "contrast_factor"),
    ("AdjustHue", "delta"),
    ("AdjustSaturation", "scale"),
):
    define(
        _op_type,
        f"images: T, {_amount}: float32",
        "output: T",
        {"T": one_of({float16, float32}, float32)},
        shape=_adjusted_shape,
    )
define(
    "AdjustContrast",
    "images: T, contrast_factor: float32, min_value: float32, max_value: float32",
    "output: float32",
    {"T": REALS},
    shape=_adjusted_shape,
)
define(
    "AdjustHsvInYiq",
    "images: T, delta_h: float32, scale_s: float32, scale_v: float32",
    "output: T",
    {"T": REALS},
    shape=_adjusted_shape,
)
for _op_type, _rule in (("RGBToHSV", _rgb_to_hsv_grad), ("HSVToRGB", NOT_DIFFERENTIABLE)):
    define(
        _op_type,
        "images: T",
        "output: T",
        {"T": one_of(FLOATS, float32)},
        shape=_three_channel_shape,
        grad=_rule,
    )


def convert_image_dtype(image: Operand, dtype: DTypeLike, saturate: bool = False, name: str | None = None) -> Tensor:
    """The image in another dtype, scaled to its range. `saturate` clips what would overflow."""
    image = convert_to_tensor(image, name="image")
    dtype = as_dtype(dtype)
    source = image.dtype.base_dtype
    convert = saturate_cast if saturate else cast
    if dtype is source:
        return core.identity(image, name)
    with name_scope(name, "convert_image", [image]) as scope:
        if source.is_integer and dtype.is_integer:
            if source.max > dtype.max:
                return convert(arithmetic.div(image, (source.max + 1) // (dtype.max + 1)), dtype, name=scope)
            return arithmetic.multiply(convert(image, dtype), (dtype.max + 1) // (source.max + 1), name=scope)
        if source.is_integer:
            return arithmetic.multiply(cast(image, dtype), 1 / source.max, name=scope)
        if dtype.is_integer:
            return convert(arithmetic.multiply(image, dtype.max + 0.5), dtype, name=scope)
        return cast(image, dtype, name=scope)


def _in_floats(image: Operand, adjust: Callable[[Tensor], Tensor], saturate: bool = True) -> Tensor:
    image = convert_to_tensor(image, name="image")
    floats = image if image.dtype.base_dtype in (float16, float32) else convert_image_dtype(image, float32)
    return convert_image_dtype(adjust(floats), image.dtype.base_dtype, saturate)


def adjust_brightness(image: Operand, delta: Operand) -> Tensor:
    """The image with `delta`, on the scale of floats, added to every intensity."""
    with name_scope(None, "adjust_brightness", [image, delta]) as scope:
        return _in_floats(image, lambda x: arithmetic.add(x, cast(delta, x.dtype), name=scope))


def adjust_contrast(images: Operand, contrast_factor: Operand) -> Tensor:
    """The images with each intensity's distance from its channel's mean multiplied by the factor."""
    with name_scope(None, "adjust_contrast", [images, contrast_factor]) as scope:
        images = convert_to_tensor(images, name="images")
        return _in_floats(images, lambda x: make_tensor("AdjustContrastv2", x, contrast_factor, name=scope))


def adjust_hue(image: Operand, delta: Operand, name: str | None = None) -> Tensor:
    """An RGB image with its hues turned by `delta`, as a share of the colour circle."""
    with name_scope(name, "adjust_hue", [image]):
        return _in_floats(image, lambda x: make_tensor("AdjustHue", x, delta), saturate=False)


def adjust_saturation(image: Operand, saturation_factor: Operand, name: str | None = None) -> Tensor:
    """An RGB image with its saturation multiplied by the factor."""
    with name_scope(name, "adjust_saturation", [image]):
        return _in_floats(image, lambda x: make_tensor("AdjustSaturation", x, saturation_factor), saturate=False)


def adjust_gamma(image: Operand, gamma: Scalar = 1, gain: Scalar = 1) -> Tensor:
    """`gain * image ** gamma`, on the scale of floats."""

    def adjusted(x: Tensor) -> Tensor:
        checks = check(gamma >= 0, "gamma must not be negative.")
        return gain * x ** (core.with_dependencies(checks, gamma) if checks else gamma)

    with name_scope(None, "adjust_gamma", [image, gamma, gain]):
        return _in_floats(image, adjusted)


def _random_delta(max_delta: float, seed: int | None) -> Tensor:
    if max_delta < 0:
        raise ValueError("max_delta must be non-negative.")
    return random_uniform([], -max_delta, max_delta, seed=seed)


def _random_factor(lower: float, upper: float, seed: int | None) -> Tensor:
    if not 0 <= lower < upper:
        raise ValueError("lower must be non-negative, and upper must be > lower.")
    return random_uniform([], lower, upper, seed=seed)


def random_brightness(image: Operand, max_delta: float, seed: int | None = None) -> Tensor:
    """`adjust_brightness` by a random amount of up to `max_delta` either way."""
    return adjust_brightness(image, _random_delta(max_delta, seed))


def random_contrast(image: Operand, lower: float, upper: float, seed: int | None = None) -> Tensor:
    """`adjust_contrast` by a random factor between the bounds."""
    return adjust_contrast(image, _random_factor(lower, upper, seed))


def random_hue(image: Operand, max_delta: float, seed: int | None = None) -> Tensor:
    """`adjust_hue` by a random amount of up to `max_delta` either way."""
    if max_delta > 0.5:
        raise ValueError("max_delta must be <= 0.5.")
    return adjust_hue(image, _random_delta(max_delta, seed))


def random_saturation(image: Operand, lower: float, upper: float, seed: int | None = None) -> Tensor:
    """`adjust_saturation` by a random factor between the bounds."""
    return adjust_saturation(image, _random_factor(lower, upper, seed))


def rgb_to_hsv(images: Operand, name: str | None = None) -> Tensor:
    """Hue, saturation and value, each from 0 to 1, in place of red, green and blue."""
    return make_tensor("RGBToHSV", images, name=name)


def hsv_to_rgb(images: Operand, name: str | None = None) -> Tensor:
    """The inverse of `rgb_to_hsv`."""
    return make_tensor("HSVToRGB", images, name=name)


def _mixed(images: Operand, matrix: Operand) -> Tensor:
    images = convert_to_tensor(images, name="images")
    kernel = convert_to_tensor(matrix, images.dtype.base_dtype, "kernel")
    return contractions.tensordot(images, kernel, [[(images.shape.rank or 0) - 1], [0]])


def rgb_to_yiq(images: Operand) -> Tensor:
    """NTSC's luma and chroma, in place of red, green and blue."""
    return _mixed(images, _RGB_TO_YIQ)


def yiq_to_rgb(images: Operand) -> Tensor:
    """The inverse of `rgb_to_yiq`."""
    return _mixed(images, _YIQ_TO_RGB)


def rgb_to_yuv(images: Operand) -> Tensor:
    """PAL's luma and chroma, in place of red, green and blue."""
    return _mixed(images, _RGB_TO_YUV)


def yuv_to_rgb(images: Operand) -> Tensor:
    """The inverse of `rgb_to_yuv`."""
    return _mixed(images, _YUV_TO_RGB)


def adjust_hsv_in_yiq(
    image: Operand,
    delta_hue: Operand = 0,
    scale_saturation: Operand = 1,
    scale_value: Operand = 1,
    name: str | None = None,
) -> Tensor:
    """An RGB image with its chroma turned by `delta_hue` radians and scaled, and then all of it scaled."""
    with name_scope(name, "adjust_hsv_in_yiq", [image]):
        image = convert_to_tensor(image, name="image")
        floats = convert_image_dtype(image, float32)
        adjusted = make_tensor("AdjustHsvInYiq", floats, delta_hue, scale_saturation, scale_value)
        return convert_image_dtype(adjusted, image.dtype.base_dtype)


def random_hsv_in_yiq(
    image: Operand,
    max_delta_hue: float = 0,
    lower_saturation: float = 1,
    upper_saturation: float = 1,
    lower_value: float = 1,
    upper_value: float = 1,
    seed: int | None = None,
) -> Tensor:
    """`adjust_hsv_in_yiq` by random amounts between the bounds."""

    def factor(lower: float, upper: float) -> Scalar:
        return lower if 0 <= lower == upper else _random_factor(lower, upper, seed)

    angle = _random_delta(max_delta_hue, seed) if max_delta_hue else 0
    return adjust_hsv_in_yiq(image, angle, factor(lower_saturation, upper_saturation), factor(lower_value, upper_value))


def rgb_to_grayscale(images: Operand, name: str | None = None) -> Tensor:
    """The luma of RGB images, as one channel."""
    with name_scope(name, "rgb_to_grayscale", [images]) as scope:
        images = convert_to_tensor(images, name="images")
        luma = contractions.tensordot(convert_image_dtype(images, float32), _LUMA_WEIGHTS, [-1, -1])
        return convert_image_dtype(shapes.expand_dims(luma, -1), images.dtype.base_dtype, name=scope)


def grayscale_to_rgb(images: Operand, name: str | None = None) -> Tensor:
    """Images of one channel, with it repeated three times."""
    with name_scope(name, "grayscale_to_rgb", [images]) as scope:
        images = convert_to_tensor(images, name="images")
        if not images.shape.with_rank_at_least(3)[-1].is_compatible_with(1):
            raise ValueError(f"A greyscale image has one channel, but the shape is {images.shape}.")
        checks = []
        if not images.shape.is_fully_defined():
            depth = shapes.shape(images)[-1]
            checks = [
                assertions.assert_equal(depth, 1, message="A greyscale image has one channel."),
                rank_check(images),
            ]
        images = core.with_dependencies(checks, images)
        ones = filling.ones(shapes.expand_dims(shapes.rank(images) - 1, 0), int32)
        rgb = filling.tile(images, joining.concat([ones, shapes.expand_dims(3, 0)], 0), name=scope)
        rgb.set_shape(images.shape[:-1].concatenate([3]))
        return rgb


def per_image_standardization(image: Operand) -> Tensor:
    """Each image, shifted and scaled to a mean of 0 and a variance of 1. As in TF 1.15, it keeps its dtype."""

    def standardized(x: Tensor) -> Tensor:
        count = reductions.reduce_prod(shapes.shape(x)[-3:])
        axes = [-1, -2, -3]
        mean = reductions.reduce_mean(x, axes, keepdims=True)
        deviation = reductions.reduce_std(x, axes, keepdims=True)
        deviation = arithmetic.maximum(deviation, elementary.rsqrt(cast(count, x.dtype)))
        return arithmetic.div(x - mean, deviation, name=scope)

    with name_scope(None, "per_image_standardization", [image]) as scope:
        return _in_floats(checked_image(image), standardized)
