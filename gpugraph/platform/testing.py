"""`tf.test`. It imports unittest and absl, so the public names refer to it lazily."""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import random
import re
import shutil
import sys
import tempfile
import threading
import unittest
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from absl.testing import absltest
from google.protobuf import text_format

from gpugraph.formats import protos
from gpugraph.framework.graph import Graph, get_default_graph, reset_default_graph
from gpugraph.ops.random.sampling import set_random_seed
from gpugraph.platform.assertions import ArrayAssertions
from gpugraph.platform.benchmarks import run_benchmarks
from gpugraph.platform.decorators import unchanged
from gpugraph.session.session import Session

_SEED = 87654321


class CheckedThread(threading.Thread):
    """A thread of a test. Its error fails the test when it is joined, and so does never joining it."""

    _error: Exception | None = None
    _was_joined = False

    def run(self) -> None:
        try:
            super().run()
        except Exception as error:
            self._error = error

    def join(self, timeout: float | None = None) -> None:
        self._was_joined = True
        super().join(timeout)
        if self._error is not None:
            raise AssertionError(f"A checked thread failed: {self._error}") from self._error

    def check_termination(self) -> None:
        """Fails unless the thread has been joined and has ended."""
        if not self._was_joined or self.is_alive():
            raise AssertionError("The test ended with a checked thread that it had not joined.")


class CapturedWrites:
    """What has been written to a stream."""

    def __init__(self, capture_location: str) -> None:
        self.capture_location = capture_location

    def contents(self) -> str:
        """The text so far."""
        return Path(self.capture_location).read_text(encoding="utf-8")


class TestCase(ArrayAssertions):
    """Each test starts with an empty default graph and fixed seeds."""

    # Python 3.12 dropped these spellings, which old tests use.
    assertEquals = unittest.TestCase.assertEqual
    assertNotEquals = unittest.TestCase.assertNotEqual
    assertAlmostEquals = unittest.TestCase.assertAlmostEqual
    assertItemsEqual = unittest.TestCase.assertCountEqual
    assertRaisesRegexp = unittest.TestCase.assertRaisesRegex
    assertRegexpMatches = unittest.TestCase.assertRegex

    def __init__(self, methodName: str = "runTest") -> None:
        super().__init__(methodName)
        self._sessions: dict[Graph, Session] = {}
        self._temp_dir: str | None = None

    def setUp(self) -> None:
        super().setUp()
        random.seed(_SEED)
        np.random.seed(_SEED)
        reset_default_graph()
        set_random_seed(_SEED)

    def get_temp_dir(self) -> str:
        """A directory of this test's own."""
        self._temp_dir = self._temp_dir or tempfile.mkdtemp(dir=get_temp_dir())
        return self._temp_dir

    def checkedThread(
        self, target: Callable[..., object], args: Sequence[Any] | None = None, kwargs: Mapping[str, Any] | None = None
    ) -> CheckedThread:
        """A thread, not yet started, whose error fails this test."""
        thread = CheckedThread(target=target, args=args or (), kwargs=kwargs, daemon=True)
        self.addCleanup(thread.check_termination)
        return thread

    @contextlib.contextmanager
    def captureWritesToStream(self, stream: IO[str]) -> Iterator[CapturedWrites]:
        """A block in which all that is written to the stream's file descriptor goes to a file instead."""
        descriptor, path = tempfile.mkstemp(dir=self.get_temp_dir())
        stream.flush()
        original = os.dup(stream.fileno())
        os.dup2(descriptor, stream.fileno())
        try:
            yield CapturedWrites(path)
        finally:
            stream.flush()
            os.dup2(original, stream.fileno())
            os.close(original)
            os.close(descriptor)

    @contextlib.contextmanager
    def session(
        self,
        graph: Graph | None = None,
        config: protos.ConfigProto | None = None,
        use_gpu: bool = False,
        force_gpu: bool = False,
    ) -> Iterator[Session]:
        """A new default Session for the block. Ops built in it go to the CPU, unless a GPU is asked for."""
        with _new_session(graph, config, force_gpu) as session, _as_default(session, use_gpu, force_gpu):
            yield session

    @contextlib.contextmanager
    def cached_session(
        self,
        graph: Graph | None = None,
        config: protos.ConfigProto | None = None,
        use_gpu: bool = False,
        force_gpu: bool = False,
    ) -> Iterator[Session]:
        """As `session`, but the Session stays open, and is used again, until the test ends."""
        session = self._own_session(graph or get_default_graph(), config, force_gpu)
        with _as_default(session, use_gpu, force_gpu):
            yield session

    def test_session(
        self,
        graph: Graph | None = None,
        config: protos.ConfigProto | None = None,
        use_gpu: bool = False,
        force_gpu: bool = False,
    ) -> contextlib.AbstractContextManager[Session]:
        """`session` if a graph is given, otherwise `cached_session`."""
        if self._testMethodName == "test_session":  # unittest takes this method for a test, by its name
            self.skipTest("Not a test.")
        return (self.cached_session if graph is None else self.session)(graph, config, use_gpu, force_gpu)

    def _own_session(self, graph: Graph, config: protos.ConfigProto | None = None, force_gpu: bool = False) -> Session:
        if graph not in self._sessions:
            self._sessions[graph] = _new_session(graph, config, force_gpu)
            self.addCleanup(lambda: self._sessions.pop(graph).close())
        return self._sessions[graph]


def _new_session(graph: Graph | None, config: protos.ConfigProto | None, force_gpu: bool) -> Session:
    return Session(graph=graph, config=config or protos.ConfigProto(allow_soft_placement=not force_gpu))


@contextlib.contextmanager
def _as_default(session: Session, use_gpu: bool, force_gpu: bool) -> Iterator[None]:
    device = "/device:GPU:0" if force_gpu else "" if use_gpu else "/device:CPU:0"
    with session.graph.as_default(), session.as_default(), session.graph.device(device):
        yield


@functools.cache
def get_temp_dir() -> str:
    """A directory that is removed when the process ends."""
    directory = tempfile.mkdtemp(prefix="gpugraph-test-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return directory


def main(argv: list[str] | None = None) -> None:
    """Runs the script's tests, and exits; or its benchmarks, if `--benchmarks=PATTERN` is given."""
    patterns = [each.partition("=")[2] for each in argv or sys.argv if re.match("--?benchmarks=", each)]
    if patterns:
        run_benchmarks(patterns[-1])
    else:
        absltest.main(argv=argv)


def test_src_dir_path(relative_path: str) -> str:
    """The path of a file in TensorFlow's source tree, under the directory that Bazel names in TEST_SRCDIR."""
    return os.path.join(os.environ["TEST_SRCDIR"], "org_tensorflow/tensorflow", relative_path)


def in_graph_mode(target: Any = None, *args: Any, **kwargs: Any) -> Any:
    """Stands for the decorators, with arguments or without, that choose a test's modes. It runs once, on a graph."""
    return target if callable(target) else unchanged


def assert_equal_graph_def(
    actual: protos.GraphDef,
    expected: protos.GraphDef,
    checkpoint_v2: bool = False,
    hash_table_shared_name: bool = False,
) -> None:
    """Raises AssertionError unless two graphs have the same nodes, in any order and whatever their versions.

    The options leave out the random parts of the names of checkpoints' temporary files, and of tables.
    """
    if not (isinstance(actual, protos.GraphDef) and isinstance(expected, protos.GraphDef)):
        raise TypeError(f"Expected two GraphDefs, not {type(actual).__name__} and {type(expected).__name__}.")
    patterns = [r"_temp_[0-9a-f]{32}"] * checkpoint_v2 + [r"hash_table_[0-9a-f-]{36}"] * hash_table_shared_name
    found, wanted = ({node.name: _comparable(node, patterns) for node in graph.node} for graph in (actual, expected))
    for name in wanted | found:
        if found.get(name) != wanted.get(name):
            raise AssertionError(
                f"The graphs differ at the node '{name}'.\nActual: {found.get(name)}\nExpected: {wanted.get(name)}"
            )


def _comparable(node: protos.NodeDef, random_parts: Sequence[str]) -> str:
    inputs = [each for each in node.input if each[0] != "^"] + sorted(each for each in node.input if each[0] == "^")
    attrs = {key: value for key, value in node.attr.items() if not key.startswith("_")}
    normalized = protos.NodeDef(op=node.op, device=node.device, input=inputs, attr=attrs)
    return re.sub("|".join(random_parts), "", text_format.MessageToString(normalized, as_one_line=True))
