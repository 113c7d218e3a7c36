"""`tf.train.CheckpointManager`."""

from __future__ import annotations

import os
import time

from gpugraph.formats.checkpoint_state import make_state, write_state
from gpugraph.formats.checkpoints import delete_checkpoint
from gpugraph.formats.errors import FilePath
from gpugraph.framework.error_translation import translated_file_errors
from gpugraph.framework.tensor import TensorLike
from gpugraph.training.saving.checkpoint_files import get_checkpoint_state
from gpugraph.training.saving.object_checkpoint import Checkpoint, session_or_default


class CheckpointManager:
    """Saves a Checkpoint in a directory, and keeps the newest `max_to_keep` (all, if None), those of earlier runs too.

    One checkpoint for each `keep_checkpoint_every_n_hours` is spared for good.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        directory: FilePath,
        max_to_keep: int | None,
        keep_checkpoint_every_n_hours: float | None = None,
        checkpoint_name: str = "ckpt",
    ) -> None:
        if max_to_keep is not None and max_to_keep <= 0:
            raise ValueError(f"max_to_keep is {max_to_keep}. Give 1 or more, or None to keep every checkpoint.")
        self._checkpoint = checkpoint
        self._directory = os.fsdecode(directory)
        self._max_to_keep = max_to_keep
        self._spacing_hours = keep_checkpoint_every_n_hours
        self._prefix = os.path.join(self._directory, checkpoint_name)
        self._latest: str | None = None
        self._saved_at: dict[str, float] = {}  # oldest first
        now = time.time()
        self._last_preserved = now - 1
        if state := get_checkpoint_state(directory):
            self._latest = state.model_checkpoint_path
            self._last_preserved = min(state.last_preserved_timestamp, now)
            # A Saver's checkpoints have no times, and so are never deleted.
            for path, saved_at in zip(
                state.all_model_checkpoint_paths, state.all_model_checkpoint_timestamps, strict=False
            ):
                if min(saved_at, now) > self._last_preserved:
                    self._saved_at[path] = min(saved_at, now)

    @property
    def latest_checkpoint(self) -> str | None:
        """The prefix that was saved last, by any run."""
        return self._latest

    @property
    def checkpoints(self) -> list[str]:
        """The prefixes that may yet be deleted, oldest first."""
        return list(self._saved_at)

    @translated_file_errors()
    def save(self, checkpoint_number: TensorLike | int | None = None) -> str:
        """Save from the default Session, under a number that is by default the Checkpoint's count of saves."""
        session = session_or_default(None)
        count = self._checkpoint._count_save(session)
        if checkpoint_number is not None:
            count = int(
                session.run(checkpoint_number) if isinstance(checkpoint_number, TensorLike) else checkpoint_number
            )
        self._latest = prefix = self._checkpoint.write(f"{self._prefix}-{count}", session)
        self._saved_at.pop(prefix, None)
        self._saved_at[prefix] = time.time()
        unwanted = self._displaced()
        state = make_state(
            self._directory,
            prefix,
            self._saved_at,
            relative=True,
            timestamps=self._saved_at.values(),
            last_preserved_timestamp=self._last_preserved,
        )
        write_state(self._directory, state)
        for path in unwanted:  # only now that the state file no longer names them
            delete_checkpoint(path)
        return prefix

    def _displaced(self) -> list[str]:
        unwanted = []
        for path in list(self._saved_at)[: -self._max_to_keep] if self._max_to_keep else ():
            saved_at = self._saved_at.pop(path)
            if self._spacing_hours and saved_at - self._spacing_hours * 3600 >= self._last_preserved:
                self._last_preserved = saved_at
            else:
                unwanted.append(path)
        return unwanted
