"""What a stage of a pipeline is given when a pass over it begins.

A stage is a generator, and keeps all that it needs after a `yield` in `context.state`, brought up to date before that
`yield`. Opened on a copy of that state, it goes on from there. That is how an iterator is saved and restored.
"""

from __future__ import annotations

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from gpugraph.devices import Program, Resources
from gpugraph.framework import errors
from gpugraph.framework.library import SEPARATOR
from gpugraph.inputs.datasets.calls import Caller
from gpugraph.inputs.datasets.chunks import Outcome, Stream, length, rows

State = dict[str | int, Any]  # plain data and arrays, and objects whose `saved(pauses)` gives those

# The keys that mean the same in every stage's state.
INPUT = "input"  # the state of its input, if it has just one
PENDING = "pending"  # outcomes that it has made, and that come before any others
ENDED = "ended"
MEMORY = "memory"  # the `memory` of the pipeline that begins here


class Node(NamedTuple):
    """A dataset op as its kernel sees it."""

    name: str
    attrs: Mapping[str, Any]
    entropy: bytes = b""  # drawn each time the op runs

    @property
    def key(self) -> str:
        """Its name without the outer calls that led to it, which a restored pipeline does not make."""
        return SEPARATOR.join(self.name.split(SEPARATOR)[-2:])

    def function(self, attr: str) -> Program:
        """The function that an attr names."""
        if isinstance(function := self.attrs[attr], Program):
            return function
        advice = "Feed the outputs of IteratorGetNext, replace them with `input_map`, or build the pipeline again."
        raise errors.NotFoundError(None, None, f"The input pipeline cannot run: {function}. {advice}")


class Held(NamedTuple):
    """A stage's state, and the outcomes that have left the stage but are not used yet."""

    state: State | Held
    outcomes: Callable[[ExitStack], Iterable[Outcome]]

    def saved(self, pauses: ExitStack) -> State:
        first = list(self.outcomes(pauses))
        state = self.state.saved(pauses) if isinstance(self.state, Held) else self.state
        return {**state, PENDING: [*first, *state.get(PENDING, ())]}


class Unsavable(NamedTuple):
    """Stands in a state for what cannot be saved."""

    reason: str

    def error(self) -> errors.OpError:
        return errors.FailedPreconditionError(None, None, f"The iterator cannot be saved: {self.reason}.")

    def saved(self, pauses: ExitStack) -> State:
        raise self.error()


@dataclass(slots=True)
class Context:
    """One stage's view of its pipeline."""

    resources: Resources
    callers: dict[Program, Caller] = field(default_factory=dict)
    text_files: dict[tuple[str, str], None] = field(default_factory=dict)  # those opened, with their compression
    fuses: bool = False  # whether a shuffle and the repeat after it draw as one stage
    record: Callable[[str, float], None] | None = None  # takes a statistic's tag and a value
    entropy: bytes = b""  # inside a dataset that a function made, in place of its nodes'
    branch_path: str = ""
    memory: State = field(default_factory=dict)  # what outlasts a pass
    state: State = field(default_factory=dict)

    @property
    def may_have_siblings(self) -> bool:
        """Whether other passes over the same stage may be open meanwhile, as in `zip` or `interleave`."""
        return bool(self.entropy or self.branch_path)

    def within(self, key: str | int) -> Context:
        """The context of the stage whose state is under `key`."""
        return self._with(self.entropy, self.memory, self.state.setdefault(key, {}))

    def branch(self, node: Node, index: int) -> Context:
        """The context for one of several inputs, which may all be the same dataset."""
        return replace(self, branch_path=f"{self.branch_path}{node.key}:{index} ")

    def nested(self, entropy: bytes) -> Context:
        """The context for a dataset that a function has made."""
        return self._with(entropy, self.state.setdefault(MEMORY, {}), self.state)

    def _with(self, entropy: bytes, memory: State, state: State) -> Context:
        # Spelled out, since `flat_map` comes here for each element, and `replace` is slow.
        shared = self.resources, self.callers, self.text_files, self.fuses, self.record
        return Context(*shared, entropy, self.branch_path, memory, state)

    def remembered(self, node: Node) -> State:
        """What a node keeps from one pass to the next."""
        return self.memory.setdefault(self.branch_path + node.key, {})

    def seeds(self, node: Node, given: Iterable[int]) -> list[int]:
        """A node's two seeds. In place of two zeros come random ones, which a restored pipeline finds again."""
        seeds = list(given)
        return seeds if any(seeds) else np.frombuffer(self._digest(node, ""), np.int64).tolist()

    def new_entropy(self, node: Node) -> bytes:
        """For the next dataset that a node's function makes."""
        memory = self.remembered(node)
        memory["made"] = count = memory.get("made", 0) + 1
        return self._digest(node, f"{self.branch_path}{count}")

    def _digest(self, node: Node, text: str) -> bytes:
        return hashlib.blake2b(f"{node.key} {text}".encode(), digest_size=16, key=self.entropy or node.entropy).digest()

    def caller(self, node: Node, attr: str) -> Caller:
        """For the function that one of a node's attrs names."""
        function = node.function(attr)
        if function not in self.callers:
            self.callers.setdefault(function, Caller(function, node.attrs.get(f"{attr}_setup"), self.resources))
        return self.callers[function]

    def hold(self, key: str | int, outcomes: Callable[[ExitStack], Iterable[Outcome]]) -> None:
        """Say how to find what has been taken from the input under `key`, but not used. Later takers come first."""
        self.state[key] = Held(self.state[key], outcomes)

    def emit(self, outcomes: Iterable[Outcome]) -> Stream:
        """Yield several outcomes, for which the state has already moved on."""
        pending = self.state[PENDING] = deque(outcomes)
        while pending:
            yield pending.popleft()

    def resumed(self, stream: Iterable[Outcome]) -> Stream:
        """A stream that is the same each time, without the elements and errors that this stage has given already."""
        state = self.state
        gap = state.setdefault("given", 0)
        for item in stream:
            count = 1 if isinstance(item, Exception) else length(item)
            if gap < count:
                state["given"] += count - gap
                yield rows(item, gap, None) if gap and not isinstance(item, Exception) else item
            gap = max(gap - count, 0)
        if gap:
            yield errors.DataLossError(None, None, "The input has become shorter since the iterator was saved.")
