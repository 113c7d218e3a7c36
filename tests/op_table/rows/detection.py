import numpy as np

from tests.op_table.case import Case, distinct, given, ints, raw

INTERPRETED = {
    "the results' sizes depend on values": """
        NonMaxSuppression NonMaxSuppressionV4 NonMaxSuppressionV5 NonMaxSuppressionWithOverlaps
        CombinedNonMaxSuppression""",
    "the kernel loops or branches on values": "BipartiteMatch ImageConnectedComponents",
    "it draws until it accepts": "SampleDistortedBoundingBox",
}
# Whole numbers, which the rows scale, since special values leave no order among boxes.
CORNERS = ints(12, 2, high=20)
SIZES = ints(12, 2, low=8, high=20)
RANKS = distinct(12, dtype="int32")


def on_boxes(name, build):
    def scaled(tf, corners, sizes, ranks):
        boxes = tf.cast(tf.concat([corners, corners + sizes], 1), tf.float32) / 32
        return build(tf, boxes, (tf.cast(ranks, tf.float32) + 9) / 20)

    return Case(name, scaled, [CORNERS, SIZES, RANKS])


def sampled_boxes(tf, sizes):
    settings = [
        {"min_object_covered": 0.8},
        {"aspect_ratio_range": [0.3, 3.0], "area_range": [0.3, 0.31], "max_attempts": 5},
        {"aspect_ratio_range": [1.0, 1.0], "area_range": [0.7, 1.0], "max_attempts": 2},
    ]
    sample = tf.image.sample_distorted_bounding_box
    boxes = [[[0.1, 0.2, 0.7, 0.9], [0.5, 0.5, 0.5, 0.6]]]
    return [list(sample(sizes[at], boxes, at + 1, 7, **options)[:2]) for at in range(3) for options in settings]


def combined(tf, boxes, scores):
    suppress = tf.image.combined_non_max_suppression
    return [
        list(suppress(tf.reshape(boxes[:6], [2, 3, 1, 4]), tf.reshape(scores, [2, 3, 2]), 2, 5, 0.2)),
        list(suppress(tf.reshape(boxes, [1, 6, 2, 4]), tf.reshape(scores, [1, 6, 2]), 2, 9, 0.1, 0.3, True, False)),
    ]


CASES = [
    on_boxes("NonMaxSuppression", lambda tf, *inputs: raw(tf, "NonMaxSuppression", *inputs, 9, iou_threshold=0.2)),
    on_boxes(
        "padded",
        lambda tf, *inputs: [
            list(tf.image.non_max_suppression_padded(*inputs, 10, 0.2, 0.1, pads)) for pads in (True, False)
        ],
    ),
    on_boxes(
        "with scores",
        lambda tf, *inputs: [
            list(tf.image.non_max_suppression_with_scores(*inputs, 10, 0.4, 0.1, sigma)) for sigma in (0.0, 0.05)
        ],
    ),
    on_boxes("combined", combined),
    Case(
        "overlaps",
        lambda tf, overlaps: tf.image.non_max_suppression_overlaps(
            tf.cast(overlaps + np.eye(6, dtype="int32") * 9, tf.float32), [3.0, 1, 4, 5, 2, 6], 5, 7.0
        ),
        [ints(6, 6)],
    ),
    Case(
        "SampleDistortedBoundingBox",
        lambda tf, size: list(raw(tf, "SampleDistortedBoundingBox", size, [[[0.1, 0.2, 0.7, 0.9]]], seed=1)),
        [given([20, 30, 3], "int32")],
        runs=3,
    ),
    Case("sampled boxes", sampled_boxes, [given([[37, 50, 3], [375, 120, 3], [3, 4, 1]], "int32")], runs=4),
    Case(
        "bipartite_match",
        lambda tf, x: [
            list(tf.contrib.image.bipartite_match(tf.cast(x, tf.float32), *limits)) for limits in ((-1,), (2,), (4, 1))
        ],
        [distinct(4, 3, dtype="int32")],
    ),
    Case("connected_components", lambda tf, x: tf.contrib.image.connected_components(x), [ints(2, 6, 7, high=3)]),
    Case(
        "components of a spiral",
        lambda tf, x: tf.contrib.image.connected_components(x),
        [given([[1, 1, 1, 1, 1], [0, 0, 0, 0, 1], [1, 1, 1, 0, 1], [1, 0, 0, 0, 1], [1, 1, 1, 1, 1]], "bool")],
    ),
]
