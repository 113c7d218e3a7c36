"""Sums of picked rows, as in a sparse product or a segment sum of a gather, without the array of all the picks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ...codegen.trace import LibraryCall, Map, Statement, Trace
from ...codegen.views import Buffer, Role, View

ROW_SUMS = ("add_rows", "add_weighted_rows")
# The functions in c/rows.c.
ROW_CALLS = (
    "take",
    "scatter_add",
    "scatter_set",
    "scatter_distinct",
    "first_occurrences",
    "cumsum",
    "update_rows",
    *ROW_SUMS,
)

_Uses = Mapping[Buffer, Sequence[int]]  # the statements that read or write each buffer


def fuse_row_sums(trace: Trace) -> Trace:
    """Turn a `scatter_add` of rows from a `take`, each perhaps times a weight, into one call.

    `add_rows` and `add_weighted_rows` update [rows, inner] in place, from the int64 [picks] of the scatter, the
    [1, rows, inner] and int64 [picks] of the take, and weights [picks] of any stride. They round and add as before.
    """
    statements = list(trace.statements)
    scatters = [at for at, each in enumerate(statements) if _is_call(each, "scatter_add")]
    if not scatters:
        return trace
    uses: dict[Buffer, list[int]] = defaultdict(list)
    for at, statement in enumerate(statements):
        for view in statement.reads + statement.writes:
            uses[view.buffer].append(at)
    absorbed: set[int] = set()
    for at in scatters:
        if found := _fused(trace.statements, uses, at):
            statements[at], sources = found
            absorbed.update(sources)
    return trace.with_statements(each for at, each in enumerate(statements) if at not in absorbed)


def _fused(statements: Sequence[Statement], uses: _Uses, at: int) -> tuple[LibraryCall, list[int]] | None:
    """The call that replaces the scatter at `at`, and the places of the statements that it takes in."""
    scatter = statements[at]
    assert isinstance(scatter, LibraryCall)
    rows, updates = scatter.reads
    first = _sole_writer(statements, uses, updates)
    if first is None or updates.dtype.kind != "f":
        return None
    absorbed = [first]
    weights: tuple[View, ...] = ()
    if factors := _weighted_rows(statements[first], updates):
        first = _sole_writer(statements, uses, factors[1])
        if first is None:
            return None
        absorbed.append(first)
        weights = factors[:1]
    take = statements[first]
    if not _is_call(take, "take") or take.writes[0].shape != (1, *updates.shape):
        return None
    # These are now read at the scatter, and while it runs.
    postponed = [(view, first) for view in take.reads] + [(view, absorbed[0]) for view in weights]
    for view, since in postponed:
        if any(written.buffer is view.buffer for each in statements[since : at + 1] for written in each.writes):
            return None
    name = "add_weighted_rows" if weights else "add_rows"
    return scatter._replace(name=name, reads=(rows, *take.reads, *weights)), absorbed


def _is_call(statement: Statement, name: str) -> bool:
    return isinstance(statement, LibraryCall) and statement.name == name


def _sole_writer(statements: Sequence[Statement], uses: _Uses, view: View) -> int | None:
    """The statement that fills the temporary that `view` reads whole, if nothing else uses it."""
    if view.buffer.role is not Role.TEMPORARY or not view.is_whole or len(uses[view.buffer]) != 2:
        return None
    at = uses[view.buffer][0]
    return at if any(each.buffer is view.buffer and each.is_whole for each in statements[at].writes) else None


def _weighted_rows(statement: Statement, product: View) -> tuple[View, View] | None:
    """The weights and the rows, if `statement` makes the matrix `product` by scaling each row of another."""
    if not isinstance(statement, Map) or statement.op != "multiply":
        return None
    for weights, rows in (statement.sources, statement.sources[::-1]):
        matrix = weights.reshaped(product.shape)
        if matrix and matrix.strides[1] == 0 and weights.dtype == rows.dtype == product.dtype:
            return matrix.indexed((slice(None), 0)), rows
    return None
