"""The values of a layer's variables, outside the graph, and the means that a layer reports."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from gpugraph.formats import protos
from gpugraph.framework import dtypes, errors
from gpugraph.framework.defaults import SessionLike, get_default_session
from gpugraph.framework.graph import Graph, GraphLocal
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.networks.metrics.means import accumulator
from gpugraph.ops.array import shapes
from gpugraph.ops.math.arithmetic import div_no_nan
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.reductions import reduce_sum
from gpugraph.ops.state.assignments import assign_add
from gpugraph.session.session import Session
from gpugraph.variables.variable import Variable

KEPT_SESSION = GraphLocal[Session | None](lambda: None)


def session_of(graph: Graph) -> SessionLike:
    """The default Session if it runs `graph`, and otherwise one that is kept with the graph."""
    default = get_default_session()
    if default is not None and default.graph is graph:
        return default
    kept = KEPT_SESSION.get(graph) or Session(graph=graph, config=protos.ConfigProto(allow_soft_placement=True))
    KEPT_SESSION.set(graph, kept)
    return kept


def value_of(variable: Variable) -> np.ndarray:
    """A variable's value. As in Keras, one that has none is initialized first."""
    session = session_of(variable.graph)
    try:
        return session.run(variable)
    except errors.FailedPreconditionError:
        session.run(variable.initializer)
        return session.run(variable)


def load_values(variables: Sequence[Variable], values: Sequence[ArrayLike], owner: str) -> None:
    """Give each variable its value, if all of them fit."""
    if len(variables) != len(values):
        raise ValueError(f"Layer {owner} has {len(variables)} weights, but set_weights was given {len(values)}.")
    arrays = [np.asarray(value) for value in values]
    for variable, array in zip(variables, arrays, strict=True):
        if not variable.shape.is_compatible_with(array.shape):
            raise ValueError(f"The shape {array.shape} is not compatible with {variable.name}'s, {variable.shape}.")
    for variable, array in zip(variables, arrays, strict=True):
        variable.load(array, session_of(variable.graph))


class Mean:
    """A running mean, in local variables. Running `updates` takes in a batch."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.updates: list[Tensor] = []
        with name_scope(name):
            self.total = accumulator("total")
            self.count = accumulator("count")

    @property
    def variables(self) -> list[Variable]:
        return [self.total, self.count]

    def update_state(self, values: Operand) -> list[Tensor]:
        """Add the updates that count each element of `values`, and give them."""
        values = cast(values, dtypes.float32)
        size = cast(shapes.size(values), dtypes.float32)
        added = [assign_add(self.total, reduce_sum(values)), assign_add(self.count, size)]
        self.updates += added
        return added

    def result(self) -> Tensor:
        """The mean so far, or 0."""
        return div_no_nan(self.total, self.count)

    def reset_states(self) -> None:
        """Forget what was counted."""
        load_values(self.variables, [0, 0], self.name)
