import struct
import zlib

import numpy as np
import pytest

from gpugraph.devices.kernels.host.twins import TWINS
from gpugraph.formats.images import png_pixels
from tests.devices.backends.cpu.twins.checks import assert_alike

pytest.importorskip("PIL")


def png_file(random, height, width, depth, *chunks, filters=5, levels=256):
    """Random bytes under random filters, in two chunks of data."""
    rows = random.randint(levels, size=(height, 1 + width * depth), dtype=np.uint8)
    rows[:, 0] = random.randint(filters, size=height)
    data = zlib.compress(rows.tobytes())
    header = struct.pack(">II5B", width, height, 8, {1: 0, 3: 2, 4: 6}[depth], 0, 0, 0)
    chunks = [b"IHDR" + header, *chunks, b"IDAT" + data[:5], b"IDAT" + data[5:], b"IEND"]
    framed = (struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.parametrize("depth", [1, 3, 4])
@pytest.mark.parametrize("levels", [3, 256])  # few make ties for Paeth's filter
def test_all_filters(depth, levels, random):
    for size in [(1, 1), (1, 9), (1, 9), (40, 1), (60, 37)]:
        assert_alike(png_pixels, png_file(random, *size, depth, levels=levels), 0)
    assert_alike(png_pixels, png_file(random, 5, 5, depth, b"gAMA\0\0\1\0", b"pHYs" + bytes(9)), depth)


def test_transparency_other_channels_and_unknown_filters_are_left_to_pillow(random):
    for arguments in [
        (png_file(random, 5, 5, 3, b"tRNS" + bytes(6)), 0),
        (png_file(random, 5, 5, 3), 1),
        (png_file(random, 5, 5, 3, filters=256), 0),
    ]:
        assert TWINS["png_pixels"](*arguments) is NotImplemented


def test_a_damaged_file_is_read_as_pillow_reads_it_or_left_to_it(random):
    contents = png_file(random, 4, 5, 3, b"sRGB\0")
    outcomes = set()
    for at in range(8, len(contents)):
        for damaged in (contents[:at], contents[:at] + bytes([contents[at] ^ 1]) + contents[at + 1 :]):
            outcomes.add(is_read := TWINS["png_pixels"](damaged, 0) is not NotImplemented)
            if is_read:
                assert_alike(png_pixels, damaged, 0)
    assert outcomes == {True, False}
