import codecs
import gzip
import zlib

import numpy as np
import pytest

from gpugraph.formats import fixed_records, lines
from gpugraph.formats.errors import DamagedFileError

PACKERS = {"": bytes, "GZIP": gzip.compress, "ZLIB": zlib.compress}


@pytest.mark.parametrize("compression", PACKERS)
def test_lines_do_not_depend_on_where_the_reads_end(compression, tmp_path, monkeypatch):
    random, path = np.random.default_rng(0), tmp_path / "text"
    for _ in range(150):
        text = bytes(random.choice(list(b"ab\0\x0c\r\n"), random.integers(0, 20)).tolist())
        path.write_bytes(PACKERS[compression](codecs.BOM_UTF8 * int(random.integers(2)) + text))
        monkeypatch.setattr(lines, "_CHUNK_BYTES", int(random.integers(1, 8)))
        assert list(lines.read_lines(path, compression)) == text.splitlines()


@pytest.mark.parametrize(
    ("content", "compression", "message"),
    [
        (b"a\n" + b"b" * 101, "", "line 2 is longer than the limit of 100 bytes"),
        ("a".encode("utf-16"), "", "line 1: this is UTF-16"),
        (gzip.compress(b"a", mtime=0), "", "compression type is 'GZIP', not ''"),
        (b"plain text", "GZIP", "line 1: invalid GZIP data"),
        (gzip.compress(b"line\n" * 3, mtime=0)[:-4], "GZIP", "line 4: invalid GZIP data: the file ends early"),
    ],
    ids=["long line", "UTF-16", "gzip read as plain", "plain read as gzip", "cut gzip"],
)
def test_a_bad_text_file_is_explained(content, compression, message, tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 100)
    monkeypatch.setattr(lines, "_CHUNK_BYTES", 16)
    (tmp_path / "text").write_bytes(content)
    with pytest.raises(DamagedFileError, match=f"text: .*{message}"):
        list(lines.read_lines(tmp_path / "text", compression))


@pytest.mark.parametrize("compression", PACKERS)
def test_fixed_records_are_the_slices_between_header_and_footer(compression, tmp_path, monkeypatch):
    random, path = np.random.default_rng(0), tmp_path / "records"
    for _ in range(150):
        content, size = random.bytes(random.integers(0, 40)), int(random.integers(1, 6))
        header, footer, hop = random.integers(0, 8, 3).tolist()
        path.write_bytes(PACKERS[compression](content))
        monkeypatch.setattr(fixed_records, "_CHUNK_BYTES", int(random.integers(1, 12)))
        expected = [content[at : at + size] for at in range(header, len(content) - footer - size + 1, hop or size)]
        assert list(fixed_records.read_fixed_records(path, size, header, footer, hop, compression)) == expected


def test_bytes_left_over_can_be_an_error(tmp_path):
    (tmp_path / "records").write_bytes(b"1122F")
    assert len(list(fixed_records.read_fixed_records(tmp_path / "records", 2, 0, 1, exact=True))) == 2
    with pytest.raises(DamagedFileError, match="truncated record at offset 4"):
        list(fixed_records.read_fixed_records(tmp_path / "records", 2, exact=True))
