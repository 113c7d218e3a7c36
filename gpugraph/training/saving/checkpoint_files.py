"""Finds checkpoints on disk, and keeps the `checkpoint` file that lists them. Paths are never glob patterns."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator

from gpugraph.formats import checkpoints, protos
from gpugraph.formats.checkpoint_state import STATE_FILE, make_state, read_state, write_state
from gpugraph.formats.errors import FilePath
from gpugraph.framework.error_translation import translated_file_errors

_POLL_SECONDS = 1.0

_log = logging.getLogger("tensorflow")


@translated_file_errors()
def get_checkpoint_state(checkpoint_dir: FilePath, latest_filename: str | None = None) -> protos.CheckpointState | None:
    """A directory's CheckpointState, or None if it has none. A damaged one is a DataLossError."""
    try:
        return read_state(os.fsdecode(checkpoint_dir), latest_filename or STATE_FILE)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return None


def latest_checkpoint(checkpoint_dir: FilePath, latest_filename: str | None = None) -> str | None:
    """The prefix of the checkpoint that was last saved in a directory, or None."""
    state = get_checkpoint_state(checkpoint_dir, latest_filename)
    if state is None:
        return None
    if checkpoints.checkpoint_exists(state.model_checkpoint_path):
        return state.model_checkpoint_path
    _log.error("The latest checkpoint of %s, %s, does not exist.", checkpoint_dir, state.model_checkpoint_path)
    return None


def generate_checkpoint_state_proto(
    save_dir: FilePath,
    model_checkpoint_path: FilePath,
    all_model_checkpoint_paths: Iterable[FilePath] | None = None,
    all_model_checkpoint_timestamps: Iterable[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> protos.CheckpointState:
    """The CheckpointState for a directory in which `model_checkpoint_path` is the latest checkpoint."""
    return make_state(
        os.fsdecode(save_dir),
        os.fsdecode(model_checkpoint_path),
        [os.fsdecode(path) for path in all_model_checkpoint_paths or ()],
        timestamps=all_model_checkpoint_timestamps or (),
        last_preserved_timestamp=last_preserved_timestamp,
    )


@translated_file_errors()
def update_checkpoint_state(
    save_dir: FilePath,
    model_checkpoint_path: FilePath,
    all_model_checkpoint_paths: Iterable[FilePath] | None = None,
    latest_filename: str | None = None,
    all_model_checkpoint_timestamps: Iterable[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> None:
    """Replace a directory's state file."""
    state = generate_checkpoint_state_proto(
        save_dir,
        model_checkpoint_path,
        all_model_checkpoint_paths,
        all_model_checkpoint_timestamps,
        last_preserved_timestamp,
    )
    write_state(os.fsdecode(save_dir), state, latest_filename or STATE_FILE)


def checkpoint_exists(checkpoint_prefix: FilePath) -> bool:
    """Whether a prefix names a V1 or V2 checkpoint. As in TF, any file passes for a V1 checkpoint."""
    return os.path.isfile(checkpoint_prefix) or checkpoints.checkpoint_exists(os.fsdecode(checkpoint_prefix))


def get_checkpoint_mtimes(checkpoint_prefixes: Iterable[FilePath]) -> list[float]:
    """When each of the checkpoints that exist was written."""
    existing = filter(checkpoints.checkpoint_exists, map(os.fsdecode, checkpoint_prefixes))
    return [os.path.getmtime(checkpoints.checkpoint_files(prefix)[0]) for prefix in existing]


@translated_file_errors()
def remove_checkpoint(
    checkpoint_prefix: FilePath, checkpoint_format_version: int = 2, meta_graph_suffix: str = "meta"
) -> None:
    """Delete a checkpoint and its meta graph. The files themselves show which version it is."""
    checkpoints.delete_checkpoint(os.fsdecode(checkpoint_prefix), meta_graph_suffix)


def checkpoints_iterator(
    checkpoint_dir: FilePath,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Iterator[str]:
    """Each new checkpoint of a directory. It ends after `timeout` seconds with none, unless `timeout_fn()` is false."""
    last = None
    waiting_since = time.monotonic()
    while True:
        latest = latest_checkpoint(checkpoint_dir)
        now = time.monotonic()
        if latest is not None and latest != last:
            last = latest
            yield latest
            time.sleep(max(0, now + min_interval_secs - time.monotonic()))
            waiting_since = time.monotonic()
        elif timeout is None or now + _POLL_SECONDS <= waiting_since + timeout:
            time.sleep(_POLL_SECONDS)
        elif timeout_fn is None or timeout_fn():
            return
        else:
            waiting_since = now
