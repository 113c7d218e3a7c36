import contextlib
import hashlib
import io
import shutil
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpugraph.formats import protos
from gpugraph.formats.bundle_writer import merge_bundles, write_bundle
from gpugraph.formats.checkpoints import open_checkpoint
from gpugraph.formats.errors import DamagedFileError
from gpugraph.formats.slices import WHOLE_AXIS, Piece, parse_slice_spec
from gpugraph.formats.table import Table, encode_table
from gpugraph.formats.tensors import shape_to_proto
from tests.formats.support import (
    FOREIGN_FILES,
    GOLDEN,
    arrays,
    assert_holds,
    assert_same,
    damaged,
    names_in,
    read_all,
    seeded,
)
from tests.golden.formats.contents import PARTITIONED, V1_DTYPES, many_tensors, tensors

DATA = ".data-00000-of-00001"
WHOLE = {name: value for name, (value, _) in PARTITIONED.items()}
RECORDED = {
    "v2/dtypes": tensors(),
    "v2/sharded": WHOLE,
    "v2/分区": WHOLE,
    "v1/dtypes": {name: tensors()[name] for name in V1_DTYPES},
    "v1/sharded-?????-of-00002": WHOLE,
    "v1/sharded-?????-of-?????": WHOLE,
}


@pytest.fixture
def golden(tmp_path):
    return shutil.copytree(GOLDEN, tmp_path / "golden")


def table_entries(path):
    return dict(Table(io.BytesIO(path.read_bytes()), path).items())


def change_message(path, key, message_class, change):
    entries = table_entries(path)
    message = message_class.FromString(entries[key])
    change(message)
    path.write_bytes(encode_table({**entries, key: message.SerializeToString()}))


def assert_same_files(prefix, recorded):
    for suffix in (".index", DATA):
        assert prefix.with_name(prefix.name + suffix).read_bytes() == (GOLDEN / (recorded + suffix)).read_bytes()


@pytest.mark.parametrize("prefix", RECORDED)
def test_reads_what_tensorflow_wrote(prefix):
    assert_holds(GOLDEN / prefix, RECORDED[prefix])


def test_writes_the_bytes_that_tensorflow_writes(tmp_path):
    write_bundle(tmp_path / "model", sorted(tensors().items()))
    assert_same_files(tmp_path / "model", "v2/dtypes")
    merge_bundles([GOLDEN / "v2/sharded"], tmp_path / "model")
    assert_same_files(tmp_path / "model", "v2/分区")


def test_index_of_many_blocks(tmp_path):
    write_bundle(tmp_path / "many", sorted(many_tensors().items()))
    digest = hashlib.sha256((tmp_path / "many.index").read_bytes()).hexdigest()
    assert digest == (GOLDEN / "many.index.sha256").read_text().strip()
    assert open_checkpoint(tmp_path / "many").tensors == dict.fromkeys(many_tensors(), (protos.DT_INT32, ()))


@seeded
@given(named=st.dictionaries(st.text(min_size=1).filter(lambda name: name[0] != "\0"), arrays, max_size=4))
def test_round_trip(tmp_path, named):
    transposed = {name: array.T for name, array in named.items()}
    write_bundle(tmp_path / "a" / "b [1]" / "模型", transposed.items())
    assert_holds(tmp_path / "a" / "b [1]" / "模型", transposed)


@pytest.mark.parametrize("prefix", ["v2/sharded", "v1/sharded-?????-of-00002"])
@seeded
@given(bounds=st.lists(st.integers(0, 200), min_size=2, max_size=2).map(sorted))
def test_reads_a_slice_across_partitions(prefix, bounds):
    start, stop = bounds
    _, extents = parse_slice_spec(f"2 200 -:{start},{stop - start}")
    assert_same(open_checkpoint(GOLDEN / prefix).read("columns", extents), WHOLE["columns"][:, start:stop])


def test_merges_slices_that_were_saved_apart(tmp_path):
    value = np.arange(20_000.0)
    write_bundle(tmp_path / "a", [Piece("v", value[:9000], (20_000,), ((0, 9000),))])
    write_bundle(tmp_path / "b", [Piece("v", value[9000:], (20_000,), ((9000, 11_000),)), ("w", value)])
    with pytest.raises(DamagedFileError, match="slices are not in the checkpoint"):
        read_all(tmp_path / "a")
    merge_bundles([tmp_path / "a", tmp_path / "b"], tmp_path / "merged")
    assert_holds(tmp_path / "merged", {"v": value, "w": value})


def test_save_holds_one_tensor_at_a_time(tmp_path):
    size = 1 << 23
    write_bundle(tmp_path / "model", [])
    tracemalloc.start()
    try:
        write_bundle(tmp_path / "model", ((f"v{i}", np.full(size, i, "uint8")) for i in range(3)))
        assert tracemalloc.get_traced_memory()[1] < size * 1.25
    finally:
        tracemalloc.stop()
    assert_same(open_checkpoint(tmp_path / "model").read("v2"), np.full(size, 2, "uint8"))


@pytest.mark.parametrize(
    ("pieces", "cause"),
    [
        ([("v", np.ones(2))] * 2, "are named 'v'"),
        ([("v", np.ones(4)), Piece("v", np.ones(2), (4,), ((0, 2),))], "are named 'v'"),
        ([("", np.ones(2))], "under the name ''"),
        ([Piece("v", np.ones(2), (4,), ((3, 2),))], "does not fit"),
        ([Piece("v", np.ones(2), (4,), (WHOLE_AXIS,))], "is not slice"),
        ([Piece("v", np.ones(2), (4,), ((start, 2),)) for start in (0, 1)], "overlap"),
    ],
)
def test_bad_tensors_write_nothing(tmp_path, pieces, cause):
    with pytest.raises(ValueError, match=cause):
        write_bundle(tmp_path / "model", pieces)
    assert names_in(tmp_path) == []


def test_bad_requests_are_not_blamed_on_the_file():
    reader = open_checkpoint(GOLDEN / "v2/dtypes")
    with pytest.raises(KeyError):
        reader.read("absent")
    with pytest.raises(ValueError, match="does not fit") as error:
        reader.read("int8", ((0, 3), WHOLE_AXIS))
    assert not isinstance(error.value, DamagedFileError)
    with pytest.raises(ValueError, match="a shape and a slice"):
        parse_slice_spec("4 0;2")


@pytest.mark.parametrize("suffix", [".index", DATA])
@pytest.mark.parametrize(("content", "cause"), [*FOREIGN_FILES, (None, "truncated")])
def test_bad_file_is_named_with_the_cause(tmp_path, suffix, content, cause):
    write_bundle(tmp_path / "model", [("v", np.ones(100))])
    path = tmp_path / f"model{suffix}"
    path.write_bytes(path.read_bytes()[:-1] if content is None else content)
    with pytest.raises(DamagedFileError) as error:
        read_all(tmp_path / "model")
    assert error.value.path == str(path)
    assert cause in error.value.reason


@pytest.mark.parametrize("file", ["v2/dtypes.index", f"v2/dtypes{DATA}", "v1/dtypes"])
@seeded
@given(data=st.data())
def test_damaged_file_is_named_and_never_misread(golden, file, data):
    (golden / file).write_bytes(data.draw(damaged((GOLDEN / file).read_bytes())))
    prefix = file.split(".")[0]
    try:
        assert_holds(golden / prefix, RECORDED[prefix])
    except DamagedFileError as error:
        assert error.path == str(golden / file)


@pytest.mark.parametrize("file", ["v2/dtypes.index", "v2/分区.index", "v1/dtypes"])
@seeded
@given(data=st.data())
def test_nonsense_entry_under_a_valid_checksum_raises_no_other_error(golden, file, data):
    entries = table_entries(GOLDEN / file)
    key = data.draw(st.sampled_from(sorted(entries)))
    (golden / file).write_bytes(encode_table({**entries, key: data.draw(damaged(entries[key]))}))
    with contextlib.suppress(DamagedFileError, FileNotFoundError, TypeError):
        reader = open_checkpoint(golden / file.split(".")[0])
        for name, (_, shape) in reader.tensors.items():
            assert reader.read(name).shape == shape


def test_declared_sizes_are_checked_before_allocating(golden):
    def inflate_entry(entry):
        entry.shape.CopyFrom(shape_to_proto([2**39]))
        entry.size = 2**39

    def inflate_listing(listing):
        next(tensor for tensor in listing.meta.tensor if tensor.name == "int8").shape.dim[0].size = 2**37

    change_message(golden / "v2/dtypes.index", b"int8", protos.BundleEntryProto, inflate_entry)
    change_message(golden / "v1/dtypes", b"", protos.SavedTensorSlices, inflate_listing)
    for prefix, cause in [("v2/dtypes", "truncated: tensor 'int8'"), ("v1/dtypes", "cannot fit")]:
        with pytest.raises(DamagedFileError, match=cause):
            open_checkpoint(golden / prefix).read("int8")


@pytest.mark.parametrize(
    ("fields", "cause"), [({"endianness": "BIG"}, "big-endian"), ({"version": {"min_consumer": 2}}, "newer reader")]
)
def test_unreadable_kinds_of_bundle_are_refused(golden, fields, cause):
    header = protos.BundleHeaderProto
    change_message(golden / "v2/dtypes.index", b"", header, lambda message: message.MergeFrom(header(**fields)))
    with pytest.raises(DamagedFileError, match=cause):
        open_checkpoint(golden / "v2/dtypes")


def test_listing_needs_only_the_index(golden):
    (golden / "v2/sharded.data-00001-of-00002").unlink()
    reader = open_checkpoint(golden / "v2/sharded")
    assert reader.tensors["rows"] == (protos.DT_FLOAT, (5, 3))
    with pytest.raises(FileNotFoundError, match="00001-of-00002"):
        reader.read("rows")


def test_reader_never_mixes_two_saves(tmp_path):
    write_bundle(tmp_path / "model", [("v", np.zeros(3))])
    reader = open_checkpoint(tmp_path / "model")
    write_bundle(tmp_path / "model", [("v", np.ones(3))])
    with pytest.raises(DamagedFileError, match="overwritten while being read"):
        reader.read("v")


def test_a_tensor_that_goes_to_the_disk_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr("gpugraph.formats.bundle_writer._WRITEBACK_BYTES", 1 << 16)
    array = np.arange(400_000, dtype=np.float32)
    write_bundle(tmp_path / "model", [("a", array)])
    assert np.array_equal(read_all(tmp_path / "model")["a"], array)
