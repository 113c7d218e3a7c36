"""Text files, read a line at a time in bounded memory. Lines stay bytes, as string tensors are."""

from collections.abc import Iterator
from itertools import chain

from gpugraph.formats.compression import DAMAGE, compression_of, inflated
from gpugraph.formats.errors import DamagedFileError, StrPath
from gpugraph.formats.text import BOM_BYTES, utf8_text

MAX_LINE_BYTES = 1 << 26
"""The longest line that is read."""

_CHUNK_BYTES = 1 << 16


def read_lines(path: StrPath, compression: str = "") -> Iterator[bytes]:
    """Yields a file's lines, without their ends (LF, CR LF or CR) or a byte-order mark. Empty lines count.

    `compression` is "", "GZIP" or "ZLIB".
    """
    return chain.from_iterable(read_line_runs(path, compression))


def read_line_runs(path: StrPath, compression: str = "") -> Iterator[list[bytes]]:
    """As `read_lines`, many lines at a time."""
    count = 0
    with open(path, "rb") as file:
        if compression_of(file.peek(2)) == "GZIP" and compression != "GZIP":
            raise DamagedFileError(path, f"line 1: the file's compression type is 'GZIP', not {compression!r}")
        stream = inflated(file, compression)
        unfinished = bytearray()
        after_return = False
        try:
            chunk = utf8_text(stream.read(BOM_BYTES)) + stream.read1(_CHUNK_BYTES)
            while chunk:
                lines = (chunk.removeprefix(b"\n") if after_return else chunk).splitlines()
                after_return = chunk.endswith(b"\r")
                if lines and len(unfinished) + len(lines[0]) > MAX_LINE_BYTES:
                    raise DamagedFileError(path, f"line {count + 1} is longer than the limit of {MAX_LINE_BYTES} bytes")
                rest = b"" if chunk.endswith((b"\n", b"\r")) else lines.pop()
                if lines:
                    lines[0] = b"".join((unfinished, lines[0]))
                    unfinished.clear()
                    count += len(lines)
                    yield lines
                unfinished += rest
                chunk = stream.read1(_CHUNK_BYTES)
        except UnicodeError as error:
            raise DamagedFileError(path, f"line 1: {error}") from None
        except DAMAGE as error:
            raise DamagedFileError(path, f"line {count + 1}: invalid {compression} data: {error}") from None
        if unfinished:
            yield [bytes(unfinished)]
