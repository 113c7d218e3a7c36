"""Assertions, checks and formatting."""

from tests.op_table.case import NUMBERS, Case, fixed, given, ints, normal, positive

COVERED_ELSEWHERE = {"tests/ops/test_printing.py": "PrintV2"}

INVALID = "InvalidArgumentError"


def checked(name, *others):
    def build(tf, x):
        with tf.control_dependencies([getattr(tf, name)(x, *[other(x) for other in others])]):
            return tf.identity(x)

    return build


def pair(name, good, bad):
    return [
        Case(name, checked(name, good), [positive(3)], dtypes=NUMBERS),
        Case(f"{name} fails", checked(name, bad), [positive(3)], error=INVALID),
    ]


def signs(name, good, bad, **limits):
    return [
        Case(name, checked(name), [fixed(given(good))], limits=limits),
        Case(f"{name} fails", checked(name), [given(bad)], error=INVALID),
    ]


def same(x):
    return x * 1


def more(x):
    return x + 1


def less(x):
    return x - 1


def shapes_agree(tf, x, y, z):
    with tf.control_dependencies([tf.debugging.assert_shapes([(x, (2, "N")), (y, (..., "N", "M")), (z, "M")])]):
        return tf.identity(x)


def formatted(tf, x, **options):
    return tf.strings.format("<{}>", x, **options)


ONE = given(1, "int32")
OWN_CHECKS = {"nodes": "sizes are measured after the ranks are checked", "compiled": "it only checks"}

CASES = [
    *pair("assert_equal", same, more),
    *pair("assert_none_equal", more, same),
    *pair("assert_less", more, same),
    *pair("assert_less_equal", same, less),
    *pair("assert_greater", less, same),
    *pair("assert_greater_equal", same, more),
    *signs("assert_positive", [1, 2], [1, 0]),
    *signs("assert_negative", [-1, -2], [-1, 0]),
    *signs("assert_non_negative", [1, 0], [1, -1]),
    *signs("assert_non_positive", [-1, 0], [1, -1]),
    Case("assert_near", checked("assert_near", same), [positive(3)]),
    Case("assert_near fails", checked("assert_near", more), [positive(3)], error=INVALID),
    Case("assert_rank", checked("assert_rank", lambda x: 1), [positive(3)]),
    Case("assert_rank fails", checked("assert_rank", lambda x: 2), [positive(3)], error="ValueError"),
    Case("assert_rank_in", checked("assert_rank_in", lambda x: (0, 1)), [positive(3)]),
    Case("assert_rank_at_least fails", checked("assert_rank_at_least", lambda x: 2), [positive(3)], error="ValueError"),
    Case("assert_rank of a tensor", lambda tf, x, n: checked("assert_rank", lambda x: n)(tf, x), [normal(3), ONE]),
    Case("assert_shapes", shapes_agree, [normal(2, 3), normal(4, 3, 1), normal()], limits=OWN_CHECKS),
    Case("assert_shapes fails", shapes_agree, [normal(2, 3), normal(4, 2, 1), normal()], error="ValueError"),
    Case("assert_integer fails", checked("assert_integer"), [positive(3)], error="TypeError"),
    Case("check_numerics", lambda tf, x: tf.check_numerics(x * x, "x"), [normal(3)]),
    Case("check_numerics fails", lambda tf, x: tf.check_numerics(x / 0, "x"), [normal(3)], error=INVALID),
    Case("verify_tensor_all_finite", lambda tf, x: tf.verify_tensor_all_finite(x, "x"), [normal(3)]),
    Case(
        "ordered",
        lambda tf, x: [tf.is_non_decreasing(x), tf.is_strictly_increasing(x)],
        [given([1, 1, 2])],
    ),
    Case("Print", lambda tf, x: tf.Print(x, [x], first_n=0), [normal(3)]),
    Case("format floats", formatted, [fixed(given([0.1, 1 / 3, 1e-7, 1e10, 16777216, float("inf")]))]),
    Case("format a summary", lambda tf, x: formatted(tf, x, summarize=1), [ints(3, 3, 3)]),
    Case("format all", lambda tf, x: formatted(tf, x, summarize=-1), [ints(2, 8)]),
    Case("format strings", lambda tf, x: [formatted(tf, x), formatted(tf, x[0])], [given(['a"\n', "é"], "string")]),
    Case("format bools", formatted, [given([True, False], "bool")]),
]
