"""`tf_stack`: Python stacks, with blocks in which some frames are hidden or shown as other lines."""

from __future__ import annotations

import linecache
import sys
import threading
import traceback
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple, Self

TB_FILENAME, TB_LINENO, TB_FUNCNAME, TB_CODEDICT = range(4)


class StackFrame(NamedTuple):
    """One call. Its source line is read only by `convert_stack`."""

    filename: str
    lineno: int
    name: str
    globals: dict[str, Any]
    func_start_lineno: int


class _OpenBlocks(threading.local):
    def __init__(self) -> None:
        self.transforms: list[StackTraceTransform] = []


_open = _OpenBlocks()


class StackTraceTransform:
    """A block in which `extract_stack` is changed, on this thread. `parent` is the enclosing block of the same kind."""

    parent: Any = None

    def __enter__(self) -> Self:
        self.reset()
        self.parent = _innermost(StackTraceMapper if isinstance(self, StackTraceMapper) else StackTraceFilter)
        _open.transforms.append(self)
        return self

    def __exit__(self, *error: object) -> None:
        _open.transforms.remove(self)

    def reset(self) -> None:
        """Called as the block is entered, for subclasses that keep a cache."""


class StackTraceMapper(StackTraceTransform):
    """Shows some lines as others."""

    def get_effective_source_map(self) -> Mapping[tuple[str, int], tuple[str, int, str]]:
        """For a file and line, the file, line and function to show."""
        raise NotImplementedError(f"{type(self).__name__} must define get_effective_source_map.")


class StackTraceFilter(StackTraceTransform):
    """Hides the frames of some files."""

    def get_filtered_filenames(self) -> Collection[str]:
        """The files to hide."""
        raise NotImplementedError(f"{type(self).__name__} must define get_filtered_filenames.")


class CurrentModuleFilter(StackTraceFilter):
    """Hides the frames of the file that makes it, beside those that the enclosing filter hides."""

    def __init__(self) -> None:
        self._filename = sys._getframe(1).f_code.co_filename

    def get_filtered_filenames(self) -> Collection[str]:
        return {self._filename, *(self.parent.get_filtered_filenames() if self.parent else ())}


def _innermost(kind: type) -> Any:
    return next((each for each in reversed(_open.transforms) if isinstance(each, kind)), None)


def extract_stack(limit: int | None = -1) -> list[StackFrame]:
    """The last `limit` calls, or all, outermost first. The caller's own frame is never hidden."""
    mapper, hider = _innermost(StackTraceMapper), _innermost(StackTraceFilter)
    shown_as = mapper.get_effective_source_map() if mapper else {}
    hidden = hider.get_filtered_filenames() if hider else ()
    frames: list[StackFrame] = []
    for frame, line in traceback.walk_stack(sys._getframe(1)):
        code = frame.f_code
        filename, line, name = shown_as.get((code.co_filename, line), (code.co_filename, line, code.co_name))
        if len(frames) != limit and not (frames and filename in hidden):
            frames.append(StackFrame(filename, line, name, frame.f_globals, code.co_firstlineno))
    return frames[::-1]


def convert_stack(stack: Iterable[StackFrame], include_func_start_lineno: bool = False) -> tuple[tuple[Any, ...], ...]:
    """For each frame its file, line number, function and source line, as `traceback` gives them."""

    def converted(frame: StackFrame) -> tuple[Any, ...]:
        text = linecache.getline(frame.filename, frame.lineno, frame.globals).strip()
        return (*frame[:3], text, *([frame.func_start_lineno] if include_func_start_lineno else []))

    return tuple(map(converted, stack))
