import contextlib
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpugraph.formats import snappy
from gpugraph.formats.crc import masked_crc
from gpugraph.formats.errors import DamagedFileError
from gpugraph.formats.table import MAX_KEY_BYTES, Table, encode_table
from gpugraph.formats.varint import decode_varint
from tests.formats.support import damaged, seeded

ENTRIES = {b"layer%d" % i: b"value" * i for i in range(8)}
# A literal, then copies with one, two and four bytes of distance, then a literal whose length has its own byte.
SNAPPY = b"\x11" + b"\x08abc" + b"\x0d\x03" + b"\x06\x09\x00" + b"\x07\x01\0\0\0" + b"\xf0\x02xyz"

keys = st.lists(st.sampled_from([0, 1, 2, 97, 254, 255]), max_size=5).map(bytes)


def open_table(content):
    return Table(io.BytesIO(content), "table")


def with_first_block(content, change):
    """Returns a table of one data block, with that block and its compression byte changed under a valid checksum."""
    size = decode_varint(content[-48:], 0)[0] - 4
    block = change(content[:size]).ljust(size, b"\0")[:size]
    return block + masked_crc(block).to_bytes(4, "little") + content[size + 4 :]


@seeded
@given(entries=st.dictionaries(keys, st.binary(), max_size=40), other=keys, block_bytes=st.sampled_from([1, 50, 5000]))
def test_round_trip(entries, other, block_bytes):
    table = open_table(encode_table(entries, block_bytes))
    assert list(table.items()) == sorted(entries.items())
    for key in [*entries, other]:
        assert table.get(key) == entries.get(key)


@seeded
@given(content=damaged(encode_table(ENTRIES, 60)))
def test_damaged_table_is_never_misread(content):
    with contextlib.suppress(DamagedFileError):
        assert dict(open_table(content).items()) == ENTRIES


@seeded
@given(data=st.data())
def test_nonsense_under_a_valid_checksum_raises_no_other_error(data):
    content = with_first_block(encode_table(ENTRIES), lambda block: data.draw(damaged(block)))
    with contextlib.suppress(DamagedFileError):
        found = [key for key, _ in open_table(content).items()]
        assert found == sorted(set(found))


def test_compressed_block():
    block = b"\0\1\5kvalue" + b"\0\0\0\0\1\0\0\0"
    compressed = bytes([len(block), (len(block) - 1) << 2]) + block + b"\1"
    table = open_table(with_first_block(encode_table({b"k": b"7 bytes"}), lambda _: compressed))
    assert table.get(b"k") == b"value"


def test_snappy_elements():
    assert snappy.decompress(SNAPPY) == b"abc" + b"abcabca" + b"bc" + b"cc" + b"xyz"


@seeded
@given(content=damaged(SNAPPY))
def test_damaged_snappy_is_refused_or_has_its_declared_size(content):
    with contextlib.suppress(ValueError):
        assert len(snappy.decompress(content)) == decode_varint(content, 0)[0]


def test_a_key_too_long_to_read_is_not_written():
    with pytest.raises(ValueError, match="past the limit"):
        encode_table({b"k" * (MAX_KEY_BYTES + 1): b""})
