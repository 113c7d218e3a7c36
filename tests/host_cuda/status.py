"""CUDA's status codes, and CuPy's exception for each."""

import enum


class Status(enum.IntEnum):
    INVALID_VALUE = 1
    OUT_OF_MEMORY = 2
    NO_DEVICE = 100
    INVALID_DEVICE = 101
    PEER_ACCESS_UNSUPPORTED = 217
    INVALID_HANDLE = 400
    ILLEGAL_STATE = 401
    PEER_ACCESS_ALREADY_ENABLED = 704
    CAPTURE_UNSUPPORTED = 900
    CAPTURE_INVALIDATED = 901
    CAPTURE_ISOLATION = 905
    CAPTURE_IMPLICIT = 906

    def error(self) -> Exception:
        from cupy_backends.cuda.api.runtime import CUDARuntimeError

        return CUDARuntimeError(self.value)
