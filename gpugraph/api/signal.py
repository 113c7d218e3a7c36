"""`tf.signal`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.ops.math.fourier import (
    fft as fft, fft2d as fft2d, fft3d as fft3d, ifft as ifft, ifft2d as ifft2d, ifft3d as ifft3d,
)

if _typing.TYPE_CHECKING:
    from gpugraph.ops.signal.cosine import dct as dct, idct as idct
    from gpugraph.ops.signal.frames import frame as frame, overlap_and_add as overlap_and_add
    from gpugraph.ops.signal.mel import (
        linear_to_mel_weight_matrix as linear_to_mel_weight_matrix,
        mfccs_from_log_mel_spectrograms as mfccs_from_log_mel_spectrograms,
    )
    from gpugraph.ops.signal.real_fourier import (
        fftshift as fftshift, ifftshift as ifftshift, irfft as irfft, irfft2d as irfft2d, irfft3d as irfft3d,
        rfft as rfft, rfft2d as rfft2d, rfft3d as rfft3d,
    )
    from gpugraph.ops.signal.stft import (
        hamming_window as hamming_window, hann_window as hann_window, inverse_stft as inverse_stft,
        inverse_stft_window_fn as inverse_stft_window_fn, stft as stft,
    )

_namespaces.complete(__name__)
