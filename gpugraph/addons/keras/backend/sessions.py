"""The Session that Keras keeps, the values of variables in it, and functions that run in it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gpugraph.formats import protos
from gpugraph.framework import nest
from gpugraph.framework.defaults import get_default_session
from gpugraph.framework.graph import graph_of, reset_default_graph
from gpugraph.framework.scopes import control_dependencies, init_scope
from gpugraph.framework.sparse_tensor import SparseTensor, SparseTensorValue
from gpugraph.framework.tensor import TensorLike
from gpugraph.framework.types import FeedDict, Operand
from gpugraph.networks.layers import state
from gpugraph.networks.layers.context import NEW_VARIABLES, SETTINGS
from gpugraph.ops.array.core import group
from gpugraph.ops.sparse.structure import sparse_tensor_to_dense
from gpugraph.ops.state.assignments import assign, is_variable_initialized
from gpugraph.session.session import Session
from gpugraph.variables.variable import Variable

if TYPE_CHECKING:
    import scipy.sparse

    from gpugraph.networks.types import Nested
    from gpugraph.training.types import Update


def get_session(op_input_list: Iterable[object] = ()) -> Session:
    """The default Session, or else the one kept for the graph. It initializes the new variables of Keras's."""
    inputs = list(op_input_list)
    session: Any = state.session_of(graph_of(inputs)) if inputs else get_default_session()
    session = session or state.session_of(graph_of(None))
    pending = NEW_VARIABLES.get(session.graph)
    if pending and SETTINGS.initializes_variables:
        variables = list(pending)
        with session.graph.as_default(), init_scope():
            have_values = session.run([is_variable_initialized(each) for each in variables])
        session.run([each.initializer for each, has_value in zip(variables, have_values, strict=True) if not has_value])
        del pending[: len(variables)]
    return session


def set_session(session: Session) -> None:
    """Keep this Session for its graph."""
    state.KEPT_SESSION.set(session.graph, session)


def clear_session() -> None:
    """Begin a new default graph, which has its own Session, names and learning phase."""
    reset_default_graph()


def manual_variable_initialization(value: bool) -> None:
    """Whether `get_session` leaves it to the program to initialize variables."""
    SETTINGS.initializes_variables = not value


def get_value(x: Any) -> Any:
    """The value of a variable, or of a tensor that needs no feeds. Anything else is its own value."""
    return batch_get_value([x])[0] if isinstance(x, TensorLike | SparseTensor) else x


def eval_(x: Operand | SparseTensor) -> Any:
    """`get_value`, with the zeros of a SparseTensor filled in."""
    return get_value(sparse_tensor_to_dense(x) if isinstance(x, SparseTensor) else x)


def batch_get_value(tensors: Sequence[TensorLike | SparseTensor]) -> list[Any]:
    """The values of several variables, from one run."""
    return get_session(tensors).run(list(tensors)) if tensors else []


def set_value(x: Variable, value: ArrayLike) -> None:
    """Give a variable a value."""
    batch_set_value([(x, value)])


def batch_set_value(tuples: Iterable[tuple[Variable, ArrayLike]]) -> None:
    """Give each variable its value, if all of them fit."""
    pairs = list(tuples)
    variables = [variable for variable, _ in pairs]
    if variables:
        get_session(variables)
        state.load_values(variables, [np.asarray(value, each.dtype.as_numpy_dtype) for each, value in pairs], "given")


class Function:
    """Computes `outputs` from values for `inputs`, and runs the updates in the same step.

    `feed_dict`, `fetches`, `run_options` and `run_metadata` go with each run, and may be changed between runs. Each
    function in `fetch_callbacks` is called with the value of its fetch.
    """

    def __init__(
        self,
        inputs: Nested,
        outputs: Any,
        updates: Sequence[Update | tuple[Variable, Operand]] | None = None,
        name: str | None = None,
        feed_dict: FeedDict | None = None,
        fetches: Any = (),
        options: protos.RunOptions | None = None,
        run_metadata: protos.RunMetadata | None = None,
    ) -> None:
        if not isinstance(updates, list | tuple | None):
            raise TypeError(f"`updates` must be a list of ops or of (variable, value) pairs, not {updates!r}.")
        self.inputs = nest.flatten(inputs)
        self.outputs = nest.flatten(outputs)
        self.name = name
        self.feed_dict = feed_dict
        self.fetches = nest.flatten(fetches)
        self.fetch_callbacks: Mapping[Update, Callable[..., object]] = {}
        self.run_options = options
        self.run_metadata = run_metadata
        self._structure = outputs
        with graph_of(self.outputs).as_default(), control_dependencies(self.outputs[:1]):
            self.updates_op = group(*(assign(*each) if isinstance(each, tuple) else each for each in updates or ()))

    def __call__(self, inputs: Any) -> Any:
        values = list(inputs) if isinstance(inputs, list | tuple) else nest.flatten(inputs)
        if len(values) != len(self.inputs):
            values = nest.flatten(inputs)
        # Standalone Keras adds a learning phase that is not always among the inputs.
        feeds = {key: value for key, value in zip(self.inputs, values, strict=False) if value is not None}
        session = get_session([self.updates_op])
        symbolic = {key: value for key, value in feeds.items() if isinstance(value, TensorLike | SparseTensor)}
        if symbolic:
            feeds |= zip(symbolic, session.run(list(symbolic.values()), self.feed_dict), strict=True)
        feeds = {key: _fed(value) for key, value in feeds.items()} | dict(self.feed_dict or {})
        fetches = [self.outputs, self.fetches, self.updates_op]
        outputs, fetched, _ = session.run(fetches, feeds, self.run_options, self.run_metadata)
        for fetch, value in zip(self.fetches, fetched, strict=True):
            if fetch in self.fetch_callbacks:
                self.fetch_callbacks[fetch](value)
        return nest.pack_sequence_as(self._structure, outputs)


def sparse_value(matrix: scipy.sparse.spmatrix) -> SparseTensorValue:
    """One of SciPy's sparse matrices in TensorFlow's form."""
    entries = matrix.tocoo()
    return SparseTensorValue(np.stack([entries.row, entries.col], 1).astype(np.int64), entries.data, entries.shape)


def _fed(value: object) -> object:
    return sparse_value(value) if hasattr(value, "tocoo") else value


def function(
    inputs: Nested,
    outputs: Any,
    updates: Sequence[Update | tuple[Variable, Operand]] | None = None,
    name: str | None = None,
    **kwargs: Any,
) -> Function:
    """A function from a list of arrays to the values of `outputs`. `kwargs` are those of `Session.run`."""
    if unknown := kwargs.keys() - {"feed_dict", "fetches", "options", "run_metadata"}:
        raise ValueError(f"Session.run has no argument {', '.join(sorted(unknown))}, so a function cannot pass it on.")
    return Function(inputs, outputs, updates, name, **kwargs)
