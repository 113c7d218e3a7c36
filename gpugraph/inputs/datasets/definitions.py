"""The value of a dataset op, and how such an op is defined."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpugraph.devices import Attr, Namespace, Need, Program, Resources, host_kernel
from gpugraph.framework import errors
from gpugraph.framework.attrs import FunctionName
from gpugraph.framework.dtypes import DType
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, OpDef, define
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.inputs.datasets.calls import Caller
from gpugraph.inputs.datasets.chunks import Stream, boxed
from gpugraph.inputs.datasets.threads import Producer, check_stopped

AUTOTUNE = -1
ELEMENT_ATTRS = {"output_types": list[DType], "output_shapes": list[TensorShape]}

Sizes = tuple[int | None, ...] | None  # a static shape, as kernels get it


class Node(NamedTuple):
    """A dataset op as its kernel sees it."""

    name: str
    attrs: Mapping[str, Any]

    def function(self, attr: str) -> Program:
        """The function that an attr names."""
        if isinstance(function := self.attrs[attr], Program):
            return function
        advice = "Feed the outputs of IteratorGetNext, replace them with `input_map`, or build the pipeline again."
        raise errors.NotFoundError(None, None, f"The input pipeline cannot run: {function}. {advice}")


@dataclass
class Context:
    """What a pipeline remembers from its initialization on, over all its passes."""

    resources: Resources
    callers: dict[Program, Caller] = field(default_factory=dict)
    text_files: dict[tuple[str, str], None] = field(default_factory=dict)  # those opened, with their compression
    # These two are of this branch of the pipeline alone, and go by node.
    random_words: dict[str, Iterator[int]] = field(default_factory=dict)
    branches: dict[tuple[str, int], Context] = field(default_factory=dict)

    def fresh(self) -> Context:
        """The context for a dataset that a function has just made."""
        return Context(self.resources, self.callers, self.text_files)

    def branch(self, node: Node, index: int) -> Context:
        """The context for one of several inputs, which may all be the same dataset."""
        return self.branches.setdefault((node.name, index), self.fresh())

    def caller(self, node: Node, attr: str) -> Caller:
        """For the function that one of a node's attrs names."""
        function = node.function(attr)
        if function not in self.callers:
            self.callers.setdefault(function, Caller(function, node.attrs.get(f"{attr}_setup"), self.resources))
        return self.callers[function]


Opener = Callable[[Context], Stream]


@dataclass(frozen=True)
class Definition:
    """The value of a dataset op: how to make one pass over the dataset."""

    stream: Opener
    ahead: int = 0  # the elements to prefetch
    before_repeat: Definition | None = None  # what stands in for this one right before a `repeat`

    def open(self, context: Context) -> Stream:
        """A new pass. Nothing runs until its first element is asked for."""
        check_stopped()  # endless passes may all be empty
        for item in self.started(context) if self.ahead else self.stream(context):
            check_stopped()
            yield item

    def started(self, context: Context, *, is_root: bool = False) -> Producer:
        """A new pass, on a thread of its own."""
        return Producer(Definition(self.stream).open(context), self.ahead, is_root=is_root)


Build = TypeVar("Build", bound=Callable[..., Definition | Opener])


def dataset_op(
    op_type: str, inputs: str, attrs: Mapping[str, object] | None = None, vectors: tuple[str, ...] = ()
) -> Callable[[Build], Build]:
    """Define an op whose value is the Definition that the decorated `build(node, *arguments)` returns.

    `build` may instead return just the Opener. A list of tensors comes as a list of
    arrays, one of `vectors` as a list of scalars, and any other input as a Python scalar or a Definition.
    """

    def register(build: Build) -> Build:
        declared = ELEMENT_ATTRS if attrs is None else attrs
        op_def = define(op_type, inputs, "handle: variant", declared, shape=scalar_shape, grad=NOT_DIFFERENTIABLE)
        function_attrs = [name for name, attr in op_def.attrs.items() if attr.kind is FunctionName]

        @host_kernel(op_type, needs=(Need.NODE,))
        def make(xp: Namespace, *values: np.ndarray, node: str, **given: Attr) -> np.ndarray:
            seen = Node(node, given)
            for name in function_attrs:
                seen.function(name)  # a missing one fails the initializer
            made = build(seen, *_arguments(op_def, seen, iter(values), vectors))
            return boxed(made if isinstance(made, Definition) else Definition(made))

        return build

    return register


def _arguments(op_def: OpDef, node: Node, values: Iterator[np.ndarray], vectors: tuple[str, ...]) -> Iterator[Any]:
    for arg in op_def.inputs:
        arrays = [next(values) for _ in arg.dtypes(node.attrs)]
        if arg.is_list:
            # The caller may change what it fed, and a later step a variable. Only constants are read-only.
            yield [array.copy() if array.flags.writeable or not array.flags.owndata else array for array in arrays]
        elif arg.name in vectors:
            yield arrays[0].reshape(-1).tolist()
        elif arrays[0].ndim:
            raise ValueError(f"{arg.name} must be a scalar, but has the shape {list(arrays[0].shape)}")
        else:
            yield arrays[0].item()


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
