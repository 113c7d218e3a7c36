"""`tf.train.Checkpoint`, which saves objects by how they refer to each other, whatever their variables are called."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Self

import numpy as np

from gpugraph.formats import protos
from gpugraph.formats.checkpoint_state import make_state, write_state
from gpugraph.formats.checkpoints import open_checkpoint
from gpugraph.formats.errors import FilePath
from gpugraph.framework import dtypes, errors
from gpugraph.framework.defaults import get_default_session
from gpugraph.framework.error_translation import translated_file_errors
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import device, init_scope
from gpugraph.framework.tensor import Tensor
from gpugraph.ops.array.core import placeholder
from gpugraph.ops.io.checkpoints import Entry, check_stored, listed, write_entries
from gpugraph.session.session import Session
from gpugraph.training.saving.object_graph import (
    AutoTrackable,
    ObjectGraph,
    PythonState,
    Stored,
    is_trackable,
    matched,
    states_of,
)
from gpugraph.training.saving.saveable_object import SaveableObject
from gpugraph.training.saving.saver_runs import OBJECT_GRAPH_KEY, Target, read_object_graph, set_variables
from gpugraph.variables.variable import Variable


class _Nodes:
    """The nodes for state that is no variable, added once so that saving again does not grow the graph."""

    def __init__(self) -> None:
        self._saveables: dict[tuple[int, str], tuple[object, SaveableObject]] = {}
        self._restores: dict[SaveableObject, tuple[list[Tensor], Operation | Tensor]] = {}

    def saveable(self, key: str, owner: object, make: Callable[..., SaveableObject]) -> SaveableObject:
        if (id(owner), key) not in self._saveables:
            self._saveables[id(owner), key] = owner, make(name=key)  # the owner is kept, so that its id is
        return self._saveables[id(owner), key][1]

    def restore(self, session: Session, saveable: SaveableObject, values: Sequence[np.ndarray]) -> None:
        if saveable not in self._restores:
            fed = [placeholder(spec.tensor.dtype.base_dtype) for spec in saveable.specs]
            self._restores[saveable] = fed, saveable.restore(fed, None)
        fed, op = self._restores[saveable]
        session.run(op, dict(zip(fed, values, strict=True)))


def session_or_default(session: Session | None) -> Session:
    """The given Session, or else the default one."""
    chosen = session or get_default_session()
    if chosen is None:
        raise ValueError("A Checkpoint needs a Session: pass one, or use `with sess.as_default():`.")
    if not isinstance(chosen, Session):
        raise TypeError(f"A Checkpoint needs a tf.Session, not {chosen!r}.")
    return chosen


class Checkpoint(AutoTrackable):
    """Saves and restores its attributes: variables, layers, optimizers, Modules, and lists and dicts of those."""

    def __init__(self, **kwargs: object) -> None:
        self._nodes = _Nodes()
        self._save_counter: Variable | None = None
        for name, value in sorted(kwargs.items()):
            if not is_trackable(value):
                raise ValueError(
                    f"A Checkpoint cannot save {name!r}: {value!r} is not trackable, as variables, "
                    "layers and optimizers are."
                )
            setattr(self, name, value)

    def _tracked_children(self) -> Mapping[str, object]:
        children = dict(super()._tracked_children())
        counter = children.pop("_save_counter")
        return children | {"save_counter": counter}

    @property
    def save_counter(self) -> Variable:
        """The number of calls of `save`, which is itself saved."""
        return self._counter()

    def _counter(self) -> Variable:
        if self._save_counter is None:
            with init_scope(), device("/cpu:0"):
                self._save_counter = Variable(0, False, name="save_counter", dtype=dtypes.int64, use_resource=True)
        return self._save_counter

    def _count_save(self, session: Session) -> int:
        with session.graph.as_default():
            counter = self._counter()
        try:
            count = int(session.run(counter)) + 1
        except errors.FailedPreconditionError:
            count = 1
        counter.load(count, session)
        return count

    @translated_file_errors()
    def write(self, file_prefix: FilePath, session: Session | None = None) -> str:
        """Write a checkpoint with just this prefix. It is neither counted nor named in the `checkpoint` file."""
        session = session_or_default(session)
        prefix = os.fsdecode(file_prefix)
        variables: dict[Entry, Operation] = {}
        tensors: dict[Entry, object] = {}
        with session.graph.as_default():
            graph = ObjectGraph(self)
            values: dict[Entry, object] = {Entry(OBJECT_GRAPH_KEY): graph.proto.SerializeToString()}
            for key, owner, state in graph.stored:
                if isinstance(state, Variable):
                    variables[Entry(key)] = state.op
                elif isinstance(state, PythonState):
                    values[Entry(key)] = state.serialize()
                else:
                    specs = self._nodes.saveable(key, owner, state).specs
                    tensors |= {Entry(spec.name, spec.slice_spec): spec.tensor for spec in specs}
        values |= zip(tensors, session.run(list(tensors.values())), strict=True)
        others = [
            np.array(each, object) if isinstance(each, str | bytes) else np.asarray(each) for each in values.values()
        ]
        session._visit(
            list(variables.values()),
            lambda arrays: write_entries(prefix, [[*values, *variables]], itertools.chain(others, arrays)),
        )
        return prefix

    @translated_file_errors()
    def save(self, file_prefix: FilePath, session: Session | None = None) -> str:
        """Write `<file_prefix>-<save_counter>`, make it its directory's latest checkpoint, and return that prefix."""
        session = session_or_default(session)
        prefix = self.write(f"{os.fsdecode(file_prefix)}-{self._count_save(session)}", session)
        directory = os.path.dirname(prefix)
        write_state(directory, make_state(directory, prefix, relative=True))
        return prefix

    def restore(self, save_path: FilePath | None) -> LoadStatus:
        """Open a checkpoint. Variables get its values when the status's `run_restore_ops` is called.

        Objects that are made until then are restored too. A Saver's checkpoint is matched by the variables' names.
        """
        self._counter()
        return LoadStatus(self, None if save_path is None else os.fsdecode(save_path))


class LoadStatus:
    """How a checkpoint matches the objects as they are at each call."""

    @translated_file_errors()
    def __init__(self, root: Checkpoint, prefix: str | None) -> None:
        self._root = root
        self._prefix = prefix
        self._deserialized: set[str] = set()
        self._saved: protos.TrackableObjectGraph | None = None
        if prefix is not None:
            self._reader = open_checkpoint(prefix)
            self._saved = read_object_graph(self._reader, prefix)
            self._deserialize(prefix, self._found())

    def _found(self) -> list[Stored]:
        """The state that the checkpoint has a value for, with the keys that it has there."""
        if self._prefix is None:
            return []
        if self._saved is None:
            variables = [each for each in ObjectGraph(self._root).objects if isinstance(each, Variable)]
            return [Stored(each.op.name, each, each) for each in variables if each.op.name in self._reader.tensors]
        return [
            Stored(attribute.checkpoint_key, owner, states_of(owner)[attribute.name])
            for number, owner in matched(self._root, self._saved).items()
            for attribute in self._saved.nodes[number].attributes
            if attribute.name in states_of(owner)
        ]

    def _unmatched(self) -> list[Stored]:
        owners = {id(each.owner) for each in self._found()}
        if self._saved is None:  # a Saver's checkpoint has no counter
            owners.add(id(self._root._save_counter))
        return [each for each in ObjectGraph(self._root).stored if id(each.owner) not in owners]

    def _required_prefix(self) -> str:
        if self._prefix is None:
            raise AssertionError("restore() was given None, so there is no checkpoint to compare with or to load.")
        return self._prefix

    def assert_consumed(self) -> Self:
        """Raise an AssertionError unless every object is in the checkpoint, and all of that has an object."""
        self.assert_existing_objects_matched()
        keys = {each.key for each in self._found()}
        saved = [each for node in self._saved.nodes for each in node.attributes] if self._saved else []
        if unused := [
            each.checkpoint_key for each in saved if not (each.checkpoint_key in keys or each.optional_restore)
        ]:
            raise AssertionError(f"Unresolved object in checkpoint {self._prefix}: {listed(unused)}")
        return self

    def assert_existing_objects_matched(self) -> Self:
        """Raise an AssertionError unless every object is in the checkpoint."""
        prefix = self._required_prefix()
        if missing := [each.key for each in self._unmatched()]:
            raise AssertionError(f"{prefix} holds no values for these objects: {listed(missing)}")
        return self

    def assert_nontrivial_match(self) -> Self:
        """Raise an AssertionError if no more than the save counter would be restored."""
        prefix = self._required_prefix()
        if all(each.owner is self._root._save_counter for each in self._found()):
            raise AssertionError(f"Nothing except the Checkpoint itself has a counterpart in {prefix}.")
        return self

    def expect_partial(self) -> Self:
        """In TF it silences a warning at exit about unused values. None is given here."""
        return self

    @translated_file_errors()
    def run_restore_ops(self, session: Session | None = None) -> None:
        """Give the matched objects their values. If one of the variables does not fit, none of them changes."""
        prefix = self._required_prefix()
        session = session_or_default(session)
        with session.graph.as_default():
            found = self._found()
            variables = [
                Target(var.op, Entry(key), var.shape, False) for key, _, var in found if isinstance(var, Variable)
            ]
            set_variables(session, self._reader, prefix, variables)
            self._deserialize(prefix, found)
            for key, owner, state in found:
                if not isinstance(state, Variable | PythonState):
                    saveable = self._root._nodes.saveable(key, owner, state)
                    wanted = [
                        (Entry(spec.name, spec.slice_spec), spec.tensor.dtype.base_dtype) for spec in saveable.specs
                    ]
                    check_stored(self._reader, prefix, wanted)
                    self._root._nodes.restore(session, saveable, [entry.read(self._reader) for entry, _ in wanted])

    def _deserialize(self, prefix: str, found: Sequence[Stored]) -> None:
        for key, _, state in found:
            if isinstance(state, PythonState) and key not in self._deserialized:
                check_stored(self._reader, prefix, [(Entry(key), dtypes.string)])
                state.deserialize(self._reader.read(key).item())
                self._deserialized.add(key)

    def initialize_or_restore(self, session: Session | None = None) -> None:
        """Restore what the checkpoint has, and initialize the rest."""
        session = session_or_default(session)
        with session.graph.as_default():
            restored = {id(each.owner) for each in self._found()}
            others = [each for each in ObjectGraph(self._root).objects if id(each) not in restored]
        if self._prefix is not None:
            self.run_restore_ops(session)
        session.run([each.initializer for each in others if isinstance(each, Variable)])
