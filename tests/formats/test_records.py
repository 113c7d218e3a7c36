import contextlib
import gzip
import struct
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpugraph.formats.crc import masked_crc
from gpugraph.formats.errors import DamagedFileError, TruncatedRecordError
from gpugraph.formats.records import RecordWriter, read_records
from tests.formats.support import FOREIGN_FILES, GOLDEN, damaged, seeded
from tests.golden.formats.contents import RECORDS

UNPACK = {"": bytes, "GZIP": gzip.decompress, "ZLIB": zlib.decompress}
RECORDED = {kind: (GOLDEN / f"records{kind.lower()}.tfrecord").read_bytes() for kind in UNPACK}
each_compression = pytest.mark.parametrize("compression", UNPACK)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data"


def write(path, records, compression):
    with RecordWriter(path, compression) as writer:
        for record in records:
            writer.write(record)


@each_compression
def test_reads_and_writes_as_tensorflow(path, compression):
    path.write_bytes(RECORDED[compression] * 2)  # files joined with `cat` are one file
    assert list(read_records(path, compression)) == RECORDS * 2
    write(path, RECORDS, compression)
    assert UNPACK[compression](path.read_bytes()) == RECORDED[""]


@seeded
@given(
    records=st.lists(st.builds(bytes.__mul__, st.binary(), st.sampled_from([1, 30_000])), max_size=4),
    compression=st.sampled_from(sorted(UNPACK)),
)
def test_round_trip(path, records, compression):
    write(path, records, compression)
    assert list(read_records(path, compression)) == records


@each_compression
def test_flushed_records_are_visible_and_an_abandoned_writer_finishes(path, compression):
    writer = RecordWriter(path, compression)
    writer.write(b"event")
    writer.flush()
    assert next(read_records(path, compression)) == b"event"
    del writer
    assert list(read_records(path, compression)) == [b"event"]


@each_compression
@pytest.mark.parametrize("length", [1, 30, 100, -1])
def test_a_cut_is_told_from_damage(path, compression, length):
    path.write_bytes(RECORDED[compression][:length])
    with pytest.raises(TruncatedRecordError):
        list(read_records(path, compression))


def test_damage_is_reported_with_its_offset_after_the_good_records(path):
    path.write_bytes(RECORDED[""].replace(b"ABC", b"abc"))
    records = read_records(path)
    assert [next(records), next(records)] == RECORDS[:2]
    with pytest.raises(DamagedFileError, match="data: corrupted record at offset 37") as error:
        next(records)
    assert not isinstance(error.value, TruncatedRecordError)


@pytest.mark.parametrize(("actual", "given"), [(a, b) for a in UNPACK for b in UNPACK if a != b])
def test_wrong_compression_names_the_right_one(path, actual, given):
    path.write_bytes(RECORDED[actual])
    with pytest.raises(DamagedFileError, match=f"compression type is '{actual}'"):
        next(read_records(path, given))


@pytest.mark.parametrize(
    ("content", "cause"),
    [*FOREIGN_FILES[1:], (struct.pack("<QI", 2**60, masked_crc(struct.pack("<Q", 2**60))), "past the limit")],
)
def test_bad_file_names_the_cause(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(DamagedFileError) as error:
        next(read_records(path))
    assert cause in error.value.reason


def test_unknown_compression_leaves_the_file_alone(path):
    path.write_bytes(b"kept")
    with pytest.raises(ValueError, match="'LZ4'"):
        RecordWriter(path, "LZ4")
    assert path.read_bytes() == b"kept"


@each_compression
@seeded
@given(data=st.data())
def test_damaged_file_never_yields_a_wrong_record(path, compression, data):
    path.write_bytes(data.draw(damaged(RECORDED[compression])))
    with contextlib.suppress(DamagedFileError):
        for position, record in enumerate(read_records(path, compression)):
            assert record == RECORDS[position]
