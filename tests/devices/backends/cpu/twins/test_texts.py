import numpy as np
import pytest

from gpugraph.devices.kernels.host.twins import TWINS
from gpugraph.devices.kernels.strings import text
from tests.devices.backends.cpu.twins.checks import assert_alike


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floats(dtype, random):
    texts = [b"%.*f" % (digits, random.randn() * 10.0**power) for digits in range(22) for power in range(-9, 22)]
    texts += [b"-0", b"+.5", b"5.", b" 1 ", b"1e3", b"1e99", b"-inf", b"nan"]
    assert_alike(text.parsed_numbers, np.array(texts, object), np.dtype(dtype))


@pytest.mark.parametrize(("dtype", "limit"), [("int32", 2**31), ("int64", 10**18)])
def test_integers(dtype, limit, random):
    texts = [b"%d" % each for each in random.randint(-limit, limit, 297)] + [b"-0", b"+007", b"%d" % (limit - 1)]
    assert_alike(text.parsed_numbers, np.array(texts, object).reshape(30, 10).T, np.dtype(dtype))


@pytest.mark.parametrize(
    ("dtype", "texts"),
    [
        ("float32", [b"", b"-", b".", b"1.2.3", b"1_0", b"0x10", b"1\0", b"\xff"]),
        ("int32", [b"", b"1.", b"1e3", b"2147483648"]),
        ("int64", [b"9" * 19]),
    ],
)
def test_other_strings_are_left_to_python(dtype, texts):
    for each in texts:
        assert TWINS["parsed_numbers"](np.array([b"1"] * 299 + [each], object), np.dtype(dtype)) is NotImplemented


def test_lengths(random):
    texts = np.array([random.bytes(each) for each in random.randint(9, size=300)], object)
    assert_alike(text.byte_lengths, texts.reshape(30, 10).T)


def test_written_integers(random):
    numbers = random.randint(-(2**63), 2**63, 300) >> random.randint(64, size=300)
    for each in (numbers, numbers.astype(np.int8), numbers > 0, np.full(300, -(2**63))):
        assert TWINS["spaced_integers"](each) == " ".join(str(int(number)) for number in each)
