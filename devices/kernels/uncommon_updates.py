"""The rules of the rarer optimizers. See state/optimizers.py."""

from __future__ import annotations

from .state.optimizers import update_rule
from .xp import Array, Namespace


def _raised(xp: Namespace, old: Array, new: Array) -> Array:
    """The maximum. As in TF, a new NaN leaves the old value."""
    return xp.where(new > old, new, old)


@update_rule("AdaMax", 3, has_sparse=False)
def ada_max(
    xp: Namespace,
    var: Array,
    m: Array,
    v: Array,
    beta1_power: Array,
    lr: Array,
    beta1: Array,
    beta2: Array,
    epsilon: Array,
    grad: Array,
) -> None:
    m += (grad - m) * (1 - beta1)
    v[...] = _raised(xp, v * beta2, abs(grad))
    var -= m / (v + epsilon) * (lr / (1 - beta1_power))


@update_rule("AdamWithAmsgrad", 4, has_sparse=False)
def amsgrad(
    xp: Namespace,
    var: Array,
    m: Array,
    v: Array,
    vhat: Array,
    beta1_power: Array,
    beta2_power: Array,
    lr: Array,
    beta1: Array,
    beta2: Array,
    epsilon: Array,
    grad: Array,
) -> None:
    alpha = lr * xp.sqrt(1 - beta2_power) / (1 - beta1_power)
    m += (grad - m) * (1 - beta1)
    v += (grad * grad - v) * (1 - beta2)
    vhat[...] = _raised(xp, vhat, v)
    var -= m * alpha / (xp.sqrt(vhat) + epsilon)


@update_rule("AdagradV2", 2)
def adagrad_with_epsilon(
    xp: Namespace, var: Array, accum: Array, lr: Array, epsilon: Array, grad: Array, *, update_slots: bool
) -> None:
    if update_slots:
        accum += grad * grad
    var -= grad * lr / (xp.sqrt(accum) + epsilon)


@update_rule("AdagradDA", 3)
def dual_averaging(
    xp: Namespace,
    var: Array,
    gradient_accumulator: Array,
    gradient_squared_accumulator: Array,
    grad: Array,
    lr: Array,
    l1: Array,
    l2: Array,
    global_step: Array,
) -> None:
    steps = global_step.astype(var.dtype)
    gradient_accumulator += grad
    gradient_squared_accumulator += grad * grad
    shrunk = xp.sign(gradient_accumulator) * xp.maximum(abs(gradient_accumulator) - l1 * steps, 0)
    var[...] = shrunk * -lr / (l2 * steps * lr + xp.sqrt(gradient_squared_accumulator))


@update_rule("KerasMomentum", 2)
def keras_momentum(
    xp: Namespace, var: Array, accum: Array, lr: Array, grad: Array, momentum: Array, *, use_nesterov: bool
) -> None:
    accum *= momentum
    accum -= grad * lr
    var += accum * momentum - grad * lr if use_nesterov else accum


def _agreement(xp: Namespace, m: Array, beta: Array, grad: Array) -> Array:
    """Move the average `m`, and give 1 where the gradient has its sign and -1 where it has the other."""
    m *= beta
    m += grad * (1 - beta)
    return xp.sign(grad) * xp.sign(m)


@update_rule("AddSign", 2, has_sparse=False)
def add_sign(
    xp: Namespace, var: Array, m: Array, lr: Array, alpha: Array, sign_decay: Array, beta: Array, grad: Array
) -> None:
    var -= (alpha + sign_decay * _agreement(xp, m, beta, grad)) * lr * grad


@update_rule("PowerSign", 2, has_sparse=False)
def power_sign(
    xp: Namespace, var: Array, m: Array, lr: Array, logbase: Array, sign_decay: Array, beta: Array, grad: Array
) -> None:
    var -= xp.exp(logbase * sign_decay * _agreement(xp, m, beta, grad)) * lr * grad
