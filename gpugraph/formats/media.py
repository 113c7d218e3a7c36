"""Encodes the images and sounds of summaries."""

import io
import struct
import wave
import zlib

import numpy as np

_PNG_COLOR_TYPES = {1: 0, 3: 2, 4: 6}  # by the number of channels


def encode_png(pixels: np.ndarray) -> bytes:
    """Returns the PNG file for uint8 pixels of shape (height, width, 1, 3 or 4)."""
    height, width, channels = pixels.shape
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0)))  # each row opens with its filter: none
    header = struct.pack(">IIBBBBB", width, height, 8, _PNG_COLOR_TYPES[channels], 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows.tobytes()), b"IEND")
    framed = ((len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def encode_wav(samples: np.ndarray, sample_rate: int) -> bytes:
    """Returns the WAV file for int16 samples of shape (frames, channels)."""
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((samples.shape[1], 2, sample_rate, len(samples), "NONE", ""))
        file.writeframes(samples.tobytes())
    return content.getvalue()
