"""Spectrograms and mel-frequency cepstral coefficients. As in TF, the work is done in float64."""

from __future__ import annotations

import functools

import numpy as np

from ..array.shapes import int_scalar
from ..registry import kernel, shape_text
from ..xp import Array, Namespace

_SMALLEST_ENERGY = 1e-12  # keeps the logarithm of silence finite


def enclosing_power_of_two(length: int) -> int:
    """The smallest power of two that is at least `length`."""
    return 1 << max(length - 1, 0).bit_length()


def frame_count(length: int, frame_length: int, step: int) -> int:
    """How many whole frames a signal has."""
    return max(0, 1 + (length - frame_length) // step)


@kernel("AudioSpectrogram")
def spectrogram(xp: Namespace, audio: Array, *, window_size: int, stride: int, magnitude_squared: bool) -> Array:
    if audio.ndim != 2:
        raise ValueError(f"The audio must have shape [samples,channels], not {shape_text(audio.shape)}")
    if window_size < 2 or stride < 1:
        raise ValueError(f"window_size must be at least 2 and stride at least 1, not {window_size} and {stride}")
    fft_length = enclosing_power_of_two(window_size)
    shape = (audio.shape[1], frame_count(len(audio), window_size, stride))
    if 0 in shape:
        return xp.zeros((*shape, fft_length // 2 + 1), np.float32)
    sample_step, channel_step = audio.strides
    frames = xp.as_strided(audio, (*shape, window_size), (channel_step, stride * sample_step, sample_step))
    hann = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(window_size) / window_size)
    bins = xp.fft.rfft(frames * xp.asarray(hann), fft_length)
    power = (xp.square(bins.real) + xp.square(bins.imag)).astype(np.float32)
    return power if magnitude_squared else xp.sqrt(power)


@functools.lru_cache(8)
def _mel_filters(bin_count: int, sample_rate: int, lower: float, upper: float, count: int) -> tuple[slice, np.ndarray]:
    """The bins that lie in the range, and the weight of each in each triangular filter."""
    hertz_per_bin = sample_rate / 2 / (bin_count - 1)
    used = slice(int(1.5 + lower / hertz_per_bin), int(upper / hertz_per_bin) + 1)
    if used.stop > bin_count:
        raise ValueError(f"upper_frequency_limit is {upper:g} Hz, which is over half of the sample rate {sample_rate}")
    low, high = np.log1p([lower / 700, upper / 700])
    mels = np.log1p(np.arange(bin_count)[used] * hertz_per_bin / 700)
    positions = (mels - low) / (high - low) * (count + 1)
    return used, np.maximum(0, 1 - abs(positions[:, None] - np.arange(1, count + 1)))


@kernel("Mfcc", host_inputs=("sample_rate",))
def mfcc(
    xp: Namespace,
    power: Array,
    sample_rate: np.ndarray,
    *,
    upper_frequency_limit: float,
    lower_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Array:
    rate, count = int_scalar(sample_rate, "sample_rate"), filterbank_channel_count
    if power.ndim != 3 or power.shape[2] < 2:
        raise ValueError(f"The spectrogram must have 3 dimensions and 2 bins or more, not {shape_text(power.shape)}")
    if not (rate > 0 and 0 <= lower_frequency_limit < upper_frequency_limit):
        raise ValueError("sample_rate must be positive, and the frequency limits must rise from 0 or more")
    if not 0 < dct_coefficient_count <= count:
        raise ValueError(f"dct_coefficient_count must be from 1 to filterbank_channel_count, which is {count}")
    used, filters = _mel_filters(power.shape[2], rate, lower_frequency_limit, upper_frequency_limit, count)
    energies = xp.matmul(xp.sqrt(power[..., used].astype(np.float64)), xp.asarray(filters))
    angles = np.pi / count * np.outer(np.arange(count) + 0.5, np.arange(dct_coefficient_count))
    cosines = xp.asarray(np.sqrt(2 / count) * np.cos(angles))
    return xp.matmul(xp.log(xp.maximum(energies, _SMALLEST_ENERGY)), cosines).astype(np.float32)
