"""The CTC loss with any class as the blank, and for padded labels. The latter is made of ops that run on a GPU."""

from __future__ import annotations

import math
from collections.abc import Sequence

from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.dtypes import int32
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.sparse_tensor import SparseTensor
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.array.padding import pad
from gpugraph.ops.array.selecting import where
from gpugraph.ops.control_flow.functional import foldl
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math.casts import cast
from gpugraph.ops.math.comparisons import equal, logical_or
from gpugraph.ops.math.reductions import reduce_logsumexp
from gpugraph.ops.nn.activations import log_softmax
from gpugraph.ops.nn.ctc import ctc_loss

# As in TensorFlow, a path may end in a wrong state at this price, so impossible labels have a finite loss.
_UNLIKELY = math.log(1e-307)
_IMPOSSIBLE = -1e30


def ctc_loss_v2(
    labels: SparseTensor | Operand,
    logits: Operand,
    label_length: Operand | None,
    logit_length: Operand,
    logits_time_major: bool = True,
    unique: Sequence[Tensor] | None = None,
    blank_index: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Minus the log probability of each sequence of labels, which are sparse or else padded to [batch, length].

    Sparse labels need a `blank_index`; for padded ones it defaults to 0. A negative one counts from the end.
    `unique` is a hint for speed in TensorFlow, and is not needed here.
    """
    if not isinstance(labels, SparseTensor):
        if label_length is None:
            raise ValueError("Padded labels need a label_length.")
        return ctc_loss_dense(
            labels, logits, label_length, logit_length, logits_time_major, unique, blank_index or 0, name
        )
    if blank_index is None:
        raise ValueError("Sparse labels need a blank_index.")
    logits = convert_to_tensor(logits, name="logits")
    classes = logits.shape[2].value or shapes.shape(logits)[2]
    blank = blank_index + classes if blank_index < 0 else blank_index
    if isinstance(blank, Tensor) or isinstance(classes, Tensor) or blank != classes - 1:
        logits = joining.concat([logits[:, :, :blank], logits[:, :, blank + 1 :], logits[:, :, blank : blank + 1]], 2)
        values = where(labels.values < blank, labels.values, labels.values - 1)
        labels = SparseTensor(labels.indices, values, labels.dense_shape)
    return ctc_loss(labels, logits, logit_length, time_major=logits_time_major)


def ctc_loss_dense(
    labels: Operand,
    logits: Operand,
    label_length: Operand,
    logit_length: Operand,
    logits_time_major: bool = True,
    unique: Sequence[Tensor] | None = None,
    blank_index: int = 0,
    name: str | None = None,
) -> Tensor:
    """`ctc_loss_v2` for padded labels, by the forward algorithm of Graves et al. (2006) in log space."""
    with name_scope(name, "ctc_loss_dense", [logits, labels, label_length, logit_length]):
        logits = convert_to_tensor(logits, name="logits")
        logits.shape.assert_has_rank(3)
        log_probs = log_softmax(shapes.transpose(logits, [1, 0, 2]) if logits_time_major else logits)
        classes = shapes.shape(log_probs)[2]
        states = _with_blanks(cast(labels, int32), blank_index + classes if blank_index < 0 else blank_index)
        emissions = matmul(log_probs, filling.one_hot(states, classes, dtype=logits.dtype), transpose_b=True)
        positions = filling.range_(shapes.shape(states)[1])
        alphas = _last_alphas(states, shapes.transpose(emissions, [1, 0, 2]), cast(logit_length, int32))
        last = 2 * cast(label_length, int32)[:, None]
        is_end = logical_or(equal(positions, last), equal(positions, last - 1))
        return -reduce_logsumexp(alphas + (1 - cast(is_end, logits.dtype)) * _UNLIKELY, 1)


def _with_blanks(labels: Tensor, blank: Operand) -> Tensor:
    """The class of each state: the labels, with a blank before, between and after them."""
    batch_size, length = joining.unstack(shapes.shape(labels), 2)
    pairs = joining.stack([filling.fill(shapes.shape(labels), blank), labels], 2)
    return joining.concat([shapes.reshape(pairs, [batch_size, 2 * length]), filling.fill([batch_size, 1], blank)], 1)


def _shifted(x: Tensor, count: int, filler: float) -> Tensor:
    return pad(x, [[0, 0], [count, 0]], constant_values=filler)[:, :-count]


def _last_alphas(states: Tensor, emissions: Tensor, lengths: Tensor) -> Tensor:
    """The log probability of being in each state at each sequence's end, from [time, batch, state] emissions."""
    dtype = emissions.dtype
    # A path may leap over a blank between two labels that differ.
    leap_prices = cast(equal(states, _shifted(states, 2, -1)), dtype) * _IMPOSSIBLE

    def advance(alphas: Tensor, step: tuple[Tensor, Tensor]) -> Tensor:
        time, emitted = step
        ways = [alphas, _shifted(alphas, 1, _IMPOSSIBLE), _shifted(alphas, 2, _IMPOSSIBLE) + leap_prices]
        following = where(time < lengths, reduce_logsumexp(joining.stack(ways), 0) + emitted, alphas)
        following.set_shape(alphas.shape)
        return following

    first = _shifted(filling.ones_like(states, dtype) * _IMPOSSIBLE, 1, 0.0)
    return foldl(advance, (filling.range_(shapes.shape(emissions)[0]), emissions), first)
