"""Ops on the bits of integers."""

from gpugraph.framework.dtypes import INTEGERS
from gpugraph.ops.math.factories import binary, unary

bitwise_and = binary("BitwiseAnd", INTEGERS, "The bits set in both `x` and `y`.")
bitwise_or = binary("BitwiseOr", INTEGERS, "The bits set in `x` or `y`.")
bitwise_xor = binary("BitwiseXor", INTEGERS, "The bits set in just one of `x` and `y`.")
left_shift = binary("LeftShift", INTEGERS, "`x << y`, with `y` clipped to the dtype's width.")
right_shift = binary("RightShift", INTEGERS, "`x >> y`, with `y` clipped to the dtype's width.")
invert = unary("Invert", INTEGERS, "Every bit flipped.")
