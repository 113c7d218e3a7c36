"""Event files: writing and reading them."""

from __future__ import annotations

import itertools
import os
import platform
import threading
import time
from collections.abc import Iterator
from typing import Any, ClassVar, Self, SupportsInt

from gpugraph.formats import protos
from gpugraph.formats.errors import StrPath
from gpugraph.formats.messages import parse_binary, write_message
from gpugraph.formats.records import RecordWriter, read_records
from gpugraph.framework.defaults import SessionLike
from gpugraph.framework.error_translation import translated_file_errors
from gpugraph.framework.graph import Graph, get_default_graph
from gpugraph.framework.graph_io.meta_graph import bare_meta_graph


class FileWriter:
    """Writes events for TensorBoard to a new file in `logdir`, starting with `graph` if it is given.

    Each event is in the file when its call returns, which meets any `max_queue` and `flush_secs`: a program that is
    killed, or never calls `close`, loses none. Threads may share a writer. It has no use for a `session`.
    """

    def __init__(
        self,
        logdir: StrPath,
        graph: Graph | protos.GraphDef | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        graph_def: protos.GraphDef | None = None,
        filename_suffix: str | None = None,
        session: SessionLike | None = None,
    ) -> None:
        self._logdir = os.fsdecode(logdir)
        self._suffix = filename_suffix or ""
        self._records: RecordWriter | None = None
        self._lock = threading.RLock()
        self._run_tags: set[str] = set()
        self._value_tags: set[str] = set()
        given = None if graph is None and graph_def is None else as_graph_def(graph, graph_def)
        self.reopen()
        if given is not None:
            self.add_graph(given)
            self.add_meta_graph(bare_meta_graph(given))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def get_logdir(self) -> str:
        """The directory that the file is in."""
        return self._logdir

    def add_summary(self, summary: protos.Summary | bytes, global_step: SupportsInt | None = None) -> None:
        """Add a Summary, or the bytes that running a summary op gave."""
        if not (isinstance(summary, bytes) or hasattr(summary, "SerializeToString")):
            raise TypeError(f"Expected a Summary, or what Session.run gives for a summary op, not {summary!r}.")
        content = summary if isinstance(summary, bytes) else summary.SerializeToString()
        parsed = protos.Summary.FromString(content)
        for value in parsed.value:  # TensorBoard takes a tag's metadata from its first value
            if value.tag in self._value_tags:
                value.ClearField("metadata")
            self._value_tags.add(value.tag)
        self._add(global_step, summary=parsed)

    def add_graph(
        self,
        graph: Graph | protos.GraphDef,
        global_step: SupportsInt | None = None,
        graph_def: protos.GraphDef | None = None,
    ) -> None:
        """Add a Graph or a GraphDef."""
        self._add(global_step, graph_def=as_graph_def(graph, graph_def).SerializeToString())

    def add_meta_graph(self, meta_graph_def: protos.MetaGraphDef, global_step: SupportsInt | None = None) -> None:
        """Add a MetaGraphDef."""
        if not isinstance(meta_graph_def, protos.MetaGraphDef):
            raise TypeError(f"add_meta_graph takes a MetaGraphDef, not a {type(meta_graph_def)}")
        self._add(global_step, meta_graph_def=meta_graph_def.SerializeToString())

    def add_run_metadata(
        self, run_metadata: protos.RunMetadata, tag: str, global_step: SupportsInt | None = None
    ) -> None:
        """Add the RunMetadata of one run, under a tag of its own."""
        if tag in self._run_tags:
            raise ValueError(f"This writer already has run metadata tagged {tag!r}. Give each run its own tag.")
        self._run_tags.add(tag)
        self._add(global_step, tagged_run_metadata={"tag": tag, "run_metadata": run_metadata.SerializeToString()})

    def add_session_log(self, session_log: protos.SessionLog, global_step: SupportsInt | None = None) -> None:
        """Add a SessionLog. After a START, TensorBoard drops what an earlier run wrote for later steps."""
        self._add(global_step, session_log=session_log)

    @translated_file_errors()
    def add_event(self, event: protos.Event) -> None:
        """Add an Event as it is. A closed writer starts a new file for it."""
        with self._lock:
            records = self._records or self._open()
            records.write(event.SerializeToString())
            records.flush()

    def flush(self) -> None:
        """Wait for the events that other threads are adding."""
        with self._lock:
            pass

    @translated_file_errors()
    def close(self) -> None:
        """Close the file."""
        with self._lock:
            records = self._records
            self._records = None
            if records:
                records.close()

    @translated_file_errors()
    def reopen(self) -> None:
        """Start a new file, if the writer is closed."""
        with self._lock:
            if not self._records:
                self._open()

    def _add(self, step: SupportsInt | None, **content: Any) -> None:
        self.add_event(protos.Event(wall_time=time.time(), step=None if step is None else int(step), **content))

    def _open(self) -> RecordWriter:
        os.makedirs(self._logdir or os.curdir, exist_ok=True)
        # TensorBoard reads the files in the order of their names. Two that start in one second must not share one.
        for second in itertools.count(int(time.time())):
            path = os.path.join(self._logdir, f"events.out.tfevents.{second}.{platform.node()}{self._suffix}")
            try:
                open(path, "xb").close()
                break
            except FileExistsError:
                continue
        self._records = RecordWriter(path)
        self._add(None, file_version="brain.Event:2")
        return self._records


def as_graph_def(graph: Graph | protos.GraphDef | None, graph_def: protos.GraphDef | None) -> protos.GraphDef:
    """The GraphDef of whichever is given. That of a Graph has the shapes of its tensors."""
    if graph is not None and graph_def is not None:
        raise ValueError("Give `graph` or `graph_def`, not both.")
    given = graph_def if graph is None else graph
    if not isinstance(given, Graph | protos.GraphDef):
        raise TypeError(f"Cannot write {given!r} as a graph. Give a Graph or a GraphDef.")
    return given.as_graph_def(add_shapes=True) if isinstance(given, Graph) else given


class FileWriterCache:
    """One shared FileWriter for each directory."""

    _writers: ClassVar[dict[str, FileWriter]] = {}
    _lock = threading.Lock()
    _kind: ClassVar[type[FileWriter]] = FileWriter

    @classmethod
    def get(cls, logdir: StrPath) -> FileWriter:
        """The directory's writer. A new one starts with the default graph."""
        directory = os.fsdecode(logdir)
        with cls._lock:
            if directory not in cls._writers:
                cls._writers[directory] = cls._kind(directory, get_default_graph())
            return cls._writers[directory]

    @classmethod
    def clear(cls) -> None:
        """Close and forget the writers."""
        with cls._lock:
            while cls._writers:
                cls._writers.popitem()[1].close()


def summary_iterator(path: StrPath) -> Iterator[protos.Event]:
    """The Events in an event file."""
    with translated_file_errors():
        for record in read_records(path):
            yield parse_binary(path, record, protos.Event)


@translated_file_errors()
def visualize_embeddings(summary_writer: FileWriter, config: protos.ProjectorConfig) -> None:
    """Write a ProjectorConfig where TensorBoard's embedding projector looks for it."""
    write_message(os.path.join(summary_writer.get_logdir(), "projector_config.pbtxt"), config, as_text=True)
