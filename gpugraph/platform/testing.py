"""`tf.test`. It imports unittest and absl, so the public names refer to it lazily."""

from __future__ import annotations

import atexit
import contextlib
import functools
import random
import shutil
import tempfile
import unittest
from collections.abc import Iterator

import numpy as np
from absl.testing import absltest

from gpugraph.formats import protos
from gpugraph.framework.graph import Graph, get_default_graph, reset_default_graph
from gpugraph.ops.random.sampling import set_random_seed
from gpugraph.platform.assertions import ArrayAssertions
from gpugraph.session.session import Session

_SEED = 87654321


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
    """Runs the script's tests, and exits."""
    absltest.main(argv=argv)
