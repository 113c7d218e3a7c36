import numpy as np
import pytest

from gpugraph.devices.kernels.host import HOST_XP
from gpugraph.devices.kernels.host.twins import TWINS
from gpugraph.devices.kernels.image.boxes import sampled_crop
from gpugraph.devices.kernels.random.sampling import RandomState, Stream


@pytest.mark.parametrize("longest", [5, 600, 1 << 24])
def test_sampled_crops(longest, random):
    state = RandomState(HOST_XP)
    cropped = 0
    for _ in range(300):
        height, width = random.randint(1, longest + 1, 2).tolist()
        whole = [0, 0, height, width]
        ratios = np.sort(np.exp(random.uniform(-1, 1, 2) * random.choice([0, 0.3, 5]))).astype(np.float32)
        areas = np.sort(random.rand(2)).astype(np.float32) * width * height
        boxes = random.rand(random.choice([0, 1, 9]), 4).astype(np.float32)
        stream = Stream(HOST_XP, state, *random.randint(-(2**62), 2**62, 2), 2**31)
        arguments = stream, whole, ratios, areas, boxes, np.float32(random.choice([0, 0.1, 0.9])), 8
        crop = TWINS["sampled_crop"](*arguments)
        assert crop == list(sampled_crop.__wrapped__(*arguments))
        cropped += crop != whole
    assert 30 < cropped < 290
