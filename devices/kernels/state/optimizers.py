"""The optimizers' updates. Each rule is written once, in place; its dense and sparse kernels are made from it.

A gradient may be the variable's own array, so every rule writes the variable last.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps

from ..registry import kernel, shape_text
from ..xp import Array, Namespace
from .scatter import checked_rows, distinct_rounds, masked_rows

Rule = Callable[..., None]


def _check_shapes(arrays: Mapping[str, Array], variables: list[str]) -> None:
    var = arrays["var"]
    for name, array in arrays.items():
        if name in variables:
            if array.shape != var.shape:
                shapes = f"{shape_text(var.shape)} vs. {shape_text(array.shape)}"
                raise ValueError(f"The variable and its {name} differ in shape: {shapes}")
        elif name not in ("grad", "indices") and array.ndim:
            raise ValueError(f"{name} is not a scalar: {shape_text(array.shape)}")


def _check_rows(var: Array, grad: Array, indices: Array) -> None:
    if indices.ndim != 1 or var.ndim == 0 or grad.shape != indices.shape + var.shape[1:]:
        raise ValueError(
            f"grad {shape_text(grad.shape)} must hold a row of var {shape_text(var.shape)} for each element of "
            f"the vector indices {shape_text(indices.shape)}"
        )


def update_rule(name: str, variable_count: int, has_sparse: bool = True) -> Callable[[Rule], Rule]:
    """Register a rule, whose first inputs are variables, as ApplyX, SparseApplyX and MaskedSparseApplyX.

    The last updates only the rows that one more input marks, which are distinct. See passes/distinct_rows.py.
    """

    def register(rule: Rule) -> Rule:
        parameters = list(inspect.signature(rule).parameters.values())[1:]
        names = [each.name for each in parameters if each.kind is not each.KEYWORD_ONLY]
        variables = names[:variable_count]
        after_grad = names.index("grad") + 1

        @kernel(f"Apply{name}")
        @wraps(rule)
        def dense(xp: Namespace, *inputs: Array, **attrs: bool) -> None:
            _check_shapes(dict(zip(names, inputs, strict=True)), [*variables, "grad"])
            rule(xp, *inputs, **attrs)

        def by_name(inputs: Sequence[Array]) -> dict[str, Array]:
            arrays = dict(zip([*names[:after_grad], "indices", *names[after_grad:]], inputs, strict=True))
            _check_shapes(arrays, variables)
            _check_rows(arrays["var"], arrays["grad"], arrays["indices"])
            return arrays

        def update(xp: Namespace, arrays: dict[str, Array], rows: Array, grad: Array, attrs: dict[str, bool]) -> None:
            parts = {each: xp.take(arrays[each], rows, axis=0) for each in variables}
            rule(xp, **(arrays | parts | {"grad": grad}), **attrs)
            if "linear" in parts:  # TF's sparse FTRL passes a NaN on to the variable, unlike the dense one
                parts["var"][...] = xp.where(xp.isnan(parts["linear"]), parts["linear"], parts["var"])
            for each, part in parts.items():
                xp.scatter_distinct(arrays[each], rows, part)

        @wraps(rule)
        def sparse(xp: Namespace, *inputs: Array, **attrs: bool) -> None:
            arrays = by_name(inputs)
            if (indices := arrays.pop("indices")).size:
                rows = checked_rows(xp, indices, len(arrays["var"]))
                for positions in distinct_rounds(xp, rows):
                    update(xp, arrays, rows[positions], arrays["grad"][positions], attrs)

        @wraps(rule)
        def masked(xp: Namespace, *inputs: Array, **attrs: bool) -> None:
            arrays = by_name(inputs[:-1])
            if (indices := arrays.pop("indices")).size:
                rows = checked_rows(xp, indices, len(arrays["var"]))
                update(xp, arrays, *masked_rows(xp, rows, arrays["grad"], inputs[-1]), attrs)

        if has_sparse:
            kernel(f"SparseApply{name}", opaque=True)(sparse)
            kernel(f"MaskedSparseApply{name}")(masked)
        return rule

    return register


@update_rule("GradientDescent", 1, has_sparse=False)
def gradient_descent(xp: Namespace, var: Array, alpha: Array, grad: Array) -> None:
    var -= grad * alpha


@update_rule("Momentum", 2)
def with_momentum(
    xp: Namespace, var: Array, accum: Array, lr: Array, grad: Array, momentum: Array, *, use_nesterov: bool
) -> None:
    accum *= momentum
    accum += grad
    var -= grad * lr + accum * (momentum * lr) if use_nesterov else accum * lr


@update_rule("Adam", 3, has_sparse=False)
def adam(
    xp: Namespace,
    var: Array,
    m: Array,
    v: Array,
    beta1_power: Array,
    beta2_power: Array,
    lr: Array,
    beta1: Array,
    beta2: Array,
    epsilon: Array,
    grad: Array,
    *,
    use_nesterov: bool,
) -> None:
    alpha = lr * xp.sqrt(1 - beta2_power) / (1 - beta1_power)
    m_share = 1 - beta1
    v_share = 1 - beta2
    m += (grad - m) * m_share
    v += (grad * grad - v) * v_share
    var -= (grad * m_share + m * beta1 if use_nesterov else m) * alpha / (xp.sqrt(v) + epsilon)


@update_rule("RMSProp", 3)
def rms_prop(
    xp: Namespace,
    var: Array,
    ms: Array,
    mom: Array,
    lr: Array,
    rho: Array,
    momentum: Array,
    epsilon: Array,
    grad: Array,
) -> None:
    share = 1 - rho
    ms += (grad * grad - ms) * share
    mom *= momentum
    mom += grad * lr / xp.sqrt(ms + epsilon)
    var -= mom


@update_rule("CenteredRMSProp", 4)
def centered_rms_prop(
    xp: Namespace,
    var: Array,
    mg: Array,
    ms: Array,
    mom: Array,
    lr: Array,
    rho: Array,
    momentum: Array,
    epsilon: Array,
    grad: Array,
) -> None:
    share = 1 - rho
    ms += (grad * grad - ms) * share
    mg += (grad - mg) * share
    mom *= momentum
    mom += grad * lr / xp.sqrt(ms - mg * mg + epsilon)
    var -= mom


@update_rule("Adagrad", 2)
def adagrad(xp: Namespace, var: Array, accum: Array, lr: Array, grad: Array, *, update_slots: bool) -> None:
    if update_slots:
        accum += grad * grad
    var -= grad * lr / xp.sqrt(accum)


@update_rule("Adadelta", 3)
def adadelta(
    xp: Namespace, var: Array, accum: Array, accum_update: Array, lr: Array, rho: Array, epsilon: Array, grad: Array
) -> None:
    share = 1 - rho
    accum *= rho
    accum += grad * grad * share
    update = xp.sqrt(accum_update + epsilon) / xp.sqrt(accum + epsilon) * grad
    accum_update *= rho
    accum_update += update * update * share
    var -= update * lr


@update_rule("FtrlV2", 3)
def shrinking_ftrl(
    xp: Namespace,
    var: Array,
    accum: Array,
    linear: Array,
    grad: Array,
    lr: Array,
    l1: Array,
    l2: Array,
    l2_shrinkage: Array,
    lr_power: Array,
) -> None:
    power = -lr_power
    shrinkage = 2 * l2_shrinkage
    ridge = 2 * l2
    before = accum**power
    accum += grad * grad
    after = accum**power
    linear += grad + var * shrinkage - (after - before) / lr * var
    var[...] = xp.where(abs(linear) > l1, (xp.sign(linear) * l1 - linear) / (after / lr + ridge), 0)


@update_rule("Ftrl", 3)
def ftrl(
    xp: Namespace,
    var: Array,
    accum: Array,
    linear: Array,
    grad: Array,
    lr: Array,
    l1: Array,
    l2: Array,
    lr_power: Array,
) -> None:
    shrinking_ftrl(xp, var, accum, linear, grad, lr, l1, l2, 0, lr_power)


@update_rule("ProximalGradientDescent", 1)
def proximal_descent(xp: Namespace, var: Array, alpha: Array, l1: Array, l2: Array, grad: Array) -> None:
    threshold = alpha * l1
    divisor = 1 + alpha * l2
    moved = var - grad * alpha
    var[...] = xp.sign(moved) * xp.maximum(abs(moved) - threshold, 0) / divisor


@update_rule("ProximalAdagrad", 2)
def proximal_adagrad(xp: Namespace, var: Array, accum: Array, lr: Array, l1: Array, l2: Array, grad: Array) -> None:
    accum += grad * grad
    proximal_descent(xp, var, lr / xp.sqrt(accum), l1, l2, grad)
