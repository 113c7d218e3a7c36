"""`tf.spectral`."""

from gpugraph.api import _namespaces
from gpugraph.ops.math.fourier import (
    fft as fft, fft2d as fft2d, fft3d as fft3d, ifft as ifft, ifft2d as ifft2d, ifft3d as ifft3d,
)

_namespaces.complete(__name__)
