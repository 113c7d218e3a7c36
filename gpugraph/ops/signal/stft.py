"""Windows, and the short-time Fourier transform."""

from __future__ import annotations

import math
from collections.abc import Callable

from gpugraph.devices.kernels.signal.speech import enclosing_power_of_two
from gpugraph.framework.conversion import constant, convert_to_tensor
from gpugraph.framework.dtypes import as_dtype, float32, int32
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.array.joining import concat
from gpugraph.ops.array.padding import pad
from gpugraph.ops.control_flow.cond import cond
from gpugraph.ops.math import arithmetic, elementary
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal
from gpugraph.ops.math.reductions import reduce_sum
from gpugraph.ops.signal.frames import frame, overlap_and_add, scalar, steps_to_cover
from gpugraph.ops.signal.real_fourier import irfft, rfft

Window = Callable[..., Tensor]  # takes a length, and the keyword `dtype`


def _raised_cosine(length: Operand, periodic: Operand, dtype: DTypeLike, mean: float, swing: float) -> Tensor:
    dtype = as_dtype(dtype)
    if not dtype.is_floating:
        raise ValueError(f"A window must have a floating dtype, not {dtype.name}.")
    length = scalar(convert_to_tensor(length, int32, "window_length"), "window_length")
    known = shapes.static_int(length)
    if known == 1:
        return filling.ones([1], dtype)
    # As in TF, `periodic` makes no difference to a window of odd length.
    is_periodic = cast(scalar(periodic, "periodic"), int32)
    period = cast(length + is_periodic * (1 - arithmetic.floormod(length, 2)) - 1, dtype)
    steps = cast(filling.range_(length), dtype)
    angles = constant(2 * math.pi, dtype) * steps / period

    def curve() -> Tensor:
        return mean - swing * elementary.cos(angles)

    return cond(equal(length, 1), lambda: filling.ones([1], dtype), curve) if known is None else curve()


def hann_window(
    window_length: Operand, periodic: Operand = True, dtype: DTypeLike = float32, name: str | None = None
) -> Tensor:
    """A Hann window. A periodic one of even length is the symmetric one that is a sample longer, less its last."""
    with name_scope(name, "hann_window", [window_length, periodic]):
        return _raised_cosine(window_length, periodic, dtype, 0.5, 0.5)


def hamming_window(
    window_length: Operand, periodic: Operand = True, dtype: DTypeLike = float32, name: str | None = None
) -> Tensor:
    """A Hamming window, in the manner of `hann_window`."""
    with name_scope(name, "hamming_window", [window_length, periodic]):
        return _raised_cosine(window_length, periodic, dtype, 0.54, 0.46)


def _sizes(frame_length: Operand, frame_step: Operand, fft_length: Operand | None) -> tuple[Tensor, Tensor, Tensor]:
    length, step = scalar(frame_length, "frame_length"), scalar(frame_step, "frame_step")
    if fft_length is not None:
        return length, step, scalar(fft_length, "fft_length")
    if (known := shapes.static_int(length)) is not None:
        return length, step, constant(enclosing_power_of_two(known), length.dtype)
    exponent = arithmetic.ceil(elementary.log(cast(length, float32)) / elementary.log(2.0))
    return length, step, cast(arithmetic.pow(2.0, exponent), length.dtype)


def stft(
    signals: Operand,
    frame_length: Operand,
    frame_step: Operand,
    fft_length: Operand | None = None,
    window_fn: Window | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Tensor:
    """The spectra of windowed frames, `[..., frames, bins]`. By default `fft_length` is the next power of two."""
    with name_scope(name, "stft", [signals, frame_length, frame_step]):
        signals = convert_to_tensor(signals, name="signals")
        frame_length, frame_step, fft_length = _sizes(frame_length, frame_step, fft_length)
        frames = frame(signals, frame_length, frame_step, pad_end)
        if window_fn is not None:
            frames *= window_fn(frame_length, dtype=frames.dtype)
        return rfft(frames, [fft_length])


def _resized(frames: Tensor, frame_length: Tensor) -> Tensor:
    """Frames that are cut, or padded with zeros, to a length."""
    wanted, actual = shapes.static_int(frame_length), frames.shape[-1].value
    if wanted is not None and actual is not None:
        if actual < wanted:
            return pad(frames, [[0, 0]] * (len(frames.shape) - 1) + [[0, wanted - actual]])
        return frames if actual == wanted else frames[..., :wanted]
    frames = frames[..., :frame_length]
    rank, shape = shapes.rank(frames), shapes.shape(frames)
    untouched = filling.zeros([rank - 1, 2], frame_length.dtype)
    frames = pad(frames, concat([untouched, [[0, arithmetic.maximum(0, frame_length - shape[-1])]]], 0))
    frames.set_shape(frames.shape[:-1].concatenate([wanted]))
    return frames


def inverse_stft(
    stfts: Operand,
    frame_length: Operand,
    frame_step: Operand,
    fft_length: Operand | None = None,
    window_fn: Window | None = hann_window,
    name: str | None = None,
) -> Tensor:
    """The sum of the windowed frames that have these spectra. With `inverse_stft_window_fn`, it inverts `stft`."""
    with name_scope(name, "inverse_stft", [stfts]):
        stfts = convert_to_tensor(stfts, name="stfts")
        stfts.shape.with_rank_at_least(2)
        frame_length, frame_step, fft_length = _sizes(frame_length, frame_step, fft_length)
        frames = _resized(irfft(stfts, [fft_length]), frame_length)
        if window_fn is not None:
            frames *= window_fn(frame_length, dtype=frames.dtype)
        return overlap_and_add(frames, frame_step)


def inverse_stft_window_fn(
    frame_step: Operand, forward_window_fn: Window = hann_window, name: str | None = None
) -> Window:
    """The window with which `inverse_stft` undoes `forward_window_fn`, wherever frames overlap in full."""
    with name_scope(name, "inverse_stft_window_fn", [frame_step]):
        step = scalar(frame_step, "frame_step")

    def window_fn(frame_length: Operand, dtype: DTypeLike) -> Tensor:
        with name_scope(name, "inverse_stft_window_fn", [frame_length]):
            length = scalar(frame_length, "frame_length")
            window = forward_window_fn(length, dtype=dtype)
            squares = arithmetic.square(window)
            overlaps = steps_to_cover(length, step)
            rows = shapes.reshape(pad(squares, [(0, overlaps * step - length)]), [overlaps, step])
            totals = filling.tile(reduce_sum(rows, 0, keepdims=True), [overlaps, 1])
            return window / shapes.reshape(totals, [overlaps * step])[:length]

    return window_fn
