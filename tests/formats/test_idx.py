import contextlib
import gzip
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from gpugraph.formats.errors import DamagedFileError
from gpugraph.formats.idx import read_idx
from tests.formats.support import FOREIGN_FILES, assert_same, damaged, seeded, shapes

CODES = {"uint8": 8, "int8": 9, "int16": 11, "int32": 12, "float32": 13, "float64": 14}


def header(shape, code=8):
    return struct.pack(f">HBB{len(shape)}I", 0, code, len(shape), *shape)


IMAGES = header((2, 3, 3)) + bytes(range(18))
ZIPPED = gzip.compress(IMAGES, mtime=0)


@seeded
@given(array=npst.arrays(st.sampled_from(sorted(CODES)), shapes), pack=st.sampled_from([bytes, gzip.compress]))
def test_round_trip(tmp_path, array, pack):
    content = header(array.shape, CODES[array.dtype.name]) + array.astype(array.dtype.newbyteorder(">")).tobytes()
    (tmp_path / "data.gz").write_bytes(pack(content))
    result = read_idx(tmp_path / "data.gz")
    assert_same(result, array)
    assert result.flags.writeable


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        *FOREIGN_FILES,
        (IMAGES[:-1], "truncated"),
        (IMAGES[:9], "inside the header"),
        (IMAGES + b"\n", "trailing bytes"),
        (header((2**32 - 1,) * 3), "past the limit"),
        (header((0, 2**32 - 1, 2**32 - 1, 2**32 - 1)), "past the limit"),
        (header((2**31,)), "more than the file holds"),
        (b"label,pixel0\n", "not an IDX file"),
    ],
)
def test_bad_file_names_the_cause(tmp_path, content, cause, pack):
    (tmp_path / "data").write_bytes(pack(content))
    with pytest.raises(DamagedFileError) as error:
        read_idx(tmp_path / "data")
    assert cause in error.value.reason
    assert error.value.path == str(tmp_path / "data")


@seeded
@given(content=damaged(ZIPPED))
def test_damaged_gzip_is_never_misread(tmp_path, content):
    (tmp_path / "data").write_bytes(content)
    with contextlib.suppress(DamagedFileError):
        assert_same(read_idx(tmp_path / "data"), np.arange(18, dtype="uint8").reshape(2, 3, 3))
