import numpy as np
import pytest

from gpugraph.devices.kernels.host import HOST_XP
from gpugraph.devices.kernels.image import resizing
from gpugraph.formats import jpeg
from tests.devices.backends.cpu.twins.checks import assert_alike, with_specials


@pytest.mark.parametrize("steps", [(2, 2), (1, 2), (2, 1)])
@pytest.mark.parametrize("size", [(1, 1), (2, 5), (7, 66), (8, 67)])
def test_jpeg_colours(steps, size, random):
    assert_alike(jpeg.interpolated_rgb, random.randint(256, size=(*size, 3), dtype=np.uint8), *steps)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("depth", [1, 3, 19])
def test_bilinear_resizing(dtype, depth, random):
    whole = (255 * random.rand(2, 12, 15, depth)).astype(dtype)
    whole = with_specials(random, whole) if dtype == "float32" else whole
    for images in (whole, whole[:, 2:9, 3:], whole[::-1, ::-2, ::-1]):
        for new, options in (((5, 31), (False, True)), ((29, 4), (True, False)), ((1, 1), (False, False))):
            samples = [resizing._linear(images.shape[axis + 1], new[axis], *options) for axis in (0, 1)]
            assert_alike(resizing.bilinear, HOST_XP, images, *samples)
