"""Decoding and encoding image files."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from gpugraph.devices import Namespace, host_kernel
from gpugraph.formats import bmp, images
from gpugraph.framework.apply import apply_op
from gpugraph.framework.dtypes import INDICES, int32, uint8, uint16
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import merged_size, sizes_of_rank
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand

_PNG_DTYPE = one_of({uint8, uint16}, uint8)
_BYTE = np.dtype(np.uint8)
_CM_PER_INCH = 2.54


def _decoded_shape(op: Operation) -> list[int | None]:
    sizes_of_rank(op.inputs[0], 0)
    if op.type == "DecodeGif":
        return [None, None, None, 3]
    if op.attrs["channels"] not in range(5) or op.attrs.get("ratio", 1) not in (1, 2, 4, 8):
        raise ValueError("channels must be from 0 to 4, and ratio one of 1, 2, 4 and 8")
    size = [None, None]
    if len(op.inputs) > 1:
        merged_size(sizes_of_rank(op.inputs[1], 1)[0], 4)
        window = constant_value(op.inputs[1])
        if window is not None:
            size = [length if length >= 0 else None for length in window[2:].tolist()]
    return [*size, op.attrs["channels"] or None]


def _encoded_file(contents: np.ndarray) -> bytes:
    if contents.ndim:
        raise ValueError(f"An image is decoded from one string, but `contents` has shape {list(contents.shape)}")
    return contents.item()


@host_kernel("DecodeJpeg", "DecodeAndCropJpeg", "DecodePng", waits=True)
def _decode_still(
    xp: Namespace,
    contents: np.ndarray,
    window: np.ndarray | None = None,
    *,
    channels: int,
    dtype: np.dtype = _BYTE,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    dct_method: str = "",
    try_recover_truncated: bool = False,
) -> np.ndarray:
    if try_recover_truncated:
        raise NotImplementedError("try_recover_truncated=True is not supported.")
    if window is not None and window.shape != (4,):
        raise ValueError(f"crop_window must be a top, left, height and width, got {window.tolist()}")
    fast_dct = dct_method != "INTEGER_ACCURATE"
    part = None if window is None else window.tolist()
    return images.decode_still(_encoded_file(contents), channels, dtype, ratio, fast_dct, fancy_upscaling, part)


@host_kernel("DecodeBmp", waits=True)
def _decode_bitmap(xp: Namespace, contents: np.ndarray, *, channels: int) -> np.ndarray:
    pixels = bmp.decode(_encoded_file(contents), channels)
    return _decode_still(xp, contents, channels=channels) if pixels is None else pixels


@host_kernel("ExtractJpegShape")
def _jpeg_shape(xp: Namespace, contents: np.ndarray, *, output_type: np.dtype) -> np.ndarray:
    return np.array(images.jpeg_shape(_encoded_file(contents)), output_type)


@host_kernel("DecodeGif", waits=True)
def _decode_animation(xp: Namespace, contents: np.ndarray) -> np.ndarray:
    return images.decode_frames(_encoded_file(contents), 3, _BYTE, 1, True, True)


def _encoded_shape(op: Operation) -> list[int]:
    sizes_of_rank(op.inputs[0], 3)
    if not (0 <= op.attrs.get("quality", 0) <= 100 and -1 <= op.attrs.get("compression", 0) <= 9):
        raise ValueError("quality must be from 0 to 100, and compression from -1 to 9")
    return []


@host_kernel("EncodeJpeg")
def _encode_jpeg(
    xp: Namespace,
    pixels: np.ndarray,
    *,
    format: str,
    quality: int,
    progressive: bool,
    optimize_size: bool,
    chroma_downsampling: bool,
    density_unit: str,
    x_density: int,
    y_density: int,
    xmp_metadata: str,
) -> bytes:
    if format and pixels.shape[-1:] != ((3,) if format == "rgb" else (1,)):
        raise ValueError(f"format {format} does not suit an image of shape {list(pixels.shape)}")
    per_inch = _CM_PER_INCH if density_unit == "cm" else 1
    return images.encode(
        pixels,
        "JPEG",
        quality=quality,
        progressive=progressive,
        optimize=optimize_size,
        subsampling="4:2:0" if chroma_downsampling else "4:4:4",
        dpi=(x_density * per_inch, y_density * per_inch),
        xmp=xmp_metadata.encode(errors="surrogateescape"),
    )


@host_kernel("EncodeJpegVariableQuality")
def _encode_jpeg_at(xp: Namespace, pixels: np.ndarray, quality: np.ndarray) -> bytes:
    if quality.ndim or not 0 <= quality <= 100:
        raise ValueError(f"quality must be one number from 0 to 100, got {quality.tolist()}")
    return images.encode(pixels, "JPEG", quality=int(quality), subsampling="4:2:0", dpi=(300, 300))


@host_kernel("EncodePng")
def _encode_png(xp: Namespace, pixels: np.ndarray, *, compression: int) -> bytes:
    return images.encode(pixels, "PNG", compress_level=compression)


def _define_decoder(op_type: str, attrs: Mapping[str, object], inputs: str = "contents: string") -> None:
    output = "image: dtype" if "dtype" in attrs else "image: uint8"
    define(op_type, inputs, output, attrs, shape=_decoded_shape, grad=NOT_DIFFERENTIABLE)


_JPEG_ATTRS = {
    "channels": 0,
    "ratio": 1,
    "fancy_upscaling": True,
    "try_recover_truncated": False,
    "acceptable_fraction": 1.0,
    "dct_method": one_of({"", "INTEGER_FAST", "INTEGER_ACCURATE"}, ""),
}
_define_decoder("DecodeJpeg", _JPEG_ATTRS)
_define_decoder("DecodeAndCropJpeg", _JPEG_ATTRS, "contents: string, crop_window: int32")
_define_decoder("DecodePng", {"channels": 0, "dtype": _PNG_DTYPE})
_define_decoder("DecodeBmp", {"channels": 0})
_define_decoder("DecodeGif", {})
define(
    "EncodeJpeg",
    "image: uint8",
    "contents: string",
    {
        "format": one_of({"", "grayscale", "rgb"}, ""),
        "quality": 95,
        "progressive": False,
        "optimize_size": False,
        "chroma_downsampling": True,
        "density_unit": one_of({"in", "cm"}, "in"),
        "x_density": 300,
        "y_density": 300,
        "xmp_metadata": "",
    },
    shape=_encoded_shape,
)
define("EncodeJpegVariableQuality", "images: uint8, quality: int32", "contents: string", shape=_encoded_shape)
define(
    "ExtractJpegShape",
    "contents: string",
    "image_shape: output_type",
    {"output_type": one_of(INDICES, int32)},
    shape=lambda op: [*sizes_of_rank(op.inputs[0], 0), 3],
)
define(
    "EncodePng",
    "image: T",
    "contents: string",
    {"compression": -1, "T": _PNG_DTYPE},
    shape=_encoded_shape,
)


def decode_jpeg(
    contents: Operand,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """The pixels of a JPEG file, made smaller by `ratio`; 0 channels means the file's own. Other formats work too.

    The default `dct_method` is "INTEGER_FAST". "INTEGER_ACCURATE" needs `fancy_upscaling`.
    """
    return apply_op(
        "DecodeJpeg",
        contents,
        channels=channels,
        ratio=ratio,
        fancy_upscaling=fancy_upscaling,
        try_recover_truncated=try_recover_truncated,
        acceptable_fraction=acceptable_fraction,
        dct_method=dct_method,
        name=name,
    )


def decode_and_crop_jpeg(
    contents: Operand,
    crop_window: Operand,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """The part `[top, left, height, width]` of what `decode_jpeg` gives."""
    return apply_op(
        "DecodeAndCropJpeg",
        contents,
        crop_window,
        channels=channels,
        ratio=ratio,
        fancy_upscaling=fancy_upscaling,
        try_recover_truncated=try_recover_truncated,
        acceptable_fraction=acceptable_fraction,
        dct_method=dct_method,
        name=name,
    )


def extract_jpeg_shape(contents: Operand, output_type: DTypeLike = int32, name: str | None = None) -> Tensor:
    """The height, width and channels of a JPEG file, from its header alone."""
    return apply_op("ExtractJpegShape", contents, output_type=output_type, name=name)


def decode_png(contents: Operand, channels: int = 0, dtype: DTypeLike = uint8, name: str | None = None) -> Tensor:
    """The pixels of a PNG file; 0 channels means the file's own. Other formats work too."""
    return apply_op("DecodePng", contents, channels=channels, dtype=dtype, name=name)


def decode_bmp(contents: Operand, channels: int = 0, name: str | None = None) -> Tensor:
    """The pixels of a BMP file; 0 channels means the file's own."""
    return apply_op("DecodeBmp", contents, channels=channels, name=name)


def decode_gif(contents: Operand, name: str | None = None) -> Tensor:
    """The frames of a GIF file, as a batch of RGB images."""
    return apply_op("DecodeGif", contents, name=name)


def encode_jpeg(
    image: Operand,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
    name: str | None = None,
) -> Tensor:
    """The contents of a JPEG file for a uint8 image of 1 or 3 channels."""
    return apply_op(
        "EncodeJpeg",
        image,
        format=format,
        quality=quality,
        progressive=progressive,
        optimize_size=optimize_size,
        chroma_downsampling=chroma_downsampling,
        density_unit=density_unit,
        x_density=x_density,
        y_density=y_density,
        xmp_metadata=xmp_metadata,
        name=name,
    )


def encode_png(image: Operand, compression: int = -1, name: str | None = None) -> Tensor:
    """The contents of a PNG file for an image of 1 to 4 channels."""
    return apply_op("EncodePng", image, compression=compression, name=name)
