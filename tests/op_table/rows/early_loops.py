"""The stacks, TensorArrays and temporary variables of 2016."""

from functools import partial

from tests.op_table.case import FLOAT32, Case, fixed, given, normal, raw

INTERPRETED = {
    "it is a container outside an unrolled loop": " ".join(
        f"TensorArray{method}{version}"
        for method in ("", "Concat", "Gather", "Size", "Close")
        for version in ("", "V2")
    )
    + " TensorArrayPack Stack StackClose StackCloseV2",
}
LIMITS = {
    "tf_gradient": "TensorFlow 1.15 no longer differentiates these versions",
    "second": "an array of gradients has no gradient",
}


def array_ops(tf, x, y, version):
    def op(method, *inputs, **attrs):
        return raw(tf, f"TensorArray{method}{version}", *inputs, **attrs)

    def new(size):
        return op("", size, dtype=x.dtype, clear_after_read=False), tf.constant(0.0)

    rows, flow = new(3)
    flow = op("Write", rows, 1, y, op("Scatter", rows, [2, 0], x, flow))
    pieces, split = new(2)
    split = op("Split", pieces, x, tf.constant([0, 2], tf.int64), split)
    results = [
        op("Read", rows, 2, flow, dtype=x.dtype),
        op("Gather", rows, [1, 0], flow, dtype=x.dtype),
        op("Concat", pieces, split, dtype=x.dtype)[0],
        op("Size", rows, flow),
    ]
    with tf.control_dependencies([op("Close", new(1)[0])]):
        return [tf.identity(each) for each in results]


def packed(tf, x):
    handle = raw(tf, "TensorArray", 2, dtype=x.dtype)
    return raw(tf, "TensorArrayPack", handle, raw(tf, "TensorArrayUnpack", handle, x * x, 0.0), dtype=x.dtype)


def gradient_arrays(tf, x, version):
    handle = raw(tf, f"TensorArray{version}", 1, dtype=x.dtype)
    gradients = raw(tf, f"TensorArrayGrad{version}", handle, 0.0, source="a")
    flow = raw(tf, f"TensorArrayWrite{version}", gradients, 0, x, 0.0)
    flow = raw(tf, f"TensorArrayWrite{version}", gradients, 0, x, flow)
    return raw(tf, f"TensorArrayRead{version}", gradients, 0, flow, dtype=x.dtype)


def batched_gradients(tf, x):
    array = tf.TensorArray(x.dtype, 1).write(0, x)
    handle, flow = raw(tf, "TensorArrayGradWithShape", array.handle, array.flow, [3], source="a")
    return raw(tf, "TensorArrayReadV3", handle, 0, flow, dtype=x.dtype)


def declared(tf, x):
    array = tf.TensorArray(x.dtype, 3, element_shape=[2]).unstack(x)
    return array.gather([2, 0]), raw(tf, "TensorArrayReadV3", array.handle, 1, array.flow, dtype=x.dtype)


def stacked(tf, x, version):
    handle = raw(tf, f"Stack{version}", *[-1] * bool(version), elem_type=x.dtype)
    with tf.control_dependencies([raw(tf, f"StackPush{version}", handle, x * 2)]):
        popped = raw(tf, f"StackPop{version}", handle, elem_type=x.dtype)
    with tf.control_dependencies([popped]):
        closed = raw(tf, f"StackClose{version}", handle)
    with tf.control_dependencies([closed]):
        return tf.identity(popped)


def accumulated(tf, x):
    total = raw(tf, "Assign", raw(tf, "TemporaryVariable", shape=[2], dtype=x.dtype, var_name="total"), x)
    return raw(tf, "DestroyTemporaryVariable", raw(tf, "AssignAdd", total, x), var_name="total")


def selected(tf, index):
    return raw(tf, "RefSelect", index, [tf.Variable([1.0, 2.0]), tf.Variable([3.0, 4.0])])


def early(name, build, *inputs, **keywords):
    def in_2016(tf, *tensors):
        tf.import_graph_def(tf.GraphDef(versions={"producer": 15}))  # after which TensorFlow allows that time's ops
        return build(tf, *tensors, **keywords)

    return Case(name + keywords.get("version", ""), in_2016, inputs, FLOAT32, limits=LIMITS)


CASES = [
    *(early("TensorArray", array_ops, normal(2, 2), normal(2), version=version) for version in ("", "V2")),
    *(early("TensorArrayGrad", gradient_arrays, fixed(normal(2)), version=version) for version in ("", "V2")),
    early("TensorArrayPack", packed, normal(2, 2)),
    Case("TensorArrayGradWithShape", batched_gradients, [fixed(normal(2))], FLOAT32),
    *(
        Case(f"Stack{version}", partial(stacked, version=version), [fixed(normal(2))], FLOAT32)
        for version in ("", "V2")
    ),
    Case("declared element shape", declared, [fixed(normal(3, 2))], FLOAT32),
    Case("TemporaryVariable", accumulated, [fixed(normal(2))], FLOAT32, runs=2),
    Case("RefSelect", selected, [given(1, "int32")]),
    Case("RefSelect past the end", selected, [given(2, "int32")], error="InvalidArgumentError"),
]
