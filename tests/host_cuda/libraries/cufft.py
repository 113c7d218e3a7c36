"""Stands in for CuPy's cuFFT module, with plans of one dimension. As in cuFFT, no transform is normalized."""

import numpy as np

from ..machine import Machine
from ..memory import view
from .modules import current_stream, replace_module, run_now

_FORWARD, _INVERSE = -1, 1
_TYPES = {"R2C": 0x2A, "C2R": 0x2C, "C2C": 0x29, "D2Z": 0x6A, "Z2D": 0x6C, "Z2Z": 0x69}
_RESULT_DTYPES = {"R": np.float32, "C": np.complex64, "D": np.float64, "Z": np.complex128}


def install(machine: Machine) -> None:
    import cupy

    class Plan1d:
        gpus = work_area = None

        def __init__(self, nx: int, fft_type: int, batch: int, devices: object = None) -> None:
            self.nx, self.fft_type, self.batch = nx, fft_type, batch
            source, _, self._target = next(name for name, code in _TYPES.items() if code == fft_type)
            self._is_from_real, self._is_to_real = source in "RD", self._target in "RD"

        def get_output_array(self, a: cupy.ndarray) -> cupy.ndarray:
            length = self.nx // 2 + 1 if self._is_from_real else self.nx
            return cupy.empty((*a.shape[:-1], length), _RESULT_DTYPES[self._target])

        def fft(self, a: cupy.ndarray, out: cupy.ndarray, direction: int) -> None:
            if direction == _FORWARD:
                transform, norm = np.fft.rfft if self._is_from_real else np.fft.fft, "backward"
            else:
                transform, norm = np.fft.irfft if self._is_to_real else np.fft.ifft, "forward"
            source, target = (view(each.data.ptr, each.dtype, each.shape) for each in (a, out))
            stream = current_stream(machine, "cuFFT")
            run_now(machine, stream, "fft", lambda: np.copyto(target, transform(source, self.nx, norm=norm)))

    contents = {
        **{f"CUFFT_{name}": code for name, code in _TYPES.items()},
        "CUFFT_FORWARD": _FORWARD,
        "CUFFT_INVERSE": _INVERSE,
        "Plan1d": Plan1d,
        "get_current_plan": lambda: None,
    }
    replace_module("cupy.cuda.cufft", contents, machine)
