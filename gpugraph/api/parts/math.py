"""The public names of the mathematical ops."""

from gpugraph.ops import (
    arithmetic,
    bitwise,
    casts,
    clipping,
    comparisons,
    complex_numbers,
    contractions,
    decompositions,
    elementary,
    linalg,
    matmul,
    norms,
    reductions,
    scans,
    segments,
    special,
)


def _named(module: object, names: str) -> dict[str, object]:
    return {name: getattr(module, name) for name in names.split()}


_COMMON = {
    **_named(arithmetic, "abs accumulate_n add add_n ceil divide floor floordiv floormod maximum minimum multiply"),
    **_named(
        arithmetic, "negative pow reciprocal rint round scalar_mul sign square squared_difference subtract truediv"
    ),
    "mod": arithmetic.floormod,
    **_named(elementary, "acos acosh asin asinh atan atan2 atanh cos cosh exp expm1 log log1p rsqrt sigmoid sin sinh"),
    **_named(elementary, "sqrt tan tanh"),
    **_named(comparisons, "equal greater greater_equal is_finite is_inf is_nan less less_equal not_equal"),
    **_named(comparisons, "logical_and logical_not logical_or logical_xor"),
    **_named(reductions, "argmax argmin count_nonzero reduce_all reduce_any reduce_logsumexp reduce_max reduce_mean"),
    **_named(reductions, "reduce_min reduce_prod reduce_sum"),
    **_named(complex_numbers, "angle conj imag real"),
    **_named(scans, "cumprod cumsum"),
    **_named(segments, "bincount confusion_matrix segment_max segment_mean segment_min segment_prod segment_sum"),
    **{name: builder for name, builder in vars(segments).items() if name.startswith("unsorted_")},
    **_named(special, "digamma erf erfc lbeta lgamma polygamma"),
}
_MATRICES = {
    **_named(linalg, "cholesky cholesky_solve cross trace"),
    **_named(decompositions, "qr svd"),
    "global_norm": clipping.global_norm,
    "matmul": matmul.matmul,
    "norm": norms.norm,
    **_named(contractions, "einsum tensordot"),
}
_CLIPPING = _named(clipping, "clip_by_average_norm clip_by_global_norm clip_by_norm clip_by_value global_norm")
_LINALG_OPS = {
    **_named(linalg, "matrix_determinant matrix_inverse matrix_solve matrix_solve_ls matrix_triangular_solve"),
    **_named(decompositions, "self_adjoint_eig self_adjoint_eigvals"),
    **_MATRICES,
}
_BITWISE = _named(bitwise, "bitwise_and bitwise_or bitwise_xor invert left_shift right_shift")
_TOP_ONLY = {
    "complex": complex_numbers.complex,
    **_named(segments, "sparse_segment_mean sparse_segment_sqrt_n sparse_segment_sum"),
    **_named(arithmetic, "div div_no_nan floor_div realdiv truncatediv truncatemod"),
    **_named(casts, "cast saturate_cast to_complex64 to_complex128 to_double to_float to_int32 to_int64"),
    **_named(reductions, "arg_max arg_min"),
    **_MATRICES,
}
_MATH_ONLY = {
    **_named(arithmetic, "multiply_no_nan polyval reciprocal_no_nan"),
    "divide_no_nan": arithmetic.div_no_nan,
    **_named(elementary, "xdivy xlogy"),
    **_named(reductions, "reduce_euclidean_norm reduce_std reduce_variance"),
}

EXPORTS = {
    "": {**_COMMON, **_TOP_ONLY, **_CLIPPING, **_LINALG_OPS},
    "math": {**_COMMON, **_MATH_ONLY},
    "nn": _named(elementary, "sigmoid tanh"),
    "dtypes": {**_named(casts, "cast saturate_cast"), "complex": complex_numbers.complex},
    "debugging": _named(comparisons, "is_finite is_inf is_nan"),
    "linalg": {
        **_MATRICES,
        **_named(linalg, "adjoint logdet slogdet"),
        "det": linalg.matrix_determinant,
        "eigh": decompositions.self_adjoint_eig,
        "eigvalsh": decompositions.self_adjoint_eigvals,
        "inv": linalg.matrix_inverse,
        "lstsq": linalg.matrix_solve_ls,
        "matvec": matmul.matvec,
        "solve": linalg.matrix_solve,
        "triangular_solve": linalg.matrix_triangular_solve,
    },
    "bitwise": _BITWISE,
    "sparse": {f"segment_{kind}": getattr(segments, f"sparse_segment_{kind}") for kind in ("mean", "sqrt_n", "sum")},
    "python.ops.bitwise_ops": _BITWISE,
    "python.ops.clip_ops": _CLIPPING,
    "python.ops.special_math_ops": {"einsum": contractions.einsum, "lbeta": special.lbeta},
    "python.ops.linalg_ops": _LINALG_OPS,
    "python.ops.math_ops": {**_COMMON, **_TOP_ONLY, **_MATH_ONLY},
}
