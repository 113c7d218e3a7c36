"""The Einsum op, which later versions of TF write: one or two inputs, and an explicit output."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..math.elementwise import as_dtype, widened
from ..registry import kernel, shape_text
from ..xp import Array, Namespace

_TERM = r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*"
_EQUATION = re.compile(f"{_TERM}(,{_TERM})?->{_TERM}")
_FIRST_SPARE_LABEL = 0x100  # no equation can hold the characters from here on


class Subscripts(NamedTuple):
    """A label for each axis of each input and of the output, and what is known of each label's size."""

    terms: list[str]
    output: str
    sizes: dict[str, int | None]


def subscripts(equation: str, shapes: Sequence[Sequence[int | None]]) -> Subscripts:
    """Reads an equation. Only the axes under an ellipsis broadcast."""
    left, _, output = equation.partition("->")
    terms = left.split(",")
    if not _EQUATION.fullmatch(equation) or len(terms) != len(shapes):
        raise ValueError(f"'{equation}' is not an equation with '->' for {len(shapes)} inputs, of at most 2")
    spare = ""
    sizes: dict[str, int | None] = {}
    for index, (term, shape) in enumerate(zip(terms, shapes, strict=True)):
        count = len(shape) - len(term.replace("...", "")) if "..." in term else 0
        labels = "".join(chr(_FIRST_SPARE_LABEL + axis) for axis in reversed(range(count)))
        spare = max(spare, labels, key=len)
        terms[index] = term.replace("...", labels)
        if len(terms[index]) != len(shape):
            raise ValueError(f"The subscripts '{term}' do not fit a tensor of shape {shape_text(shape)}")
        for label, size in zip(terms[index], shape, strict=True):
            seen = {size, sizes.get(label, size)}
            seen = (seen - {1} or seen) if label in labels else seen
            if len(seen - {None}) > 1:
                raise ValueError(f"The sizes in {shape_text(shape)} conflict with others of '{equation}'")
            sizes[label] = next(iter(seen - {None}), None)
    if (spare and "..." not in output) or not set(output) - {"."} <= sizes.keys():
        raise ValueError(f"The output of '{equation}' has an unknown label, or lacks the ellipsis")
    return Subscripts(terms, output.replace("...", spare), sizes)


def _diagonal_view(xp: Namespace, x: Array, term: str, wanted: str) -> Array:
    """An axis for each wanted label, which runs along all the axes of `x` that have it."""
    strides = (sum(step for label, step in zip(term, x.strides, strict=True) if label == each) for each in wanted)
    return xp.as_strided(x, tuple(x.shape[term.index(each)] for each in wanted), tuple(strides))


def _grouped(xp: Namespace, x: Array, term: str, batch: str, first: str, second: str) -> Array:
    """A stack of matrices with the labels `first` by `second`, summed over those that are in no group."""
    kept = "".join(label for label in batch if label in term) + first + second
    others = "".join(sorted(set(term) - set(kept)))
    sizes = dict(zip(term, x.shape, strict=True))
    x = widened(_diagonal_view(xp, x, term, kept + others))
    x = x.sum(tuple(range(len(kept), x.ndim)), dtype=x.dtype) if others else x
    sides = [math.prod(sizes[label] for label in group) for group in (first, second)]
    return x.reshape([sizes.get(label, 1) for label in batch] + sides)


@kernel("Einsum")
def einsum(xp: Namespace, *inputs: Array, equation: str) -> Array:
    terms, output, known = subscripts(equation, [each.shape for each in inputs])
    sizes = {label: size or 0 for label, size in known.items()}
    result = xp.zeros([sizes[label] for label in output], inputs[0].dtype)
    if not all(each.size for each in inputs):
        return result
    left, right, kept = set(terms[0]), set("".join(terms[1:])), set(output)
    groups = (left & right & kept, left & right - kept, left & kept - right, right & kept - left)
    batch, summed, rows, columns = ("".join(sorted(group)) for group in groups)
    product = _grouped(xp, inputs[0], terms[0], batch, rows, summed)
    if len(inputs) == 2:
        product = xp.matmul(product, _grouped(xp, inputs[1], terms[1], batch, summed, columns))
    target = _diagonal_view(xp, result, output, batch + rows + columns)
    target[...] = as_dtype(product, result.dtype).reshape(target.shape)
    return result
