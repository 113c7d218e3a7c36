import numpy as np
import pytest

import gpugraph as tf
from gpugraph.ops.io.serialization import packed, unpacked


@pytest.mark.parametrize("shape", [(), (0, 2), (3,), (200, 2), (1,) * 32])
@pytest.mark.parametrize("dtype", ["bool", "float16", "int64"])
def test_packed_bytes_are_protobufs(shape, dtype):
    array = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    proto = tf.make_tensor_proto(array)
    expected = type(proto)(dtype=proto.dtype, tensor_shape=proto.tensor_shape, tensor_content=array.tobytes())
    assert packed(array) == expected.SerializeToString()
    np.testing.assert_array_equal(unpacked(packed(array)), array, strict=True)


def test_a_usual_head_does_not_hide_what_follows():
    first, second = (packed(np.array(each, np.int32)) for each in ([1, 2], [3, 4]))
    assert unpacked(first + second[-10:]).tolist() == [3, 4]  # the last of a field counts
    with pytest.raises(ValueError, match="Could not parse"):
        unpacked(first[:-1])
