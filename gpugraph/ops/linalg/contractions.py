"""Sums of products over chosen axes, built from transposes and matmuls."""

from __future__ import annotations

import math
import numbers
import re
import string
from collections import Counter
from typing import Any

import numpy as np

from gpugraph.framework.conversion import convert_to_tensor, first_tensor
from gpugraph.framework.dtypes import int32
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import merged_size, normalized_axis
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Length, Operand
from gpugraph.ops.array import gathering, joining, partitions, shapes
from gpugraph.ops.array.filling import range_
from gpugraph.ops.array.selecting import where
from gpugraph.ops.linalg import diagonals, solvers
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math import arithmetic, reductions

_EQUATION = re.compile(r"[a-zA-Z.,]*(->[a-zA-Z.]*)?")


def _paired_axes(a: Tensor, axes: Any) -> tuple[Operand, Operand]:
    if isinstance(axes, numbers.Integral):
        count = int(axes)
        if count < 0 or (a.shape.rank is not None and count > a.shape.rank):
            raise ValueError(f"'axes' must be from 0 to the number of dimensions of {a}, but is {count}.")
        if a.shape.rank is not None:
            return list(range(a.shape.rank - count, a.shape.rank)), list(range(count))
        rank = shapes.rank(a)
        return range_(rank - count, rank, dtype=int32), range_(count, dtype=int32)
    if isinstance(axes, Tensor):
        return axes[0], axes[1]
    if len(axes) != 2:
        raise ValueError("tensordot's `axes` takes a count, or a pair: the axes of `a` and those of `b`.")
    left, right = (each if isinstance(each, Tensor) else np.ravel(each).tolist() for each in axes)
    if isinstance(left, list) and isinstance(right, list) and len(left) != len(right):
        raise ValueError(f"tensordot pairs the axes up, but got {len(left)} of `a` and {len(right)} of `b`.")
    return left, right


def _as_matrix(
    x: Tensor, axes: Operand, summed_first: bool
) -> tuple[Tensor, Tensor | list[int], list[int | None] | None]:
    """`x` as a matrix of its free axes by its summed ones, the free sizes, and what is known of those."""
    order = slice(None, None, -1 if summed_first else 1)
    known = None
    if x.shape.rank is not None and isinstance(axes, list):
        static = x.shape.as_list()
        axes = [normalized_axis(axis, len(static)) for axis in axes]
        free = [axis for axis in range(len(static)) if axis not in axes]
        known = [static[axis] for axis in free]
        if None not in static:
            first, second = [free, axes][order]
            sides = [math.prod(static[axis] for axis in side) for side in (first, second)]
            return shapes.reshape(shapes.transpose(x, np.array(first + second, np.int32)), sides), known, known
        axes = convert_to_tensor(axes, int32, "axes")
        others = convert_to_tensor(free, int32, "free")
        shape = shapes.shape(x)
    else:
        shape, rank = shapes.shape(x), shapes.rank(x)
        axes = convert_to_tensor(axes, int32, "axes")
        axes = where(axes >= 0, axes, axes + rank)
        others = partitions.setdiff1d(range_(rank), axes)[0]
    groups = [gathering.gather(shape, each) for each in (others, axes)]
    products = [reductions.reduce_prod(each) for each in groups]
    permutation = joining.concat([others, axes][order], 0)
    new_shape = joining.stack(products[order])
    return shapes.reshape(shapes.transpose(x, permutation), new_shape), groups[0], known


def tensordot(a: Operand, b: Operand, axes: Operand, name: str | None = None) -> Tensor:
    """The sum of products over pairs of axes: two lists of them, or a count of the last of `a` and first of `b`."""
    with name_scope(name, "Tensordot", [a, b, axes]) as scope:
        a = convert_to_tensor(a, name="a")
        b = convert_to_tensor(b, name="b")
        a_axes, b_axes = _paired_axes(a, axes)
        left, left_sizes, left_known = _as_matrix(a, a_axes, summed_first=False)
        right, right_sizes, right_known = _as_matrix(b, b_axes, summed_first=True)
        product = matmul(left, right)
        if isinstance(left_sizes, list) and isinstance(right_sizes, list):
            return shapes.reshape(product, np.array(left_sizes + right_sizes, np.int32), scope)
        shape = joining.concat([convert_to_tensor(each, int32) for each in (left_sizes, right_sizes)], 0)
        result = shapes.reshape(product, shape, scope)
        if left_known is not None and right_known is not None:
            result.set_shape(left_known + right_known)
        return result


def _labels(equation: str, tensors: list[Tensor]) -> tuple[list[str], str]:
    """A label for each axis of each input, and of the result."""
    if not _EQUATION.fullmatch(equation):
        raise ValueError(f"Indices have incorrect format: {equation}")
    left, arrow, output = equation.partition("->")
    terms = left.split(",")
    if len(terms) != len(tensors):
        raise ValueError(f"Got {len(tensors)} arguments for equation '{equation}', expecting {len(terms)}")
    if not arrow:
        output = "..." + "".join(sorted(label for label, n in Counter(left).items() if n == 1 and label.isalpha()))
    unused = "".join(label for label in string.ascii_letters if label not in equation)
    spare = ""  # labels for the axes under an ellipsis, which line up from the right
    for index, (term, tensor) in enumerate(zip(terms, tensors, strict=True)):
        if "..." in term:
            count = len(tensor.shape) - len(term.replace("...", ""))
            labels = unused[len(unused) - count :]
            terms[index] = term.replace("...", labels, 1)
            spare = max(spare, labels, key=len)
        if "." in terms[index] or tensor.shape.rank not in (None, len(terms[index])):
            raise ValueError(f"The subscripts '{term}' do not fit a tensor of shape {tensor.shape}.")
    output = output.replace("...", spare, 1)
    if len(set(output)) != len(output) or not set(output) <= set("".join(terms)):
        raise ValueError(f"Unknown or repeated output axes in '{equation}'.")
    return terms, output


def _arranged(x: Tensor, labels: str, wanted: str) -> Tensor:
    return x if labels == wanted else shapes.transpose(x, [labels.index(label) for label in wanted])


def _diagonalized(x: Tensor, labels: str) -> tuple[Tensor, str]:
    """`x` with its diagonal taken for each label that it has twice."""
    for label in dict.fromkeys(labels):
        while labels.count(label) > 1:
            pair = [labels.index(label), labels.rindex(label)]
            rest = [axis for axis in range(len(labels)) if axis not in pair]
            x = diagonals.matrix_diag_part(shapes.transpose(x, rest + pair))
            labels = "".join(labels[axis] for axis in rest) + label
    return x, labels


def _sizes(x: Tensor, labels: str) -> dict[str, Length]:
    static = x.shape.with_rank(len(labels)).as_list()
    if None in static:
        shape = shapes.shape(x)
        static = [shape[axis] if size is None else size for axis, size in enumerate(static)]
    return dict(zip(labels, static, strict=True))


def _reshaped(x: Tensor, sizes: list[Length]) -> Tensor:
    return x if first_tensor(sizes) is None and x.shape == sizes else shapes.reshape(x, sizes)


def _contracted(a: Tensor, a_labels: str, b: Tensor, b_labels: str, needed: str) -> tuple[Tensor, str]:
    """The product of two tensors, summed over the labels that both have and that are not needed."""
    shared = set(a_labels) & set(b_labels)
    groups = (shared & set(needed), shared - set(needed), set(a_labels) - shared, set(b_labels) - shared)
    batch, summed, rows, columns = ("".join(sorted(group)) for group in groups)
    for label in summed:
        merged_size(a.shape[a_labels.index(label)].value, b.shape[b_labels.index(label)].value)
    a = _arranged(a, a_labels, batch + rows + summed)
    b = _arranged(b, b_labels, batch + summed + columns)
    if not summed:
        for _ in columns:
            a = shapes.expand_dims(a, -1)
        for _ in rows:
            b = shapes.expand_dims(b, len(batch))
        return arithmetic.multiply(a, b), batch + rows + columns
    a_sizes = _sizes(a, batch + rows + summed)
    height, depth = (math.prod(a_sizes[label] for label in group) for group in (rows, summed))
    a = _reshaped(a, [*(a_sizes[label] for label in batch), height, depth])
    b_sizes = _sizes(b, batch + summed + columns)
    width = math.prod(b_sizes[label] for label in columns)
    b = _reshaped(b, [*(b_sizes[label] for label in batch), depth, width])
    stretched = [label for label in batch if isinstance(a_sizes[label], int) and a_sizes[label] == 1]
    sizes = {**b_sizes, **{label: size for label, size in a_sizes.items() if label not in stretched}}
    return _reshaped(matmul(a, b), [sizes[label] for label in batch + rows + columns]), batch + rows + columns


def einsum(equation: str, *inputs: Operand, **kwargs: str | None) -> Tensor:
    """The sum of products that an equation such as "ij,jk->ik" describes. The inputs are paired from the left.

    The one keyword argument is `name`.
    """
    name = kwargs.pop("name", None)
    if kwargs:
        raise TypeError(f"einsum takes no keyword argument but 'name', and got {', '.join(sorted(kwargs))}.")
    with name_scope(name, "einsum", inputs):
        tensors = [convert_to_tensor(each) for each in inputs]
        terms, output = _labels(equation.replace(" ", ""), tensors)
        if terms == [terms[0][:1] * 2] and terms[0] and not output:
            return solvers.trace(tensors[0])
        result, labels = _diagonalized(tensors[0], terms[0])
        for index in range(1, len(terms)):
            needed = output + "".join(terms[index + 1 :])
            result, labels = _contracted(result, labels, *_diagonalized(tensors[index], terms[index]), needed)
        if summed := [axis for axis, label in enumerate(labels) if label not in output]:
            result = reductions.reduce_sum(result, summed)
        return _arranged(result, "".join(label for label in labels if label in output), output)
