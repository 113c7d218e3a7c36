"""The value of a dataset op, and how such an op is defined."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpugraph.devices import Attr, Namespace, Need, host_kernel
from gpugraph.framework.attrs import FunctionName
from gpugraph.framework.dtypes import DType
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, OpDef, define
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.inputs.datasets.chunks import Cursor, Element, Outcome, Stream, boxed, single
from gpugraph.inputs.datasets.context import ENDED, INPUT, PENDING, Context, Node
from gpugraph.inputs.datasets.threads import Producer, check_stopped

AUTOTUNE = -1
ELEMENT_ATTRS = {"output_types": list[DType], "output_shapes": list[TensorShape]}

Sizes = tuple[int | None, ...] | None  # a static shape, as kernels get it


Opener = Callable[[Context], Stream]


@dataclass(frozen=True, eq=False)
class Definition:
    """The value of a dataset op: how to make one pass over the dataset."""

    stream: Opener
    ahead: int = 0  # the elements to prefetch
    before_repeat: Definition | None = None  # what stands in for this one when it is fused with a `repeat`
    recipe: Recipe | None = None  # if an op made it
    members: Sequence[Element] | None = None  # if it is just a list, as a window is

    def open(self, context: Context, key: str | int = INPUT) -> Stream:
        """The pass whose state is under `key` in the caller's. Nothing runs until its first element is asked for."""
        return (self._prefetched if self.ahead else self._run)(context.within(key))

    def cursor(self, context: Context, key: str | int = INPUT) -> Cursor:
        """As `open`, for a stage that does not use whole chunks at once."""
        cursor = Cursor(self.open(context, key))
        context.hold(key, lambda pauses: cursor.rest())
        return cursor

    def started(self, context: Context, *, is_root: bool = False) -> Producer:
        """The pass, on a thread of its own."""
        producer = Producer(self._run(context.within(INPUT)), self.ahead, is_root=is_root)
        context.hold(INPUT, producer.pause)
        return producer

    def _prefetched(self, context: Context) -> Stream:
        return Definition(lambda context: iter(self.started(context)))._run(context)

    def _run(self, context: Context) -> Stream:
        state = context.state
        check_stopped()  # endless passes may all be empty
        try:
            if PENDING in state:
                yield from context.emit(state[PENDING])
            for item in () if ENDED in state else self.stream(context):
                check_stopped()
                yield item
        finally:
            state.clear()  # which lets go of the inputs' generators and threads
            state[ENDED] = True


def listed(members: Sequence[Element]) -> Definition:
    """The dataset of some elements."""
    return Definition(lambda context: context.resumed(map(single, members)), members=members)


def failing(error: Outcome) -> Definition:
    """The dataset that has one error and no elements."""
    return Definition(lambda context: context.resumed([error]))


class _Kind(NamedTuple):
    op_def: OpDef
    build: Callable[..., Definition | Opener]
    vectors: tuple[str, ...]


class Recipe(NamedTuple):
    """The run of an op that made a Definition."""

    kind: _Kind
    node: Node
    values: Sequence[np.ndarray]

    @property
    def op_type(self) -> str:
        """The op's type, in its present spelling."""
        return self.kind.op_def.name

    def arguments(self) -> Iterator[Any]:
        """The values, as `dataset_op` hands them to `build`."""
        values = iter(self.values)
        for arg in self.kind.op_def.inputs:
            arrays = [next(values) for _ in arg.dtypes(self.node.attrs)]
            if arg.is_list:
                yield arrays
            elif arg.name in self.kind.vectors:
                yield arrays[0].reshape(-1).tolist()
            elif arrays[0].ndim:
                raise ValueError(f"{arg.name} must be a scalar, but has the shape {list(arrays[0].shape)}")
            else:
                yield arrays[0].item()

    def made(self) -> Definition:
        """A new Definition."""
        made = self.kind.build(self.node, *self.arguments())
        return replace(made, recipe=self) if isinstance(made, Definition) else Definition(made, recipe=self)


def dataset_in(value: np.ndarray) -> Definition | None:
    """The dataset that a tensor's value holds, if it holds one."""
    return value.item() if value.shape == () and isinstance(value.item(), Definition) else None


Build = TypeVar("Build", bound=Callable[..., Definition | Opener])


def dataset_op(
    op_type: str,
    inputs: str,
    attrs: Mapping[str, object] | None = None,
    vectors: tuple[str, ...] = (),
    *,
    was_experimental: bool = False,
) -> Callable[[Build], Build]:
    """Define an op whose value is the Definition that the decorated `build(node, *arguments)` returns.

    `build` may instead return just the Opener. A list of tensors comes as a list of arrays, one of `vectors` as a list
    of scalars, and any other input as a Python scalar or a Definition. With `was_experimental`, the op also has the
    name that graphs of 2018 and 2019 know it by.
    """

    def register(build: Build) -> Build:
        declared = ELEMENT_ATTRS if attrs is None else attrs
        names = [op_type, f"Experimental{op_type}"] if was_experimental else [op_type]
        rules = {"shape": scalar_shape, "grad": NOT_DIFFERENTIABLE}
        op_def, *_ = [define(name, inputs, "handle: variant", declared, **rules) for name in names]
        kind = _Kind(op_def, build, vectors)
        function_attrs = [name for name, attr in op_def.attrs.items() if attr.kind is FunctionName]

        @host_kernel(*names, needs=(Need.NODE,))
        def make(xp: Namespace, *values: np.ndarray, node: str, **given: Attr) -> np.ndarray:
            seen = Node(node, given, os.urandom(16))
            for name in function_attrs:
                seen.function(name)  # a missing one fails the initializer
            # The caller may change what it fed, and a later step a variable. Only constants are read-only.
            kept = [each.copy() if each.flags.writeable or not each.flags.owndata else each for each in values]
            return boxed(Recipe(kind, seen, kept).made())

        return build

    return register


@lru_cache(1024)  # every run of an iterator asks
def fits(declared: Sizes, shape: Sizes) -> bool:
    """Whether some array could have both shapes."""
    if declared is None or shape is None or declared == shape:
        return True
    pairs = zip(declared, shape, strict=False)
    return len(declared) == len(shape) and all(size == other or size is None or other is None for size, other in pairs)


def require_positive(**values: int) -> None:
    """Raise unless every argument is at least 1."""
    for name, value in values.items():
        if value < 1:
            raise ValueError(f"{name} must be greater than zero, not {value}.")
