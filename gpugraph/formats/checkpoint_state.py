"""The `checkpoint` file of a directory, which names its latest checkpoint and the others that are kept."""

from __future__ import annotations

import ntpath
import os
from collections.abc import Iterable

from gpugraph.formats import protos
from gpugraph.formats.bundle import index_path
from gpugraph.formats.checkpoints import checkpoint_exists
from gpugraph.formats.errors import DamagedFileError, StrPath
from gpugraph.formats.messages import read_message, write_message

STATE_FILE = "checkpoint"


def read_state(directory: StrPath, file_name: str = STATE_FILE) -> protos.CheckpointState:
    """Returns a directory's state, with prefixes that can be opened from the working directory.

    If the directory was moved, copied or brought from another machine, they name the checkpoints beside the state file.
    """
    directory = os.fspath(directory)
    path = os.path.join(directory, file_name)
    state = read_message(path, protos.CheckpointState, as_text=True)
    if not state.model_checkpoint_path:
        raise DamagedFileError(path, "it has no model_checkpoint_path")
    recorded = [state.model_checkpoint_path, *state.all_model_checkpoint_paths]
    recorded = ["./" if prefix == "." else prefix for prefix in recorded]  # how TensorFlow records "models/"
    if any("\0" in prefix for prefix in recorded):
        raise DamagedFileError(path, "a path in it holds a null character")
    # ntpath splits at both kinds of slash. Checkpoints that were not copied along count as moved too: otherwise,
    # pruning the copy would delete them from the original.
    old_directories = {ntpath.dirname(prefix) for prefix in recorded if _has_moved(prefix, directory)}
    state.model_checkpoint_path, *state.all_model_checkpoint_paths[:] = (
        os.path.join(directory, ntpath.basename(prefix) if ntpath.dirname(prefix) in old_directories else prefix)
        for prefix in recorded
    )
    return state


def _has_moved(prefix: str, directory: str) -> bool:
    as_recorded = os.path.join(directory, prefix)
    beside = os.path.join(directory, ntpath.basename(prefix))
    if os.path.realpath(as_recorded) == os.path.realpath(beside):
        return False
    return checkpoint_exists(beside) and (os.path.isabs(prefix) or not checkpoint_exists(as_recorded))


def make_state(
    directory: StrPath,
    latest: StrPath,
    kept: Iterable[StrPath] = (),
    *,
    relative: bool = False,
    timestamps: Iterable[float] = (),
    last_preserved_timestamp: float | None = None,
) -> protos.CheckpointState:
    """Returns the state to write in `directory`. `latest` is added to the `kept` prefixes unless it ends them.

    Prefixes are recorded relative to it if both are relative to the working directory, or if `relative` is set.
    """

    def recorded(prefix: StrPath) -> str:
        rebase = relative if os.path.isabs(prefix) else not os.path.isabs(directory)
        if not rebase:
            return os.fspath(prefix)
        # By way of the index, because relpath would drop the slash of a prefix such as "models/".
        return os.path.relpath(index_path(prefix), os.fspath(directory) or os.curdir).removesuffix(".index") or "./"

    state = protos.CheckpointState(
        model_checkpoint_path=recorded(latest),
        all_model_checkpoint_paths=map(recorded, kept),
        all_model_checkpoint_timestamps=timestamps,
        last_preserved_timestamp=last_preserved_timestamp,
    )
    if state.all_model_checkpoint_paths[-1:] != [state.model_checkpoint_path]:
        state.all_model_checkpoint_paths.append(state.model_checkpoint_path)
    if len(state.all_model_checkpoint_timestamps) not in (0, len(state.all_model_checkpoint_paths)):
        raise ValueError("There must be one timestamp for each checkpoint, or none")
    return state


def write_state(directory: StrPath, state: protos.CheckpointState, file_name: str = STATE_FILE) -> None:
    """Replaces a directory's state file atomically. Call it once the checkpoint's other files are in place."""
    write_message(os.path.join(directory, file_name), state, as_text=True)
