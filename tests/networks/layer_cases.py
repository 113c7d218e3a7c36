"""Seeded programs of layers, losses and metrics, and what is observed of each.

Record them with TensorFlow 1.15.5, under Python 3.7: `python tests/networks/layer_cases.py`.
"""

import json
from pathlib import Path

import numpy as np

RECORD = Path(__file__).resolve().parents[1] / "golden" / "networks" / "layers.json"
COLLECTIONS = "variables trainable_variables local_variables model_variables metric_variables moving_average_variables "
COLLECTIONS += "update_ops regularization_losses losses summaries train_op mine"


class Tools:
    """Short names for a case's modules, and its fed inputs, whose first dimension is unknown."""

    def __init__(self, tf):
        self.tf, self.layers, self.slim, self.losses, self.metrics = (
            tf,
            tf.layers,
            tf.contrib.slim,
            tf.losses,
            tf.metrics,
        )
        self.l2, self.feed, self._random = tf.contrib.layers.l2_regularizer(0.1), {}, np.random.RandomState(0)

    def fed(self, value, shape="batched"):
        value = np.asarray(value)
        shape = (None, *value.shape[1:])[: value.ndim] if shape == "batched" else shape
        tensor = self.tf.placeholder(value.dtype, shape, name="x")
        self.feed[tensor] = value
        return tensor

    def x(self, *shape, dtype="float32", static="batched"):
        return self.fed(self._random.randn(*shape).astype(dtype), static)

    def unit(self, *shape, static="batched"):
        return self.fed(np.asarray(self._random.rand(*shape), "float32"), static)

    def ids(self, count, *shape):
        return self.fed(self._random.randint(0, count, shape).astype("int32"))

    def bits(self, *shape):
        return self.fed(self._random.randint(0, 2, shape).astype("float32"))

    def image(self):
        return self.x(2, 6, 5, 3)

    def line(self):
        return self.tf.reduce_sum(self.slim.fully_connected(self.x(3, 2), 2, self.tf.tanh), [0, 1])


def shared_dense(t):
    x, outputs = t.x(2, 3), []
    for reuse in (False, True):
        with t.tf.variable_scope("net", reuse=reuse):
            outputs += [
                t.layers.dense(t.layers.dense(x, 3, kernel_regularizer=t.l2), 2),
                t.layers.dense(x, 1, name="a"),
            ]
    return [
        *outputs,
        t.layers.dense(x, 1, name="net/a", reuse=True),
        t.layers.dense(x, 1, name="b", reuse=t.tf.AUTO_REUSE),
    ]


def own_layer(t):
    class My2DScale(t.layers.Layer):
        def build(self, shape):
            self.scale = self.add_variable("scale", [shape[-1]], regularizer=t.l2)
            self.calls = self.add_weight("calls", [], initializer=t.tf.zeros_initializer(), trainable=False)

        def call(self, x):
            self.add_update(t.tf.assign_add(self.calls, 1.0))
            return x * self.scale

    x, first, frozen = t.x(2, 3), My2DScale(), My2DScale(trainable=False)
    return [first(x), frozen(x), My2DScale()(x, scope="s"), My2DScale(_reuse=True)(x)]


def scoped_stack(t):
    slim = t.slim
    with slim.arg_scope(
        [slim.conv2d, slim.fully_connected], activation_fn=t.tf.tanh, outputs_collections="mine"
    ) as outer:
        pass
    with slim.arg_scope(outer), slim.arg_scope([slim.conv2d], padding="VALID", weights_regularizer=t.l2):
        h = slim.repeat(slim.repeat(t.image(), 2, slim.conv2d, 2, 2, scope="block"), 1, slim.conv2d, 2, 1)
        h = slim.stack(h, slim.conv2d, [(2, [1, 2]), (3, 1)], padding="SAME")
        return slim.stack(slim.flatten(h), slim.fully_connected, [4, 2], scope="fc")


def total_loss(t):
    y = t.layers.dense(t.x(3, 2), 2, kernel_regularizer=t.l2)
    t.losses.add_loss(t.tf.reduce_sum(y))
    t.losses.mean_squared_error(t.x(3, 2), y)
    return [t.losses.get_total_loss(), t.losses.get_total_loss(False), t.losses.get_regularization_loss(),
            t.losses.get_regularization_loss("none")]  # fmt: skip


def slim_variables(t):
    with t.slim.arg_scope([t.slim.model_variable], regularizer=t.l2):
        made = [t.slim.model_variable("m", [2], collections=["mine"]), t.slim.variable("v", [2], device="/cpu:0")]
    return [*made, t.slim.local_variable([1.0])]


def weighted(reduction):
    return lambda t: t.losses.compute_weighted_loss(t.x(4, 3), t.bits(4, 1) * 2, reduction=reduction)


def counted(name, **options):
    return lambda t: getattr(t.metrics, name)(t.bits(9), t.bits(9), **options)


def normalized(shape, training, **options):
    def case(t):
        flag = t.fed(training == "fed") if isinstance(training, str) else training
        return t.layers.batch_normalization(t.x(*shape), momentum=0.7, training=flag, **options)

    return case


def slim_normalized(shape, training, **options):
    def case(t):
        flag = t.fed(training == "fed") if isinstance(training, str) else training
        return t.slim.batch_norm(t.x(*shape), 0.7, is_training=flag, **options)

    return case


def optimized(optimizer, **options):
    return lambda t: t.slim.optimize_loss(t.line(), t.tf.train.get_or_create_global_step(), 0.1, optimizer, **options)


def train_op(**options):
    def case(t):
        loss = t.tf.reduce_sum(t.tf.tanh(t.slim.fully_connected(t.x(4, 2), 2, None, t.slim.batch_norm)), [0, 1])
        return t.slim.learning.create_train_op(loss, t.tf.train.GradientDescentOptimizer(0.1), **options)

    return case


def nested_layers(t):
    class Block(t.layers.Layer):
        def __init__(self):
            super().__init__()
            self.steps = [t.layers.Dense(3, kernel_regularizer=t.l2)]
            self.norm = t.layers.BatchNormalization()

        def call(self, x, training=False):
            return self.norm(self.steps[0](x), training=training)

    block = Block()
    outputs = [block(t.x(4, 3), training=True), block(t.x(4, 3))]
    for each in (*block.weights, *block.trainable_weights, *block.losses, *block.updates):
        t.tf.add_to_collection("mine", each)
    return outputs


def in_template(t):
    net = t.tf.make_template("net", lambda x: t.slim.fully_connected(t.layers.dense(x, 3, kernel_regularizer=t.l2), 2))
    return [net(t.x(2, 3)), net(t.x(2, 3))]


def in_loop(t):
    x = t.x(2, 3)
    return t.tf.while_loop(lambda i, h: i < 2, lambda i, h: (i + 1, t.layers.dense(h, 3)), (0, x))[1]


def under_scope(t):
    settings = {"initializer": t.tf.constant_initializer(0.5), "regularizer": t.l2, "use_resource": True}
    with t.tf.variable_scope("outer", **settings), t.tf.name_scope("ops"):
        return t.layers.batch_normalization(t.layers.dense(t.x(4, 3), 2), training=t.fed(True))


def overridden(t):
    @t.tf.custom_gradient
    def halved(x):
        return t.tf.identity(x), lambda slope: slope / 2

    with t.tf.get_default_graph().gradient_override_map({"Sign": "Identity"}):
        return t.layers.dense(halved(t.layers.dense(t.x(2, 3), 3, t.tf.sign)), 2)


def constrained(t):
    loss = t.tf.reduce_sum(t.layers.dense(t.x(3, 2), 2, kernel_constraint=lambda w: t.tf.clip_by_norm(w, 0.5)))
    return t.slim.learning.create_train_op(loss, t.tf.train.AdamOptimizer(0.1), None)


def found_variables(t):
    slim = t.slim
    slim.stack(t.x(2, 3), slim.fully_connected, [2, 2], scope="fc")
    slim.add_model_variable(slim.variable("weights", [1]))
    found = [slim.get_variables("fc", "biases"), slim.get_variables_by_name("weights"), slim.get_model_variables("w"),
             slim.get_variables_to_restore(["fc"], ["fc/fc_1"]), slim.filter_variables(slim.get_variables(), ["_2"], ["bias"]),
             [slim.get_unique_variable("fc/fc_1/biases")]]  # fmt: skip
    for each in _flat(found):
        t.tf.add_to_collection("mine", each)
    return slim.get_trainable_variables()


def ranked(name, labels, **options):
    def case(t):
        sparse = t.tf.SparseTensor(
            [[0, 0], [0, 1], [1, 0], [2, 0], [2, 1], [2, 2]], np.int64([1, 3, 0, 2, 4, 1]), [3, 3]
        )
        given = sparse if labels is None else t.fed(np.int64(labels))
        return getattr(t.metrics, name)(given, t.x(3, 5), 2, **options)

    return case


IMAGE = (2, 4, 3, 2)

# One case a line.
# ruff: noqa: E501
# fmt: off
CASES = {
    "own layer": own_layer,
    "nested layers": nested_layers,
    "in template": in_template,
    "in loop": in_loop,
    "under scope": under_scope,
    "overridden": overridden,
    "dense": lambda t: t.layers.dense(t.x(2, 3), 2, t.tf.tanh, bias_regularizer=t.l2, activity_regularizer=t.l2),
    "dense shared": shared_dense,
    "keras relu": lambda t: [t.tf.keras.activations.relu(4 * t.x(5, 6), *each) for each in ((), (0.1,), (0, 6), (0.2, 6), (0.1, 2.0, 0.5), (0, None, -1.0))],
    "keras elu": lambda t: [t.tf.keras.activations.elu(t.x(3, 4), each) for each in (1.0, 0.5, -2.0)],
    "keras softmax": lambda t: [t.tf.keras.activations.softmax(t.x(*shape), axis) for shape, axis in (((2, 3), 0), ((2, 3, 4), 1), ((2, 3, 4), -1))],
    "keras names": lambda t: [t.layers.dense(3 * t.x(4, 3), 3, each, kernel_initializer=t.tf.ones_initializer()) for each in ("hard_sigmoid", "linear", "selu", "softsign")],
    "small initializers": lambda t: [t.layers.dense(t.x(2, 3), 3, kernel_initializer=getattr(t.tf.keras.initializers, each)()) for each in ("RandomNormal", "uniform", "TruncatedNormal")],
    "dense rank 3": lambda t: t.layers.dense(t.x(2, 4, 3, dtype="float64"), 2, "relu", use_bias=False),
    "dense class": lambda t: t.layers.Dense(2, kernel_initializer="he_normal", trainable=False)(t.x(2, 3)),
    "conv1d": lambda t: t.layers.conv1d(t.x(2, 7, 3), 2, 3, 2, "same"),
    "conv1d causal": lambda t: t.layers.conv1d(t.x(2, 7, 3), 2, 3, padding="causal"),
    "conv2d": lambda t: t.layers.conv2d(t.image(), 2, [3, 2], (2, 1), "SAME", activation=t.tf.nn.relu),
    "conv2d dilated": lambda t: t.layers.conv2d(t.image(), 2, 2, padding="same", dilation_rate=2),
    "conv2d twice": lambda t: [layer(t.image()) for layer in [t.layers.Conv2D(2, 2, bias_initializer="uniform")] * 2],
    "conv2d separable dilated": lambda t: [t.layers.separable_conv2d(t.image(), 2, 2, dilation_rate=2), t.layers.dense(t.x(2, 3), 2)],
    "conv3d": lambda t: t.layers.conv3d(t.x(2, 3, 4, 3, 2), 2, 2),
    "transposed": lambda t: t.layers.conv2d_transpose(t.image(), 2, [3, 1], 2),
    "transposed unknown": lambda t: t.layers.conv2d_transpose(t.x(*IMAGE, static=[None, None, None, 2]), 2, 3, 2, "same"),
    "transposed 3d": lambda t: t.layers.conv3d_transpose(t.x(1, 2, 2, 2, 2), 2, 2),
    "separable": lambda t: t.layers.separable_conv2d(t.image(), 2, 3, 2, depth_multiplier=2),
    "separable 1d": lambda t: t.layers.separable_conv1d(t.x(2, 6, 2), 2, 3),
    "pool 1d": lambda t: [t.layers.max_pooling1d(t.x(2, 7, 3), 3, 2), t.layers.average_pooling1d(t.x(2, 3, 7), 2, 2, "same", "channels_first")],
    "pool 2d": lambda t: [t.layers.max_pooling2d(t.image(), 2, 2), t.layers.average_pooling2d(t.image(), [3, 2], 1, "same")],
    "pool 3d": lambda t: [t.layers.max_pooling3d(t.x(1, 4, 4, 3, 2), 2, 2), t.layers.average_pooling3d(t.x(1, 2, 4, 4, 3), 2, 1, data_format="channels_first")],
    "dropout": lambda t: [t.layers.dropout(t.x(2, 5), 0.3, training=each) for each in (False, True, t.fed(True))],
    "dropout shape": lambda t: t.layers.dropout(t.x(2, 5), noise_shape=[2, 1], seed=3, training=True),
    "flatten": lambda t: [t.layers.flatten(t.image()), t.layers.flatten(t.x(3)), t.layers.flatten(t.x(*IMAGE, static=IMAGE)),
                          t.layers.flatten(t.x(*IMAGE, static=[None] * 4)), t.layers.flatten(t.image(), data_format="channels_first")],
    "norm fused": normalized(IMAGE, True),
    "norm fused inference": normalized(IMAGE, False, center=False, scale=False),
    "norm fused fed": normalized(IMAGE, "fed"),
    "norm fused fed off": normalized(IMAGE, "fed off"),
    "norm plain": normalized((5, 3), True),
    "norm plain inference": normalized((5, 3), False),
    "norm plain fed": normalized((5, 3), "fed", scale=False),
    "norm plain fed off": normalized(IMAGE, "fed off", fused=False),
    "norm axis": normalized((3, 2, 4), True, axis=1),
    "norm axes": normalized((3, 2, 4), True, axis=[1, 2]),
    "norm half": lambda t: t.layers.batch_normalization(t.tf.cast(t.x(5, 3), "float16")),
    "norm double": lambda t: t.layers.batch_normalization(t.x(5, 3, dtype="float64"), training=True),
    "norm renorm": normalized((5, 3), True, renorm=True, renorm_clipping={"rmax": 1.1, "rmin": 0.9, "dmax": 0.1}, renorm_momentum=0.6),
    "norm renorm fed": normalized(IMAGE, "fed", renorm=True),
    "norm renorm fed off": normalized(IMAGE, "fed off", renorm=True),
    "norm virtual": normalized((6, 3), True, virtual_batch_size=2),
    "norm adjusted": normalized((5, 3), "fed", adjustment=lambda shape: (np.float32([1, 2, 3]), np.float32([3, 2, 1]))),
    "norm frozen": normalized(IMAGE, True, trainable=False),
    "norm frozen fed": normalized((5, 3), "fed", trainable=False),
    "slim stack": scoped_stack,
    "slim variables": slim_variables,
    "slim dense": lambda t: t.slim.fully_connected(t.x(2, 3), 2, weights_regularizer=t.l2, variables_collections={"biases": ["mine"]}),
    "slim conv norm": lambda t: t.slim.conv2d(t.image(), 2, 3, 2, normalizer_fn=t.slim.batch_norm, normalizer_params={"scale": True}),
    "slim conv 1d": lambda t: t.slim.convolution(t.x(2, 6, 2), 2, 3, biases_initializer=None, variables_collections=["mine"]),
    "slim transposed": lambda t: t.slim.conv2d_transpose(t.image(), 2, 2, 2),
    "slim separable": lambda t: t.slim.separable_conv2d(t.image(), 2, 3, 2, weights_regularizer=t.l2),
    "slim depthwise": lambda t: t.slim.separable_conv2d(t.image(), None, 3, 2, weights_regularizer=t.l2, outputs_collections="mine"),
    "slim pools": lambda t: [t.slim.max_pool2d(t.image(), 2, outputs_collections="mine"), t.slim.avg_pool2d(t.image(), [3, 2], 1, "SAME", scope="p")],
    "slim dropout": lambda t: [t.slim.dropout(t.x(2, 5), 0.8), t.slim.dropout(t.x(2, 5), t.fed(np.float32(0.6)), is_training=False)],
    "slim softmax": lambda t: t.slim.softmax(t.x(2, 2, 3)),
    "slim one hot": lambda t: t.slim.one_hot_encoding(t.ids(3, 4), 3),
    "slim bias": lambda t: t.slim.bias_add(t.x(2, 3), t.tf.tanh, regularizer=t.l2),
    "slim embed": lambda t: t.slim.embed_sequence(t.ids(5, 2, 3), 5, 2),
    "slim norm": slim_normalized((5, 3), True),
    "slim norm fused": slim_normalized(IMAGE, "fed", outputs_collections="mine"),
    "slim norm in place": slim_normalized(IMAGE, True, updates_collections=None, scale=True),
    "slim norm in place fed": slim_normalized(IMAGE, "fed", updates_collections=None),
    "slim norm in place off": slim_normalized((5, 3), False, updates_collections=None),
    "slim norm in place matrix": slim_normalized((5, 3), True, updates_collections=None),
    "slim norm in place plain": slim_normalized((5, 2, 3), True, updates_collections=None),
    "slim norm in place plain fed": slim_normalized((5, 3), "fed", updates_collections=None, fused=False),
    "slim norm collected": slim_normalized(IMAGE, True, updates_collections="mine"),
    "slim norm collected fed": slim_normalized(IMAGE, "fed", updates_collections="mine"),
    "slim norm collected plain": slim_normalized((5, 2, 3), "fed", updates_collections="mine", data_format="NCHW"),
    "slim norm debiased": slim_normalized(IMAGE, True, zero_debias_moving_mean=True),
    "slim norm weighted": slim_normalized((3, 2), True, batch_weights=[1.0, 0.0, 2.0]),
    "slim norm rank 3": slim_normalized((5, 2, 3), "fed", variables_collections={"beta": ["mine"]}),
    "slim found": found_variables,
    "slim unit": lambda t: [t.slim.linear(t.x(2, 3), 2), t.slim.unit_norm(t.x(2, 3), 1), t.slim.maxout(t.x(2, 3, 6), 2)],
    "group norm": lambda t: t.slim.group_norm(t.x(2, 3, 3, 4), 2),
    "layer norm": lambda t: t.slim.layer_norm(t.x(2, 4, 3)),
    "instance norm": lambda t: t.slim.instance_norm(t.image()),
    "optimize": optimized("Adam"),
    "optimize clipped": optimized("Momentum", clip_gradients=0.1, summaries=["gradients", "gradient_norm"], learning_rate_decay_fn=lambda rate, step: rate / 2),
    "optimize scaled": optimized("SGD", gradient_multipliers={"fully_connected/biases:0": 3.0}, name="o"),
    "train op constrained": constrained,
    "train op": train_op(),
    "train op clipped": train_op(clip_gradient_norm=0.01, gradient_multipliers={"fully_connected/weights": 3.0}, summarize_gradients=True),
    "loss total": total_loss,
    **{"loss " + each: weighted(each) for each in ("none", "weighted_sum", "weighted_mean", "weighted_sum_over_batch_size", "weighted_sum_by_nonzero_weights")},
    "loss static weights": lambda t: t.losses.compute_weighted_loss(t.x(2, 3, static=[2, 3]), [[1], [0]]),
    "loss no weight": lambda t: t.losses.compute_weighted_loss(t.x(2, 3, dtype="float64"), 0.0),
    "loss absolute": lambda t: t.losses.absolute_difference(t.x(4, 3), t.x(4, 3)),
    "loss cosine": lambda t: t.losses.cosine_distance(t.x(4, 3), t.x(4, 3), 1),
    "loss hinge": lambda t: t.losses.hinge_loss(t.bits(4, 3), t.x(4, 3)),
    "loss huber": lambda t: t.losses.huber_loss(t.x(4, 3), t.x(4, 3), delta=0.5),
    "loss log": lambda t: t.losses.log_loss(t.bits(4, 3), t.unit(4, 3)),
    "loss pairwise": lambda t: t.losses.mean_pairwise_squared_error(t.x(4, 3), t.x(4, 3), 2.0),
    "loss sigmoid": lambda t: t.losses.sigmoid_cross_entropy(t.bits(4, 3), t.x(4, 3), label_smoothing=0.1),
    "loss softmax": lambda t: t.losses.softmax_cross_entropy(t.unit(4, 3), t.x(4, 3), label_smoothing=0.1),
    "loss sparse": lambda t: t.losses.sparse_softmax_cross_entropy(t.ids(3, 4), t.x(4, 3)),
    "loss sparse columns": lambda t: t.losses.sparse_softmax_cross_entropy(t.ids(3, 4, 1), t.x(4, 3), t.unit(4, 1)),
    "loss sparse unknown": lambda t: t.losses.sparse_softmax_cross_entropy(t.fed(np.int32([[0], [2]]), None), t.x(2, 3), t.unit(2, static=None)),
    "loss slim": lambda t: [t.slim.losses.softmax_cross_entropy(t.x(4, 3), t.unit(4, 3), t.bits(4), 0.1), t.slim.losses.mean_squared_error(t.x(4, 3), t.x(4, 3), t.bits(4)),
                            t.slim.losses.sparse_softmax_cross_entropy(t.x(4, 3), t.ids(3, 4, 1)), t.slim.losses.sigmoid_cross_entropy(t.x(4, 3), t.bits(4, 3)), t.slim.losses.get_total_loss()],
    "loss slim others": lambda t: [t.slim.losses.hinge_loss(t.x(4, 3), t.bits(4, 3)), t.slim.losses.log_loss(t.unit(4, 3), t.bits(4, 3), t.bits(4, 1)),
                                   t.slim.losses.cosine_distance(t.x(4, 3), t.x(4, 3), 1, t.bits(4)), t.slim.losses.absolute_difference(t.x(4, 3), t.x(4, 3), t.bits(4, 3))],
    "metric mean": lambda t: t.metrics.mean(t.x(4, 3), metrics_collections=["mine"], updates_collections=["mine"]),
    "metric mean weighted": lambda t: t.metrics.mean(t.x(4, 3), 2.0, name="m"),
    "metric mean columns": lambda t: t.metrics.mean(t.x(4), t.unit(4, 1)),
    "metric mean unknown": lambda t: t.metrics.mean(t.x(4, 1, static=None), t.unit(4)),
    "metric tensor": lambda t: t.metrics.mean_tensor(t.x(2, 3, static=[2, 3]), 2.0),
    "metric accuracy": lambda t: t.metrics.accuracy(t.ids(2, 9, 1), t.bits(9)),
    "metric accuracy unknown": lambda t: t.metrics.accuracy(t.fed(np.int32([[0], [2]]), None), t.ids(1, 2)),
    **{"metric " + each: counted(each) for each in ("precision", "recall", "true_positives", "true_negatives", "false_positives", "false_negatives")},
    "metric recall weighted": counted("recall", weights=2.0),
    **{"metric " + each: lambda t, each=each: getattr(t.metrics, each)(t.x(4), t.x(4)) for each in ("mean_squared_error", "root_mean_squared_error", "mean_absolute_error")},
    "metric below": lambda t: t.metrics.percentage_below(t.x(9), 0.3),
    "metric auc": lambda t: t.metrics.auc(t.bits(9), t.unit(9)),
    "metric auc pr": lambda t: t.metrics.auc(t.bits(9), t.unit(9), t.unit(9), 7, curve="PR"),
    **{"metric auc " + each: lambda t, each=each: t.metrics.auc(t.bits(9), t.unit(9), curve="PR", summation_method=each, thresholds=[0.6, 0.3]) for each in ("careful_interpolation", "minoring", "majoring")},
    "metric thresholds": lambda t: [each(t.bits(9), t.unit(9), [0.2, 0.7]) for each in (t.metrics.precision_at_thresholds, t.metrics.recall_at_thresholds, t.metrics.false_negatives_at_thresholds)],
    "metric iou": lambda t: t.metrics.mean_iou(t.ids(3, 4, 2), t.ids(3, 4, 2), 4, t.unit(4, 2)),
    "metric per class": lambda t: t.metrics.mean_per_class_accuracy(t.ids(3, 9), t.ids(3, 9), 4),
    "metric relative": lambda t: t.metrics.mean_relative_error(t.x(9), t.x(9), t.bits(9)),
    "metric cosine": lambda t: t.metrics.mean_cosine_distance(t.x(4, 3), t.x(4, 3), 1),
    "metric trade-offs": lambda t: [each(t.bits(30), t.unit(30), 0.6) for each in (t.metrics.sensitivity_at_specificity, t.metrics.specificity_at_sensitivity)],
    **{f"metric {each} {kind}": ranked(each, labels) for each in ("precision_at_k", "recall_at_k", "average_precision_at_k")
       for kind, labels in (("single", [4, 1, 4]), ("repeats", [[3, 3, 0], [-1, 0, -1], [2, 7, 3]]), ("sparse", None))},
    "metric class at k": ranked("recall_at_k", [[3, 3, 0], [3, 0, 1], [2, 1, 3]], class_id=3, weights=[1.0, 2.0, 4.0]),
    "metric streaming": lambda t: [t.slim.metrics.streaming_recall(t.bits(9), t.bits(9)), t.slim.metrics.streaming_auc(t.unit(9), t.bits(9)),
                                   t.slim.metrics.streaming_recall_at_k(t.x(9, 4), t.ids(4, 9), 2), t.slim.metrics.f1_score(t.bits(9), t.unit(9))],
    "batch accuracy": lambda t: t.slim.metrics.accuracy(t.ids(2, 9), t.ids(2, 9), t.unit(9)),
}
# fmt: on


def _flat(results):
    return [leaf for each in results for leaf in _flat(each)] if isinstance(results, (list, tuple)) else [results]


def _digest(array):
    flat = np.asarray(array, "float64").ravel()
    sums = flat.dot(1 + np.arange(flat.size) % 7), np.abs(flat).sum()
    return [float(f"{each:.7g}") for each in sums]


def _node_names(graph):
    """The names, with the scopes that each shares with the one before left empty."""
    names, before = [], []
    for op in graph.get_operations():
        parts = op.name.split("/")
        shared = next(index for index, part in enumerate([*parts[:-1], None]) if [part] != before[index : index + 1])
        names.append("/" * shared + "/".join(parts[shared:]))
        before = parts
    return " ".join(names)


def observe(tf, name, cases=CASES):
    """A case's nodes, collections and shapes, and its results, gradients and variables over two steps."""
    with tf.Graph().as_default() as graph, tf.Session() as sess:
        tf.set_random_seed(5)
        tools = Tools(tf)
        results = _flat(cases[name](tools))
        kinds = [f"{each.shape} {each.dtype.name}" if hasattr(each, "dtype") else "op" for each in results]
        seen = {"nodes": _node_names(graph), "results": kinds}
        for key in COLLECTIONS.split():
            if tf.get_collection(key):
                seen[key] = [" ".join([each.name, *getattr(each, "aliases", [])]) for each in tf.get_collection(key)]
        seen["shapes"] = " ".join(
            f"{each.shape}{each.dtype.name}" for each in tf.global_variables() + tf.local_variables()
        )
        updates = tf.get_collection("update_ops") + (tf.get_collection("mine") if "collected" in name else [])
        if name.startswith("metric"):
            results, updates = results[::2], results[1::2]
        elif name.startswith(("optimize", "train op")):
            results, updates = [], results
        else:
            sources = [x for x in tools.feed if x.dtype.is_floating] + tf.trainable_variables()
            losses = [tf.sin(each) for each in results if each.dtype.is_floating]
            slopes = tf.gradients(losses, sources) if sources and losses else []
            results += [tf.convert_to_tensor(each) for each in slopes if each is not None]
        variables = tf.global_variables() + tf.local_variables()
        sess.run(tf.variables_initializer(variables))
        if "seen" in name:  # the spare room of a metric that keeps what it has seen is no part of its state
            variables = [each for each in variables if each.shape.ndims is not None]
        values = []
        for _ in range(2):
            for fetches in (results + tf.get_collection("regularization_losses"), updates, variables):
                values += [_digest(each) for each in sess.run(fetches, tools.feed) if each is not None]
        return {**seen, "values": values}


def record(path, cases):
    import tensorflow

    seen = {name: json.dumps(observe(tensorflow, name, cases), separators=(",", ":")) for name in cases}
    path.write_text("{\n" + ",\n".join(f"{json.dumps(name)}:{text}" for name, text in seen.items()) + "\n}\n")


if __name__ == "__main__":
    record(RECORD, CASES)
