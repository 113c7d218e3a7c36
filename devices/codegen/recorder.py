"""Records array operations on views as statements.

As in NumPy, a result lies in memory as its operands do, and each Map goes through memory in order. So what follows a
transpose, as all of a network in NCHW does, is the same loops over the same memory as without it.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from ..ir.dtypes import is_half
from ..ir.program import Instruction
from ..kernels.xp import Describe
from ..support.fallbacks import Cause
from ..support.sizes import broadcast_shapes
from .expressions import C_TYPES, identity_of, needs_widening, template
from .trace import LibraryCall, Map, Statement
from .views import Buffer, Role, Shape, View

_MAX_COMPARED_BYTES = 64
_FLOAT32 = np.dtype(np.float32)


class Untraceable(Exception):
    """A kernel did something that the JIT has no statement for."""

    cause = Cause.UNTRACEABLE


class Recorder:
    """The statements of one trace so far."""

    instruction: Instruction  # the one being traced

    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self._constants: dict[Hashable, tuple[View, np.ndarray]] = {}

    def new(self, shape: Shape, dtype: DTypeLike, order: Shape | None = None) -> View:
        """A temporary with no values yet. `order` has its axes from slowest to fastest."""
        if order:
            return self.new(tuple(shape[axis] for axis in order), dtype).untransposed(order)
        if np.dtype(dtype) not in C_TYPES:
            raise Untraceable(f"dtype {dtype}")
        return Buffer(np.dtype(dtype), shape).whole()

    def constant(self, array: np.ndarray) -> View:
        """A view of a host array that never changes."""
        key = (array.dtype, array.shape, array.tobytes()) if array.nbytes <= _MAX_COMPARED_BYTES else id(array)
        if key not in self._constants:
            distinct = array[(*(slice(None if stride else 1) for stride in array.strides), ...)]
            buffer = self.new(distinct.shape, array.dtype).buffer
            buffer.role = Role.CONSTANT
            buffer.array = np.require(distinct, requirements=["C", "A"])
            self._constants[key] = buffer.whole().broadcast(array.shape), array  # kept, so that its id stays its own
        return self._constants[key][0]

    def store(self, op: str, target: View, *sources: View) -> None:
        """Record `target[...] = op(*sources)`."""
        if needs_widening(op, [view.dtype for view in (target, *sources)]):
            sources = tuple(map(self._widened, sources))
            if is_half(target.dtype):
                op, sources = "copy", (self.elementwise(op, _FLOAT32, *sources),)
        if template(op, sources[-1].dtype) is None:
            raise Untraceable(f"{op} on {sources[-1].dtype}")
        if target.buffer.role in (Role.INPUT, Role.CONSTANT) or target.repeats:
            raise Untraceable("a write to an input, a constant or a broadcast")
        spread = [source.broadcast(target.shape) for source in sources]
        if order := target.memory_order:
            target, *spread = (view.transposed(order) for view in (target, *spread))
        if target.size:
            safe = (self.copy(each) if each.buffer is target.buffer and each != target else each for each in spread)
            self.statements.append(Map(op, target, tuple(safe)))

    def elementwise(self, op: str, dtype: np.dtype, *sources: View) -> View:
        """`op(*sources)`. Along an axis on which every source repeats, so does the result."""
        shape = sources[0].shape
        if any(source.shape != shape for source in sources):
            shape = broadcast_shapes(*(source.shape for source in sources))
        spread = [source.broadcast(shape) for source in sources]
        distinct = tuple(
            size if any(v.strides[axis] for v in spread) else min(size, 1) for axis, size in enumerate(shape)
        )
        order = max(spread, key=lambda view: view.distinct_size).memory_order if len(shape) > 1 else None
        result = self.new(distinct, dtype, order)
        self.store(op, result, *(source._replace(shape=distinct) for source in spread))
        return result.broadcast(shape)

    def copy(self, source: View, dtype: DTypeLike | None = None) -> View:
        """A new, dense array, cast if a dtype is given."""
        result = self.new(source.shape, source.dtype if dtype is None else dtype)
        self.store("copy", result, source)
        return result

    def cast(self, source: View, dtype: np.dtype) -> View:
        """`source` in a dtype, uncopied if it has it."""
        return source if source.dtype == dtype else self.elementwise("copy", dtype, source)

    def _widened(self, source: View) -> View:
        return self.cast(source, _FLOAT32) if is_half(source.dtype) else source

    def reshape(self, source: View, shape: Shape) -> View:
        """`source` in a shape of the same size, copied only if it must be."""
        return source.reshaped(shape) or self.dense(source, shape)

    def dense(self, source: View, shape: Shape) -> View:
        """`source` in a shape of the same size and in C order, copied only if it must be."""
        source = source if source.is_dense else self.copy(source)
        return Buffer(source.dtype, shape).whole()._replace(buffer=source.buffer, offset=source.offset)

    def reduce(self, how: str, source: View, axes: Sequence[int]) -> View:
        """One of REDUCTIONS. The reduced axes stay, with size 1."""
        if is_half(source.dtype):
            return self.cast(self.reduce(how, self._widened(source), axes), source.dtype)
        if order := source.memory_order:
            return self.reduce(how, source.transposed(order), [order.index(axis) for axis in axes]).untransposed(order)
        result = self.new(tuple(1 if axis in axes else size for axis, size in enumerate(source.shape)), source.dtype)
        if not source.size:
            if how in ("max", "min") and source.dtype.kind != "b" and any(source.shape[axis] == 0 for axis in axes):
                raise ValueError(f"There is no {how} of nothing")
            self.store("copy", result, self.constant(np.array(identity_of(how, source.dtype), source.dtype)))
        elif result.size == source.size:
            self.store("copy", result, source)
        else:
            self.statements.append(Map(how, result.broadcast(source.shape), (source,)))
        return result

    def call(
        self,
        name: str,
        writes: Sequence[View],
        reads: Sequence[View],
        describe: Describe | None = None,
        attrs: Hashable = None,
    ) -> None:
        """Record a LibraryCall, unless it has nothing to do."""
        if all(view.size for view in (*writes, *reads)):
            self.statements.append(LibraryCall(name, tuple(writes), tuple(reads), self.instruction, describe, attrs))

    def matmul(self, a: View, b: View) -> View:
        """The matmuls of two stacks of matrices, which broadcast."""
        if min(len(a.shape), len(b.shape)) < 2 or a.dtype != b.dtype or not (a.dtype.kind == "f" or is_half(a.dtype)):
            raise Untraceable("a matmul of vectors, integers or mixed dtypes")
        m, k = a.shape[-2:]
        n = b.shape[-1]
        if k != b.shape[-2]:
            raise ValueError(f"Cannot multiply {a.shape} by {b.shape}")
        stack = broadcast_shapes(a.shape[:-2], b.shape[:-2])
        result = self.new((*stack, m, n), a.dtype)
        count = math.prod(stack)
        if not k:
            self.store("copy", result, self.constant(np.zeros((), a.dtype)))
            return result
        a, b = (self.reshape(each.broadcast(stack + each.shape[-2:]), (count, *each.shape[-2:])) for each in (a, b))
        if count > 1 and b.strides[0] == 0 and (tall := a.reshaped((1, count * m, k))):
            a = tall  # one large matmul is quicker than many with the same `b`
            b = b.indexed((slice(1),))
            m *= count
            count = 1
        self.call("matmul", [self.dense(result, (count, m, n))], [self._as_matrices(a), self._as_matrices(b)])
        return result

    def _as_matrices(self, stack: View) -> View:
        """A stack of matrices laid out as BLAS takes them."""
        _, rows, columns = stack.shape
        batch_stride, row_stride, column_stride = stack.strides
        if batch_stride < 0:  # cuBLAS does not promise to take a negative batch stride
            return self.copy(stack)
        if (column_stride == 1 or columns == 1) and (row_stride >= columns or rows == 1):
            return stack._replace(strides=(batch_stride, row_stride if rows > 1 else columns, 1))
        if (row_stride == 1 or rows == 1) and (column_stride >= rows or columns == 1):
            return stack._replace(strides=(batch_stride, 1, column_stride if columns > 1 else rows))
        return self.copy(stack)
