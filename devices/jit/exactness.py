"""Which statements give the interpreter's bits. If only those are compiled, no result depends on when that happens."""

from __future__ import annotations

from collections.abc import Iterable

from ..codegen.expressions import COSTLY, REDUCTIONS
from ..codegen.recorder import Untraceable
from ..codegen.trace import LibraryCall, Map, Statement

_MOVES = frozenset({"take", "scatter_set", "scatter_distinct"})


def require_exact(statements: Iterable[Statement]) -> None:
    """Raise Untraceable if some floats would be added in another order than NumPy's, or come from another libm."""
    for statement in statements:
        if isinstance(statement, Map):
            is_exact = statement.op not in COSTLY and statement.op not in REDUCTIONS
        else:
            is_exact = isinstance(statement, LibraryCall) and statement.name in _MOVES
        if not is_exact and any(view.dtype.kind not in "biu" for view in statement.writes):
            raise Untraceable("compiled code would round differently, in a function that threads may share")
