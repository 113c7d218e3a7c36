"""Encodes the images of summaries, and reads and writes WAV files."""

import io
import struct
import wave
import zlib

import numpy as np

_PNG_COLOR_TYPES = {1: 0, 3: 2, 4: 6}  # by the number of channels
_PCM, _FLOAT, _EXTENSIBLE = 1, 3, 0xFFFE  # a WAV file's format tags
_WAV_FORMAT = struct.Struct("<HHIIHH")
_SUBFORMAT_OFFSET = 24
_OPEN_LENGTH = 0x7FFFF000  # a program that writes to a pipe cannot know the length, and puts this or more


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


def quantized(sound: np.ndarray) -> np.ndarray:
    """Floats from -1 to 1 as int16 samples. Halves round away from zero, and NaN is silence."""
    scaled = np.clip(np.nan_to_num(sound.astype(np.float64)), -1, 1) * 32768
    return np.minimum(np.trunc(scaled + np.copysign(0.5, scaled)), 32767).astype(np.int16)


def _wav_chunks(content: bytes) -> tuple[memoryview, memoryview]:
    """The format and the data. Editors put chunks of their own before, between and after these."""
    if content[:4] != b"RIFF" or content[8:12] != b"WAVE":
        raise ValueError(f"This is not a WAV file: it begins with {content[:12]!r}, not with RIFF and WAVE.")
    found: dict[bytes, memoryview] = {}
    position = 12
    while len(found) < 2 and position + 8 <= len(content):
        name, length = struct.unpack_from("<4sI", content, position)
        if not (name.isascii() and name.decode().isprintable()):
            raise ValueError(f"The WAV file is damaged: no chunk begins at byte {position}.")
        body = memoryview(content)[position + 8 : position + 8 + length]
        if len(body) < length and not (name == b"data" and length >= _OPEN_LENGTH):
            raise ValueError(f"The WAV file is cut short: its chunk {name!r} has {len(body)} of {length} bytes.")
        if name in (b"fmt ", b"data"):
            found.setdefault(name, body)
        position += 8 + length
        if length % 2 and content[position : position + 1] == b"\0":  # some writers leave this padding out
            position += 1
    for name in (b"fmt ", b"data"):
        if name not in found:
            raise ValueError(f"The WAV file is damaged: it has no chunk {name!r}.")
    return found[b"fmt "], found[b"data"]


def decode_wav(content: bytes) -> tuple[np.ndarray, int]:
    """Returns an uncompressed WAV file's float32 samples, of shape (frames, channels), and its sample rate."""
    header, data = _wav_chunks(content)
    if len(header) < _WAV_FORMAT.size:
        raise ValueError(f"The WAV file is damaged: its format takes {len(header)} bytes.")
    tag, channels, sample_rate, _, frame_bytes, bits = _WAV_FORMAT.unpack_from(header)
    if tag == _EXTENSIBLE:
        tag = int.from_bytes(header[_SUBFORMAT_OFFSET : _SUBFORMAT_OFFSET + 2], "little")
    width = -(-bits // 8)
    if not ((tag == _PCM and 1 <= width <= 4) or (tag == _FLOAT and width in (4, 8))):
        raise ValueError(f"The WAV file has format {tag} with {bits} bits a sample. Convert it to PCM or to floats.")
    if not (channels and 0 < sample_rate < 2**31) or frame_bytes != channels * width or len(data) % frame_bytes:
        raise ValueError(
            f"The WAV file is damaged: {len(data)} bytes in frames of {frame_bytes} "
            f"do not fit {channels} channels of {bits} bits at {sample_rate} Hz."
        )
    if tag == _FLOAT:
        samples = np.frombuffer(data, f"<f{width}")
    elif width == 1:  # the only width that is unsigned
        samples = np.frombuffer(data, np.uint8) / np.float32(128) - 1
    else:
        words = np.zeros((len(data) // width, 4), np.uint8)
        words[:, 4 - width :] = np.frombuffer(data, np.uint8).reshape(-1, width)
        samples = words.view("<i4").astype(np.float32) / np.float32(2**31)
    return samples.astype(np.float32).reshape(-1, channels), sample_rate
