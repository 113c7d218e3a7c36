"""Losses that compare logits with labels."""

from __future__ import annotations

import math
from collections.abc import Sequence

from gpugraph.framework import dtypes
from gpugraph.framework.apply import apply_op, make_tensor
from gpugraph.framework.conversion import constant, convert_to_tensor, required
from gpugraph.framework.dtypes import FLOATS, INDICES
from gpugraph.framework.op_def import define, one_of
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import control_dependencies, name_scope
from gpugraph.framework.shape_rules import broadcast_shape, merged_size, sizes_of_rank
from gpugraph.framework.static_values import constant_value
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Numeric, Operand, ShapeLike
from gpugraph.ops.array import core, filling, joining, selecting, shapes, slicing
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math import arithmetic, casts, elementary
from gpugraph.ops.nn import activations


def _dense_shapes(op: Operation) -> Sequence[ShapeLike]:
    both = broadcast_shape(op).with_rank(2)
    return [both[:1], both]


def _sparse_shapes(op: Operation) -> Sequence[ShapeLike]:
    rows, classes = sizes_of_rank(op.inputs[0], 2)
    rows = merged_size(rows, sizes_of_rank(op.inputs[1], 1)[0])
    return [[rows], [rows, classes]]


def _by_row(loss_grad: Tensor, matrix: Tensor) -> Tensor:
    return shapes.expand_dims(loss_grad, -1) * matrix


def _is_zero(grad: Tensor) -> bool:
    known = constant_value(grad)
    return grad.op.type == "ZerosLike" if known is None else not known.any()


def _through_softmax(logits: Tensor, grad: Tensor) -> Tensor:
    probabilities = activations.softmax(logits)
    dots = matmul(shapes.expand_dims(grad, 1), shapes.expand_dims(probabilities, 2))
    return (grad - shapes.squeeze(dots, [1])) * probabilities


# The second output of both ops is `softmax(logits) - labels`. It has a gradient only in second derivatives.
def _dense_grad(op: Operation, loss_grad: Tensor, backprop_grad: Tensor) -> list[Tensor]:
    logits = op.inputs[0]
    is_second = not _is_zero(backprop_grad)
    for_logits = _by_row(loss_grad, op.outputs[1])
    if is_second:
        for_logits += _through_softmax(logits, backprop_grad)
    for_labels = _by_row(loss_grad, -activations.log_softmax(logits))
    return [for_logits, for_labels - backprop_grad if is_second else for_labels]


def _sparse_grad(op: Operation, loss_grad: Tensor, backprop_grad: Tensor) -> list[Tensor | None]:
    # TF has this node to refuse a second derivative. Here one passes through it.
    with op.graph.gradient_override_map({"PreventGradient": "Identity"}):
        backprop = make_tensor("PreventGradient", op.outputs[1])
    for_logits = _by_row(loss_grad, backprop)
    if not _is_zero(backprop_grad):
        for_logits += _through_softmax(op.inputs[0], backprop_grad)
    return [for_logits, None]


define(
    "SoftmaxCrossEntropyWithLogits",
    "features: T, labels: T",
    "loss: T, backprop: T",
    {"T": FLOATS},
    shape=_dense_shapes,
    grad=_dense_grad,
)
define(
    "SparseSoftmaxCrossEntropyWithLogits",
    "features: T, labels: Tlabels",
    "loss: T, backprop: T",
    {"T": FLOATS, "Tlabels": one_of(INDICES, dtypes.int64)},
    shape=_sparse_shapes,
    grad=_sparse_grad,
)


def _keyword_arguments(
    function: str, sentinel: None, labels: Operand | None, logits: Operand | None
) -> tuple[Operand, Operand]:
    if sentinel is not None:
        raise ValueError(
            f"`{function}` takes labels and logits as named arguments, so that they cannot be swapped: labels=y, "
            "logits=x"
        )
    if labels is None or logits is None:
        raise ValueError("The cross entropy needs labels and logits, and one of them is None.")
    return labels, logits


def _widened(logits: Tensor) -> Tensor:
    return casts.cast(logits, dtypes.float32) if logits.dtype.base_dtype is dtypes.float16 else logits


def _as_matrix(x: Tensor) -> Tensor:
    rank = shapes.rank(x)
    classes = slicing.slice_(shapes.shape(x), [arithmetic.subtract(rank, 1)], [1])
    matrix = shapes.reshape(x, joining.concat([[-1], classes], 0))
    if x.shape:
        matrix.set_shape([x.shape[:-1].num_elements(), x.shape[-1]])
    return matrix


def _moved_last(x: Tensor, axis: int, rank: Tensor) -> Tensor:
    return shapes.transpose(x, joining.concat([filling.range_(axis), filling.range_(axis + 1, rank), [axis]], 0))


def softmax_cross_entropy_with_logits_v2(
    labels: Operand, logits: Operand, axis: int | None = None, name: str | None = None, dim: int | None = None
) -> Tensor:
    """The cross entropy of `softmax(logits)` with the distributions `labels`, along `axis` (the last unless given)."""
    axis = shapes.either_keyword("axis", axis, "dim", dim)
    with name_scope(name, "softmax_cross_entropy_with_logits", [logits, labels]) as scope:
        logits = convert_to_tensor(logits, name="logits")
        labels = convert_to_tensor(labels, name="labels")
        wide = _widened(logits)
        labels = casts.cast(labels, wide.dtype)
        rank = shapes.rank(wide)
        if axis is not None and axis != -1:
            position = axis + rank if axis < 0 else axis
            wide = _moved_last(wide, position, rank)
            labels = _moved_last(labels, position, rank)
        full_shape = shapes.shape(wide)
        loss, _ = apply_op("SoftmaxCrossEntropyWithLogits", _as_matrix(wide), _as_matrix(labels), name=scope)
        loss = shapes.reshape(loss, slicing.slice_(full_shape, [0], [arithmetic.subtract(rank, 1)]))
        if logits.shape:
            kept = logits.shape.as_list()
            del kept[-1 if axis is None else axis]
            loss.set_shape(kept)
        return casts.cast(loss, logits.dtype)


def softmax_cross_entropy_with_logits(
    _sentinel: None = None,
    labels: Operand | None = None,
    logits: Operand | None = None,
    dim: int = -1,
    name: str | None = None,
    axis: int | None = None,
) -> Tensor:
    """As `softmax_cross_entropy_with_logits_v2`, but no gradient flows to the labels."""
    labels, logits = _keyword_arguments("softmax_cross_entropy_with_logits", _sentinel, labels, logits)
    axis = shapes.either_keyword("axis", axis, "dim", None if dim == -1 else dim)
    with name_scope(name, "softmax_cross_entropy_with_logits_sg", [logits, labels]) as scope:
        labels = core.stop_gradient(labels, name="labels_stop_gradient")
    return softmax_cross_entropy_with_logits_v2(labels, logits, axis, scope)


def sparse_softmax_cross_entropy_with_logits(
    _sentinel: None = None, labels: Operand | None = None, logits: Operand | None = None, name: str | None = None
) -> Tensor:
    """The cross entropy of `softmax(logits)` with class numbers. A label outside the classes is an error."""
    labels, logits = _keyword_arguments("sparse_softmax_cross_entropy_with_logits", _sentinel, labels, logits)
    with name_scope(name, "SparseSoftmaxCrossEntropyWithLogits", [labels, logits]):
        labels = convert_to_tensor(labels)
        logits = convert_to_tensor(logits)
        wide = _widened(logits)
        labels_shape = shapes.shape(labels)
        _check_sparse_shapes(labels, logits)
        if logits.shape.rank == 2:
            loss, _ = apply_op("SparseSoftmaxCrossEntropyWithLogits", wide, labels, name=name)
            return casts.cast(loss, logits.dtype)
        is_checked = labels.shape.is_fully_defined() and logits.shape[:-1].is_fully_defined()
        asserts = [] if is_checked else [assertions.assert_equal(shapes.shape(labels), shapes.shape(logits)[:-1])]
        with control_dependencies(asserts):
            classes = shapes.shape(logits)[shapes.rank(logits) - 1]
            matrix = shapes.reshape(wide, [-1, classes])
            vector = shapes.reshape(labels, [-1])
            loss, _ = apply_op("SparseSoftmaxCrossEntropyWithLogits", matrix, vector, name=name)
            loss = shapes.reshape(loss, labels_shape)
            loss.set_shape(labels.shape)
            return casts.cast(loss, logits.dtype)


def _check_sparse_shapes(labels: Tensor, logits: Tensor) -> None:
    if logits.shape.rank == 0:
        raise ValueError("Logits cannot be scalars.")
    if not labels.shape.is_compatible_with(logits.shape[:-1]):
        what = "Shape" if labels.shape.rank == logits.shape[:-1].rank else "Rank"
        raise ValueError(
            f"{what} mismatch: logits of shape {logits.shape} need one label for each vector along their last axis, "
            f"but the labels have shape {labels.shape}."
        )


def _alike(labels: Operand, logits: Operand, names: tuple[str, str] = ("labels", "logits")) -> tuple[Tensor, Tensor]:
    logits = convert_to_tensor(logits, name=names[1])
    labels = convert_to_tensor(labels, name=names[0])
    if not labels.shape.is_compatible_with(logits.shape):
        raise ValueError(
            f"{names[1]} has shape {logits.shape} and {names[0]} has shape {labels.shape}, but they need the same shape"
        )
    return labels, logits


def sigmoid_cross_entropy_with_logits(
    _sentinel: None = None, labels: Operand | None = None, logits: Operand | None = None, name: str | None = None
) -> Tensor:
    """The cross entropy of each `sigmoid(logits)` with the probability in `labels`."""
    labels, logits = _keyword_arguments("sigmoid_cross_entropy_with_logits", _sentinel, labels, logits)
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        labels, logits = _alike(labels, logits)
        # Selecting, in place of relu and abs, keeps the gradient right at a logit of 0.
        zeros = filling.zeros_like(logits)
        is_positive = logits >= zeros
        rectified = selecting.where(is_positive, logits, zeros)
        decay = selecting.where(is_positive, -logits, logits)
        return arithmetic.add(rectified - logits * labels, elementary.log1p(elementary.exp(decay)), name=scope)


def weighted_cross_entropy_with_logits(
    labels: Operand | None = None,
    logits: Operand | None = None,
    pos_weight: Numeric | None = None,
    name: str | None = None,
    targets: Operand | None = None,
) -> Tensor:
    """The sigmoid cross entropy, with the term for positive labels multiplied by `pos_weight`."""
    labels = shapes.either_keyword("labels", labels, "targets", targets)
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        labels, logits = _alike(required(labels, "labels"), required(logits, "logits"))
        weight = 1 + (required(pos_weight, "pos_weight") - 1) * labels
        linear = (1 - labels) * logits
        softplus = elementary.log1p(elementary.exp(-arithmetic.abs(logits))) + activations.relu(-logits)
        return arithmetic.add(linear, weight * softplus, name=scope)


def log_poisson_loss(
    targets: Operand, log_input: Operand, compute_full_loss: bool = False, name: str | None = None
) -> Tensor:
    """The negative log likelihood of counts under Poisson rates `exp(log_input)`.

    The full loss adds Stirling's estimate of `log(targets!)`, which does not depend on the rates.
    """
    with name_scope(name, "log_poisson_loss", [log_input, targets]):
        targets, log_input = _alike(targets, log_input, ("targets", "log_input"))
        loss = elementary.exp(log_input) - log_input * targets
        if not compute_full_loss:
            return loss
        half = constant(0.5, targets.dtype)
        tau = constant(math.tau, targets.dtype)
        stirling = targets * elementary.log(targets) - targets + half * elementary.log(tau * targets)
        zeros = filling.zeros_like(targets)
        ones = filling.ones_like(targets)
        return loss + selecting.where(make_tensor("LogicalAnd", targets >= zeros, targets <= ones), zeros, stirling)
