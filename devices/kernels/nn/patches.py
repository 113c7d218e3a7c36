"""Ops that say more about a sliding window than its maximum, and max pooling whose window is a tensor."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ..registry import kernel, shape_text
from ..xp import Array, Namespace
from .pooling import Sizes, at_winners, max_pool, max_pool_grad, max_pool_grad_grad
from .windows import Window, window_dimension


def _with_window_inputs(op: str, function: Callable[..., Array]) -> None:
    @kernel(op, host_inputs=(-2, -1))
    def pooled(xp: Namespace, *inputs: Array, padding: str) -> Array:
        *arrays, ksize, strides = inputs
        return function(
            xp, *arrays, ksize=ksize.reshape(-1).tolist(), strides=strides.reshape(-1).tolist(), padding=padding
        )


@kernel("MaxPoolV2", host_inputs=("ksize", "strides"))
def max_pool_v2(
    xp: Namespace, x: Array, ksize: np.ndarray, strides: np.ndarray, *, padding: str, data_format: str
) -> Array:
    window = {"ksize": ksize.ravel().tolist(), "strides": strides.ravel().tolist()}
    return max_pool(xp, x, **window, padding=padding, data_format=data_format)


_with_window_inputs("MaxPoolGradV2", max_pool_grad)
_with_window_inputs("MaxPoolGradGradV2", max_pool_grad_grad)


def _image_starts(xp: Namespace, x: Array) -> Array:
    return xp.arange(x.shape[0]).reshape(-1, 1, 1, 1) * math.prod(x.shape[1:])


@kernel("MaxPoolWithArgmax")
def max_pool_with_argmax(
    xp: Namespace,
    x: Array,
    *,
    ksize: Sizes,
    strides: Sizes,
    padding: str,
    include_batch_in_index: bool,
    Targmax: np.dtype,
) -> tuple[Array, Array]:
    y, places = at_winners(xp, x, x, xp.arange(x.size).reshape(x.shape), ksize=ksize, strides=strides, padding=padding)
    return y, (places if include_batch_in_index else places - _image_starts(xp, x)).astype(Targmax)


@kernel("MaxPoolGradWithArgmax")
def max_pool_grad_with_argmax(
    xp: Namespace, x: Array, grad: Array, argmax: Array, *, include_batch_in_index: bool
) -> Array:
    if grad.shape != argmax.shape:
        raise ValueError(f"grad and argmax differ in shape: {shape_text(grad.shape)} and {shape_text(argmax.shape)}")
    places = argmax if include_batch_in_index else argmax + _image_starts(xp, x)
    xp.require((places >= 0) & (places < x.size), argmax, lambda _, value: f"argmax {value} lies outside the input")
    result = xp.zeros(x.size, grad.dtype)
    xp.scatter_add(result, places.reshape(-1), grad.reshape(-1))
    return result.reshape(x.shape)


@kernel("ExtractImagePatches", "ExtractVolumePatches")
def extract_patches(
    xp: Namespace, x: Array, *, ksizes: Sizes, strides: Sizes, padding: str, rates: Sizes = (1,) * 5
) -> Array:
    rank = len(ksizes)
    if x.ndim != rank:
        raise ValueError(f"input must be {rank}-dimensional, got shape {shape_text(x.shape)}")
    window = Window(
        xp, [window_dimension(*each, padding) for each in zip(x.shape, ksizes, strides, rates, strict=True)]
    )
    channels_last = xp.moveaxis(window.patches(window.padded(x)), rank - 1, -1)
    return channels_last.copy().reshape(*window.positions[:-1], math.prod(ksizes) * x.shape[-1])
