"""An iterator's state as bytes, and back.

The bytes hold data alone: which nodes made the dataset, with the values of their inputs, and the state of each stage.
The functions come from the graph of the Session that restores, so that graph must have the same nodes.
"""

from __future__ import annotations

import json
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np

from gpugraph import lowering
from gpugraph.devices import Apply, Call, HostCall, Instruction, Program, Resources, While
from gpugraph.framework import dtypes, errors
from gpugraph.framework.error_translation import op_error_class
from gpugraph.framework.graph_link import linked_operation
from gpugraph.inputs.datasets.chunks import boxed
from gpugraph.inputs.datasets.context import MEMORY, Context, Unsavable
from gpugraph.inputs.datasets.definitions import Definition, Recipe, dataset_in, listed
from gpugraph.ops.control_flow.optionals import Optional
from gpugraph.ops.io.serialization import packed, unpacked

_MAGIC = b"gpugraph iterator 1\n"
_LENGTH_BYTES = 8

# What these ops remember is out of reach, or would be lost on elements that are computed again.
_UNSAVABLE_OPS = {
    "PyGeneratorDataset": "reads a Python generator",
    "GeneratorDataset": "reads a generator",
    "PyFunc": "is a stateful py_func",
    "EagerPyFunc": "is a py_function",
    "IteratorGetNext": "reads another iterator",
    "QueueDequeueV2": "reads a queue",
    "QueueDequeueManyV2": "reads a queue",
    "QueueDequeueUpToV2": "reads a queue",
    "NonSerializableDataset": "forbids it",
}


def _refusal(reason: str) -> errors.OpError:
    return Unsavable(reason).error()


def _recipes(dataset: Definition, found: dict[str, Recipe]) -> dict[str, Recipe]:
    """Those of a dataset and of all that it is made from, inputs first."""
    if (recipe := dataset.recipe) is None:
        raise _refusal("it reads a dataset that is an element of another")
    if recipe.node.name not in found:
        for inner in filter(None, map(dataset_in, recipe.values)):
            _recipes(inner, found)
        found[recipe.node.name] = recipe
    return found


def _instructions(*attrs: object) -> Iterator[Instruction]:
    """All that is in the functions among some attrs, however deep."""
    for program in attrs:
        for instruction in program.instructions if isinstance(program, Program) else ():
            yield instruction
            match instruction.form:
                case While(condition, body):
                    yield from _instructions(condition, body)
                case Call(callee):
                    yield from _instructions(callee)
                case HostCall() as form:
                    yield from _instructions(*form.attrs.values())


def _obstacle(instruction: Instruction) -> str | None:
    form = instruction.form
    if isinstance(form, Apply) and "seed2" in form.attrs:
        return "draws random numbers; use a stateless op, with seeds from a RandomDataset"
    if instruction.effects.writes or instruction.effects.mutates:
        return "changes a variable or a table"
    return _UNSAVABLE_OPS.get(form.op)


def check_savable(dataset: Definition) -> None:
    """Raise an error if a restored iterator could give other elements than this one will."""
    for name, recipe in _recipes(dataset, {}).items():
        if obstacle := _UNSAVABLE_OPS.get(recipe.op_type):
            raise _refusal(f"'{name}' {obstacle}")
        functions = [value for attr, value in recipe.node.attrs.items() if not attr.endswith("_setup")]
        for instruction in _instructions(*functions):
            if obstacle := _obstacle(instruction):
                raise _refusal(f"'{instruction.origin.name}' {obstacle}")


def _is_handle(value: np.ndarray) -> bool:
    """Whether it holds a table or the like, which the restoring Session has for itself."""
    is_boxed = value.dtype.hasobject and not value.ndim
    return is_boxed and not isinstance(value.item(), bytes | tuple | Optional | Definition)


def serialized(dataset: Definition, context: Context) -> bytes:
    """The state of a pass that has been started. Its threads stand still meanwhile."""
    nodes = []
    for name, recipe in _recipes(dataset, {}).items():
        values = [each for each in recipe.values if not _is_handle(each)]
        inputs = [inner.recipe.node.name if (inner := dataset_in(each)) and inner.recipe else each for each in values]
        nodes.append((name, recipe.op_type, recipe.node.entropy, inputs))
    with ExitStack() as pauses:
        writer = _Writer(pauses)
        whole = {"nodes": nodes, "fuses": context.fuses, "state": context.state, MEMORY: context.memory}
        document = json.dumps(writer.encoded(whole), separators=(",", ":")).encode()
    return b"".join([_MAGIC, len(document).to_bytes(_LENGTH_BYTES, "little"), document, *writer.blocks])


def restored(content: object, resources: Resources) -> tuple[Definition, Context]:
    """The dataset, and the context in which a pass over it goes on where the saved one stood."""
    if not (isinstance(content, bytes) and content.startswith(_MAGIC)):
        problem = "This is not an iterator's state as gpugraph saves it. One that TensorFlow saved cannot be read."
        raise errors.DataLossError(None, None, problem)
    start = len(_MAGIC) + _LENGTH_BYTES
    end = start + int.from_bytes(content[len(_MAGIC) : start], "little")
    made: dict[str, Definition] = {}
    try:
        whole = _Reader(content, end).decoded(json.loads(content[start:end]))
        for name, op_type, entropy, inputs in whole["nodes"]:
            values = [boxed(made[each]) if isinstance(each, str) else each for each in inputs]
            made[name] = _remade(resources, name, op_type, entropy, values)
        context = Context(resources, fuses=whole["fuses"], memory=whole[MEMORY], state=whole["state"])
        return made.popitem()[1], context
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise errors.DataLossError(None, None, f"The iterator's saved state is damaged: {error}") from None


def _remade(resources: Resources, name: str, op_type: str, entropy: bytes, values: list[np.ndarray]) -> Definition:
    """Run one node of the Session's graph on the inputs that it had."""
    op = linked_operation(resources, name)
    tensors = [each for each in op.inputs if not lowering.is_reference(each)] if op else []
    fits = [dtypes.array_dtype(each.dtype) for each in tensors] == [each.dtype for each in values]
    if not (op and op.type.removeprefix("Experimental") == op_type and op_type.endswith(("Dataset", "V2")) and fits):
        problem = f"The iterator was saved from another pipeline: this graph has no such {op_type} as '{name}'."
        raise errors.FailedPreconditionError(None, None, problem)
    fed = dict(zip(tensors, values, strict=True))
    program = lowering.lower(lowering.prune(list(fed), op.outputs, (), lambda variable: True))
    (result,) = resources.compile_function(program, interpreted=True)(list(fed.values()))
    recipe: Recipe = result.item().recipe
    return recipe._replace(node=recipe.node._replace(name=name, entropy=entropy)).made()


class _Writer:
    """Anything but a JSON scalar becomes a list that starts with its kind. Bytes go into `blocks`."""

    def __init__(self, pauses: ExitStack) -> None:
        self._pauses = pauses
        self.blocks: list[bytes] = []

    def encoded(self, item: Any) -> Any:
        if item is None or isinstance(item, bool | int | float | str):
            return item
        if hasattr(item, "saved"):
            return self.encoded(item.saved(self._pauses))
        if isinstance(item, bytes):
            self.blocks.append(item)
            return ["bytes", len(item)]
        kind, parts = self._parts(item)
        return [kind, *map(self.encoded, parts)]

    def _parts(self, item: object) -> tuple[str, Any]:
        match item:
            case np.ndarray() if item.dtype.hasobject:
                return "objects", [item.shape, *item.flat]
            case np.ndarray():
                return "array", [packed(item)]
            case dict():
                # A thread below may write to the memory until it is paused, which happens as its state is reached.
                return "dict", sorted(item.items(), key=lambda pair: pair[0] == MEMORY)
            case tuple():
                return "tuple", item
            case list() | deque():
                return "list", item
            case Exception():
                return "error", [errors.error_code_from_exception_type(op_error_class(item)), str(item)]
            case Optional():
                return "optional", [item.components]
            case Definition() if item.members is not None:
                return "window", [item.members]
        kind = "dataset that is no window" if isinstance(item, Definition) else type(item).__name__
        raise _refusal(f"one of its stages holds a {kind}")


class _Reader:
    def __init__(self, content: bytes, position: int) -> None:
        self._content = content
        self._position = position

    def decoded(self, item: Any) -> Any:
        if not isinstance(item, list):
            return item
        match [item[0], *map(self.decoded, item[1:])]:
            case ["bytes", int(size)] if 0 <= size <= len(self._content) - self._position:
                self._position += size
                return self._content[self._position - size : self._position]
            case ["objects", shape, *objects]:
                return np.fromiter(objects, object, len(objects)).reshape(shape)
            case ["array", content]:
                return unpacked(content)
            case ["dict", *pairs]:
                return dict(pairs)
            case ["tuple", *parts]:
                return tuple(parts)
            case ["list", *parts]:
                return parts
            case ["error", code, message]:
                return errors.exception_type_from_error_code(code)(None, None, message)
            case ["optional", components]:
                return Optional(components)
            case ["window", members]:
                return listed(members)
        raise ValueError(f"an entry of the kind {item[0]!r:.40} is cut short, or unknown")
