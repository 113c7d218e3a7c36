"""Seeded programs of contrib's rarer layers, losses and metrics, which are observed as the layers' cases are.

Record them with TensorFlow 1.15.5, under Python 3.7: `python -m tests.addons.slim.contrib_cases`.
"""

import numpy as np

from tests.networks import layer_cases

RECORD = layer_cases.RECORD.parents[1] / "addons" / "contrib.json"


def reversible(efficient):
    def case(t):
        def f(x, sides):
            return t.tf.tanh(t.layers.dense(x, 3, kernel_initializer=start) + sides[0])

        def g(x):
            return t.layers.dense(x, 3, t.tf.tanh, kernel_initializer=start)

        start = t.tf.random_normal_initializer(seed=1)
        block = t.slim.RevBlock(f, g, 2, [t.x(2, 3)], use_efficient_backprop=efficient)
        outputs = block.forward(t.x(2, 3), t.x(2, 3))
        return [outputs, [t.tf.stop_gradient(each) for each in block.backward(*outputs)]]

    return case


def recomputed(t):
    @t.slim.recompute_grad
    def block(x, y):
        with t.tf.variable_scope("block", use_resource=True):
            return t.layers.dense(x * y, 2, t.tf.tanh, kernel_initializer=t.tf.random_normal_initializer(seed=1))

    return block(t.x(2, 3), t.x(2, 3))


def summarized(t):
    own = t.slim.summaries
    half = t.fed(np.float32(0.5))
    t.slim.summarize_tensors([t.x(2), half])
    t.slim.summarize_activation(t.tf.nn.relu6(t.x(2)))
    own.add_histogram_summaries([t.x(2)], "p")
    own.add_scalar_summary(half, "n", print_summary=True)
    own.add_zero_fraction_summary(t.x(2), prefix="z")
    own.add_image_summary(t.image(), "n", "p")
    return half


def orthogonal(name, shape):
    return lambda t: t.tf.get_variable("w", shape, initializer=getattr(t.tf.contrib.framework, name)(2.0, seed=3))


def clipped(t):
    clip = t.slim.adaptive_clipping_fn(static_max_norm=2.0, global_step=t.tf.constant(3), report_summary=True)
    return clip([(t.x(2), None)])[0][0]


def learning(name):
    return lambda t: getattr(t.slim.losses.metric_learning, name)(t.fed(np.int32([0, 1, 0, 2, 1, 0])), t.x(6, 3))


def multilabel(t):
    rows = [t.tf.SparseTensor([[0, a], [0, b]], [1, 1], [1, 4]) for a, b in ((0, 1), (1, 2), (2, 3))]
    return t.slim.losses.metric_learning.npairs_loss_multilabel(rows, t.x(3, 2), t.x(3, 2))


def fields(t, metric):
    """Each tensor of a metric's value, with the update."""
    values, update = metric
    return [(value, t.tf.group(update)) for value in values]


def scored(name, *args, weighted=True, **options):
    def case(t):
        scores = t.tf.round(t.unit(12) * 8) / 8  # with ties
        weights = {"weights": t.unit(12) + 1} if weighted else {}
        return getattr(t.slim.metrics, name)(t.bits(12), scores, *args, **weights, **options)

    return case


def top(name, **options):
    def case(t):
        return getattr(t.slim.metrics, name)(
            top_k_predictions=t.fed(np.int32([[0, 2], [1, 0], [3, 1]])),
            labels=t.fed(np.int64([[2, 3], [2, 3], [3, 1]])),
            **options,
        )

    return case


# One case a line.
# ruff: noqa: E501
# fmt: off
CASES = {
    "in plane": lambda t: t.slim.conv2d_in_plane(t.image(), 2, weights_regularizer=t.l2),
    "dense to sparse": lambda t: t.slim.dense_to_sparse(t.ids(3, 2, 3)).indices,
    "sequences": lambda t: t.slim.sequence_to_images(t.slim.images_to_sequence(t.x(2, 3, 4, 5)), 3),
    "sequences channels first": lambda t: t.slim.sequence_to_images(t.slim.images_to_sequence(t.x(2, 3, 4, 5), "NCHW"), 4, "channels_first"),
    "spatial softmax": lambda t: [t.slim.spatial_softmax(t.image()), t.slim.spatial_softmax(t.image(), 2.0, trainable=False, data_format="NCHW")],
    "pool": lambda t: t.slim.pool(t.image(), 2, "MAX", outputs_collections="mine"),
    "maxout": lambda t: t.slim.maxout(t.x(2, 4, 3), 2, 1),
    "group norm": lambda t: t.slim.group_norm(t.x(2, 3, 3, 4), 2, mean_close_to_zero=True),
    "gdn": lambda t: t.slim.gdn(t.slim.gdn(t.image()), inverse=True),
    "legacy": lambda t: [t.slim.legacy_relu(t.x(2, 3, 4), 2, weight_collections=["mine"]), t.slim.legacy_linear(t.x(2, 3), 2)],
    "scaled gradient": lambda t: t.slim.scale_gradient(t.x(2, 3), 2.0),
    "bag of words": lambda t: t.slim.bow_encoder(t.ids(4, 2, 3), 4, 2),
    "bag of words dense": lambda t: t.slim.bow_encoder(t.ids(4, 2, 3), 4, 2, False),
    "unique": lambda t: t.slim.embed_sequence(t.ids(4, 2, 3), 4, 2, True),
    "reversible": reversible(True),
    "reversible plain": reversible(False),
    "recomputed": recomputed,
    "summaries": summarized,
    "adaptive clipping": clipped,
    "sum": lambda t: t.tf.contrib.framework.reduce_sum_n([t.x(2), t.x(3)]),
    "orthogonal delta": orthogonal("convolutional_delta_orthogonal", [3, 2, 2, 3]),
    "orthogonal 1d": orthogonal("convolutional_orthogonal_1d", [3, 2, 3]),
    "orthogonal 2d": orthogonal("convolutional_orthogonal_2d", [3, 3, 2, 3]),
    "orthogonal 3d": orthogonal("convolutional_orthogonal_3d", [2, 2, 2, 3, 4]),
    "pairwise": lambda t: t.slim.losses.mean_pairwise_squared_error(t.x(4, 3), t.x(4, 3), t.unit(4)),
    "weighted": lambda t: t.slim.losses.compute_weighted_loss(t.x(4, 3, dtype="float64"), t.unit(4)),
    "learning contrastive": lambda t: t.slim.losses.metric_learning.contrastive_loss(t.ids(2, 6), t.x(6, 2), t.x(6, 2), 2.0),
    "learning triplet": learning("triplet_semihard_loss"),
    "learning lifted": learning("lifted_struct_loss"),
    "learning npairs": lambda t: t.slim.losses.metric_learning.npairs_loss(t.ids(3, 5), t.x(5, 2), t.x(5, 2), 0.1),
    "learning multilabel": multilabel,
    "metric count": lambda t: [t.slim.metrics.count(t.x(4), 2.0), t.slim.metrics.count(t.ids(2, 3))],
    "metric covariance": lambda t: t.slim.metrics.streaming_covariance(t.x(4), t.x(4), 2.0),
    "metric pearson": lambda t: t.slim.metrics.streaming_pearson_correlation(t.x(4), t.x(4)),
    "metric kappa": lambda t: [t.slim.metrics.cohen_kappa(t.ids(3, 9), t.ids(3, 9), 3, weights) for weights in (None, t.unit(9))],
    "metric rates": lambda t: [t.slim.metrics.streaming_false_negative_rate(t.bits(9), t.bits(9)), t.slim.metrics.streaming_false_positive_rate(t.bits(9), t.bits(9))],
    "metric rates at": lambda t: [getattr(t.slim.metrics, f"streaming_{each}_at_thresholds")(t.unit(9), t.bits(9), [0.3, 0.6]) for each in ("false_negative_rate", "false_positive_rate", "true_negatives")],
    "metric curve": scored("streaming_curve_points", weighted=False, num_thresholds=5, curve="PR"),
    "metric precision at": scored("precision_at_recall", 0.5, weighted=False),
    "metric recall at": scored("recall_at_precision", 0.6, weighted=False),
    "metric recall at strictly": scored("recall_at_precision", 0.6, weighted=False, strict_mode=True),
    "metric equal thresholds": lambda t: fields(t, t.slim.metrics.precision_recall_at_equal_thresholds(t.bits(9) > 0, t.unit(9), t.unit(9), 5)),
    "metric histogram": lambda t: t.slim.metrics.auc_using_histogram(t.bits(12) > 0, t.unit(12), [0.0, 1.0], 5),
    "metric seen concat": lambda t: t.slim.metrics.streaming_concat(t.x(2, 4, static=[2, None]), 1, max_size=6),
    "metric seen roc": scored("streaming_dynamic_auc"),
    "metric seen pr": scored("streaming_dynamic_auc", "PR", weighted=False),
    "metric seen interval": lambda t: fields(t, scored("auc_with_confidence_intervals")(t)),
    "metric seen plain interval": lambda t: fields(t, scored("auc_with_confidence_intervals", weighted=False, alpha=0.8, logit_transformation=False)(t)),
    "metric top": lambda t: [top("sparse_recall_at_top_k", class_id=3)(t), top("streaming_sparse_precision_at_top_k")(t), top("streaming_sparse_average_precision_at_top_k", weights=2.0)(t)],
}
# fmt: on

if __name__ == "__main__":
    layer_cases.record(RECORD, CASES)
