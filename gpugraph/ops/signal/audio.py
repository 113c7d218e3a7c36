"""WAV files, and the single ops with which speech models compute their features."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpugraph.devices import Namespace, host_kernel
from gpugraph.devices.kernels.signal.speech import enclosing_power_of_two, frame_count
from gpugraph.formats import media
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.op_def import define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import sizes_of_rank
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand, ShapeLike

_WAV_LIMIT = 2**32  # for the length of the file, and for its bytes a second
_MAX_CHANNELS = 2**15 - 1  # the bytes of a frame are counted in 16 bits


def _decoded_shapes(op: Operation) -> list[ShapeLike]:
    sizes_of_rank(op.inputs[0], 0)
    sizes = [op.attrs["desired_samples"], op.attrs["desired_channels"]]
    if min(sizes) < -1:
        raise ValueError(f"desired_samples and desired_channels must be -1 or non-negative, not {sizes}.")
    return [[None if size == -1 else size for size in sizes], []]


@host_kernel("DecodeWav")
def _decode(xp: Namespace, contents: np.ndarray, *, desired_channels: int, desired_samples: int) -> list[np.ndarray]:
    if contents.ndim:
        raise ValueError(f"contents must be one string, but has shape {list(contents.shape)}")
    sound, rate = media.decode_wav(contents.item())
    if desired_channels != -1:
        sound = sound[:, np.minimum(np.arange(desired_channels), sound.shape[1] - 1)]
    if desired_samples != -1:
        sound = np.pad(sound[:desired_samples], [(0, max(desired_samples - len(sound), 0)), (0, 0)])
    return [sound, np.array(rate, np.int32)]


def _encoded_shape(op: Operation) -> ShapeLike:
    sizes_of_rank(op.inputs[0], 2)
    return sizes_of_rank(op.inputs[1], 0)


@host_kernel("EncodeWav")
def _encode(xp: Namespace, audio: np.ndarray, sample_rate: np.ndarray) -> np.ndarray:
    if audio.ndim != 2 or sample_rate.ndim:
        raise ValueError(f"audio must be a matrix and sample_rate a scalar: {audio.shape}, {sample_rate.shape}")
    channels, rate = audio.shape[1], int(sample_rate)
    if not (
        0 < channels <= _MAX_CHANNELS and 0 < 2 * channels * rate < _WAV_LIMIT and 2 * audio.size + 44 < _WAV_LIMIT
    ):
        raise ValueError(f"A WAV file cannot hold {len(audio)} samples of {channels} channels at {rate} Hz")
    return np.array(media.encode_wav(media.quantized(audio), rate), object)


def _spectrogram_shape(op: Operation) -> ShapeLike:
    length, channels = sizes_of_rank(op.inputs[0], 2)
    window, stride = op.attrs["window_size"], op.attrs["stride"]
    count = None if length is None or stride < 1 else frame_count(length, window, stride)
    return [channels, count, enclosing_power_of_two(window) // 2 + 1]


def _mfcc_shape(op: Operation) -> ShapeLike:
    sizes_of_rank(op.inputs[1], 0)
    return [*sizes_of_rank(op.inputs[0], 3)[:2], op.attrs["dct_coefficient_count"]]


define(
    "DecodeWav",
    "contents: string",
    "audio: float, sample_rate: int32",
    {"desired_channels": -1, "desired_samples": -1},
    shape=_decoded_shapes,
)
define("EncodeWav", "audio: float, sample_rate: int32", "contents: string", shape=_encoded_shape)
define(
    "AudioSpectrogram",
    "input: float",
    "spectrogram: float",
    {"window_size": int, "stride": int, "magnitude_squared": False},
    shape=_spectrogram_shape,
)
define(
    "Mfcc",
    "spectrogram: float, sample_rate: int32",
    "output: float",
    {
        "upper_frequency_limit": 4000.0,
        "lower_frequency_limit": 20.0,
        "filterbank_channel_count": 40,
        "dct_coefficient_count": 13,
    },
    shape=_mfcc_shape,
)


class DecodeWav(NamedTuple):
    """Samples from -1 to 1, of shape `[samples, channels]`, and how many there are in a second."""

    audio: Tensor
    sample_rate: Tensor


def decode_wav(
    contents: Operand, desired_channels: int = -1, desired_samples: int = -1, name: str | None = None
) -> DecodeWav:
    """The sound in an uncompressed WAV file. Missing channels repeat the last one, and missing samples are zero."""
    sizes = {"desired_channels": desired_channels, "desired_samples": desired_samples}
    return DecodeWav(*apply_op("DecodeWav", contents, name=name, **sizes))


def encode_wav(audio: Operand, sample_rate: Operand, name: str | None = None) -> Tensor:
    """A 16-bit WAV file of samples `[samples, channels]`, which are clipped to the range from -1 to 1."""
    return make_tensor("EncodeWav", audio, sample_rate, name=name)


def audio_spectrogram(
    input: Operand, window_size: int, stride: int, magnitude_squared: bool = False, name: str | None = None
) -> Tensor:
    """The magnitudes `[channels, frames, bins]` of the spectra of Hann-windowed frames of `[samples, channels]`."""
    return make_tensor(
        "AudioSpectrogram",
        input,
        window_size=window_size,
        stride=stride,
        magnitude_squared=magnitude_squared,
        name=name,
    )


def mfcc(
    spectrogram: Operand,
    sample_rate: Operand,
    upper_frequency_limit: float = 4000,
    lower_frequency_limit: float = 20,
    filterbank_channel_count: int = 40,
    dct_coefficient_count: int = 13,
    name: str | None = None,
) -> Tensor:
    """The mel-frequency cepstral coefficients of each frame of an `audio_spectrogram` with `magnitude_squared`."""
    return make_tensor(
        "Mfcc",
        spectrogram,
        sample_rate,
        upper_frequency_limit=upper_frequency_limit,
        lower_frequency_limit=lower_frequency_limit,
        filterbank_channel_count=filterbank_channel_count,
        dct_coefficient_count=dct_coefficient_count,
        name=name,
    )
