"""The graph of objects that a `tf.train.Checkpoint` keeps. A value's key is the path of names that leads to it.

An object names its children in `_tracked_children()`; those of a Module are its attributes. One with state of its own
gives, in `_gather_saveables_for_checkpoint()`, a function from a key to a SaveableObject for each piece of it.
"""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

from gpugraph.formats import protos
from gpugraph.framework.module import Module
from gpugraph.ops.state.lookup import MutableHashTable
from gpugraph.training.optimizers.base import Optimizer
from gpugraph.training.saving.saveable_object import SaveableObject
from gpugraph.training.saving.saver_nodes import TableSaveable
from gpugraph.variables.variable import Variable

Child = TypeVar("Child")


class Trackable:
    """An object that names its dependencies with `_track_trackable`."""

    def _track_trackable(self, trackable: Child, name: str, overwrite: bool = False) -> Child:
        if not is_trackable(trackable):
            raise TypeError(f"A checkpoint cannot keep {trackable!r}.")
        declared = vars(self).setdefault("_declared_children", {})
        if declared.get(name, trackable) is not trackable and not overwrite:
            raise ValueError(f"There is a dependency called {name!r} already. Pass overwrite=True to replace it.")
        declared[name] = trackable
        return trackable

    def _tracked_children(self) -> Mapping[str, object]:
        return vars(self).get("_declared_children", {})


class AutoTrackable(Trackable):
    """An object whose attributes are its dependencies."""

    def _tracked_children(self) -> Mapping[str, object]:
        attributes = {name: value for name, value in vars(self).items() if name != "_declared_children"}
        return {**super()._tracked_children(), **attributes}


class PythonState(Trackable, abc.ABC):
    """State outside the graph, which a checkpoint keeps as a string."""

    @abc.abstractmethod
    def serialize(self) -> str | bytes:
        """The state."""

    @abc.abstractmethod
    def deserialize(self, string_value: bytes) -> None:
        """Take back what `serialize` gave."""


State: TypeAlias = Variable | PythonState | Callable[..., SaveableObject]


def is_trackable(value: object) -> bool:
    """Whether a checkpoint looks into a value. As in TF 1.15, it does not look into tuples."""
    if isinstance(value, type):
        return False
    has_hook = hasattr(value, "_tracked_children") or hasattr(value, "_gather_saveables_for_checkpoint")
    return has_hook or isinstance(value, Variable | Module | MutableHashTable | list | dict)


def children_of(value: Any) -> dict[str, object]:
    """An object's dependencies, by name."""
    if hasattr(value, "_tracked_children"):
        named = value._tracked_children()
    elif isinstance(value, list):
        named = {str(index): each for index, each in enumerate(value)}
    elif isinstance(value, dict):
        named = {key: value[key] for key in sorted(value, key=str) if is_trackable(value[key])}
        if not all(isinstance(key, str) for key in named):
            raise ValueError(f"A checkpoint cannot name the values of a dict whose keys are not strings: {list(named)}")
    else:
        named = vars(value) if isinstance(value, Module) else {}
    return {name: each for name, each in named.items() if is_trackable(each)}


def states_of(value: Any) -> Mapping[str, State]:
    """What an object holds itself, by the name of the attribute in the file."""
    if isinstance(value, Variable):
        return {"VARIABLE_VALUE": value}
    if isinstance(value, PythonState):
        return {"py_state": value}
    if isinstance(value, MutableHashTable):
        return {"table": partial(TableSaveable, value)}
    return value._gather_saveables_for_checkpoint() if hasattr(value, "_gather_saveables_for_checkpoint") else {}


class Stored(NamedTuple):
    """One piece of an object's state, and its checkpoint key."""

    key: str
    owner: object
    state: State


class ObjectGraph:
    """The objects that can be reached from a root, breadth first, and then the optimizers' slots for them."""

    def __init__(self, root: object) -> None:
        self.objects: list[object] = []
        self.proto = protos.TrackableObjectGraph()
        self.stored: list[Stored] = []
        self._paths: list[str] = []
        self._numbers: dict[int, int] = {}  # by the object's id
        self._add(root, "")
        for number, value in enumerate(self.objects):  # the list grows
            for name, child in children_of(value).items():
                child_id = self._add(child, f"{self._paths[number]}/{_escaped(name)}".lstrip("/"))
                self.proto.nodes[number].children.add(node_id=child_id, local_name=name)
        variables = [(number, each) for number, each in enumerate(self.objects) if isinstance(each, Variable)]
        for number, value in list(enumerate(self.objects)):
            if isinstance(value, Optimizer):
                self._add_slots(number, value, variables)

    def _add(self, value: object, path: str) -> int:
        if id(value) not in self._numbers:
            self._numbers[id(value)] = len(self.objects)
            self.objects.append(value)
            self._paths.append(path)
            node = self.proto.nodes.add()
            for name, state in states_of(value).items():
                key = f"{path}/.ATTRIBUTES/{_escaped(name)}"
                full_name = state.op.name if isinstance(state, Variable) else ""
                node.attributes.add(name=name, full_name=full_name, checkpoint_key=key)
                self.stored.append(Stored(key, value, state))
        return self._numbers[id(value)]

    def _add_slots(self, number: int, optimizer: Optimizer, variables: list[tuple[int, Variable]]) -> None:
        # A wrapper shows the slots of the optimizer that it tracks, and they are that one's to keep.
        if any(isinstance(child, Optimizer) for child in children_of(optimizer).values()):
            return
        for name in optimizer.get_slot_names():
            for original, variable in variables:
                if (slot := optimizer.get_slot(variable, name)) is not None:
                    path = f"{self._paths[original]}/.OPTIMIZER_SLOT/{self._paths[number]}/{_escaped(name)}"
                    self.proto.nodes[number].slot_variables.add(
                        original_variable_node_id=original, slot_name=name, slot_variable_node_id=self._add(slot, path)
                    )


def _escaped(name: str) -> str:
    return name.replace(".", "..").replace("/", ".S")


def list_objects(root_trackable: object) -> list[object]:
    """All that a checkpoint of the object would keep."""
    return ObjectGraph(root_trackable).objects


def matched(root: object, saved: protos.TrackableObjectGraph) -> dict[int, object]:
    """For each saved node that has one, the object that the same path leads to."""
    found = {0: root}
    taken = {id(root)}
    pending = [0]
    for number in pending:  # the list grows
        children = children_of(found[number])
        for reference in saved.nodes[number].children:
            child = children.get(reference.local_name)
            if child is not None and reference.node_id not in found and id(child) not in taken:
                found[reference.node_id] = child
                taken.add(id(child))
                pending.append(reference.node_id)
    return dict(_matched_slots(found, saved)) | found


def _matched_slots(found: Mapping[int, object], saved: protos.TrackableObjectGraph) -> Iterator[tuple[int, Variable]]:
    for number, optimizer in found.items():
        for reference in saved.nodes[number].slot_variables:
            variable = found.get(reference.original_variable_node_id)
            if isinstance(optimizer, Optimizer) and isinstance(variable, Variable):
                slot = optimizer.get_slot(variable, reference.slot_name)
                if slot is not None:
                    yield reference.slot_variable_node_id, slot
