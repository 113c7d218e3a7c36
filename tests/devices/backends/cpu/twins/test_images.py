import pytest

from gpugraph.devices.kernels.host import HOST_XP
from gpugraph.devices.kernels.image import resizing
from tests.devices.backends.cpu.twins.checks import assert_alike, with_specials


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize("depth", [1, 3, 19])
def test_bilinear_resizing(dtype, depth, random):
    whole = (255 * random.rand(2, 12, 15, depth)).astype(dtype)
    whole = with_specials(random, whole) if dtype == "float32" else whole
    for images in (whole, whole[:, 2:9, 3:], whole[::-1, ::-2, ::-1]):
        for new, options in (((5, 31), (False, True)), ((29, 4), (True, False)), ((1, 1), (False, False))):
            assert_alike(resizing.bilinear, HOST_XP, images, *new, *options)
