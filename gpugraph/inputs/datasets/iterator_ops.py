"""The ops of iterators, which live in a Session."""

from __future__ import annotations

import itertools
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from typing import NamedTuple

import numpy as np

from gpugraph.devices import Attr as PlainAttr
from gpugraph.devices import (
    FailedPrecondition,
    Namespace,
    Need,
    OutOfRange,
    Resources,
    deadline,
    host_kernel,
    lookahead,
    signals,
)
from gpugraph.devices.kernels.resources import resolved
from gpugraph.formats.errors import DamagedFileError
from gpugraph.formats.lines import read_lines
from gpugraph.formats.records import RecordWriter
from gpugraph.framework import errors
from gpugraph.framework.attrs import FunctionName
from gpugraph.framework.dtypes import DType, as_dtype
from gpugraph.framework.error_translation import op_error_class
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, Attr, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import ShapeRule
from gpugraph.inputs.datasets.chunks import (
    Element,
    Stream,
    boxed,
    element,
    single,
)
from gpugraph.inputs.datasets.context import Context, Node
from gpugraph.inputs.datasets.definitions import (
    ELEMENT_ATTRS,
    Definition,
    Sizes,
    fits,
)
from gpugraph.inputs.datasets.threads import Producer, Stopped
from gpugraph.inputs.record_files import compression_name
from gpugraph.ops.control_flow.optionals import Optional

DTypes = tuple[np.dtype, ...]
Shapes = tuple[Sizes, ...]

_NEEDS = (Need.RESOURCES, Need.NODE)
_anonymous_numbers = itertools.count()
_MAX_SEARCHES = 20  # a program that catches errors and goes on must not read its files again for each


class _Pass:
    """One run through a definition. Its thread starts with the first request, and ends if this object is dropped."""

    def __init__(self, definition: Definition, context: Context) -> None:
        self._definition = definition
        self._context = context
        self.producer: Producer | None = None
        self._lock = threading.Lock()
        self._is_closed = False
        self._searches = 0

    def next(self) -> Element:
        """The next element's components, which nobody may write to. Raises Stopped once the pass is closed."""
        item = (self.producer or signals.held(self._start)).take(1)
        if item is None:
            raise OutOfRange("End of sequence")
        if isinstance(item, Exception):
            # A new exception: through a traceback on its own, the thread would keep the Session alive.
            message = self._place_of(getattr(item, "record", None)) + str(item)
            raise op_error_class(item)(None, None, message) from item.__cause__
        return element(item, 0)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        if self.producer is not None:
            self.producer.close()

    def serialized(self) -> bytes:
        """All that is needed to go on from here."""
        from gpugraph.inputs.datasets import saving

        saving.check_savable(self._definition)
        signals.held(self._start)
        return saving.serialized(self._definition, self._context)

    def _start(self) -> Producer:
        with self._lock:
            if self._is_closed:
                raise Stopped
            if self.producer is None:
                self.producer = self._definition.started(self._context, is_root=True)
                weakref.finalize(self, self.producer.stop)
            return self.producer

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

    def __init__(self, name: str, dtypes: DTypes = (), shapes: Shapes = ()) -> None:
        self.name = name
        self.dtypes = dtypes
        self.shapes = shapes
        self._pass: _Pass | None = None
        self._lock = threading.Lock()
        self._is_closed = False

    def start(self, definition: Definition, context: Context) -> None:
        with self._lock:
            earlier = self._pass
            self._pass = _Pass(definition, context)
        if earlier is not None:
            earlier.close()

    def current(self, action: str) -> _Pass:
        if (current := self._pass) is None:
            raise FailedPrecondition(
                f"The iterator has not been initialized, so {action} cannot use it. Run its initializer first."
            )
        return current

    @property
    def producer(self) -> Producer | None:
        return self._pass.producer if self._pass else None

    def next(self) -> Element:
        while not self._is_closed:
            current = self.current("GetNext()")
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

    def check(self, dtypes: DTypes, shapes: Shapes) -> None:
        """Raise unless the elements are as declared, if anything is."""
        if dtypes and (dtypes != self.dtypes or not all(map(fits, shapes, self.shapes))):
            expected = _described(dtypes, shapes)
            actual = _described(self.dtypes, self.shapes)
            raise ValueError(f"Expected elements of {expected}, but the iterator '{self.name}' has {actual}.")


class _Component(NamedTuple):
    """A `lookahead.Source`."""

    iterator: _Iterator
    position: int

    @property
    def works_ahead(self) -> bool:
        producer = self.iterator.producer
        return producer is not None and producer.works_ahead and not isinstance(producer.peek(), Exception)

    def peek(self) -> np.ndarray | None:
        item = producer.peek() if (producer := self.iterator.producer) else None
        return item[self.position][0, ...] if isinstance(item, tuple) else None


class _Reduction(_Iterator):
    """The pass of an op that consumes a dataset. It is among the resources so that closing the Session stops it."""


def _described(dtypes: DTypes, shapes: Shapes) -> str:
    return ", ".join(
        f"{as_dtype(dtype).name} {TensorShape(shape)}" for dtype, shape in zip(dtypes, shapes, strict=False)
    )


@host_kernel("Iterator", "IteratorV2", "OneShotIterator", needs=_NEEDS, may_ask_for_gpu=True)
def _iterator(
    xp: Namespace,
    *,
    resources: Resources,
    node: str,
    container: str,
    shared_name: str,
    output_types: DTypes,
    output_shapes: Shapes,
    **attrs: PlainAttr,
) -> np.ndarray:
    name = f"{container}/{shared_name or node}" if container else shared_name or node

    def make() -> _Iterator:
        iterator = _Iterator(name, output_types, output_shapes)
        if "dataset_factory" in attrs:
            context = Context(resources, fuses=True)  # TF's default options, for which the factory has no nodes
            (dataset,) = context.caller(Node(node, attrs), "dataset_factory")([])
            iterator.start(resolved(dataset, Definition), context)
        return iterator

    return boxed(resources.find_or_make(_Iterator, make, name))


@host_kernel("AnonymousIterator", needs=_NEEDS, may_ask_for_gpu=True)
def _anonymous(
    xp: Namespace, *, resources: Resources, node: str, output_types: DTypes, output_shapes: Shapes
) -> np.ndarray:
    name = f"{node} {next(_anonymous_numbers)}"
    return boxed(resources.find_or_make(_Iterator, lambda: _Iterator(name, output_types, output_shapes), name))


@host_kernel("MakeIterator", waits=True, needs=(Need.RESOURCES,), may_ask_for_gpu=True)
def _initialize(xp: Namespace, dataset: np.ndarray, handle: np.ndarray, *, resources: Resources) -> None:
    resolved(handle, _Iterator).start(resolved(dataset, Definition), Context(resources))


@host_kernel("IteratorToStringHandle", may_ask_for_gpu=True)
def _to_string(xp: Namespace, handle: np.ndarray) -> np.ndarray:
    return boxed(f"iterator:{resolved(handle, _Iterator).name}".encode())


@host_kernel("IteratorFromStringHandle", "IteratorFromStringHandleV2", needs=(Need.RESOURCES,), may_ask_for_gpu=True)
def _from_string(
    xp: Namespace, text: np.ndarray, *, resources: Resources, output_types: DTypes, output_shapes: Shapes
) -> np.ndarray:
    name = "" if text.ndim else text.item().decode(errors="replace").removeprefix("iterator:")
    if (iterator := resources.find(_Iterator, name)) is None:
        raise ValueError(f"{text.tolist()!r} is not the string_handle() of an iterator in this Session.")
    iterator.check(output_types, output_shapes)
    return boxed(iterator)


@host_kernel("IteratorGetNext", "IteratorGetNextSync", waits=True, view=True, may_ask_for_gpu=True)
def _get_next(xp: Namespace, handle: np.ndarray, *, output_shapes: Shapes) -> Element:
    iterator = resolved(handle, _Iterator)
    components = iterator.next()
    shapes = [each.shape for each in components]
    if len(shapes) != len(output_shapes) or not all(map(fits, output_shapes, shapes)):
        declared = ", ".join(str(TensorShape(shape)) for shape in output_shapes)
        raise ValueError(f"Expected an element of shapes {declared}, but got {shapes}.")
    for position, array in enumerate(components):
        if array.nbytes >= lookahead.MIN_BYTES:
            lookahead.announce(array, _Component(iterator, position))
    return components


@host_kernel("IteratorGetNextAsOptional", waits=True, may_ask_for_gpu=True)
def _next_if_any(xp: Namespace, handle: np.ndarray, *, output_shapes: Shapes) -> np.ndarray:
    try:
        return Optional(tuple(_get_next(xp, handle, output_shapes=output_shapes))).as_array()
    except OutOfRange:
        return Optional(None).as_array()


@host_kernel("SerializeIterator", waits=True, may_ask_for_gpu=True)
def _serialize(xp: Namespace, handle: np.ndarray) -> np.ndarray:
    return boxed(resolved(handle, _Iterator).current("Saving").serialized())


@host_kernel("DeserializeIterator", waits=True, needs=(Need.RESOURCES,), may_ask_for_gpu=True)
def _deserialize(xp: Namespace, handle: np.ndarray, serialized: np.ndarray, *, resources: Resources) -> None:
    from gpugraph.inputs.datasets import saving

    resolved(handle, _Iterator).start(*saving.restored(serialized.tolist(), resources))


def _consumed(
    dataset: np.ndarray, resources: Resources, node: str, consume: Callable[[Context, Iterator[Element]], Element]
) -> Element:
    """What `consume` makes of a dataset's elements. It runs on a thread, so that the run can stop waiting for it."""

    def members(context: Context) -> Iterator[Element]:
        for member in resolved(dataset, Definition).cursor(context).elements():
            if isinstance(member, Exception):
                raise member
            yield member

    def stream(context: Context) -> Stream:
        yield single(consume(context, members(context)))

    name = f"{node} in thread {threading.get_ident()}"
    iterator = resources.find_or_make(_Reduction, lambda: _Reduction(node), name)
    try:
        iterator.start(Definition(stream), Context(resources))
        return [each.copy() for each in iterator.next()]
    finally:
        iterator.close()
        resources.drop(_Reduction, name)


@host_kernel("ReduceDataset", waits=True, needs=_NEEDS)
def _reduce(
    xp: Namespace,
    dataset: np.ndarray,
    *values: np.ndarray,
    resources: Resources,
    node: str,
    Tstate: DTypes,
    **attrs: PlainAttr,
) -> Element:
    def reduced(context: Context, members: Iterator[Element]) -> Element:
        caller = context.caller(Node(node, attrs), "f")
        state: Element = values[: len(Tstate)]
        for member in members:
            state = caller([*state, *member, *values[len(Tstate) :]])
        return state

    return _consumed(dataset, resources, node, reduced)


@host_kernel("DatasetToSingleElement", waits=True, needs=_NEEDS)
def _single_element(xp: Namespace, dataset: np.ndarray, *, resources: Resources, node: str) -> Element:
    def only(context: Context, members: Iterator[Element]) -> Element:
        if len(found := list(itertools.islice(members, 2))) != 1:
            raise ValueError(f"Expected a dataset of one element, but it has {'more' if found else 'none'}.")
        return found[0]

    return _consumed(dataset, resources, node, only)


@host_kernel("DatasetToTFRecord", "ExperimentalDatasetToTFRecord", waits=True, needs=_NEEDS)
def _to_records(
    xp: Namespace,
    dataset: np.ndarray,
    filename: np.ndarray,
    compression: np.ndarray,
    *,
    resources: Resources,
    node: str,
) -> None:
    def written(context: Context, members: Iterator[Element]) -> Element:
        kind = compression_name(compression.item().decode())
        with closing(RecordWriter(os.fsdecode(filename.item()), kind)) as writer:
            for first, *others in members:
                if others or first.ndim or not isinstance(first.item(), bytes):
                    raise ValueError("Only a dataset of scalar strings can be written as records.")
                writer.write(first.item())
        return [np.array(True)]

    _consumed(dataset, resources, node, written)


def _define(
    op_type: str, inputs: str, outputs: str, attrs: Mapping[str, object] | None = None, shape: ShapeRule = scalar_shape
) -> None:
    define(op_type, inputs, outputs, attrs, shape=shape if outputs else None, grad=NOT_DIFFERENTIABLE, stateful=True)


def _declared_shapes(op: Operation) -> list[TensorShape]:
    return op.attrs["output_shapes"]


_NAMED = {**ELEMENT_ATTRS, "shared_name": "", "container": ""}
for _version in ("", "V2"):
    _define(f"Iterator{_version}", "", "handle: resource", _NAMED)
    _define(
        f"IteratorFromStringHandle{_version}",
        "string_handle: string",
        "resource_handle: resource",
        {"output_types": Attr(list[DType], []), "output_shapes": Attr(list[TensorShape], [])},
    )
_define("AnonymousIterator", "", "handle: resource", ELEMENT_ATTRS)
_define("OneShotIterator", "", "handle: resource", {**_NAMED, "dataset_factory": FunctionName})
_define("MakeIterator", "dataset: variant, iterator: resource", "")
_define("IteratorToStringHandle", "resource_handle: resource", "string_handle: string")
_define(
    "ReduceDataset",
    "input_dataset: variant, initial_state: Tstate, other_arguments: Targuments",
    "components: output_types",
    {**ELEMENT_ATTRS, "f": FunctionName, "Tstate": list[DType], "Targuments": list[DType]}
    | {"use_inter_op_parallelism": True},
    _declared_shapes,
)
for _type in ("IteratorGetNext", "IteratorGetNextSync"):
    _define(_type, "iterator: resource", "components: output_types", ELEMENT_ATTRS, _declared_shapes)
_define("IteratorGetNextAsOptional", "iterator: resource", "optional: variant", ELEMENT_ATTRS)
_define("DatasetToSingleElement", "dataset: variant", "components: output_types", ELEMENT_ATTRS, _declared_shapes)
for _type in ("DatasetToTFRecord", "ExperimentalDatasetToTFRecord"):
    _define(_type, "input_dataset: variant, filename: string, compression_type: string", "")
_define("SerializeIterator", "resource_handle: resource", "serialized: variant")
_define("DeserializeIterator", "resource_handle: resource, serialized: variant", "")
