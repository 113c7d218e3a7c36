"""Operators that convolve, and so are applied by Fourier transforms: circulant and Toeplitz matrices."""

from __future__ import annotations

from collections.abc import Callable
from operator import mul

import numpy as np

from gpugraph.framework import dtypes
from gpugraph.framework.conversion import convert_to_tensor
from gpugraph.framework.operation import Operation
from gpugraph.framework.scopes import name_scope
from gpugraph.framework.shape_rules import broadcast_shapes
from gpugraph.framework.tensor import Tensor, TensorLike
from gpugraph.framework.tensor_shape import TensorShape
from gpugraph.framework.types import DTypeLike, Operand
from gpugraph.ops.array import filling, joining, shapes
from gpugraph.ops.array.gathering import gather
from gpugraph.ops.array.reordering import reverse
from gpugraph.ops.control_flow import assertions
from gpugraph.ops.linalg.diagonals import (
    matrix_transpose,
)
from gpugraph.ops.linalg.operators.base import (
    Hint,
    KnownEigenvalues,
    LinearOperator,
    inexact,
    maybe_adjoint,
    parameter,
    settled,
)
from gpugraph.ops.linalg.operators.diagonal import square_shape, square_shape_tensor
from gpugraph.ops.math import arithmetic, complex_numbers, elementary, fourier, reductions
from gpugraph.ops.math.casts import cast

_TRANSFORMS = {1: (fourier.fft, fourier.ifft), 2: (fourier.fft2d, fourier.ifft2d), 3: (fourier.fft3d, fourier.ifft3d)}


def _as_complex(x: TensorLike) -> Tensor:
    return cast(x, dtypes.complex128 if x.dtype.real_dtype.base_dtype is dtypes.float64 else dtypes.complex64)


class Circulant(KnownEigenvalues):
    """Circular convolutions over `block_depth` axes, given by the Fourier transforms of their kernels."""

    def __init__(
        self,
        spectrum: Operand,
        block_depth: int,
        dtype: DTypeLike,
        is_non_singular: Hint,
        is_self_adjoint: Hint,
        is_positive_definite: Hint,
        is_square: Hint,
        name: str,
    ) -> None:
        self._block_depth = block_depth
        self._axes = list(range(-block_depth, 0))
        with name_scope(name, values=[spectrum]):
            self._spectrum = inexact(parameter(spectrum, "spectrum", block_depth), "spectrum")
        if not self._spectrum.dtype.is_complex:
            is_self_adjoint = settled("is_self_adjoint", is_self_adjoint, True, "the spectrum is real")
        is_square = settled("is_square", is_square, True, "circulant operators are square")
        super().__init__(
            dtype, [self._spectrum], is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )

    @property
    def spectrum(self) -> TensorLike:
        return self._spectrum

    @property
    def block_depth(self) -> int:
        return self._block_depth

    @property
    def block_shape(self) -> TensorShape:
        """The sizes of the axes that are convolved."""
        return self._spectrum.shape[-self._block_depth :]

    def block_shape_tensor(self) -> Tensor:
        """`block_shape`, as a vector."""
        if self.block_shape.is_fully_defined():
            return convert_to_tensor(self.block_shape.as_list(), dtypes.int32, "block_shape")
        return shapes.shape(self._spectrum)[-self._block_depth :]

    def convolution_kernel(self, name: str = "convolution_kernel") -> Tensor:
        """The inverse transform of the spectrum, which is the first column of each matrix."""
        with self._name_scope(name):
            return cast(_TRANSFORMS[self._block_depth][1](_as_complex(self._spectrum)), self.dtype)

    def assert_hermitian_spectrum(self, name: str = "assert_hermitian_spectrum") -> Operation:
        """An op that fails the run unless the kernel is real, to within rounding."""
        with self._name_scope(name):
            kernel = _TRANSFORMS[self._block_depth][1](_as_complex(self._spectrum))
            error = arithmetic.abs(complex_numbers.imag(kernel))
            epsilon = float(np.finfo(self.dtype.real_dtype.as_numpy_dtype).eps)
            limit = epsilon * cast(self.domain_dimension_tensor(), error.dtype)
            return assertions.assert_less(error, limit, message="The spectrum is not Hermitian.")

    def _shape(self) -> TensorShape:
        order = self.block_shape.num_elements()
        return self._spectrum.shape[: -self._block_depth].concatenate([order, order])

    def _shape_tensor(self) -> Tensor:
        order = reductions.reduce_prod(self.block_shape_tensor())
        return joining.concat([shapes.shape(self._spectrum)[: -self._block_depth], [order, order]], 0)

    def _eigenvalues(self) -> TensorLike:
        return self._spectrum

    def _filtered(self, combine: Callable[[Tensor, Tensor], Tensor], x: Tensor, adjoint: bool) -> Tensor:
        """The columns of `x`, combined with the spectrum in the frequency domain."""
        forward, backward = _TRANSFORMS[self._block_depth]
        spectrum = _as_complex(self._spectrum)
        spectrum = shapes.expand_dims(complex_numbers.conj(spectrum) if adjoint else spectrum, -self._block_depth - 1)
        rows = matrix_transpose(cast(x, spectrum.dtype))
        blocks = shapes.reshape(rows, joining.concat([shapes.shape(rows)[:-1], self.block_shape_tensor()], 0))
        blocks = backward(combine(forward(blocks), spectrum))
        rows = shapes.reshape(blocks, joining.concat([shapes.shape(blocks)[: -self._block_depth], [self._rows()]], 0))
        result = cast(matrix_transpose(rows), self.dtype)
        batch = broadcast_shapes(self.batch_shape, x.shape[:-2])
        result.set_shape(batch.concatenate([self.range_dimension, x.shape[-1]]))
        return result

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._filtered(mul, maybe_adjoint(x, adjoint_arg), adjoint)

    def _solve(self, rhs: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        return self._filtered(arithmetic.truediv, maybe_adjoint(rhs, adjoint_arg), adjoint)

    def _determinant(self) -> Tensor:
        return cast(reductions.reduce_prod(self._spectrum, self._axes), self.dtype)

    def _log_abs_determinant(self) -> Tensor:
        return cast(reductions.reduce_sum(elementary.log(arithmetic.abs(self._spectrum)), self._axes), self.dtype)

    def _trace(self) -> Tensor:
        return cast(reductions.reduce_sum(self._spectrum, self._axes), self.dtype)

    def _diag_part(self) -> Tensor:
        mean = self._trace() / cast(self._rows(), self.dtype)
        return shapes.expand_dims(mean, -1) * filling.ones([self._rows()], self.dtype)


class LinearOperatorCirculant(Circulant):
    """Circulant matrices, with the eigenvalues `spectrum`. A real `input_output_dtype` drops imaginary parts."""

    def __init__(
        self,
        spectrum: Operand,
        input_output_dtype: DTypeLike = dtypes.complex64,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        name: str = "LinearOperatorCirculant",
    ) -> None:
        super().__init__(
            spectrum, 1, input_output_dtype, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )


class LinearOperatorCirculant2D(Circulant):
    """Block circulant matrices, which convolve over the last two axes of `spectrum`."""

    def __init__(
        self,
        spectrum: Operand,
        input_output_dtype: DTypeLike = dtypes.complex64,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        name: str = "LinearOperatorCirculant2D",
    ) -> None:
        super().__init__(
            spectrum, 2, input_output_dtype, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )


class LinearOperatorCirculant3D(Circulant):
    """Nested block circulant matrices, which convolve over the last three axes of `spectrum`."""

    def __init__(
        self,
        spectrum: Operand,
        input_output_dtype: DTypeLike = dtypes.complex64,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = True,
        name: str = "LinearOperatorCirculant3D",
    ) -> None:
        super().__init__(
            spectrum, 3, input_output_dtype, is_non_singular, is_self_adjoint, is_positive_definite, is_square, name
        )


class LinearOperatorToeplitz(LinearOperator):
    """Square matrices that are constant along each diagonal, from their first column and row. The corner is `col`'s."""

    def __init__(
        self,
        col: Operand,
        row: Operand,
        is_non_singular: Hint = None,
        is_self_adjoint: Hint = None,
        is_positive_definite: Hint = None,
        is_square: Hint = None,
        name: str = "LinearOperatorToeplitz",
    ) -> None:
        with name_scope(name, values=[row, col]):
            self._row = parameter(row, "row", 1)
            self._col = parameter(col, "col", 1, self._row.dtype)
        if not self._row.shape[-1].is_compatible_with(self._col.shape[-1]):
            raise ValueError(f"row and col must be of one length to be square: {self._row.shape}, {self._col.shape}")
        is_square = settled("is_square", is_square, True, "Toeplitz operators are square")
        super().__init__(
            self._row.dtype,
            [self._row, self._col],
            is_non_singular,
            is_self_adjoint,
            is_positive_definite,
            is_square,
            name,
        )

    @property
    def col(self) -> TensorLike:
        return self._col

    @property
    def row(self) -> TensorLike:
        return self._row

    def _shape(self) -> TensorShape:
        return broadcast_shapes(square_shape(self._row), square_shape(self._col))

    def _shape_tensor(self) -> Tensor:
        return shapes.broadcast_dynamic_shape(square_shape_tensor(self._row), square_shape_tensor(self._col))

    def _circle(self) -> Tensor:
        """The first column of the circulant matrix of order 2n - 1 that has this one as its upper left corner."""
        col = self._col + filling.zeros_like(self._row)
        row = self._row + filling.zeros_like(self._col)
        return joining.concat([col, reverse(row[..., 1:], [-1])], -1)

    def _matmul(self, x: Tensor, adjoint: bool = False, adjoint_arg: bool = False) -> Tensor:
        x = maybe_adjoint(x, adjoint_arg)
        circulant = LinearOperatorCirculant(fourier.fft(_as_complex(self._circle())), self.dtype)
        padded = joining.concat([x, filling.zeros_like(x[..., 1:, :])], -2)
        return circulant.matmul(padded, adjoint)[..., : self._rows(), :]

    def _to_dense(self) -> Tensor:
        order = self._rows()
        steps = filling.range_(order)
        dense = gather(self._circle(), (steps[:, None] - steps) % (2 * order - 1), axis=-1)
        dense.set_shape(self.shape)
        return dense

    def _diag_part(self) -> Tensor:
        return self._col[..., :1] * filling.ones_like(self._row)
