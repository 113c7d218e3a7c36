"""`tf.contrib.testing.FakeSummaryWriter`, for the tests of hooks."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, SupportsInt
from unittest import TestCase

from gpugraph.formats import protos
from gpugraph.formats.errors import StrPath
from gpugraph.framework.graph import Graph
from gpugraph.summaries.events import FileWriter, FileWriterCache


class FakeSummaryWriter(FileWriter):
    """Remembers what it is given, and writes no file. `summaries` has a list of Summaries for each step."""

    def __init__(self, logdir: StrPath, graph: Graph | None = None) -> None:
        super().__init__(logdir)
        self.summaries: dict[int, list[protos.Summary]] = {}
        self._graph = graph
        self._graphs: list[Graph | protos.GraphDef] = []
        self._meta_graphs: list[protos.MetaGraphDef] = []
        self._session_logs: list[protos.SessionLog] = []

    @classmethod
    def install(cls) -> None:
        """Make FileWriterCache, and so the hooks, use fakes."""
        FileWriterCache._kind = cls

    @classmethod
    def uninstall(cls) -> None:
        """Undo `install`."""
        FileWriterCache._kind = FileWriter

    def reopen(self) -> None:
        pass

    def add_graph(self, graph: Any, global_step: SupportsInt | None = None, graph_def: Any = None) -> None:
        self._graphs.append(graph)

    def add_event(self, event: protos.Event) -> None:
        if event.HasField("summary"):
            self.summaries.setdefault(event.step, []).append(event.summary)
        elif event.HasField("session_log"):
            self._session_logs.append(event.session_log)
        elif event.HasField("meta_graph_def"):
            self._meta_graphs.append(protos.MetaGraphDef.FromString(event.meta_graph_def))

    def assert_summaries(
        self,
        test_case: TestCase,
        expected_logdir: StrPath | None = None,
        expected_graph: Graph | None = None,
        expected_summaries: Mapping[int, Mapping[str, float]] | None = None,
        expected_added_graphs: Sequence[Any] | None = None,
        expected_added_meta_graphs: Sequence[protos.MetaGraphDef] | None = None,
        expected_session_logs: Sequence[protos.SessionLog] | None = None,
    ) -> None:
        """Check whichever are given. `expected_summaries` has the scalars of some steps, but for the steps' rate."""
        pairs: list[tuple[object, object]] = [
            (expected_logdir and os.fsdecode(expected_logdir), self.get_logdir()),
            (expected_graph, self._graph),
            (expected_added_graphs, self._graphs),
            (expected_added_meta_graphs, self._meta_graphs),
            (expected_session_logs, self._session_logs),
        ]
        for step, scalars in (expected_summaries or {}).items():
            test_case.assertIn(step, self.summaries)
            values = (value for summary in self.summaries[step] for value in summary.value)
            pairs.append((scalars, {each.tag: each.simple_value for each in values if each.tag != "global_step/sec"}))
        for expected, actual in pairs:
            if expected is not None:
                test_case.assertEqual(expected, actual)
