"""Symbolic tensors, and the Python operators on them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from gpugraph.framework.defaults import SessionLike, session_for
from gpugraph.framework.dtypes import DType
from gpugraph.framework.errors import OperatorNotAllowedInGraphError
from gpugraph.framework.tensor_shape import UNKNOWN, TensorShape
from gpugraph.framework.types import FeedDict, Index, Operand, ShapeLike

if TYPE_CHECKING:
    from gpugraph.framework.graph import Graph
    from gpugraph.framework.operation import Operation

# The builder behind each operator, by its name in the `operator` module. The op families fill this in.
OPERATORS: dict[str, Callable[..., Tensor]] = {}


_BinaryMethod = Callable[["TensorLike", Operand], "Tensor"]


def _unary(name: str) -> Callable[[TensorLike], Tensor]:
    return lambda self: OPERATORS[name](self)


def _binary(name: str) -> _BinaryMethod:
    def method(self: TensorLike, other: Operand) -> Tensor:
        if name in getattr(other, "_reflected_operators", ()):  # a sparse or ragged tensor does the work
            return NotImplemented
        return OPERATORS[name](self, other)

    return method


def _both_ways(name: str) -> tuple[_BinaryMethod, _BinaryMethod]:
    return _binary(name), lambda self, other: OPERATORS[name](other, self)


class Reference(NamedTuple):
    """Stands for a tensor or a variable in a set or as a key."""

    target: TensorLike

    def deref(self) -> TensorLike:
        """The tensor or variable."""
        return self.target


class TensorLike:
    """What tensors and variables share: they stand for a Tensor, and Python's operators build ops."""

    __slots__ = ()
    __array_priority__ = 100  # so that `array * tensor` comes to the tensor

    if TYPE_CHECKING:  # every subclass has these, as properties or as slots

        @property
        def dtype(self) -> DType: ...
        @property
        def shape(self) -> TensorShape: ...
        @property
        def name(self) -> str: ...
        @property
        def op(self) -> Operation: ...
        @property
        def graph(self) -> Graph: ...
        @property
        def device(self) -> str: ...
        def get_shape(self) -> TensorShape: ...
        def set_shape(self, shape: ShapeLike) -> None: ...

    def _as_tensor(self, as_ref: bool = False) -> Tensor:
        """The Tensor that ops take in this object's place; with `as_ref`, the one that they may write to."""
        raise NotImplementedError

    def _as_graph_element(self) -> Tensor:
        return self._as_tensor(as_ref=True)

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("sub")
    __mul__, __rmul__ = _both_ways("mul")
    __truediv__, __rtruediv__ = _both_ways("truediv")
    __floordiv__, __rfloordiv__ = _both_ways("floordiv")
    __mod__, __rmod__ = _both_ways("mod")
    __pow__, __rpow__ = _both_ways("pow")
    __matmul__, __rmatmul__ = _both_ways("matmul")
    __and__, __rand__ = _both_ways("and")
    __or__, __ror__ = _both_ways("or")
    __xor__, __rxor__ = _both_ways("xor")
    __lt__ = _binary("lt")
    __le__ = _binary("le")
    __gt__ = _binary("gt")
    __ge__ = _binary("ge")
    __neg__ = _unary("neg")
    __abs__ = _unary("abs")
    __invert__ = _unary("invert")

    def __getitem__(self, index: Index) -> Tensor:
        return OPERATORS["getitem"](self, index)

    def experimental_ref(self) -> Reference:
        """A hashable stand-in that is equal only to another one for this very object."""
        return Reference(self)

    def __iter__(self) -> Iterator[Tensor]:
        raise OperatorNotAllowedInGraphError(
            f"Cannot iterate over {self!r}, which has no value until it is run. Use tf.unstack or tf.map_fn."
        )

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> NoReturn:
        raise NotImplementedError(f"Cannot convert the symbolic {self!r} to a numpy array. Fetch it with Session.run.")


class Tensor(TensorLike):
    """One output of an Operation. It has a value only during a Session's run."""

    # Programs hang their own attributes on tensors; the dict costs nothing until they do.
    __slots__ = ("__dict__", "__weakref__", "_consumers", "_shape", "dtype", "op", "value_index")
    dtype: DType
    op: Operation
    OVERLOADABLE_OPERATORS = {
        name for name, member in vars(TensorLike).items() if name.startswith("__") and callable(member)
    } - {"__iter__", "__array__"} | {"__eq__", "__ne__", "__div__", "__rdiv__"}

    def __init__(self, op: Operation, value_index: int, dtype: DType) -> None:
        self.op = op
        self.value_index = value_index
        self.dtype = dtype
        self._shape = UNKNOWN
        self._consumers: list[Operation] = []

    @property
    def name(self) -> str:
        return f"{self.op.name}:{self.value_index}"

    @property
    def graph(self) -> Graph:
        return self.op.graph

    @property
    def device(self) -> str:
        return self.op.device

    @property
    def shape(self) -> TensorShape:
        """The static shape."""
        return self._shape

    def get_shape(self) -> TensorShape:
        """The static shape."""
        return self._shape

    def set_shape(self, shape: ShapeLike) -> None:
        """Add to what is known of the static shape."""
        self._shape = self._shape.merge_with(shape)

    def _shape_tuple(self) -> tuple[int | None, ...] | None:
        return self._shape._sizes

    def _shape_as_list(self) -> list[int | None] | None:
        return None if self._shape.rank is None else self._shape.as_list()

    def consumers(self) -> list[Operation]:
        """The operations that take this tensor as an input."""
        return list(self._consumers)

    def eval(self, feed_dict: FeedDict | None = None, session: SessionLike | None = None) -> Any:
        """Compute this tensor in `session`, or else in the default Session."""
        return session_for(self.graph, session, "evaluate tensor using `eval()`").run(self, feed_dict)

    def _as_tensor(self, as_ref: bool = False) -> Tensor:
        return self

    def __bool__(self) -> NoReturn:
        raise OperatorNotAllowedInGraphError(
            f"The tensor {self.name} has no value yet, so it cannot act as a Python `bool`. "
            "Test for a tensor with `is not None`, and branch on its value with tf.cond."
        )

    def __repr__(self) -> str:
        return f"<tf.Tensor '{self.name}' shape={self._shape} dtype={self.dtype.name}>"

    def __str__(self) -> str:
        shape = f", shape={self._shape}" if self._shape else ""
        device = f", device={self.device}" if self.device else ""
        return f'Tensor("{self.name}"{shape}, dtype={self.dtype.name}{device})'
