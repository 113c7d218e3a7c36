"""Files of records that all have one length, such as CIFAR's."""

from collections.abc import Iterator

from gpugraph.formats.compression import DAMAGE, inflated
from gpugraph.formats.errors import DamagedFileError, StrPath, TruncatedRecordError
from gpugraph.formats.records import MAX_RECORD_BYTES

_CHUNK_BYTES = 1 << 18


def read_fixed_records(
    path: StrPath,
    record_bytes: int,
    header_bytes: int = 0,
    footer_bytes: int = 0,
    hop_bytes: int = 0,
    compression: str = "",
    *,
    exact: bool = False,
) -> Iterator[bytes]:
    """Yields the records between a header and a footer. They start `hop_bytes` apart, or with 0 follow each other.

    Bytes that are left over are dropped, or with `exact` are an error.
    """
    if not 0 < record_bytes <= MAX_RECORD_BYTES - footer_bytes or min(header_bytes, footer_bytes, hop_bytes) < 0:
        raise ValueError(f"record_bytes must be from 1 to {MAX_RECORD_BYTES}, and no other size may be negative")
    held = bytearray()
    offset = 0  # of `held` in the file
    start = header_bytes  # of the next record
    with open(path, "rb") as file:
        stream = inflated(file, compression)
        try:
            while chunk := stream.read1(_CHUNK_BYTES):
                held += chunk
                while start - offset + record_bytes + footer_bytes <= len(held):
                    yield bytes(held[start - offset : start - offset + record_bytes])
                    start += hop_bytes or record_bytes
                used = min(start - offset, len(held))
                del held[:used]
                offset += used
        except DAMAGE as error:
            raise DamagedFileError(path, f"corrupted record at offset {start}: {error}") from None
    if exact and offset + len(held) != start + footer_bytes:
        raise TruncatedRecordError(path, f"truncated record at offset {start}")
