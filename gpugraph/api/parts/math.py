"""The public names of the mathematical ops."""

from gpugraph.ops import arithmetic, casts, comparisons, elementary, matmul, reductions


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
}
_TOP_ONLY = {
    **_named(arithmetic, "div div_no_nan floor_div realdiv truncatediv truncatemod"),
    **_named(casts, "cast saturate_cast to_complex64 to_complex128 to_double to_float to_int32 to_int64"),
    **_named(reductions, "arg_max arg_min"),
    "matmul": matmul.matmul,
}
_MATH_ONLY = {
    **_named(arithmetic, "multiply_no_nan polyval reciprocal_no_nan"),
    "divide_no_nan": arithmetic.div_no_nan,
    **_named(elementary, "xdivy xlogy"),
    **_named(reductions, "reduce_euclidean_norm reduce_std reduce_variance"),
}

EXPORTS = {
    "": {**_COMMON, **_TOP_ONLY},
    "math": {**_COMMON, **_MATH_ONLY},
    "nn": _named(elementary, "sigmoid tanh"),
    "dtypes": _named(casts, "cast saturate_cast"),
    "debugging": _named(comparisons, "is_finite is_inf is_nan"),
    "linalg": _named(matmul, "matmul matvec"),
    "python.ops.math_ops": {**_COMMON, **_TOP_ONLY, **_MATH_ONLY},
}
