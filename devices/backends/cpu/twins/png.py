"""The twin that decodes plain PNG files. Whatever is damaged or unusual is left to Pillow."""

from __future__ import annotations

import struct
import zlib

import numpy as np

from .calls import TwinCode, twin

CODE = TwinCode("png.c")
_SECONDS_PER_FILE = 1e-4  # in Pillow, nominal
_SECONDS_PER_BYTE = 2e-8
_SIGNATURE_BYTES = 8
_CHUNK_HEAD = struct.Struct(">I4s")
_HEADER = struct.Struct(">II5s")
_DEPTHS = {bytes([8, colour, 0, 0, 0]): depth for colour, depth in {0: 1, 2: 3, 6: 4}.items()}  # 8 bits, not interlaced
_IDLE_CHUNKS = {(9, b"pHYs"), (1, b"sRGB"), (4, b"gAMA"), (32, b"cHRM"), (7, b"tIME")}  # they change no pixel


def _parts(contents: bytes) -> tuple[bytes, bytes] | None:
    """The header and the compressed rows, if the file has nothing else that matters."""
    header = b""
    data: list[bytes] = []
    at = _SIGNATURE_BYTES
    while at + _CHUNK_HEAD.size <= len(contents):
        length, kind = chunk = _CHUNK_HEAD.unpack_from(contents, at)
        start = at + _CHUNK_HEAD.size
        body = contents[start : start + length]
        at = start + length + 4
        if header and kind == b"IDAT" and length:
            data.append(body)  # zlib has a checksum of its own
        elif contents[at - 4 : at] != zlib.crc32(kind + body).to_bytes(4, "big"):
            break
        elif data:
            return (header, b"".join(data)) if chunk == (0, b"IEND") else None
        elif not header and chunk == (_HEADER.size, b"IHDR"):
            header = body
        elif not (header and chunk in _IDLE_CHUNKS):
            break
    return None


@twin
def png_pixels(contents: bytes, channels: int) -> np.ndarray:
    """See gpugraph/formats/images.py."""
    from PIL import Image

    if not (CODE.is_ready(_SECONDS_PER_FILE + _SECONDS_PER_BYTE * len(contents)) and (parts := _parts(contents))):
        return NotImplemented
    width, height, form = _HEADER.unpack(parts[0])
    depth = _DEPTHS.get(form)
    if depth is None or channels not in (0, depth) or not 0 < width * height <= (Image.MAX_IMAGE_PIXELS or 0):
        return NotImplemented
    size = height * (1 + width * depth)
    inflater = zlib.decompressobj()
    try:
        rows = inflater.decompress(parts[1], size + 1)
    except zlib.error:
        return NotImplemented
    if len(rows) != size or not inflater.eof or inflater.unused_data:
        return NotImplemented
    pixels = np.empty((height, width, depth), np.uint8)
    return pixels if CODE.call("unfilter", pixels, rows, height, width, depth, bytes(width * depth)) else NotImplemented
