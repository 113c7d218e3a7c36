import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpugraph.formats import messages, protos
from gpugraph.formats.errors import DamagedFileError
from gpugraph.formats.messages import read_message, write_message
from tests.formats.support import FOREIGN_FILES, GOLDEN, damaged, seeded

BINARY = (GOLDEN / "tensors.pb").read_bytes()
TEXT = (GOLDEN / "tensors.pbtxt").read_bytes()


@pytest.mark.parametrize("content", [BINARY, TEXT, b"\xef\xbb\xbf" + TEXT.replace(b"\n", b"\r\n")], ids=len)
def test_content_tells_the_format(tmp_path, content):
    (tmp_path / "graph.pb").write_bytes(content)
    assert read_message(tmp_path / "graph.pb", protos.GraphDef).SerializeToString() == BINARY


@seeded
@given(name=st.text(), value=st.binary(), as_text=st.booleans())
def test_round_trip_into_new_directories(tmp_path, name, value, as_text):
    graph = protos.GraphDef(node=[{"name": name, "op": "Const", "attr": {"value": protos.AttrValue(s=value)}}])
    path = tmp_path / "a" / "b [1]" / "图" / "graph"
    write_message(path, graph, as_text=as_text)
    assert read_message(path, protos.GraphDef) == graph


def test_packed_messages_are_spelled_out_in_text(tmp_path):
    meta_graph = protos.MetaGraphDef()
    meta_graph.collection_def["assets"].any_list.value.add().Pack(protos.AssetFileDef(filename="words.txt"))
    write_message(tmp_path / "meta", meta_graph, as_text=True)
    assert "[type.googleapis.com/tensorflow.AssetFileDef]" in (tmp_path / "meta").read_text()
    assert read_message(tmp_path / "meta", protos.MetaGraphDef) == meta_graph


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        *FOREIGN_FILES,
        (BINARY[:-3], "truncated"),
        (b" \r\n", "no field of a GraphDef"),
        (b"node { nam: 'a' }", '"nam"'),
        (b"node { name: 'caf\xe9' }", "not UTF-8"),
        ("node {}".encode("utf-16"), "UTF-16"),
        (b"node { experimental_type {" + b"args {" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_file_names_the_cause(tmp_path, content, cause):
    (tmp_path / "graph").write_bytes(content)
    with pytest.raises(DamagedFileError) as error:
        read_message(tmp_path / "graph", protos.GraphDef)
    assert cause in error.value.reason
    assert str(error.value).startswith(str(tmp_path / "graph"))


def test_size_limit(monkeypatch):
    monkeypatch.setattr(messages, "MAX_MESSAGE_BYTES", 100)
    with pytest.raises(DamagedFileError, match="past the limit"):
        read_message(GOLDEN / "tensors.pb", protos.GraphDef)


@seeded
@given(content=damaged(BINARY) | damaged(TEXT[: TEXT.index(b"node", 1500)]))
def test_damage_raises_no_other_error(tmp_path, content):
    (tmp_path / "graph").write_bytes(content)
    with contextlib.suppress(DamagedFileError):
        assert read_message(tmp_path / "graph", protos.GraphDef).ListFields()
