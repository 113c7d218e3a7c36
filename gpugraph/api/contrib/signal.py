"""`tf.contrib.signal`."""

import typing as _typing

from gpugraph.api import _namespaces

if _typing.TYPE_CHECKING:
    from gpugraph.ops.signal.frames import frame as frame, overlap_and_add as overlap_and_add
    from gpugraph.ops.signal.mel import (
        linear_to_mel_weight_matrix as linear_to_mel_weight_matrix,
        mfccs_from_log_mel_spectrograms as mfccs_from_log_mel_spectrograms,
    )
    from gpugraph.ops.signal.stft import (
        hamming_window as hamming_window, hann_window as hann_window, inverse_stft as inverse_stft,
        inverse_stft_window_fn as inverse_stft_window_fn, stft as stft,
    )

_namespaces.complete(__name__)
