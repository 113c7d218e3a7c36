from tests.op_table.case import NUMBERS, Case, given, normal, raw

CASES = [
    Case("Identity", lambda tf, x: tf.identity(x), [normal(2, 3)], dtypes=NUMBERS),
    Case("Identity of text", lambda tf, x: tf.identity(x), [given(["a", "é"], "string")]),
    Case("IdentityN", lambda tf, x, y: tf.identity_n([x, y]), [normal(2), normal(1, 2)]),
    Case("Snapshot", lambda tf, x: raw(tf, "Snapshot", x), [normal(2)]),
    Case("StopGradient", lambda tf, x: tf.stop_gradient(x), [normal(2)], limits={"numeric": "stopped"}),
    Case("PreventGradient", lambda tf, x: raw(tf, "PreventGradient", x), [normal(2)]),
    Case("PlaceholderWithDefault", lambda tf, x: tf.placeholder_with_default(x, [None]), [normal(2)]),
    Case("Placeholder unfed", lambda tf: tf.placeholder("float32"), error="InvalidArgumentError"),
    Case("Const", lambda tf: tf.constant([1, 2], shape=[2, 2])),
    Case("NoOp", lambda tf, x: [tf.group(x, tf.no_op()), x], [normal(2)]),
    Case("RefIdentity", lambda tf: raw(tf, "RefIdentity", tf.Variable([1.0, 2.0]))),
]
