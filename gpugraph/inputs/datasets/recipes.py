"""The value of a dataset op, and how such an op is defined."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from gpugraph.devices import Runtime
from gpugraph.framework.attrs import FunctionName
from gpugraph.framework.dtypes import DType
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.operation import Operation
from gpugraph.framework.shape_rules import scalar_shape
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.inputs.datasets.calls import Caller
from gpugraph.inputs.datasets.chunks import Stream, boxed
from gpugraph.inputs.datasets.functions import Function, function_of
from gpugraph.inputs.datasets.threads import Producer, check_stopped

AUTOTUNE = -1
ELEMENT_ATTRS = {"output_types": list[DType], "output_shapes": list[TensorShape]}

Build = TypeVar("Build", bound=Callable[..., Any])


@dataclass
class Context:
    """What a pipeline remembers from its initialization on, over all its passes."""

    session_runtime: Callable[[], Runtime | None]
    callers: dict[Function, Caller] = field(default_factory=dict)
    text_files: dict[tuple[str, str], None] = field(default_factory=dict)  # those opened, with their compression
    state: dict[Any, Any] = field(default_factory=dict)  # of this branch of the pipeline alone

    @classmethod
    def in_session(cls, resources: dict[Any, Any]) -> Context:
        return cls(resources.get(Runtime, lambda: None))

    def fresh(self) -> Context:
        """The context for a dataset that a function has just made."""
        return Context(self.session_runtime, self.callers, self.text_files)

    def branch(self, op: Operation, index: int) -> Context:
        """The context for one of several inputs, which may all be the same dataset."""
        return self.state.setdefault((op, index), self.fresh())

    def caller(self, function: Function) -> Caller:
        return self.callers.get(function) or self.callers.setdefault(function, Caller(function, self.session_runtime))


@dataclass(frozen=True)
class Recipe:
    """How to make one pass over a dataset."""

    stream: Callable[[Context], Stream]
    ahead: int = 0  # the elements to prefetch
    before_repeat: Recipe | None = None  # what stands in for this one right before a `repeat`

    def open(self, context: Context) -> Stream:
        """A new pass. Nothing runs until its first element is asked for."""
        check_stopped()  # endless passes may all be empty
        for item in self.started(context) if self.ahead else self.stream(context):
            check_stopped()
            yield item

    def started(self, context: Context, *, is_root: bool = False) -> Producer:
        """A new pass, on a thread of its own."""
        return Producer(Recipe(self.stream).open(context), self.ahead, is_root=is_root)


def dataset_op(
    op_type: str, inputs: str, attrs: dict[str, Any] | None = None, vectors: tuple[str, ...] = ()
) -> Callable[[Build], Build]:
    """Define an op whose value is the Recipe that the decorated `build(op, *arguments)` returns.

    `build` may instead return just the function from a Context to a stream. A list of tensors comes as a list of
    arrays, one of `vectors` as a list of items, and any other input as a Python scalar or a Recipe.
    """

    def register(build: Build) -> Build:
        def host(op: Operation, resources: dict[Any, Any]) -> Callable[..., np.ndarray]:
            def run(*values: np.ndarray) -> np.ndarray:
                for name, value in op.attrs.items():
                    if isinstance(value, FunctionName):
                        function_of(op, name)
                recipe = build(op, *_arguments(op, iter(values), vectors))
                return boxed(recipe if isinstance(recipe, Recipe) else Recipe(recipe))

            return run

        rules = {"shape": scalar_shape, "grad": NOT_DIFFERENTIABLE, "host": host}
        define(op_type, inputs, "handle: variant", ELEMENT_ATTRS if attrs is None else attrs, **rules)
        return build

    return register


def _arguments(op: Operation, values: Iterator[np.ndarray], vectors: tuple[str, ...]) -> Iterator[Any]:
    for arg in op._definition.inputs:
        arrays = [next(values) for _ in arg.dtypes(op.attrs)]
        if arg.is_list:
            # The caller may change what it fed, and a later step a variable. Only constants are read-only.
            yield [array.copy() if array.flags.writeable or not array.flags.owndata else array for array in arrays]
        elif arg.name in vectors:
            yield arrays[0].reshape(-1).tolist()
        elif arrays[0].ndim:
            raise ValueError(f"{arg.name} must be a scalar, but has the shape {list(arrays[0].shape)}")
        else:
            yield arrays[0].item()


def require_positive(**values: int) -> None:
    """Raise unless every argument is at least 1."""
    for name, value in values.items():
        if value < 1:
            raise ValueError(f"{name} must be greater than zero, not {value}.")
