"""Activations, biases, softmax and the cross entropies."""

from __future__ import annotations

from ...support.sizes import broadcast_shapes
from ..math.elementwise import as_dtype, widened
from ..registry import kernel, shape_text
from ..xp import Array, Namespace

_SELU_SCALE = 1.0507009873554804934193349852946
_SELU_SCALED_ALPHA = 1.7580993408473768599402175208123


@kernel("Relu")
def relu(xp: Namespace, features: Array) -> Array:
    return xp.maximum(0, features)  # in this order, -0 stays


@kernel("ReluGrad")
def relu_grad(xp: Namespace, gradients: Array, features: Array) -> Array:
    return gradients * (features > 0)


@kernel("Relu6")
def relu6(xp: Namespace, features: Array) -> Array:
    return xp.minimum(relu(xp, features), 6)


@kernel("Relu6Grad")
def relu6_grad(xp: Namespace, gradients: Array, features: Array) -> Array:
    return gradients * ((features > 0) & (features < 6))


@kernel("LeakyRelu")
def leaky_relu(xp: Namespace, features: Array, *, alpha: float) -> Array:
    return xp.where(features > 0, features, features * alpha)


@kernel("LeakyReluGrad")
def leaky_relu_grad(xp: Namespace, gradients: Array, features: Array, *, alpha: float) -> Array:
    return xp.where(features > 0, gradients, gradients * alpha)


@kernel("Elu")
def elu(xp: Namespace, features: Array) -> Array:
    return xp.where(features < 0, xp.exp(features) - 1, features)


@kernel("EluGrad")
def elu_grad(xp: Namespace, gradients: Array, outputs: Array) -> Array:
    return xp.where(outputs < 0, gradients * (outputs + 1), gradients)


@kernel("Selu")
def selu(xp: Namespace, features: Array) -> Array:
    return xp.where(features < 0, _SELU_SCALED_ALPHA * (xp.exp(features) - 1), _SELU_SCALE * features)


@kernel("SeluGrad")
def selu_grad(xp: Namespace, gradients: Array, outputs: Array) -> Array:
    return gradients * xp.where(outputs < 0, outputs + _SELU_SCALED_ALPHA, _SELU_SCALE)


@kernel("Softplus")
def softplus(xp: Namespace, features: Array) -> Array:
    return xp.maximum(features, 0) + xp.log1p(xp.exp(-abs(features)))


@kernel("SoftplusGrad")
def softplus_grad(xp: Namespace, gradients: Array, features: Array) -> Array:
    return gradients / (xp.exp(-features) + 1)


@kernel("Softsign")
def softsign(xp: Namespace, features: Array) -> Array:
    return features / (abs(features) + 1)


@kernel("SoftsignGrad")
def softsign_grad(xp: Namespace, gradients: Array, features: Array) -> Array:
    return gradients / xp.square(abs(features) + 1)


def _channel_axis(x: Array, data_format: str) -> int:
    if x.ndim < 2:
        raise ValueError(f"The input needs a batch axis and a channel axis, but has shape {shape_text(x.shape)}")
    return 1 if data_format == "NCHW" else x.ndim - 1


@kernel("BiasAdd")
def bias_add(xp: Namespace, value: Array, bias: Array, *, data_format: str = "NHWC") -> Array:
    axis = _channel_axis(value, data_format)
    if bias.shape != (value.shape[axis],):
        raise ValueError(
            f"The bias has shape {shape_text(bias.shape)}, but needs one value for each channel of an input of shape "
            f"{shape_text(value.shape)}"
        )
    return value + bias.reshape(bias.shape + (1,) * (value.ndim - 1 - axis))


@kernel("BiasAddGrad")
def bias_add_grad(xp: Namespace, gradients: Array, *, data_format: str) -> Array:
    axis = _channel_axis(gradients, data_format)
    others = tuple(each for each in range(gradients.ndim) if each != axis)
    return as_dtype(widened(gradients).sum(axis=others), gradients.dtype)


@kernel("L2Loss")
def l2_loss(xp: Namespace, t: Array) -> Array:
    return as_dtype(xp.square(widened(t)).sum() * 0.5, t.dtype)


def _shifted_exponentials(xp: Namespace, logits: Array) -> tuple[Array, Array, Array]:
    """The logits less each row's largest, their exponentials, and each row's sum of those."""
    if not logits.ndim:
        raise ValueError("logits must have >= 1 dimension, got []")
    shifted = widened(logits - logits.max(axis=-1, keepdims=True) if logits.size else logits)
    exponentials = xp.exp(shifted)
    return shifted, exponentials, exponentials.sum(axis=-1, keepdims=True)


@kernel("Softmax")
def softmax(xp: Namespace, logits: Array) -> Array:
    _, exponentials, totals = _shifted_exponentials(xp, logits)
    return as_dtype(exponentials / totals, logits.dtype)


@kernel("LogSoftmax")
def log_softmax(xp: Namespace, logits: Array) -> Array:
    shifted, _, totals = _shifted_exponentials(xp, logits)
    return as_dtype(shifted - xp.log(totals), logits.dtype)


@kernel("SoftmaxCrossEntropyWithLogits")
def softmax_cross_entropy(xp: Namespace, logits: Array, labels: Array) -> tuple[Array, Array]:
    try:
        rows, classes = broadcast_shapes(logits.shape, labels.shape)
    except ValueError:
        raise ValueError(
            f"Logits of shape {shape_text(logits.shape)} and labels of shape {shape_text(labels.shape)} do not "
            "broadcast to one matrix"
        ) from None
    shifted, exponentials, totals = _shifted_exponentials(xp, xp.broadcast_to(logits, (rows, classes)))
    loss = (labels * (xp.log(totals) - shifted)).sum(axis=1)
    return as_dtype(loss, logits.dtype), as_dtype(exponentials / totals - labels, logits.dtype)


@kernel("SparseSoftmaxCrossEntropyWithLogits")
def sparse_softmax_cross_entropy(xp: Namespace, logits: Array, labels: Array) -> tuple[Array, Array]:
    if logits.ndim != 2 or labels.shape != logits.shape[:1]:
        raise ValueError(
            "A matrix of logits needs a vector with one label for each row, "
            f"but the logits have shape {shape_text(logits.shape)} and the labels {shape_text(labels.shape)}"
        )
    classes = logits.shape[1]
    xp.require(
        (labels >= 0) & (labels < classes),
        labels,
        lambda at, label: f"The label {label} in row {at[0]} names no class: the valid range is [0, {classes}).",
    )
    shifted, exponentials, totals = _shifted_exponentials(xp, logits)
    is_label = xp.arange(classes, dtype=labels.dtype) == labels[:, None]
    loss = xp.log(totals[:, 0]) - xp.where(is_label, shifted, 0).sum(axis=1)
    return as_dtype(loss, logits.dtype), as_dtype(exponentials / totals - is_label, logits.dtype)
