import codecs
import csv
import io
import struct

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.formats.crc import masked_crc
from tests.inputs.datasets.support import elements_of

TABLE = 'n,name\n1,"a,b"\n2,\n3,日本\n'
ROWS = [(1, b"a,b"), (2, b"?"), (3, "日本".encode())]
DEFAULTS = [[0], ["?"]]
READERS = {
    "map": lambda path: tf.data.TextLineDataset(path).skip(1).map(lambda line: tf.decode_csv(line, DEFAULTS)),
    "batched": lambda path: (
        tf.data.TextLineDataset(path).skip(1).batch(2).map(lambda lines: tf.decode_csv(lines, DEFAULTS)).unbatch()
    ),
    "CsvDataset": lambda path: tf.data.experimental.CsvDataset(path, DEFAULTS, header=True),
}


def written(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(path)


def errors_in(results):
    return [each for each in results if isinstance(each, Exception)]


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    "text", [TABLE, "\ufeff" + TABLE.replace("\n", "\r\n"), TABLE.replace("\n", "\r"), TABLE.rstrip()], ids=repr
)
def test_a_table_reads_the_same_however_it_was_saved(reader, text, tmp_path):
    assert elements_of(READERS[reader](written(tmp_path / "t.csv", text))) == ROWS


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (TABLE + "x,y\n", 5, "Cannot read b'x' as int32"),
        (TABLE + "\n", 5, "has 0 fields, not 2"),
        (TABLE.replace("2,", "2;b"), 3, "is field_delim ';'?"),
        (TABLE + '4,"open\n', 5, "uote"),
        (codecs.BOM_UTF16_LE + TABLE.encode("utf-16-le"), 1, "UTF-16"),
    ],
)
def test_a_bad_table_is_explained_with_its_file_and_line(reader, content, line, cause, tmp_path):
    path = written(tmp_path / "t.csv", content)
    (error,) = errors_in(elements_of(READERS[reader](path)))
    assert error.message.startswith(path)
    assert f" line {line}" in error.message and cause in error.message


def test_the_line_is_found_after_a_shuffle_and_for_any_op(tmp_path):
    paths = [written(tmp_path / "a", "1\n2\nseven\n"), written(tmp_path / "b", "4\n5\n")]
    (error,) = errors_in(elements_of(tf.data.TextLineDataset(paths).shuffle(9).map(tf.string_to_number)))
    assert error.message.startswith(f"{paths[0]}, line 3: ")


def test_a_missing_file_is_one_error(tmp_path):
    error, line = elements_of(tf.data.TextLineDataset([tmp_path / "none", written(tmp_path / "b", "b")]))
    assert isinstance(error, tf.errors.NotFoundError) and str(tmp_path / "none") in error.message
    assert line == b"b"


@pytest.mark.parametrize("seed", range(5))
def test_csv_that_python_wrote_is_read_back(seed, tmp_path):
    random, text = np.random.default_rng(seed), io.StringIO()
    words = ["".join(random.choice(list('a,"\n é'), random.integers(0, 5))) for _ in range(60)]
    rows = [(int(random.integers(-(2**62), 2**62)), word, random.normal()) for word in words]
    csv.writer(text, quoting=csv.QUOTE_ALL if seed % 2 else csv.QUOTE_MINIMAL).writerows(rows)
    data = tf.data.experimental.CsvDataset(written(tmp_path / "t.csv", text.getvalue()), [tf.int64, "", tf.float64])
    assert elements_of(data) == [(n, word.encode(), x) for n, word, x in rows]


@pytest.mark.parametrize("compression", [None, "ZLIB", tf.io.TFRecordCompressionType.GZIP])
def test_records_are_read_back(compression, tmp_path):
    options, records = tf.python_io.TFRecordOptions(compression, compression_level=1), [b"", b"\0a\0", bytes(70_000)]
    with tf.python_io.TFRecordWriter(str(tmp_path / "rows"), options) as writer:
        for record in records:
            writer.write(record)
    assert list(tf.python_io.tf_record_iterator(tmp_path / "rows", options)) == records
    assert (
        elements_of(tf.data.TFRecordDataset(tmp_path / "rows", options.get_compression_type_string(options))) == records
    )


HUGE = struct.pack("<Q", 1 << 40)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: content[:-2], "truncated record at offset 19"),
        (lambda content: content.replace(b"two", b"twO"), "offset 19: the checksum of its data"),
        (
            lambda content: content[:19] + HUGE + struct.pack("<I", masked_crc(HUGE)),
            "offset 19: its 1099511627776 bytes",
        ),
    ],
)
def test_a_damaged_record_comes_after_the_good_ones(damage, cause, tmp_path):
    path = tmp_path / "rows"
    with tf.io.TFRecordWriter(path) as writer:
        writer.write("one"), writer.write(b"two")
    path.write_bytes(damage(path.read_bytes()))
    first, error = elements_of(tf.data.TFRecordDataset(path))
    assert first == b"one" and isinstance(error, tf.errors.DataLossError)
    assert str(path) in error.message and cause in error.message
    with pytest.raises(tf.errors.DataLossError, match=cause):
        list(tf.io.tf_record_iterator(path))


def test_mistakes_with_record_files_are_explained(tmp_path):
    with pytest.raises(tf.errors.NotFoundError):
        tf.io.TFRecordWriter(tmp_path / "no" / "rows")
    with pytest.raises(ValueError, match="compression_type: 'gz'"):
        tf.io.TFRecordWriter(tmp_path / "rows", "gz")
    with tf.io.TFRecordWriter(tmp_path / "rows", "GZIP") as writer, pytest.raises(TypeError, match="SerializeToString"):
        writer.write(tf.train.Example())
    assert "compression type is 'GZIP'" in elements_of(tf.data.TFRecordDataset(tmp_path / "rows"))[0].message
    (error,) = elements_of(tf.data.FixedLengthRecordDataset(written(tmp_path / "fixed", "1234567"), 3))
    assert "7 bytes of records, which is not a multiple of their length, 3" in error.message


def test_a_cache_file_is_kept_only_when_complete(tmp_path):
    prefix = str(tmp_path / "cache")
    assert elements_of(tf.data.Dataset.range(3).cache(prefix).take(1)) == [0]
    assert not list(tmp_path.iterdir())
    assert elements_of(tf.data.Dataset.range(3).cache(prefix)) == [0, 1, 2]
    assert elements_of(tf.data.Dataset.range(0).cache(prefix)) == [0, 1, 2]
    with tf.Session() as sess, pytest.raises(tf.errors.DataLossError, match="another dataset's elements"):
        sess.run(tf.data.Dataset.from_tensors("a").cache(prefix).make_one_shot_iterator().get_next())
