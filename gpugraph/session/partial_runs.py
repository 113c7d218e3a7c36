"""One step that is fed and fetched over several calls.

Each call is a run of its own. It also fetches the tensors that later calls will need, which those then feed.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from gpugraph.framework import dtypes, errors
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import Tensor

Element = Tensor | Operation
_REPEATABLE = ("Assert", "ReadVariableOp", "Stack", "TensorArray", "VariableShape")


class PartialRun:
    """What is left to feed and to fetch, and the values so far."""

    def __init__(self, fetches: Iterable[Element], feeds: Iterable[Tensor]) -> None:
        self._declared = frozenset(fetches)
        self._fetches = set(self._declared)
        self._feeds = frozenset(feeds)
        self._known: dict[Tensor, Any] = {}
        self._done: set[Operation] = set()

    @property
    def is_complete(self) -> bool:
        return not self._fetches and self._feeds <= self._known.keys()

    def advance(
        self, fetches: Sequence[Element], feeds: Mapping[Tensor, Any], run: Callable[[list[Element], Any], list[Any]]
    ) -> list[Any]:
        """The values of `fetches`. No op with an effect or a random result runs twice in the step."""
        self._check(fetches, feeds)
        known = {**self._known, **feeds}
        asked = fetches
        fetches = [*asked, *self._ready_targets(known)]
        ops = self._needed(fetches, known)
        for op in ops:
            _check_runnable(op, self._feeds - known.keys(), op in self._done)
        remaining = self._fetches.difference(fetches)
        later = [tensor for op in self._needed(remaining, known) - ops for tensor in op.inputs]
        later += [each for each in remaining if isinstance(each, Tensor)]
        kept = list(dict.fromkeys(each for each in later if each.op in ops and each not in known and _can_keep(each)))
        # An op that has run already, as a prerequisite of another, has nothing left to do.
        wanted = list(dict.fromkeys(each for each in fetches if each not in self._done))
        values = dict(zip(wanted + kept, run(wanted + kept, known) if wanted else (), strict=True))
        self._known = known | {tensor: copy.copy(values[tensor]) for tensor in kept}
        self._done |= ops
        self._fetches = remaining
        return [values.get(each) for each in asked]

    def _ready_targets(self, known: Mapping[Tensor, Any]) -> list[Operation]:
        """The operations among the fetches that have all their feeds. As in TF, they run without being asked for."""
        unfed = self._feeds - known.keys()
        targets = [each for each in self._fetches if isinstance(each, Operation)]
        return [each for each in targets if all(unfed.isdisjoint(op.inputs) for op in self._needed([each], known))]

    def _check(self, fetches: Sequence[Element], feeds: Iterable[Tensor]) -> None:
        for tensor in feeds:
            if tensor not in self._feeds:
                raise errors.InvalidArgumentError(
                    None, None, f"Feed {tensor.name} was not specified in partial_run_setup."
                )
            if tensor in self._known:
                raise errors.InvalidArgumentError(None, None, f"The feed {tensor.name} has already been fed.")
        for element in fetches:
            if element not in self._declared:
                raise errors.InvalidArgumentError(
                    None, None, f"Fetch {element.name} was not specified in partial_run_setup."
                )
            if element not in self._fetches:
                raise errors.InvalidArgumentError(None, None, f"The fetch {element.name} has already been fetched.")

    def _needed(self, fetches: Iterable[Element], known: Mapping[Tensor, Any]) -> set[Operation]:
        pending = [each for each in fetches if each not in self._done]
        ops: set[Operation] = set()
        while pending:
            element = pending.pop()
            if isinstance(element, Tensor):
                if element not in known and element not in self._feeds:
                    pending.append(element.op)
            elif element not in ops:
                ops.add(element)
                pending += [*element.inputs, *element.control_inputs]
        return ops


def _can_keep(tensor: Tensor) -> bool:
    """Whether it can be fetched and fed again. The rest is computed anew, which `_check_runnable` watches."""
    op = tensor.op
    is_value = tensor.dtype not in (dtypes.resource, dtypes.variant) and not op._definition.is_variable
    is_flow = op.type.startswith("TensorArray") or op.type in ("Switch", "RefSwitch", "Exit")
    return is_value and not is_flow and op._control_context is None and op.graph.is_feedable(tensor)


def _check_runnable(op: Operation, unfed: frozenset[Tensor], has_run: bool) -> None:
    for tensor in unfed.intersection(op.inputs):
        raise errors.InvalidArgumentError(None, op, f"'{op.name}' needs {tensor.name}, which has not been fed yet.")
    is_handle = not op.inputs and all(each.dtype is dtypes.resource or each.dtype._is_ref_dtype for each in op.outputs)
    if has_run and op._definition.stateful and not (is_handle or op.type.startswith(_REPEATABLE)):
        problem = (
            f"This partial run would have to run '{op.name}' ({op.type}) again: it lies in a branch or a loop that an "
            "earlier call ran, or only a control dependency leads to it. Ask for both fetches in one call."
        )
        raise errors.UnimplementedError(None, op, problem)
