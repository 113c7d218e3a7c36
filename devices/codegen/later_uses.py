"""How far a statement may move down a trace, for the passes that visit statements from last to first."""

from __future__ import annotations

from .views import Buffer


class LaterUses:
    """The first position at which each buffer is read, and written, among the statements visited so far."""

    def __init__(self, end: int) -> None:
        self.next_read: dict[Buffer, int] = {}
        self._next_write: dict[Buffer, int] = {}
        self._end = end

    def limit(self, reads: set[Buffer], writes: set[Buffer]) -> int:
        """The first position that must stay after an earlier statement with these uses; the end if there is none."""
        positions = [self._next_write.get(each, self._end) for each in reads | writes]
        return min(positions + [self.next_read.get(each, self._end) for each in writes])

    def note(self, position: int, reads: set[Buffer], writes: set[Buffer]) -> None:
        """Take in a statement, at the position where it ends up."""
        for following, buffers in ((self.next_read, reads), (self._next_write, writes)):
            for buffer in buffers:
                following[buffer] = min(position, following.get(buffer, self._end))
