import io
import itertools

import numpy as np
import pytest

from gpugraph.devices.backends.cpu.twins import jpeg as twin_module
from gpugraph.devices.kernels.host.twins import TWINS
from gpugraph.formats.images import jpeg_pixels, jpeg_shape
from tests.devices.backends.cpu.twins.checks import assert_alike

Image = pytest.importorskip("PIL.Image")
SAMPLINGS = ["4:4:4", "4:2:2", "4:2:0", "4:4:0", "grey"]
WAYS = [(True, True), (True, False), (False, True)]  # the fast DCT; interpolation


@pytest.fixture(autouse=True)
def _has_library(_ready):
    if not twin_module.CODE.is_ready(0) or twin_module._library() is None:
        pytest.skip("this Pillow has no shared libjpeg-turbo")


def saved(random, size, sampling="4:2:0", **options):
    image = Image.fromarray(random.randint(256, size=(*size, 3), dtype=np.uint8))
    file = io.BytesIO()
    if sampling == "grey":
        image.convert("L").save(file, "JPEG", **options)
    elif sampling == "4:4:0":  # Pillow writes none, but 4:2:2 with the axes swapped has as many blocks
        contents = bytearray(saved(random, size[::-1], "4:2:2", **{**options, "progressive": False}))
        frame = contents.index(b"\xff\xc0")
        contents[frame + 5 : frame + 9] = np.array(size, ">u2").tobytes()
        contents[frame + 11] = 0x12
        file.write(contents)
    else:
        image.save(file, "JPEG", subsampling=sampling, **options)
    return file.getvalue()


def some_window(random, height, width):
    top, left = random.randint(height), random.randint(width)
    return [top, left, random.randint(height - top) + 1, random.randint(width - left) + 1]


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("ratio", [1, 2, 4, 8])
def test_pixels_and_windows(sampling, ratio, random, monkeypatch):
    monkeypatch.setattr("PIL.ImageFile.MAXBLOCK", 1 << 20)  # to write noise
    for size, way in itertools.product([(1, 1), (9, 4), (2, 5), (17, 15), (40, 130 * ratio + 1)], WAYS):
        options = {"quality": int(random.choice([10, 90, 100])), "progressive": random.rand() < 0.3}
        options.update(optimize=random.rand() < 0.3, restart_marker_blocks=int(random.choice([0, 0, 1, 5])))
        contents = saved(random, size, sampling, **options)
        assert TWINS["jpeg_shape"](contents) == (*size, 1 if sampling == "grey" else 3)
        for channels in (0, int(random.choice([1, 3]))):
            window = some_window(random, *(-(-each // ratio) for each in size)) if channels else None
            assert_alike(jpeg_pixels, contents, channels, ratio, *way, window)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1, "icc_profile": b"profile"}])
@pytest.mark.filterwarnings("ignore")  # Pillow's, about sizes and metadata
def test_a_damaged_file_is_read_as_pillow_reads_it_or_left_to_it(options, random):
    contents = saved(random, (24, 40), **options)
    outcomes = set()
    for _ in range(300):
        at = random.randint(2, len(contents))
        rest = b"" if random.rand() < 0.1 else bytes([random.choice([0xFF, random.randint(256)])]) + contents[at + 1 :]
        arguments = contents[:at] + rest, 3, 1, True, True, [1, 2, 3, 4] if random.rand() < 0.5 else None
        outcomes.add(is_read := TWINS["jpeg_pixels"](*arguments) is not NotImplemented)
        if is_read:
            assert_alike(jpeg_pixels, *arguments)
        if (shape := TWINS["jpeg_shape"](arguments[0])) is not NotImplemented:
            assert shape == jpeg_shape.__wrapped__(arguments[0])
    assert outcomes == {True, False}


def test_what_pillow_refuses_stays_refused(random, monkeypatch):
    contents = saved(random, (24, 40))
    short_profile = contents[:2] + b"\xff\xe2\x00\x0eICC_PROFILE\x00" + contents[2:]
    for damaged, window in [(contents[:-40], [0, 0, 1, 1]), (short_profile, None), (contents, [0, 1, 24, 40])]:
        with pytest.raises(ValueError, match=r"truncated|Expected image|leaves an image"):
            jpeg_pixels(damaged, 3, 1, True, True, window)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(ValueError, match="exceeds limit"):
        jpeg_pixels(contents, 3, 1, True, True, None)
