from tests.op_table.case import FLOAT32, NUMBERS, Case, fixed, given, normal, positive, raw

KINDS = {"": False, "Resource ": True}
START = [[6, -7], [8, 9], [-10, 11]]
INVALID = "InvalidArgumentError"
CASES = []


def variable(tf, like, resource, start=START):
    return tf.Variable(start, dtype=like.dtype, use_resource=resource, name="v")


def changing(name, change, inputs, dtypes=NUMBERS, **options):
    """Rows for `change(tf, variable, *inputs)` on both kinds of variable. The last input has the variable's dtype."""
    for kind, resource in KINDS.items():

        def build(tf, *fed, resource=resource):
            return change(tf, variable(tf, fed[-1], resource), *fed)

        limits = {"gradient": "an update has none", "numeric": "an update has no gradient"}
        CASES.append(Case(kind + name, build, [fixed(each) for each in inputs], dtypes, 2, limits=limits, **options))


def scatter(name):
    def change(tf, v, indices, updates):
        if v.op.type == "VarHandleOp":
            return getattr(v, name)(*[indices, updates] if "nd" in name else [tf.IndexedSlices(updates, indices)])
        return getattr(tf, name)(v, indices, updates)

    return change


changing("Assign", lambda tf, v, x: v.assign(x), [normal(3, 2)])
changing("AssignAdd", lambda tf, v, x: tf.assign_add(v, x), [normal(3, 2)])
changing("AssignSub", lambda tf, v, x: v.assign_sub(x), [normal(3, 2)])
changing("AssignAdd of another shape", lambda tf, v, x: v.assign_add(x), [normal(2)], error="ValueError")
changing("Sliced assign", lambda tf, v, x: v[::-2, 1].assign(x), [normal(2)], FLOAT32)
changing("ScatterUpdate", scatter("scatter_update"), [given([2, 0], "int64"), normal(2, 2)])
changing("ScatterUpdate past the end", scatter("scatter_update"), [given([3], "int32"), normal(1, 2)], error=INVALID)
changing("ScatterAdd of a scalar", scatter("scatter_add"), [given([1, 1], "int32"), normal()], FLOAT32)
changing("ScatterAdd of nothing", scatter("scatter_add"), [given([], "int32"), normal(0, 2)], FLOAT32)
for op in ("add", "sub", "mul", "div", "min", "max"):
    changing("Scatter " + op, scatter("scatter_" + op), [given([[2, 0], [2, 2]], "int32"), positive(2, 2, 2)])
changing("ScatterNdUpdate", scatter("scatter_nd_update"), [given([[2, 1], [0, 0]], "int32"), normal(2)])
changing("ScatterNdAdd", scatter("scatter_nd_add"), [given([[2], [0], [2]], "int64"), normal(3, 2)])
changing("ScatterNdSub", scatter("scatter_nd_sub"), [given([[1, 1], [1, 1]], "int32"), normal(2)])
changing("ScatterNdAdd past the end", scatter("scatter_nd_add"), [given([[0, 2]], "int32"), normal(1)], error=INVALID)


def read_with_gradient(read):
    def build(tf, weights):
        v = variable(tf, weights, True)
        value = read(tf, v)
        return [value, tf.convert_to_tensor(tf.gradients(value * value * weights, v)[0])]

    return build


def dependent(tf):
    a = tf.Variable([1.0, 2.0], name="a")
    b = tf.Variable(a * 2 + 1, name="b")
    c = tf.Variable(a.initialized_value() * 3, name="c")
    return [b, c, tf.Variable(a, name="d"), tf.Variable(lambda: tf.ones([2]) + a)]


def scoped(tf):
    with tf.variable_scope("net", initializer=tf.ones_initializer, regularizer=tf.contrib.layers.l2_regularizer(0.5)):
        made = [tf.get_variable("w", [2]), tf.get_variable("c", dtype=tf.int32, initializer=[1], regularizer=tf.abs)]
        with tf.variable_scope(None, "layer", use_resource=True):
            made.append(tf.get_variable("r", [1]))
    return [made, tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)]


def penalties(tf, x):
    layers = tf.contrib.layers
    regularizers = [layers.l1_regularizer(0.1), layers.l1_l2_regularizer(0.1, 0.2), layers.l1_l2_regularizer(0.0, 0.2)]
    totals = [layers.apply_regularization(layers.l2_regularizer(scale), [x, x]) for scale in (0.3, 0.0)]
    return [[each(x) for each in regularizers], totals]


OWN_GRADIENT = {"nodes": "it holds a gradient", "shapes": "it holds a gradient"}
CASES += [
    Case("Variable from others", dependent),
    Case("Variable of text", lambda tf: tf.scatter_update(tf.Variable(["a", "b"]), [1], ["c"])),
    Case("Variable, the old op", lambda tf: tf.assign(raw(tf, "Variable", shape=[], dtype=tf.int32), [1, 2], False)),
    Case("Variable of a new shape", lambda tf: tf.assign(tf.Variable([1], validate_shape=False), [2, 3], False)),
    Case("get_variable", scoped),
    Case("Regularizers", penalties, [normal(2, 3)]),
    Case("report_uninitialized_variables", lambda tf: tf.report_uninitialized_variables([tf.Variable(1, False, [])])),
    Case("VariableShape", lambda tf: raw(tf, "VariableShape", tf.Variable(START, use_resource=True).handle)),
    Case("ReadVariableOp", read_with_gradient(lambda tf, v: v.read_value()), [fixed(normal())], limits=OWN_GRADIENT),
    Case(
        "ResourceGather",
        read_with_gradient(lambda tf, v: v.sparse_read([[2, 0], [2, 1]])),
        [fixed(normal())],
        limits=OWN_GRADIENT,
    ),
    Case(
        "ResourceGatherNd",
        read_with_gradient(lambda tf, v: v.gather_nd([[2, 0], [2, 0]])),
        [fixed(normal())],
        limits=OWN_GRADIENT,
    ),
]
for kind, resource in KINDS.items():
    CASES += [
        Case(kind + "CountUpTo", lambda tf, r=resource: tf.Variable(3, use_resource=r).count_up_to(5), runs=2),
        Case(
            kind + "CountUpTo the limit",
            lambda tf, r=resource: tf.Variable(5, use_resource=r).count_up_to(5),
            error="OutOfRangeError",
        ),
        Case(kind + "initialized_value", lambda tf, r=resource: tf.Variable(2, use_resource=r).initialized_value()),
    ]


def initialized(make, shape):
    def build(tf):
        tf.set_random_seed(7)
        return tf.get_variable("w", shape, initializer=make(tf))

    return build


INITIALIZERS = {
    "default": lambda tf: None,
    "constant": lambda tf: tf.constant_initializer([1, 2]),
    "random_normal": lambda tf: tf.random_normal_initializer(1, 2),
    "truncated_normal": lambda tf: tf.truncated_normal_initializer(stddev=0.1, seed=3),
    "random_uniform": lambda tf: tf.random_uniform_initializer(-1),
    "uniform_unit_scaling": lambda tf: tf.uniform_unit_scaling_initializer(1.4),
    "variance_scaling": lambda tf: tf.variance_scaling_initializer(3.0, "fan_out", "untruncated_normal"),
    "glorot_normal": lambda tf: tf.glorot_normal_initializer,
    "he_normal": lambda tf: tf.initializers.he_normal(),
    "he_uniform": lambda tf: tf.initializers.he_uniform(),
    "lecun_normal": lambda tf: tf.initializers.lecun_normal(),
    "lecun_uniform": lambda tf: tf.initializers.lecun_uniform(),
    "xavier": lambda tf: tf.contrib.layers.xavier_initializer(),
    "xavier, normal": lambda tf: tf.contrib.layers.xavier_initializer(False),
    "contrib variance_scaling": lambda tf: tf.contrib.layers.variance_scaling_initializer(),
    "orthogonal": lambda tf: tf.orthogonal_initializer(2.0),
}
CASES += [Case(name + " initializer", initialized(make, [2, 3, 2])) for name, make in INITIALIZERS.items()]
CASES += [
    Case("default initializer of a vector", initialized(INITIALIZERS["default"], [3])),
    Case("default initializer of a scalar", initialized(INITIALIZERS["default"], [])),
    Case("orthogonal initializer, wide", initialized(INITIALIZERS["orthogonal"], [2, 3])),
    Case("identity initializer", initialized(lambda tf: tf.initializers.identity(2.0), [2, 3])),
]
