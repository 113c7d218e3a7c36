"""What is built from the codecs: decoding a file of any format, and adding the flaws of JPEG."""

from __future__ import annotations

from gpugraph.framework.apply import make_tensor
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import (
    int32,
    uint8,
    uint16,
)
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops import strings
from gpugraph.ops.array import gathering
from gpugraph.ops.control_flow import assertions, cond
from gpugraph.ops.image import codecs
from gpugraph.ops.image.colours import convert_image_dtype
from gpugraph.ops.math.comparisons import equal, not_equal
from gpugraph.ops.random.sampling import random_uniform


def _starts_with(contents: Operand, magic: bytes, name: str) -> Tensor:
    with name_scope(name):
        return equal(strings.substr(contents, 0, len(magic)), magic)


def is_jpeg(contents: Operand, name: str | None = None) -> Tensor:
    """Whether `contents` begins as a JPEG file does."""
    return _starts_with(contents, b"\xff\xd8\xff", name or "is_jpeg")


def decode_image(
    contents: Operand,
    channels: int | None = None,
    dtype: DTypeLike = uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """The pixels of a JPEG, PNG, BMP or GIF file. With `expand_animations`, a GIF gives a batch of frames."""
    if channels not in (None, 0, 1, 3, 4):
        raise ValueError("channels must be in (None, 0, 1, 3, 4)")
    depth = channels or 0

    def jpeg() -> Tensor:
        allowed = not_equal(depth, 4, name="check_jpeg_channels")
        with control_dependencies([assertions.Assert(allowed, ["A JPEG decodes to 1 or 3 channels."])]):
            return convert_image_dtype(codecs.decode_jpeg(contents, depth), dtype)

    def png() -> Tensor:
        return convert_image_dtype(codecs.decode_png(contents, depth, uint8 if dtype == uint8 else uint16), dtype)

    def gif() -> Tensor:
        allowed = make_tensor("LogicalAnd", *(not_equal(depth, each, name="check_gif_channels") for each in (1, 4)))
        with control_dependencies([assertions.Assert(allowed, ["A GIF decodes to 3 channels."])]):
            frames = convert_image_dtype(codecs.decode_gif(contents), dtype)
            return frames if expand_animations else gathering.gather(frames, 0)

    def bmp() -> Tensor:
        is_bmp = equal(strings.substr(contents, 0, 2), "BM", name="is_bmp")
        checks = [assertions.Assert(is_bmp, ["The data is none of JPEG, PNG, GIF and BMP."])]
        allowed = not_equal(depth, 1, name="check_channels")
        checks.append(assertions.Assert(allowed, ["A BMP decodes to 3 or 4 channels."]))
        with control_dependencies(checks):
            return convert_image_dtype(codecs.decode_bmp(contents, depth), dtype)

    def gif_or_bmp() -> Tensor:
        return cond.cond(equal(start, "GIF", name="is_gif"), gif, bmp, name="cond_gif")

    def other_than_jpeg() -> Tensor:
        return cond.cond(_starts_with(contents, b"\x89PN", "is_png"), png, gif_or_bmp, name="cond_png")

    with name_scope(name, "decode_image", [contents]):
        start = strings.substr(contents, 0, 3)
        return cond.cond(is_jpeg(contents), jpeg, other_than_jpeg, name="cond_jpeg")


def adjust_jpeg_quality(image: Operand, jpeg_quality: Operand, name: str | None = None) -> Tensor:
    """The image as it comes back from a JPEG file of this quality, from 0 to 100."""
    with name_scope(name, "adjust_jpeg_quality", [image]):
        image = convert_to_tensor(image, name="image")
        pixels = convert_image_dtype(image, uint8)
        contents = make_tensor("EncodeJpegVariableQuality", pixels, convert_to_tensor(jpeg_quality, int32))
        return convert_image_dtype(codecs.decode_jpeg(contents), image.dtype.base_dtype)


def random_jpeg_quality(
    image: Operand, min_jpeg_quality: int, max_jpeg_quality: int, seed: int | None = None
) -> Tensor:
    """`adjust_jpeg_quality` with a random quality, from the first bound up to but not including the second."""
    if not 0 <= min_jpeg_quality < max_jpeg_quality <= 100:
        raise ValueError(f"The qualities must ascend within 0 to 100, not {min_jpeg_quality} and {max_jpeg_quality}.")
    return adjust_jpeg_quality(image, random_uniform([], min_jpeg_quality, max_jpeg_quality, int32, seed))
