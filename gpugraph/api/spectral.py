"""`tf.spectral`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.ops.math.fourier import (
    fft as fft, fft2d as fft2d, fft3d as fft3d, ifft as ifft, ifft2d as ifft2d, ifft3d as ifft3d,
)

if _typing.TYPE_CHECKING:
    from gpugraph.ops.signal.cosine import dct as dct, idct as idct
    from gpugraph.ops.signal.real_fourier import (
        irfft as irfft, irfft2d as irfft2d, irfft3d as irfft3d, rfft as rfft, rfft2d as rfft2d, rfft3d as rfft3d,
    )

_namespaces.complete(__name__)
