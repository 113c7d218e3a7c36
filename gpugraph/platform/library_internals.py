"""The inner names of TensorFlow that libraries use, beyond those of `graph_internals`."""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from gpugraph.formats import protos
from gpugraph.framework.apply import make_tensor
from gpugraph.framework.attrs import op_def_proto
from gpugraph.framework.composite import CompositeValue
from gpugraph.framework.conversion import convert_to_tensor, is_tensor
from gpugraph.framework.dtypes import int32
from gpugraph.framework.graph import Graph
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.op_def import OP_DEFS
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import as_shape
from gpugraph.framework.types import DTypeLike, Ints, Operand, ShapeLike
from gpugraph.networks.metrics import binary, means
from gpugraph.ops.array import shapes
from gpugraph.ops.array.filling import zeros
from gpugraph.ops.control_flow.cases import case
from gpugraph.ops.control_flow.cond import Branch
from gpugraph.ops.nn.convolution import convolution
from gpugraph.platform import modes
from gpugraph.variables.scope import VariableScope, variable_scope
from gpugraph.variables.variable import Variable


class CompositeTensor(abc.ABC):  # noqa: B024 (it is there for `isinstance`)
    """A value that is made of several tensors. `nest` does not look into a library's own subclass."""


CompositeTensor.register(CompositeValue)  # type: ignore[type-abstract]


class EagerOnly:
    """Stands for a class of eager mode or AutoGraph, which libraries subclass or test for. It has no instances."""

    def __new__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(modes.outside_scope(f"instances of {cls.__name__}", modes.EAGER_MODE))


def do_not_convert(func: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """Keeps AutoGraph from a function, with or without parentheses. None is ever converted here."""
    return do_not_convert if func is None else func


def set_verbosity(level: int, alsologtostdout: bool = False) -> None:
    """Does nothing: there is no AutoGraph to log."""


def is_in_xla_context(graph: Graph) -> bool:
    """Always False: no part of a graph is marked for XLA."""
    return False


class TpuContext:
    """What libraries ask to learn whether they are building for a TPU, which they never are."""

    number_of_shards = None


def get_registered_ops() -> dict[str, protos.OpDef]:
    """The definition of each op that gpugraph has."""
    return {name: op_def_proto(definition) for name, definition in OP_DEFS.items()}


def get_op_def(name: str) -> protos.OpDef | None:
    """The definition of an op, or None if gpugraph lacks it."""
    return op_def_proto(OP_DEFS[name]) if name in OP_DEFS else None


def evaluate_constant(graph: Graph, tensor: Tensor) -> Any:
    """A tensor's value if it is known without a run, or else None."""
    return constant_value(tensor)


def is_namedtuple(instance: object, strict: bool = False) -> bool:
    """Whether it is a tuple with named fields. With `strict`, its class must derive directly from `tuple`."""
    is_named = isinstance(instance, tuple) and hasattr(instance, "_fields")
    return is_named and (not strict or tuple in type(instance).__bases__)


def pure_variable_scope(name_or_scope: str | VariableScope, **settings: Any) -> variable_scope:
    """A variable scope that opens no name scope."""
    return variable_scope(name_or_scope, auxiliary_name_scope=False, **settings)


def shape_internal(
    input: Operand, name: str | None = None, optimize: bool = True, out_type: DTypeLike = int32
) -> Tensor:
    """`tf.shape`. Without `optimize`, it is not a constant even where the shape is known."""
    if optimize or isinstance(input, SparseTensor):
        return shapes.shape(input, name, out_type)
    return make_tensor("Shape", input, out_type=out_type, name=name)


def case_helper(
    cond_fn: Callable[..., Any],
    pred_fn_pairs: Mapping[Tensor, Branch] | Sequence[tuple[Operand, Branch]],
    default: Branch | None,
    exclusive: bool,
    name: str,
    allow_python_preds: bool = False,
    strict: bool = True,
) -> Any:
    """`tf.case`, for callers whose `cond_fn` builds only the branch that a Python predicate chooses."""
    if isinstance(pred_fn_pairs, Mapping) or not allow_python_preds:
        return case(pred_fn_pairs, default, exclusive, strict, name)
    pairs = [(pred, branch) for pred, branch in pred_fn_pairs if is_tensor(pred) or pred]
    if not pairs and default is not None:
        return default()
    if pairs and not is_tensor(pairs[0][0]) and (len(pairs) == 1 or not exclusive):
        return pairs[0][1]()
    pairs = [(convert_to_tensor(pred), branch) for pred, branch in pairs or pred_fn_pairs]
    return case(pairs, default, exclusive, strict, name)


class Convolution:
    """`tf.nn.convolution` with all but its two operands settled."""

    def __init__(
        self,
        input_shape: ShapeLike,
        filter_shape: ShapeLike,
        padding: str,
        strides: Ints | None = None,
        dilation_rate: Ints | None = None,
        name: str | None = None,
        data_format: str | None = None,
    ) -> None:
        # TensorFlow adds this node here, and the seeds of later ops count it.
        rates = [1] * (len(as_shape(filter_shape)) - 2) if dilation_rate is None else dilation_rate
        convert_to_tensor(rates, int32, "dilation_rate")
        self._settings = padding, strides, dilation_rate, name, data_format

    def __call__(self, inp: Operand, filter: Operand) -> Tensor:
        return convolution(inp, filter, *self._settings)


def metric_variable(shape: Operand, dtype: DTypeLike, validate_shape: bool = True, name: str | None = None) -> Variable:
    """A local variable of a metric, which starts at zero."""
    collections = [GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES]
    return Variable(lambda: zeros(shape, dtype), False, collections, validate_shape, name=name)


def aligned_for_metric(
    predictions: Operand, labels: Operand, weights: Operand | None
) -> tuple[Tensor, Tensor, Tensor | None]:
    """The three, with a last axis of size 1 dropped or added where their ranks differ by one."""
    labels, predictions, weights = means.aligned(labels, predictions, weights)
    return predictions, labels, weights


def counts_at_thresholds(
    labels: Operand,
    predictions: Operand,
    thresholds: Sequence[float],
    weights: Operand | None = None,
    includes: Sequence[str] | None = None,
) -> tuple[dict[str, Variable], dict[str, Tensor]]:
    """The counts named in `includes`, of "tp", "fn", "tn" and "fp", at each threshold; and their updates."""
    outcomes = {"tp": binary.TP, "fn": binary.FN, "tn": binary.TN, "fp": binary.FP}
    keys = list(includes or outcomes)
    counts = binary._checked_counts_at([outcomes[key] for key in keys], labels, predictions, thresholds, weights)
    totals, updates = zip(*counts, strict=True)
    return dict(zip(keys, totals, strict=True)), dict(zip(keys, updates, strict=True))
