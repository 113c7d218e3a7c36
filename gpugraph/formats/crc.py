"""The CRC-32C checksums of tables, bundles and records."""

import functools
from collections.abc import Callable

import numpy as np

Bytes = bytes | np.ndarray
"""What the checksum library takes without a copy: it refuses memoryview and bytearray."""


def extend_crc(crc: int, data: Bytes) -> int:
    """Returns the checksum of the bytes that gave `crc`, followed by `data`. No bytes give 0."""
    return library_extend()(crc, data)


def mask_crc(crc: int) -> int:
    """Returns a checksum in the form that files store."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def masked_crc(data: Bytes) -> int:
    """Returns the stored form of the checksum of `data`."""
    return mask_crc(extend_crc(0, data))


@functools.cache
def library_extend() -> Callable[[int, Bytes], int]:
    """Returns the function behind `extend_crc`, for loops over many small pieces."""
    import google_crc32c

    return google_crc32c.extend
