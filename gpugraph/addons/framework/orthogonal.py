"""Initializers of convolutions that keep the norm of their input (Xiao et al., 2018)."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from typing import Any, ClassVar

from gpugraph.framework.dtypes import DType
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.tensor_shape import as_shape
from gpugraph.ops.array import shapes
from gpugraph.ops.array.gathering import scatter_nd
from gpugraph.ops.array.joining import stack
from gpugraph.ops.linalg.decompositions import qr
from gpugraph.ops.linalg.diagonals import diag_part, eye
from gpugraph.ops.linalg.matmul import matmul
from gpugraph.ops.math.arithmetic import add_n, sign
from gpugraph.ops.math.casts import cast
from gpugraph.ops.random.sampling import random_normal
from gpugraph.variables.initializers import Orthogonal

# A matrix for each place in a window.
Taps = dict[tuple[int, ...], Tensor]


def _split(shape: Any, ranks: tuple[int, ...]) -> tuple[list[int], int, int]:
    """A kernel's window, and its numbers of input and output channels."""
    sizes = as_shape(shape).as_list()
    if len(sizes) - 2 not in ranks or sizes[-2] > sizes[-1]:
        raise ValueError(
            f"The kernel must have {' or '.join(map(str, ranks))} spatial axes, "
            f"and no more input than output channels, but its shape is {sizes}."
        )
    return sizes[:-2], sizes[-2], sizes[-1]


def _orthogonal(size: int, dtype: DType, seed: int | None) -> Tensor:
    q, r = qr(random_normal([size, size], dtype=dtype, seed=seed))
    return q * sign(diag_part(r))


class ConvolutionDeltaOrthogonal(Orthogonal):
    """An orthogonal matrix at the centre of the window, and zeros around it."""

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        window, inputs, outputs = _split(shape, (1, 2, 3))
        matrix = _orthogonal(outputs, dtype, self.seed)[:inputs, :] * cast(self.gain, dtype)
        centre = [(size - 1) // 2 for size in window]
        return scatter_nd([centre], shapes.expand_dims(matrix, 0), [*window, inputs, outputs])


class _ConvolutionOrthogonal(Orthogonal):
    """A convolution of random kernels of size 2, each of which is made of one projection for each axis."""

    rank: ClassVar[int]

    def _make(self, shape: Any, dtype: DType) -> Tensor:
        window, inputs, outputs = _split(shape, (self.rank,))
        if len(set(window)) > 1:
            raise ValueError(f"The window must have one size along all its axes, unlike {window}.")
        seeds = self._seeds()
        taps = {(0,) * self.rank: _orthogonal(outputs, dtype, next(seeds))[:inputs, :]}
        for _ in range(window[0] - 1):
            taps = _convolved(taps, self._pair_kernel(outputs, dtype, seeds))
        kernel = shapes.reshape(stack([taps[place] for place in sorted(taps)]), [*window, inputs, outputs])
        return kernel * cast(self.gain, dtype)

    def _seeds(self) -> Iterator[int | None]:
        """Each draw has a seed of its own, and the next kernel goes on from the last."""
        while True:
            seed = self.seed
            self.seed = seed and seed + 1
            yield seed

    def _pair_kernel(self, size: int, dtype: DType, seeds: Iterator[int | None]) -> Taps:
        choices = []
        for _ in range(self.rank):
            basis = _orthogonal(size, dtype, next(seeds))
            basis *= cast(random_normal([size], seed=next(seeds)) > 0, dtype)
            projection = matmul(basis, basis, transpose_b=True)
            both = [projection, eye(size, dtype=dtype) - projection]
            choices.append(both[::-1] if self.rank == 3 else both)  # the order that gives TensorFlow's kernels
        places = itertools.product((0, 1), repeat=self.rank)
        return {place: reduce(matmul, [each[i] for each, i in zip(choices, place, strict=True)]) for place in places}


def _convolved(first: Taps, second: Taps) -> Taps:
    terms = defaultdict(list)
    for (here, a), (there, b) in itertools.product(first.items(), second.items()):
        terms[tuple(map(sum, zip(here, there, strict=True)))].append(matmul(a, b))
    return {place: add_n(each) for place, each in terms.items()}


class ConvolutionOrthogonal1D(_ConvolutionOrthogonal):
    """A random kernel whose circular convolution of sequences multiplies their norm by `gain`."""

    rank = 1


class ConvolutionOrthogonal2D(_ConvolutionOrthogonal):
    """A random kernel whose circular convolution of images multiplies their norm by `gain`."""

    rank = 2


class ConvolutionOrthogonal3D(_ConvolutionOrthogonal):
    """A random kernel whose circular convolution of volumes multiplies their norm by `gain`."""

    rank = 3
