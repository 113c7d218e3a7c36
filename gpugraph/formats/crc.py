"""The CRC-32C checksums of tables, bundles and records."""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np

Bytes = bytes | np.ndarray
"""What the checksum library takes without a copy: it refuses memoryview and bytearray."""

_MASK_DELTA = 0xA282EAD8


def extend_crc(crc: int, data: Bytes) -> int:
    """Returns the checksum of the bytes that gave `crc`, followed by `data`. No bytes give 0."""
    return _library_extend()(crc, data)


def mask_crc(crc: int) -> int:
    """Returns a checksum in the form that files store."""
    return ((crc >> 15 | crc << 17) + _MASK_DELTA) & 0xFFFFFFFF


def masked_crc(data: Bytes) -> int:
    """Returns the stored form of the checksum of `data`."""
    return mask_crc(extend_crc(0, data))


def masked_crcs(pieces: Sequence[bytes]) -> np.ndarray:
    """Returns `masked_crc` of each of many small pieces."""
    crcs = np.fromiter(map(_library_extend(), itertools.repeat(0), pieces), np.uint32, len(pieces))
    return (crcs >> 15 | crcs << 17) + _MASK_DELTA


@functools.cache
def _library_extend() -> Callable[[int, Bytes], int]:
    import google_crc32c

    return google_crc32c.extend
