"""What the tests of the formats share."""

from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

from gpugraph.formats.checkpoints import open_checkpoint
from tests.golden.formats.contents import NUMBERS

GOLDEN = Path(__file__).parents[1] / "golden" / "formats"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1648877\n"
ERROR_PAGE = b"\n<!DOCTYPE html>\n<html><head><title>403 Forbidden</title></head><body></body></html>"
FOREIGN_FILES = [(b"", "empty"), (LFS_POINTER, "Git LFS"), (ERROR_PAGE, "HTML")]

seeded = settings(
    derandomize=True, max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)

shapes = npst.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4)
arrays = st.one_of(
    npst.arrays(st.sampled_from([*NUMBERS, "uint32", "uint64"]), shapes),
    npst.arrays(object, shapes, elements=st.binary(max_size=200)),
)


@st.composite
def damaged(draw, content):
    """`content` cut short, or with a few bytes changed, dropped or inserted."""
    start = draw(st.integers(0, len(content) - 1))
    stop = draw(st.sampled_from([start, start + 1, start + 4, len(content)]))
    return content[:start] + draw(st.binary(max_size=4)) + content[stop:]


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.hasobject:
        assert actual.tolist() == expected.tolist()
    else:
        np.testing.assert_array_equal(actual, expected)


def read_all(prefix):
    reader = open_checkpoint(prefix)
    return {name: reader.read(name) for name in reader.tensors}


def assert_holds(prefix, expected):
    actual = read_all(prefix)
    assert actual.keys() == expected.keys()
    for name, value in expected.items():
        assert_same(actual[name], value)


def names_in(directory):
    return sorted(path.name for path in directory.iterdir())
