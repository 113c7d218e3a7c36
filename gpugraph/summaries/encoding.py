"""What the summary ops compute: each turns arrays into the values of a Summary."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from gpugraph.formats import protos
from gpugraph.formats.media import encode_png, encode_wav, quantized
from gpugraph.formats.tensors import array_to_proto, data_type, shape_to_proto

_FLAT_IMAGE = 1e-6  # an image with no larger value is not stretched


def scalar_values(tags: np.ndarray, values: np.ndarray) -> list[protos.Summary.Value]:
    """One number for each tag."""
    if tags.shape != values.shape:
        named = f" (tag '{_tag(tags)}')" if tags.size == 1 else ""
        raise ValueError(
            "A scalar summary needs one tag for each value, but they are not the same shape: "
            f"{list(tags.shape)} != {list(values.shape)}{named}"
        )
    numbers = values.astype(np.float32).ravel().tolist()
    return [protos.Summary.Value(tag=tag, simple_value=number) for tag, number in zip(tags.flat, numbers, strict=True)]


def histogram_values(tag: np.ndarray, values: np.ndarray) -> list[protos.Summary.Value]:
    """The counts in TF's buckets, with each run of empty buckets as one."""
    # Sorting once and looking the limits up is several times faster than looking up each value.
    ordered = np.sort(values, axis=None).astype(np.float64, copy=False)
    low, high = (ordered[0], ordered[-1]) if ordered.size else (sys.float_info.max, -sys.float_info.max)
    if not (np.isfinite(low) and np.isfinite(high)):
        raise ValueError(f"{'Nan' if np.isnan(high) else 'Infinity'} in summary histogram for: {_tag(tag)}")
    limits = _bucket_limits()
    counts = np.diff(np.searchsorted(ordered, limits[:-1]), prepend=0, append=ordered.size)
    kept = np.append((counts[:-1] > 0) | (counts[1:] > 0), True)
    histogram = {
        **{"min": low, "max": high, "num": ordered.size},
        **{"sum": ordered.sum(), "sum_squares": np.einsum("i,i", ordered, ordered)},
        **{"bucket_limit": limits[kept].tolist(), "bucket": counts[kept].tolist()},
    }
    return [protos.Summary.Value(tag=_tag(tag), histo=histogram)]


@functools.cache
def _bucket_limits() -> np.ndarray:
    limits = [1e-12]
    while limits[-1] * 1.1 < 1e20:
        limits.append(limits[-1] * 1.1)
    limits.append(sys.float_info.max)
    return np.array([*(-limit for limit in reversed(limits)), 0.0, *limits])


def image_values(
    tag: np.ndarray, tensor: np.ndarray, *, max_images: int, bad_color: np.ndarray
) -> Iterator[protos.Summary.Value]:
    """The first images of a batch."""
    if tensor.ndim != 4 or tensor.shape[3] not in (1, 3, 4):
        raise ValueError(
            f"An image summary takes [batch, height, width, channels] with 1, 3 or 4 channels, not {list(tensor.shape)}"
        )
    _, height, width, channels = tensor.shape
    if not height * width:
        raise ValueError(f"Input tensor cannot have zero height or width: {list(tensor.shape)}")
    for name, image in _numbered(tag, "image", tensor, max_images):
        png = encode_png(image if image.dtype == np.uint8 else _stretched(image, bad_color[:channels]))
        described = {"height": height, "width": width, "colorspace": channels, "encoded_image_string": png}
        yield protos.Summary.Value(tag=name, image=described)


def _stretched(image: np.ndarray, bad_color: np.ndarray) -> np.ndarray:
    """Floats as bytes. The largest value becomes 255 or, if any is negative, zero becomes 128."""
    image = image.astype(np.float32)
    is_good = np.isfinite(image).all(axis=2, keepdims=True)
    image = np.where(is_good, image, np.float32(0))
    extent = np.abs(image).max()
    span, zero = (127, 128) if image.min() < 0 else (255, 0)
    scale = np.float32(0 if extent < _FLAT_IMAGE else span / extent)
    return np.where(is_good, (image * scale + zero).astype(np.uint8), bad_color)


def audio_values(
    tag: np.ndarray, tensor: np.ndarray, sample_rate: np.ndarray, *, max_outputs: int
) -> Iterator[protos.Summary.Value]:
    """The first sounds of a batch, whose samples lie between -1 and 1."""
    if tensor.ndim not in (2, 3) or 0 in tensor.shape[2:]:
        raise ValueError(
            "An audio summary takes [batch, frames] or [batch, frames, channels] with at least one channel, "
            f"not {list(tensor.shape)}"
        )
    if sample_rate.size != 1 or not sample_rate.item() > 0:
        raise ValueError(f"sample_rate must be one positive number, not {sample_rate}")
    for name, sound in _numbered(tag, "audio", np.atleast_3d(tensor), max_outputs):
        samples = quantized(sound)
        audio = {
            **{"sample_rate": sample_rate.item(), "length_frames": sound.shape[0], "num_channels": sound.shape[1]},
            **{
                "encoded_audio_string": encode_wav(samples, max(1, round(sample_rate.item()))),
                "content_type": "audio/wav",
            },
        }
        yield protos.Summary.Value(tag=name, audio=audio)


def tensor_values(tag: np.ndarray, tensor: np.ndarray, metadata: np.ndarray) -> list[protos.Summary.Value]:
    """A whole tensor, with the metadata that tells TensorBoard how to show it."""
    if tensor.dtype.hasobject:
        proto = array_to_proto(tensor.copy())  # a copy, so that a repeated string is written in full
    else:
        shape = shape_to_proto(tensor.shape)
        proto = protos.TensorProto(dtype=data_type(tensor.dtype), tensor_shape=shape, tensor_content=tensor.tobytes())
    return [protos.Summary.Value(tag=_tag(tag), tensor=proto, metadata=parsed(protos.SummaryMetadata, metadata.item()))]


def merged_values(*inputs: np.ndarray) -> list[protos.Summary.Value]:
    """The values of several summaries, whose tags must differ."""
    values = [value for each in inputs for item in each.flat for value in parsed(protos.Summary, item).value]
    tags: set[str] = set()
    for value in values:
        if value.tag and value.tag in tags:
            raise ValueError(f"Duplicate tag {value.tag} found in summary inputs")
        tags.add(value.tag)
    return values


def parsed(message_class: Any, content: bytes) -> Any:
    """A message from its bytes, or a ValueError."""
    from google.protobuf.message import DecodeError

    try:
        return message_class.FromString(content)
    except DecodeError:
        raise ValueError("Could not parse an input as a serialized Summary") from None


def _tag(tag: np.ndarray) -> str:
    if tag.size != 1:
        raise ValueError(f"tag must be scalar, not of shape {list(tag.shape)}")
    return tag.item().decode()


def _numbered(tag: np.ndarray, kind: str, batch: np.ndarray, limit: int) -> Iterator[tuple[str, np.ndarray]]:
    for index, item in enumerate(batch[:limit]):
        yield f"{_tag(tag)}/{kind}" + (f"/{index}" if limit > 1 else ""), item
