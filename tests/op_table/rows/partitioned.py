from tests.op_table.case import FLOAT32, Case, ints, normal


def in_parts(tf, name, shape, count=2, axis=0, **options):
    return tf.get_variable(name, shape, partitioner=tf.fixed_size_partitioner(count, axis), **options)


def initialized(tf):
    tf.set_random_seed(1)
    wholes = [
        in_parts(tf, "glorot", [5, 2], regularizer=tf.nn.l2_loss),
        in_parts(tf, "columns", [2, 3], 5, 1, initializer=tf.uniform_unit_scaling_initializer()),
        in_parts(tf, "xavier", [5, 2], initializer=tf.contrib.layers.xavier_initializer()),
        in_parts(tf, "given", [3, 1], initializer=[[1.0], [2.0], [3.0]]),
        in_parts(tf, "single", [1, 2]),
        in_parts(tf, "scalar", []),
    ]
    return [[tf.identity(each) for each in wholes], tf.global_variables(), tf.get_collection("regularization_losses")]


def updated(tf, x):
    whole = in_parts(tf, "v", [3, 2], initializer=tf.ones_initializer())
    return [tf.group(whole.assign_add(x)), tf.identity(whole)]


def looked_up(tf, ids):
    tf.set_random_seed(1)
    return tf.nn.embedding_lookup(in_parts(tf, "table", [7, 2], 3), ids, "div")


def in_a_layer(tf, x):
    tf.set_random_seed(1)
    with tf.variable_scope("model", partitioner=tf.fixed_size_partitioner(2)):
        layer = tf.layers.Dense(3, kernel_regularizer=tf.nn.l2_loss)
        return [layer(x), tf.trainable_variables(), tf.get_collection("regularization_losses")]


def counts(tf):
    partitioners = [
        tf.variable_axis_size_partitioner(100),
        tf.variable_axis_size_partitioner(100, 1, max_shards=3),
        tf.min_max_variable_partitioner(4, 0, 100),
        tf.min_max_variable_partitioner(40, 1, 64),
    ]
    shapes = [tf.TensorShape(shape) for shape in ([10, 7], [3, 40], [100, 2], [1, 1])]
    return tf.constant(
        [each(shape, dtype) for each in partitioners for shape in shapes for dtype in (tf.float32, tf.string)]
    )


CASES = [
    Case("initial values", initialized),
    Case("assignment", updated, [normal(3, 2)], FLOAT32, runs=2),
    Case("embedding", looked_up, [ints(5, high=7)]),
    Case("layer", in_a_layer, [normal(2, 5)], FLOAT32, limits={"unknown": "the layer needs its input's width"}),
    Case("counts", counts),
    Case(
        "two axes", lambda tf: tf.get_variable("v", [4, 4], partitioner=lambda shape, dtype: [2, 2]), error="ValueError"
    ),
    Case("unknown shape", lambda tf: in_parts(tf, "v", None, initializer=[1.0, 2.0]), error="ValueError"),
]
