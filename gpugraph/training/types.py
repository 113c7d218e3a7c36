"""What optimizers, savers and monitored sessions accept. The aliases are strings, so importing them costs nothing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

if TYPE_CHECKING:
    from gpugraph.framework.operation import Operation
    from gpugraph.framework.tensor import TensorLike
    from gpugraph.framework.types import Gradient, Operand, OpLike
    from gpugraph.ops.state.lookup import MutableHashTable
    from gpugraph.training.saving.saveable_object import SaveableObject
    from gpugraph.variables.partitioned import PartitionedVariable
    from gpugraph.variables.variable import Variable

# A learning rate or the like, or a function that gives it.
Hyperparameter: TypeAlias = "Operand | Callable[[], Operand]"
GradsAndVars: TypeAlias = "list[tuple[Gradient | None, Variable]]"
# An op that changes state, or its output.
Update: TypeAlias = "Operation | TensorLike"
# What is run for its effect, such as an initializer.
Runnable: TypeAlias = "OpLike | Sequence[Runnable]"
# Variables to train, in lists or dicts.
NestedVariables: TypeAlias = "TensorLike | Mapping[str, NestedVariables] | Iterable[NestedVariables]"
# What a checkpoint keeps under one key: a variable, its parts, or a table.
Savable: TypeAlias = "TensorLike | PartitionedVariable | MutableHashTable | SaveableObject | Sequence[TensorLike]"
# A Saver's variables, by their checkpoint keys or under their own names.
VarList: TypeAlias = "Mapping[str, Savable] | Iterable[Savable]"


class SessionLike(Protocol):
    """A Session, or a wrapper of one such as a MonitoredSession."""

    def run(self, fetches: Any) -> Any: ...
