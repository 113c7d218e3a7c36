"""Rows for arithmetic, elementary and special functions, comparisons, casts, bits and complex numbers."""

import operator
from math import inf, nan

from tests.op_table.case import (
    COMPLEX,
    FLOAT32,
    INTS,
    NUMBERS,
    Case,
    Input,
    bools,
    distinct,
    fixed,
    given,
    ints,
    normal,
    positive,
    raw,
    uniform,
)

KINK = {"numeric": "not smooth there", "second": "not smooth there"}


def calls(names, inputs, module="math", **options):
    """A row for each of some builders."""
    return [
        Case(name, lambda tf, *xs, name=name: getattr(getattr(tf, module, tf), name)(*xs), inputs, **options)
        for name in names.split()
    ]


def raws(op_types, inputs, **options):
    """A row for each of some ops that have no builder."""
    return [Case(op, lambda tf, *xs, op=op: raw(tf, op, *xs), inputs, **options) for op in op_types.split()]


def complexes(*shape):
    return Input(lambda random: (random.uniform(0.5, 1.5, shape) + 1j * random.uniform(-1, 1, shape)).round(2))


def unused(function):
    """A function whose result gets a gradient of zero."""
    return lambda tf, x: tf.where(x > 0, getattr(tf, function)(x), x)


def operators(names, dtypes):
    def both_ways(function):
        return lambda tf, x, y: [function(x, y), function(x, 2), function(3, y)]

    inputs = [positive(2, 2), positive(2)]
    return [Case("operator " + name, both_ways(getattr(operator, name)), inputs, dtypes) for name in names.split()]


SPECIALS = given([nan, inf, -inf, 0.0, -1.5, 2.5])
SIGNED = [given([7, -7, 7, -7]), given([2, 2, -2, -2])]

CASES = [
    *calls("add subtract multiply squared_difference truediv", [normal(2, 1, 2), positive(3, 1)], dtypes=NUMBERS),
    *calls("maximum minimum", [distinct(2, 3), normal(3)]),
    *calls("pow xlogy xdivy divide divide_no_nan multiply_no_nan", [positive(2, 2), positive(2)]),
    *calls("div realdiv floordiv floormod", SIGNED, "", dtypes=NUMBERS),
    *calls("truncatediv truncatemod", list(map(fixed, SIGNED)), "", dtypes=NUMBERS),
    *raws("Mod", list(map(fixed, SIGNED)), dtypes=NUMBERS),
    *raws("Div", SIGNED, dtypes=NUMBERS),
    *calls("negative abs sign square", [distinct(4)], dtypes=NUMBERS),
    *calls("exp expm1 sin cos tan atan sinh cosh tanh asinh sigmoid erf reciprocal_no_nan", [normal(3)]),
    *calls("sqrt rsqrt log log1p reciprocal acosh", [positive(3)]),
    *calls("asin acos atanh", [uniform(-0.9, 0.9, 3)]),
    *calls("floor ceil round rint", [given([-1.5, -0.5, 0.5, 2.5, 1.2])], limits=KINK),
    *calls("erfc lgamma digamma", [given([-2.5, -0.3, 0.01, 1.0, 2.1, 30.0])]),
    *calls("polygamma", [fixed(given([0, 1, 3])), positive(3)]),
    *calls("lbeta", [positive(2, 2)]),
    *calls("is_nan is_inf is_finite", [SPECIALS]),
    *calls("equal not_equal less less_equal greater greater_equal", [given([[1], [2]]), given([1, 2])], dtypes=NUMBERS),
    *calls("logical_and logical_or logical_xor", [given([[0], [1]], "bool"), given([0, 1], "bool")]),
    *calls("logical_not", [bools(3)]),
    *calls("bitwise_and bitwise_or bitwise_xor", [given([-8, 5]), given([3, 6])], "bitwise", dtypes=INTS),
    *calls("left_shift right_shift", [given([-8, 1, 8]), given([-1, 70, 2])], "bitwise", dtypes=INTS),
    *calls("invert", [ints(3)], "bitwise"),
    *calls("real imag angle conj", [complexes(3)], dtypes=COMPLEX),
    *calls("complex", [normal(2, 1), normal(2)], ""),
    *calls("to_float to_double to_int32 to_int64", [normal(3)], "", dtypes=FLOAT32),
    *raws("Inv", [positive(3)]),
    *calls("atan2", [normal(3), normal(3)]),
    *raws("SqrtGrad RsqrtGrad TanhGrad SigmoidGrad ReciprocalGrad InvGrad", [positive(3), normal(3)]),
    *operators("add sub mul truediv floordiv mod pow lt le gt ge", NUMBERS),
    Case("unary operators", lambda tf, x, b: [-x, abs(x), ~b], [normal(2), bools(2)]),
    Case("logical operators", lambda tf, a, b: [a & b, a | b, a ^ b, True ^ a], [bools(4), bools(4)]),
    Case("constant powers", lambda tf, x: [x**2, x**3, x**0.5, x**-1], [positive(3)]),
    Case("both sides stretched", lambda tf, x, y: x * y, [normal(1, 3), normal(2, 1)]),
    Case("a tensor with itself", lambda tf, x: x * x, [normal(2, 2)]),
    Case("a scalar operand", lambda tf, x, y: x / y, [normal(2, 2), positive()]),
    Case("an empty operand", lambda tf, x, y: x + y, [normal(0, 2), normal(2)]),
    Case("halves", lambda tf, x: [x * 2 + 1, tf.sigmoid(x), tf.sqrt(x)], [positive(3)], ("float16",)),
    Case("complex functions", lambda tf, x: [abs(x), tf.sign(x), tf.sqrt(x), tf.exp(x) / x], [complexes(2)], COMPLEX),
    Case(
        "strings",
        lambda tf, a, b: [a + b, b + "!", tf.equal(a, b)],
        [given(["a", "b"], "string"), given("b", "string")],
    ),
    Case("shapes that do not broadcast", lambda tf, x, y: x - y, [normal(3, 2), normal(3)], error="ValueError"),
    Case("mixed dtypes", lambda tf, x, i: x + i, [normal(2), ints(2)], error="TypeError"),
    Case("integer division by zero", lambda tf, i: 1 // i, [given([1, 0], "int32")], error="InvalidArgumentError"),
    Case("integer remainder by zero", lambda tf, i: 1 % i, [given([0], "int32")], error="InvalidArgumentError"),
    Case("negative integer power", lambda tf, i: 2**i, [given([-1], "int32")], error="InvalidArgumentError"),
    Case("floor of a rounded quotient", lambda tf, x: x // 0.1, [fixed(given([1.0]))]),
    Case("NaN", lambda tf, x: [tf.maximum(x, 0), tf.minimum(0.0, x), tf.sign(x)], [fixed(SPECIALS)], FLOAT32),
    Case("ties", lambda tf, x, y: [tf.maximum(x, y), tf.minimum(x, y)], [given([1, 2]), given([1, 2])], limits=KINK),
    Case("powers at and below zero", lambda tf, x, y: x**y, [given([0, -1, 0]), given([2, 2, 0])], limits=KINK),
    Case(
        "zero guards",
        lambda tf, x, z: [tf.div_no_nan(x, z), tf.math.multiply_no_nan(x, z), tf.math.xlogy(z, x), tf.math.xdivy(z, x)],
        [fixed(SPECIALS), fixed(given(0))],
        FLOAT32,
    ),
    *[Case("unused " + f, unused(f), [given([-1, 0, 4])], limits=KINK) for f in ("log", "sqrt", "rsqrt", "reciprocal")],
    Case("poles of gamma", lambda tf, x: [tf.lgamma(x), tf.digamma(x)], [fixed(given([0, -1]))]),
    Case("add_n", lambda tf, x, y: [tf.add_n([x, y, x]), tf.add_n([x], "one")], [normal(2), normal(2)], NUMBERS),
    Case("add_n of unlike shapes", lambda tf, x, y: tf.add_n([x, y]), [normal(1), normal(2)], error="ValueError"),
    Case("accumulate_n", lambda tf, x, y: tf.accumulate_n([x, y], [2]), [normal(2), normal(2)]),
    Case("scalar_mul", lambda tf, x: tf.scalar_mul(2, x), [normal(2)]),
    Case("polyval", lambda tf, x: tf.math.polyval([1.0, 2.0, 3.0], x), [normal(2)], FLOAT32),
    Case(
        "cast",
        lambda tf, x: [tf.cast(x, each) for each in ("bool", "int8", x.dtype)],
        [given([0.0, -1.7])],
        limits=KINK,
    ),
    Case("cast from complex", lambda tf, x: tf.cast(x, tf.float32), [complexes(2)], COMPLEX),
    Case("cast to string", lambda tf, x: tf.cast(x, tf.string), [normal(2)], error="UnimplementedError"),
    Case("saturate_cast", lambda tf, x: tf.saturate_cast(x, tf.uint8), [given([-3, 7, 300])], NUMBERS),
    Case(
        "BroadcastGradientArgs",
        lambda tf, a, b: list(raw(tf, "BroadcastGradientArgs", a, b)),
        [given([1, 3, 1], "int32"), given([3, 2], "int32")],
    ),
]
