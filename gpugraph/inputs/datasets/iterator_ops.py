"""The ops of iterators, which live in a Session."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from gpugraph.devices import FailedPrecondition, OutOfRange, deadline, signals
from gpugraph.formats.errors import DamagedFileError
from gpugraph.formats.lines import read_lines
from gpugraph.framework import errors
from gpugraph.framework.attrs import FunctionName
from gpugraph.framework.dtypes import DType
from gpugraph.framework.error_translation import op_error_class
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, Attr, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.inputs.datasets.chunks import Element, Stream, boxed, elements, single
from gpugraph.inputs.datasets.functions import function_of
from gpugraph.inputs.datasets.recipes import ELEMENT_ATTRS, Context, Recipe
from gpugraph.inputs.datasets.threads import Producer, Stopped
from gpugraph.session.lifetime import lifetime_of

_MAX_SEARCHES = 20  # a program that catches errors and goes on must not read its files again for each


class _Pass:
    """One run through a recipe. Its thread starts with the first request, and ends if this object is dropped."""

    def __init__(self, recipe: Recipe, context: Context) -> None:
        self._recipe, self._context = recipe, context
        self._producer: Producer | None = None
        self._lock = threading.Lock()
        self._is_closed = False
        self._searches = 0

    def next(self) -> Element:
        """Copies of the next element's components. Raises Stopped once the pass is closed."""
        item = (self._producer or signals.held(self._start)).take(1)
        if item is None:
            raise OutOfRange("End of sequence")
        if isinstance(item, Exception):
            # A new exception: through a traceback on its own, the thread would keep the Session alive.
            message = self._place_of(getattr(item, "record", None)) + str(item)
            raise op_error_class(item)(None, None, message) from item.__cause__
        return [column[0, ...].copy() for column in item]

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        if self._producer is not None:
            self._producer.close()

    def _start(self) -> Producer:
        with self._lock:
            if self._is_closed:
                raise Stopped
            if self._producer is None:
                self._producer = self._recipe.started(self._context, is_root=True)
                weakref.finalize(self, self._producer.stop)
            return self._producer

    def _place_of(self, record: bytes | None) -> str:
        """The file and line of the text that caused an error. Searching now spares every element a label."""
        if record is not None and self._searches < _MAX_SEARCHES:
            self._searches += 1
            for path, compression in reversed(list(self._context.text_files)):
                if numbers := self._lines_equal_to(record, path, compression):
                    return f"{path}, line {' or '.join(map(str, numbers))}: "
        return ""

    def _lines_equal_to(self, record: bytes, path: str, compression: str) -> list[int]:
        numbers: list[int] = []
        with suppress(OSError, DamagedFileError):
            for number, line in enumerate(read_lines(path, compression) if os.path.isfile(path) else (), 1):
                if line == record:
                    numbers.append(number)
                if len(numbers) == 3 or self._is_closed or deadline.remaining() == 0:
                    break
        return numbers


class _Iterator:
    """An iterator's state in one Session."""

    def __init__(self, op: Operation, name: str) -> None:
        self.name, self.dtypes, self.shapes = name, op.attrs["output_types"], op.attrs["output_shapes"]
        self._pass: _Pass | None = None
        self._lock = threading.Lock()
        self._is_closed = False

    def start(self, recipe: Recipe, context: Context) -> None:
        with self._lock:
            earlier, self._pass = self._pass, _Pass(recipe, context)
        if earlier is not None:
            earlier.close()

    def next(self) -> Element:
        while not self._is_closed:
            if (current := self._pass) is None:
                raise FailedPrecondition(
                    "GetNext() failed because the iterator has not been initialized. Run its initializer first."
                )
            try:
                return current.next()
            except Stopped:
                if current is self._pass:
                    break  # otherwise another thread has initialized it again
        raise errors.CancelledError(None, None, "The Session was closed while it waited for an element.")

    def close(self) -> None:
        self._is_closed = True
        if self._pass is not None:
            self._pass.close()

    def check(self, op: Operation) -> None:
        """Raise unless the elements are what `op` declares."""
        dtypes, shapes = op.attrs["output_types"], op.attrs["output_shapes"]
        if dtypes and (dtypes != self.dtypes or not all(map(TensorShape.is_compatible_with, shapes, self.shapes))):
            expected, actual = (
                ", ".join(f"{dtype.name} {shape}" for dtype, shape in zip(*pair, strict=False))
                for pair in ((dtypes, shapes), (self.dtypes, self.shapes))
            )
            raise ValueError(f"Expected elements of {expected}, but the iterator '{self.name}' has {actual}.")


def _iterator(op: Operation, resources: dict[Any, Any]) -> np.ndarray:
    name = "/".join(filter(None, [op.attrs["container"], op.attrs["shared_name"] or op.name]))
    if (_Iterator, name) not in resources:
        made = _Iterator(op, name)
        if op.type == "OneShotIterator":
            context = Context.in_session(resources)
            made.start(context.caller(function_of(op, "dataset_factory"))([])[0].item(), context)
        resources.setdefault((_Iterator, name), made)
    lifetime_of(resources).check()  # one that is made while the Session closes must not start
    return boxed(resources[_Iterator, name])


def _initialize(op: Operation, resources: dict[Any, Any], dataset: np.ndarray, handle: np.ndarray) -> None:
    handle.item().start(dataset.item(), Context.in_session(resources))


def _to_string(op: Operation, resources: dict[Any, Any], handle: np.ndarray) -> np.ndarray:
    return boxed(f"iterator:{handle.item().name}".encode())


def _from_string(op: Operation, resources: dict[Any, Any], text: np.ndarray) -> np.ndarray:
    name = text.item().decode(errors="replace").removeprefix("iterator:") if not text.ndim else None
    if (iterator := resources.get((_Iterator, name))) is None:
        raise ValueError(f"{text.tolist()!r} is not the string_handle() of an iterator in this Session.")
    iterator.check(op)
    return boxed(iterator)


def _next_element(op: Operation, resources: dict[Any, Any]) -> Callable[[np.ndarray], Element]:
    declared, accepted = op.attrs["output_shapes"], None

    def get_next(handle: np.ndarray) -> Element:
        nonlocal accepted
        components = handle.item().next()
        if (shapes := [each.shape for each in components]) != accepted:
            if len(shapes) != len(declared) or not all(map(TensorShape.is_compatible_with, declared, shapes)):
                raise ValueError(f"Expected an element of shapes {', '.join(map(str, declared))}, but got {shapes}.")
            accepted = shapes
        return components

    return get_next


def _reduce(op: Operation, resources: dict[Any, Any], dataset: np.ndarray, *values: np.ndarray) -> Element:
    count = len(op.attrs["Tstate"])

    def stream(context: Context) -> Stream:
        caller, state = context.caller(function_of(op, "f")), values[:count]
        for member in elements(dataset.item().open(context)):
            if isinstance(member, Exception):
                raise member
            state = tuple(caller([*state, *member, *values[count:]]))
        yield single(state)

    key = _reduce, threading.get_ident()  # among the resources, so that closing the Session stops it
    iterator = resources[key] = _Iterator(op, op.name)
    try:
        iterator.start(Recipe(stream), Context.in_session(resources))
        return iterator.next()
    finally:
        iterator.close()
        resources.pop(key, None)


def _define(op_type: str, inputs: str, outputs: str, attrs: Any, run: Callable[..., Any], **rules: Any) -> None:
    rules = {"shape": scalar_shape if outputs else None, "host": lambda *given: partial(run, *given), **rules}
    define(op_type, inputs, outputs, attrs, grad=NOT_DIFFERENTIABLE, stateful=True, **rules)


def _declared_shapes(op: Operation) -> Any:
    return op.attrs["output_shapes"]


_NAMED = {**ELEMENT_ATTRS, "shared_name": "", "container": ""}
_define("IteratorV2", "", "handle: resource", _NAMED, _iterator)
_define("OneShotIterator", "", "handle: resource", {**_NAMED, "dataset_factory": FunctionName}, _iterator)
_define("MakeIterator", "dataset: variant, iterator: resource", "", None, _initialize, waits=True)
_define("IteratorToStringHandle", "resource_handle: resource", "string_handle: string", None, _to_string)
_define(
    "IteratorFromStringHandleV2",
    "string_handle: string",
    "resource_handle: resource",
    {"output_types": Attr(list[DType], []), "output_shapes": Attr(list[TensorShape], [])},
    _from_string,
)
_define(
    "ReduceDataset",
    "input_dataset: variant, initial_state: Tstate, other_arguments: Targuments",
    "components: output_types",
    {**ELEMENT_ATTRS, "f": FunctionName, "Tstate": list[DType], "Targuments": list[DType]}
    | {"use_inter_op_parallelism": True},
    _reduce,
    shape=_declared_shapes,
    waits=True,
)
define(
    "IteratorGetNext",
    "iterator: resource",
    "components: output_types",
    ELEMENT_ATTRS,
    shape=_declared_shapes,
    grad=NOT_DIFFERENTIABLE,
    stateful=True,
    host=_next_element,
    waits=True,
)
