import contextlib
import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpugraph.formats import protos
from gpugraph.formats.checkpoint_state import make_state, read_state, write_state
from gpugraph.formats.checkpoints import checkpoint_exists
from gpugraph.formats.errors import DamagedFileError
from tests.formats.support import GOLDEN, damaged, seeded

RECORDED = (GOLDEN / "v2/checkpoint").read_bytes()


@pytest.fixture
def run(tmp_path):
    directory = tmp_path / "run [1]"
    directory.mkdir()
    (directory / "model-2.index").touch()
    return directory


def test_reads_and_writes_as_tensorflow(tmp_path):
    assert read_state(GOLDEN / "v2").model_checkpoint_path == str(GOLDEN / "v2/分区")
    assert checkpoint_exists(read_state(GOLDEN / "v1").model_checkpoint_path)
    write_state(tmp_path, make_state(tmp_path, tmp_path / "分区", relative=True))
    assert (tmp_path / "checkpoint").read_bytes() == RECORDED


def test_relative_prefixes_are_recorded_from_the_directory(run, monkeypatch):
    monkeypatch.chdir(run.parent)
    kept = [os.path.join(run.name, name) for name in ("model-1", "model-2")]
    state = make_state(run.name, kept[1], kept, timestamps=[1.0, 2.0])
    assert state.all_model_checkpoint_paths == ["model-1", "model-2"]
    write_state(run.name, state, "best")
    assert read_state(run.name, "best").all_model_checkpoint_paths == kept
    with pytest.raises(ValueError, match="one timestamp for each"):
        make_state(run.name, kept[1], kept, timestamps=[1.0])


def test_absolute_prefixes_stay_as_recorded(run, monkeypatch):
    monkeypatch.chdir(run)
    state = make_state(run, run / "model-2", [run.parent / "elsewhere" / "pretrained"])
    write_state(run, state)
    assert read_state(".") == read_state("") == state


@pytest.mark.parametrize("transfer", [shutil.copytree, shutil.move])
def test_a_moved_or_copied_directory_never_points_at_the_original(run, transfer):
    write_state(run, make_state(run, run / "model-2", [run / "model-1"]))
    new = run.with_name("new")
    transfer(run, new)
    state = read_state(new)
    assert state.model_checkpoint_path == str(new / "model-2")
    assert state.all_model_checkpoint_paths == [str(new / "model-1"), str(new / "model-2")]


@pytest.mark.parametrize(
    "recorded",
    ["/home/x/run/model-2", r"C:\Users\x\model-2", "D:/run/model-2", r"\\nas\x\model-2", r".\model-2", "old/model-2"],
)
def test_a_state_from_another_machine_finds_the_checkpoint_beside_it(run, recorded):
    text = str(protos.CheckpointState(model_checkpoint_path=recorded))
    (run / "checkpoint").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert os.path.normpath(read_state(run).model_checkpoint_path) == str(run / "model-2")


def test_a_subfolder_that_is_there_is_not_overridden(run):
    shutil.copytree(run, run / "best")
    (run / "checkpoint").write_text('model_checkpoint_path: "best/model-2"')
    assert os.path.normpath(read_state(run).model_checkpoint_path) == str(run / "best" / "model-2")


def test_missing_and_useless_state_files(run):
    with pytest.raises(FileNotFoundError):
        read_state(run)
    (run / "checkpoint").write_text('all_model_checkpoint_paths: "model-2"')
    with pytest.raises(DamagedFileError, match="no model_checkpoint_path"):
        read_state(run)


@seeded
@given(names=st.lists(st.text(st.characters(codec="utf-8", exclude_characters="/\\:\0"), min_size=1), min_size=1))
def test_round_trip(run, names):
    state = make_state(run, run / names[-1], [run / name for name in names], last_preserved_timestamp=1.5)
    write_state(run, state)
    assert read_state(run) == state


@pytest.mark.filterwarnings("ignore:.*escape sequence")
@seeded
@given(content=damaged(RECORDED) | st.just(b'model_checkpoint_path: "a\\000b"'))
def test_damage_raises_no_other_error(run, content):
    (run / "checkpoint").write_bytes(content)
    with contextlib.suppress(DamagedFileError):
        assert read_state(run).model_checkpoint_path
