"""The mel scale, and cepstral coefficients."""

from __future__ import annotations

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import as_dtype, float32
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops.array import filling, shapes
from gpugraph.ops.array.joining import split
from gpugraph.ops.array.padding import pad
from gpugraph.ops.math import arithmetic, elementary
from gpugraph.ops.math.casts import cast
from gpugraph.ops.signal.cosine import dct, last_size
from gpugraph.ops.signal.frames import frame


def _mels(hertz: Tensor) -> Tensor:
    """By the formula of HTK."""
    with name_scope("hertz_to_mel"):
        return 1127.0 * elementary.log(1.0 + hertz / 700.0)


def _check(bands: Operand, rate: Operand, lower: Operand, upper: Operand) -> None:
    count, rate, low, high = map(constant_value, (bands, rate, lower, upper))
    for name, value in (("num_mel_bins", count), ("sample_rate", rate)):
        if value is not None and value <= 0:
            raise ValueError(f"{name} must be positive, not {value}.")
    if low is not None and high is not None and not 0 <= low < high:
        raise ValueError(f"lower_edge_hertz and upper_edge_hertz must rise from 0 or more, but are {low} and {high}.")
    if high is not None and rate is not None and high > rate / 2:
        raise ValueError(f"upper_edge_hertz is {high}, which is over half of the sample rate {rate}.")


def linear_to_mel_weight_matrix(
    num_mel_bins: int = 20,
    num_spectrogram_bins: Operand = 129,
    sample_rate: Operand = 8000,
    lower_edge_hertz: Operand = 125.0,
    upper_edge_hertz: Operand = 3800.0,
    dtype: DTypeLike = float32,
    name: str | None = None,
) -> Tensor:
    """The matrix by which spectra are multiplied to give the outputs of triangular filters, evenly spaced in mels."""
    dtype = as_dtype(dtype)
    if not dtype.is_floating:
        raise ValueError(f"The weights must have a floating dtype, not {dtype.name}.")
    _check(num_mel_bins, sample_rate, lower_edge_hertz, upper_edge_hertz)
    with name_scope(name, "linear_to_mel_weight_matrix") as scope:
        rate = cast(convert_to_tensor(sample_rate, name="sample_rate", dtype_hint=dtype), dtype)
        lowest = convert_to_tensor(lower_edge_hertz, dtype, "lower_edge_hertz")
        highest = convert_to_tensor(upper_edge_hertz, dtype, "upper_edge_hertz")
        zero = convert_to_tensor(0.0, dtype)
        # The bin of frequency zero belongs to no filter.
        bins = shapes.expand_dims(_mels(filling.linspace(zero, rate / 2.0, num_spectrogram_bins)[1:]), 1)
        corners = frame(filling.linspace(_mels(lowest), _mels(highest), num_mel_bins + 2), 3, 1)
        start, peak, end = (shapes.reshape(each, [1, num_mel_bins]) for each in split(corners, 3, 1))
        rising, falling = (bins - start) / (peak - start), (end - bins) / (end - peak)
        return pad(arithmetic.maximum(zero, arithmetic.minimum(rising, falling)), [[1, 0], [0, 0]], name=scope)


def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: Operand, name: str | None = None) -> Tensor:
    """All the cepstral coefficients of each frame, scaled as in HTK."""
    with name_scope(name, "mfccs_from_log_mel_spectrograms", [log_mel_spectrograms]):
        x = convert_to_tensor(log_mel_spectrograms, float32)
        if x.shape[-1].value == 0:
            raise ValueError(f"There must be at least one mel bin, but the shape is {x.shape}.")
        bands = last_size(x)
        return dct(x) * elementary.rsqrt(cast(bands, float32) * 2.0)
