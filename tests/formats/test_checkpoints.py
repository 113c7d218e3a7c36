import shutil

import pytest

from gpugraph.formats.bundle_writer import write_bundle
from gpugraph.formats.checkpoints import checkpoint_exists, delete_checkpoint, open_checkpoint
from tests.formats.support import GOLDEN, names_in


def test_deleting_takes_the_prefix_literally(tmp_path):
    others = ["r1/m[1]", "r[1]/m1", "r[1]/m[1]0", "r[1]/m[1].best"]
    for prefix in ["r[1]/m[1]", *others]:
        write_bundle(tmp_path / prefix, [])
    (tmp_path / "r[1]/m[1].meta").touch()
    (tmp_path / "r[1]/m[1]").touch()
    delete_checkpoint(tmp_path / "r[1]/m[1]")
    assert all(checkpoint_exists(tmp_path / prefix) for prefix in others)
    assert [name for name in names_in(tmp_path / "r[1]") if not name.endswith((".index", "00001"))] == ["m[1]"]
    assert len(names_in(tmp_path / "r[1]")) == 7


def test_deleting_v1_checkpoints(tmp_path):
    directory = shutil.copytree(GOLDEN / "v1", tmp_path / "v1")
    (directory / "sharded.meta").touch()
    for prefix in ("dtypes", "sharded-?????-of-00002", "absent/model"):
        delete_checkpoint(directory / prefix)
        assert not checkpoint_exists(directory / prefix)
    assert names_in(directory) == ["checkpoint"]


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ("model-5.index", "prefix, 'model-5', not one of its files"),
        ("model-5.meta", "prefix, 'model-5', not one of its files"),
        ("model-5.data-00000-of-00001", "prefix, 'model-5', not one of its files"),
        (".", "such as '.*model-5', not its directory"),
        ("model", "there is 'model-5'"),
        ("lost", ".index file is missing"),
        ("absent/model", "No such checkpoint: 'absent/model'"),
    ],
)
def test_wrong_prefix_gets_advice(tmp_path, monkeypatch, given, advice):
    monkeypatch.chdir(tmp_path)
    write_bundle("model-5", [])
    (tmp_path / "model-5.meta").touch()
    (tmp_path / "lost.data-00000-of-00001").touch()
    assert not checkpoint_exists(given)
    with pytest.raises(FileNotFoundError, match=advice):
        open_checkpoint(given)
