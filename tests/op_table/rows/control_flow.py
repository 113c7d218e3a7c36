"""Branches, loops and TensorArrays, nested in each other."""

from tests.op_table.case import FLOAT32, Case, fixed, given, ints, normal, positive, uniform

COVERED_ELSEWHERE = {
    "tests/ops/test_control_flow.py": "RefExit RefNextIteration TensorArrayCloseV3",
    "tests/framework/graph_io/test_functions.py": (
        "PartitionedCall StatefulPartitionedCall If StatelessIf While StatelessWhile"
    ),
}

YES, NO = given(True, "bool"), given(False, "bool")
ONCE = {"second": "TensorFlow cannot take the gradient of an array of gradients"}
NO_SECOND = {"second": "the gradient of a loop cannot be differentiated again"}


def small(*shape):
    return uniform(-0.9, 0.9, *shape)


def looping(name, build, inputs, **options):
    return Case(name, build, inputs, limits={**NO_SECOND, **options.pop("limits", {})}, **options)


def repeat(tf, count, step, *values, **options):
    return tf.while_loop(lambda i, *_: i < count, lambda i, *a: [i + 1, *step(i, *a)], [0, *values], **options)[1:]


def nested_cond(tf, p, q, x, y):
    inner = lambda: tf.cond(q, lambda: x * x * y, lambda: tf.sin(y))  # noqa: E731
    return tf.cond(p, lambda: {"a": inner(), "b": x}, lambda: {"a": tf.exp(x), "b": x * y})


def gather_in_cond(tf, p, table, rows):
    return tf.cond(p, lambda: tf.gather(table, rows) ** 2, lambda: tf.gather(table * 3, rows))


def update_in_cond(tf, p, x, resource=False):
    v = tf.Variable([1.0, 2.0], use_resource=resource)
    return [tf.cond(p, lambda: tf.assign_add(v, x), lambda: tf.assign_sub(v, x))]


def recurrent(tf, x, w, h):
    return repeat(tf, 3, lambda i, h: [tf.tanh(tf.matmul(h, w) + x)], h)


def loop_in_loop(tf, x, y):
    return repeat(tf, 3, lambda i, a: repeat(tf, i, lambda j, b: [tf.sin(b * y) + a], a * x), x)


def three_loops(tf, x):
    def middle(i, a):
        return repeat(tf, 2, lambda j, b: repeat(tf, i + j, lambda k, c: [tf.tanh(c * x + b * a)], b), a)

    return repeat(tf, 2, middle, x)


def cond_in_loop(tf, x, y):
    def step(i, a):
        even = tf.equal(i % 2, 0)
        return [tf.cond(even, lambda: tf.cond(i > 0, lambda: tf.sin(a) * y, lambda: a * a), lambda: tf.cos(a + x))]

    return repeat(tf, 4, step, x)


def loop_in_cond(tf, p, x):
    return tf.cond(p, lambda: repeat(tf, 3, lambda i, a: [tf.sin(a) * x], x), lambda: [x * x])


def loop_in_cond_in_loop(tf, x):
    def step(i, a):
        return [tf.cond(i > 0, lambda: repeat(tf, i, lambda j, b: [tf.sin(b) * a + x], a)[0], lambda: a * x)]

    return repeat(tf, 3, step, x)


def loops_in_conds(tf, p, x):
    return tf.cond(p, lambda: tf.cond(tf.logical_or(p, p), lambda: loop_in_loop(tf, x, x), lambda: [x]), lambda: [-x])


def constant_in_outer_loop(tf, x):
    def step(i, a):
        half = tf.constant(0.5, x.dtype)
        return repeat(tf, 2, lambda j, b: [tf.sin(b) * half], a)

    return repeat(tf, 2, step, x)


def invariant_cond_in_loop(tf, p, x):
    def step(i, a):
        return [tf.cond(p, lambda: repeat(tf, 2, lambda j, b: [tf.sin(b)], a)[0], lambda: a * a)]

    return repeat(tf, 2, step, x)


def invariant_cond_in_cond(tf, p, x):
    def step(i, a):
        inner = lambda: tf.cond(p, lambda: repeat(tf, 2, lambda j, b: [tf.sin(b)], a)[0], lambda: a * a)  # noqa: E731
        return [tf.cond(i > 0, inner, lambda: a * x)]

    return repeat(tf, 3, step, x)


def overwritten_in_loop(tf, x, y):
    with tf.name_scope("model"):
        return repeat(tf, 2, lambda i, a: repeat(tf, 2, lambda j, b: [tf.sin(a) * y], x), x)


def loop_gradient_in_cond(tf, p, x):
    return tf.cond(p, lambda: tf.gradients(repeat(tf, 2, lambda i, a: [tf.sin(a)], x), x)[0], lambda: x)


def growing(tf, x):
    invariants = [tf.TensorShape([]), tf.TensorShape([None, None])]
    return repeat(tf, 2, lambda i, a: [tf.concat([a * a, x], 0)], x, shape_invariants=invariants)


def gradient_in_loop(tf, x):
    return repeat(tf, 3, lambda i, a: [a - 0.1 * tf.gradients(tf.sin(a * x), a)[0]], x)


def update_in_loop(tf, x, resource=False):
    v = tf.Variable(1.0, use_resource=resource)

    def step(i, total):
        with tf.control_dependencies([total]):
            update = tf.assign_add(v, x)
        with tf.control_dependencies([update]):
            return [total + v.read_value()]

    return repeat(tf, 3, step, 0.0, parallel_iterations=1)


def under_dependencies(tf, x):
    with tf.control_dependencies([x * 2]):
        return repeat(tf, 2, lambda i, a: [a * 3], x)


def written_and_read(tf, x, y):
    array = tf.TensorArray(x.dtype, 3, clear_after_read=False).write(0, x * y).write(2, y).write(1, x)
    return array.read(0) * array.read(0), array.stack(), array.size(), array.identity().gather([2, 0]), array.concat()


def split_up(tf, x):
    array = tf.TensorArray(x.dtype, 2, infer_shape=False, clear_after_read=False).split(x, [1, 3])
    return array.read(1), array.concat() * x


def filled_in_loop(tf, x):
    array = tf.TensorArray(x.dtype, 0, dynamic_size=True)
    return repeat(tf, 3, lambda i, a, out: [a * x, out.write(i, a)], x, array)[1].stack()


def written_in_cond(tf, p, x):
    array = tf.TensorArray(x.dtype, 1)
    return tf.cond(p, lambda: array.write(0, x * x), lambda: array.write(0, -x)).read(0)


def choice(tf, x, **options):
    return tf.case([(x < 1, lambda: x * x), (x < 3, lambda: tf.sin(x))], **options)


def indexed(tf, i, x):
    return tf.switch_case(i, [lambda: x * x, lambda: tf.sin(x), lambda: -x], default=lambda: x * 5)


def clipped_gradient(tf, x):
    @tf.custom_gradient
    def square(a):
        return a * a, lambda grad: grad * tf.tanh(a)

    return square(x)


def read_twice(tf, x):
    array = tf.TensorArray(x.dtype, 1).write(0, x)
    return array.read(0) + array.read(0)


OWN_NODES = {"nodes": "the nodes of a gradient differ from TensorFlow's"}
BRANCHED = {"nodes": "built from cond, where TensorFlow calls functions"}
INVALID = "InvalidArgumentError"

CASES = [
    *(
        Case(f"cond in cond {index}", nested_cond, [p, q, normal(2), normal(2)])
        for index, (p, q) in enumerate([(YES, YES), (YES, NO), (NO, YES)])
    ),
    Case("cond gathers", gather_in_cond, [YES, normal(4, 2), ints(3, high=4)]),
    Case("cond skips a gather", gather_in_cond, [NO, normal(4, 2), ints(3, high=4)]),
    Case("cond updates", update_in_cond, [NO, fixed(normal(2))], dtypes=FLOAT32, runs=2),
    Case(
        "cond updates a resource",
        lambda tf, p, x: update_in_cond(tf, p, x, True),
        [YES, fixed(normal(2))],
        dtypes=FLOAT32,
        runs=2,
        limits={"nodes": "TensorFlow reads the variable twice in each branch"},
    ),
    Case("cond of mixed dtypes", lambda tf, p: tf.cond(p, lambda: 1, lambda: 1.0), [YES], error="ValueError"),
    Case("case", choice, [given(2.0)]),
    Case("case default", lambda tf, x: choice(tf, x, default=lambda: -x), [given(4.0)]),
    Case("case with no match", choice, [given(4.0)], error=INVALID),
    Case(
        "case with two matches",
        lambda tf, x: choice(tf, x, exclusive=True, default=lambda: x),
        [given(0.0)],
        error=INVALID,
    ),
    *(Case(f"switch_case {i}", indexed, [given(i, "int32"), normal(2)], limits=BRANCHED) for i in (-1, 0, 1, 2, 7)),
    looping("recurrent", recurrent, [small(3), small(3, 3), small(2, 3)]),
    looping("no iterations", lambda tf, x: repeat(tf, 0, lambda i, a: [a * x], x), [normal(2)]),
    looping("swapped", lambda tf, x, y: repeat(tf, 3, lambda i, a, b: [b, a * b], x, y)[0], [small(2), small(2)]),
    looping("overwritten", lambda tf, x, y: repeat(tf, 2, lambda i, a: [y], x), [small(2), small(2)]),
    looping("until large", lambda tf, x: tf.while_loop(lambda a: a < 50, lambda a: a * x, [x]), [given(2.5)]),
    looping(
        "maximum_iterations",
        lambda tf, x: tf.while_loop(lambda a: True, lambda a: a * x, [x], maximum_iterations=2),
        [small(2)],
    ),
    looping(
        "no back_prop",
        lambda tf, x: x + repeat(tf, 2, lambda i, a: [a * x], x, back_prop=False)[0],
        [small(2)],
        limits={"numeric": "stopped"},
    ),
    looping("loop in loop", loop_in_loop, [small(2), small(2)]),
    looping("three loops", three_loops, [small(2)]),
    looping("cond in loop", cond_in_loop, [small(2), small(2)]),
    looping("loop in cond", loop_in_cond, [YES, small(2)]),
    looping("loop in skipped cond", loop_in_cond, [NO, small(2)]),
    looping("loop in cond in loop", loop_in_cond_in_loop, [small(2)]),
    looping("loops in conds", loops_in_conds, [YES, small(2)]),
    looping("constant in outer loop", constant_in_outer_loop, [small(2)]),
    looping("invariant cond in loop", invariant_cond_in_loop, [YES, small(2)]),
    looping(
        "invariant cond in cond",
        invariant_cond_in_cond,
        [YES, small(2)],
        limits={"tf": "its gradient also pops in the iterations that skipped the outer branch, and fails"},
    ),
    looping("overwritten in loop", overwritten_in_loop, [small(2), small(2)]),
    looping("loop gradient in cond", loop_gradient_in_cond, [YES, small(2)], limits={"gradient": NO_SECOND["second"]}),
    looping("shape_invariants", growing, [small(1, 2)]),
    looping(
        "gather in loop",
        lambda tf, t, x: repeat(tf, 3, lambda i, a: [a * tf.gather(t, i % 2)], x),
        [small(3, 2), small(2)],
        limits={
            "unknown_nodes": "the dense shape starts as a Shape, not as zeros, so that it holds with no iterations"
        },
    ),
    looping("gradient in loop", gradient_in_loop, [small(2)], limits=OWN_NODES),
    looping("under dependencies", under_dependencies, [small(2)]),
    Case("update in loop", update_in_loop, [fixed(normal())], dtypes=FLOAT32, runs=2),
    Case(
        "resource update in loop", lambda tf, x: update_in_loop(tf, x, True), [fixed(normal())], dtypes=FLOAT32, runs=2
    ),
    Case(
        "changing shape",
        lambda tf, x: repeat(tf, 2, lambda i, a: [tf.concat([a, a], 0)], x),
        [small(2)],
        error="ValueError",
    ),
    Case("TensorArray", written_and_read, [normal(2), normal(2)], limits=ONCE),
    Case("TensorArray split", split_up, [normal(4, 2)], limits=ONCE),
    Case(
        "TensorArray scatter",
        lambda tf, x: tf.TensorArray(x.dtype, 3).scatter([2, 0], x).read(2),
        [normal(2, 3)],
        limits=ONCE,
    ),
    Case("TensorArray gaps", lambda tf, x: tf.TensorArray(x.dtype, 3).write(1, x).stack(), [normal(2)], limits=ONCE),
    Case(
        "TensorArray of strings",
        lambda tf, x: tf.TensorArray(tf.string, 2).unstack(x).gather([1, 0]),
        [given(["a", "b"], "string")],
    ),
    Case("TensorArray in cond", written_in_cond, [YES, normal(2)], limits=ONCE),
    looping("TensorArray grows", filled_in_loop, [small(2)]),
    Case("TensorArray read twice", read_twice, [normal(2)], error=INVALID),
    Case(
        "TensorArray written twice",
        lambda tf, x: tf.TensorArray(x.dtype, 1).write(0, x).write(0, x).flow,
        [normal(2)],
        error=INVALID,
    ),
    Case(
        "TensorArray past the end",
        lambda tf, x: tf.TensorArray(x.dtype, 1).write(1, x).flow,
        [normal(2)],
        error=INVALID,
    ),
    looping("map_fn", lambda tf, x, y: tf.map_fn(lambda row: tf.sin(row * y), x), [normal(3, 2), normal(2)]),
    looping(
        "map_fn of pairs", lambda tf, x, y: tf.map_fn(lambda p: p[0] * p[1], (x, y), x.dtype), [normal(3, 2), normal(3)]
    ),
    looping("map_fn in map_fn", lambda tf, x: tf.map_fn(lambda r: tf.map_fn(lambda a: a * r[0], r), x), [normal(3, 2)]),
    looping("scan", lambda tf, x: tf.scan(lambda a, b: tf.sin(a) * b, x), [normal(4, 2)]),
    looping("scan reversed", lambda tf, x: tf.scan(lambda a, b: tf.sin(a) * b, x, reverse=True), [normal(4)]),
    looping(
        "scan of pairs", lambda tf, x, y: tf.scan(lambda a, b: (a[1] * b, a[0] + b), x, (y, y)), [normal(3), normal()]
    ),
    looping("foldl", lambda tf, x: tf.foldl(lambda a, b: a * a + b, x), [small(3, 2)]),
    looping("foldr", lambda tf, x, y: tf.foldr(lambda a, b: a * a + b, x, y), [small(3), small()]),
    Case("hessians", lambda tf, x: tf.hessians(tf.reduce_prod(x) ** 2, x), [fixed(positive(2, 2))], limits=OWN_NODES),
    Case("custom_gradient", clipped_gradient, [normal(3)], limits={"numeric": "not the derivative"}),
]
