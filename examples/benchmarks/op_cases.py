"""Rows at full size, for the ops that op_scaling.py cannot enlarge well. It also runs on TensorFlow 1.15's Python 3.7.

Their sizes are constants in the op table's rows, or their time depends on how indices, keys or boxes are spread.
"""

import importlib
import operator

import numpy as np

from tests.op_table.case import FLOAT32, Case, Input, bools, fixed, ints, normal, positive, raw, uniform

MILLION = 1 << 20
ROWS, WIDTH, PICKS = 50_000, 64, 16_384  # of a table, and the rows that a step uses
TIME, BATCH, UNITS, CLASSES = 100, 32, 128, 30
SIDE = 512  # of a matrix


def row(name, build, *inputs):
    return Case(name, build, inputs, FLOAT32)


def calls(names, *inputs, arguments=(), **options):
    """A row for each of some builders, named by their paths below `tf`."""

    def builder(path):
        return lambda tf, *tensors: operator.attrgetter(path)(tf)(*tensors, *arguments, **options)

    return [row(path, builder(path), *inputs) for path in names.split()]


def labelled(label, rows):
    return [row(f"{each.name} {label}", each.build, *each.inputs) for each in rows]


def floats(*shape):
    """Values that hardly ever tie."""
    return Input(lambda random: random.standard_normal(shape))


def ascending(*shape, high, dtype="int32"):
    return Input(lambda random: np.sort(random.randint(0, high, shape)), dtype, differentiable=False)


def permutation(size):
    return Input(lambda random: random.permutation(size), "int32")


def positive_definite(*shape):
    def draw(random):
        x = random.uniform(-1, 1, (*shape, shape[-1]))
        return x + x.swapaxes(-1, -2) + shape[-1] * 2 * np.eye(shape[-1])

    return Input(draw)


def collinear(height, width):
    """A matrix whose last eight columns repeat others."""
    return Input(lambda random: random.standard_normal((height, width - 8))[:, np.arange(width) % (width - 8)])


def boxes(count):
    def draw(random):
        corners = random.uniform(0, 0.7, (count, 2))
        return np.hstack([corners, corners + random.uniform(0.05, 0.3, (count, 2))])

    return fixed(Input(draw))


def lines(count, words):
    return Input(
        lambda random: [" ".join(map(hex, each)) for each in random.randint(9999, size=(count, words))], "string"
    )


def sparse_indices(count, rows, columns):
    def draw(random):
        places = np.sort(random.permutation(np.unique(random.randint(rows * columns, size=2 * count)))[:count])
        return np.stack(np.divmod(places, columns), 1)

    return Input(draw, "int64")


def on_sparse(name, build, *others):
    """A row on a sparse matrix of 4,096 by 4,096, with 131,072 values."""

    def with_matrix(tf, indices, values, *rest):
        return build(tf, tf.SparseTensor(indices, values, [4096, 4096]), *rest)

    return row(name, with_matrix, sparse_indices(1 << 17, 4096, 4096), normal(1 << 17), *others)


def on_two(name, build):
    """A row on two such matrices, which share few indices."""

    def with_matrices(tf, a, indices, values):
        return build(tf, a, tf.SparseTensor(indices, values, [4096, 4096]))

    return on_sparse(name, with_matrices, sparse_indices(100_000, 4096, 4096), normal(100_000))


def as_ids(tf, matrix):
    return tf.SparseTensor(matrix.indices, tf.cast(matrix.values * 1000, tf.int64), matrix.dense_shape)


def on_ragged(name, build, *others):
    """A row on 16,384 rows of uneven lengths, with 524,288 values."""

    def with_rows(tf, cuts, values, *rest):
        splits = tf.concat([[0], cuts, [1 << 19]], 0)
        return build(tf, tf.RaggedTensor.from_row_splits(values, splits, validate=False), *rest)

    return row(name, with_rows, ascending(PICKS - 1, high=1 << 19, dtype="int64"), fixed(normal(1 << 19)), *others)


def gather_tree(tf, ids, parents):
    return importlib.import_module(f"{tf.__name__}.contrib.seq2seq").gather_tree(ids, parents, [TIME] * BATCH, 1)


def scatter(name):
    return row(name, lambda tf, x, i, u: getattr(tf, name)(tf.Variable(x), i, u).op, fixed(TABLE), IDS, fixed(NEAR_ONE))


def optimizer(path, **options):
    def build(tf, x, gradient):
        make = operator.attrgetter(f"{path}Optimizer")(tf)
        return make(learning_rate=0.01, **options).apply_gradients([(gradient, tf.Variable(x))])

    return row(f"{path}Optimizer {' '.join(options)}".strip(), build, fixed(floats(MILLION)), fixed(floats(MILLION)))


def on_levels(op, *inputs, **attrs):
    """A row for an op on quint8 tensors, which is followed by their ranges."""

    def build(tf, *tensors):
        levels = [tf.bitcast(each, tf.quint8) for each in tensors]
        return raw(tf, op, *levels, *[-1.0, 2.0] * len(levels), **attrs)

    return row(op, build, *(ints(*shape, high=256, dtype="uint8") for shape in inputs))


def ctc_loss(tf, logits, labels):
    sparse = tf.SparseTensor(np.argwhere(np.ones(labels.shape.as_list())), tf.reshape(labels, [-1]), labels.shape)
    return tf.nn.ctc_loss(sparse, logits, [TIME] * BATCH)


def block_lstm(tf, x, weights):
    rnn = importlib.import_module(f"{tf.__name__}.contrib.rnn")
    return rnn.LSTMBlockFusedCell(UNITS)(x * weights, dtype=tf.float32)[0]


def suppress_by_class(tf, corners, scores):
    return list(tf.image.combined_non_max_suppression(corners[None, :, None], scores, 100, 100, 0.6, 1e-8))


def picture(height, width):
    """Smooth colours with a little noise, which compress about as a photo does."""

    def draw(random):
        waves = np.sin(np.arange(height)[:, None, None] / 23 + np.arange(width)[:, None] / [17, 31, 47])
        return 128 + 100 * waves + random.normal(0, 3, waves.shape)

    return Input(draw, "uint8")


def fused_lstm(steps, batch, units):
    """A row on one layer, with its weights among the inputs."""

    def build(tf, x, state, weights, bias):
        unused = tf.zeros([units])
        inputs = tf.constant(steps, tf.int64), x, state, state, weights, unused, unused, unused, bias
        return raw(tf, "BlockLSTM", *inputs, cell_clip=-1.0)[-1]

    weights = uniform(-0.05, 0.05, 2 * units, 4 * units), normal(4 * units)
    name = f"BlockLSTM {steps} x {batch} x {units}"
    return row(name, build, floats(steps, batch, units), floats(batch, units), *weights)


def spline(tf, points, values, queries):
    return tf.contrib.image.interpolate_spline(points, values, queries, 2, 0.01)


def tridiagonal(*shape):
    """A row on a system whose right sides have some shape."""
    diagonals = floats(*shape[:-2], 3, shape[-2])
    return labelled(" x ".join(map(str, shape)), calls("linalg.tridiagonal_solve", diagonals, floats(*shape)))[0]


TABLE, IDS, PICKED = normal(ROWS, WIDTH), ints(PICKS, high=ROWS), normal(PICKS, WIDTH)
NEAR_ONE = uniform(0.999, 1.001, PICKS, WIDTH)
COLUMN = Input(lambda random: random.randint(ROWS, size=(4096, 2)), "int64")
SEGMENTS = ascending(PICKS, high=2048)
MAPS, PHOTOS = floats(16, 56, 56, 32), uniform(0, 1, 4, 300, 400, 3)
PICTURE, PROPOSALS = picture(300, 400), (boxes(6000), fixed(floats(6000)))
SUMS = ints(MILLION, high=1 << 28)
LOGITS = floats(TIME, BATCH, CLASSES)
MATRIX, MATRICES = positive_definite(SIDE), positive_definite(256, 16)
FACTORIZATIONS = "cholesky matrix_inverse linalg.slogdet linalg.lu qr self_adjoint_eig"
SOLVERS = "matrix_solve matrix_triangular_solve matrix_solve_ls"
RESIZERS = "image.resize_bilinear image.resize_nearest_neighbor image.resize_bicubic image.resize_area"

RANDOM = [
    *calls("random_uniform random_normal truncated_normal", arguments=([MILLION],)),
    row("stateless_uniform", lambda tf, seeds: tf.random.stateless_uniform([MILLION], seeds[:2]), ints(16)),
    row("stateless_normal", lambda tf, seeds: tf.random.stateless_normal([MILLION], seeds[:2]), ints(16)),
    row("stateless_truncated", lambda tf, seeds: tf.random.stateless_truncated_normal([MILLION], seeds[:2]), ints(16)),
    row("bounded normal", lambda tf: raw(tf, "ParameterizedTruncatedNormal", [1, MILLION], 0.0, 1.0, -1.0, 3.0)),
    *labelled("int32", calls("random_uniform", arguments=([MILLION], 0, 1000, "int32"))),
    *calls("random_gamma", arguments=([MILLION // 8], 2.5)),
    *calls("random_poisson", arguments=([3.0, 30.0], [MILLION // 8])),
    *calls("random_shuffle", floats(MILLION)),
    *labelled("of rows", calls("random_shuffle", PICKED)),
    *calls("multinomial", normal(256, 4096), arguments=(8,)),
]
ARRAYS = [
    row("range of a limit", lambda tf, x: tf.range(MILLION + x[0]), ints(16)),
    row("linspace to a limit", lambda tf, x: tf.linspace(0.0, x[0], MILLION), fixed(positive(16))),
    row("fill", lambda tf, x: tf.fill([1024, 1024], x[0]), fixed(normal(16))),
    *calls("one_hot", ints(1024, high=1000), arguments=(1000,)),
    *calls("sequence_mask", ints(4096, high=256), arguments=(256,)),
    *calls("tile", normal(256, 256), arguments=([4, 4],)),
    *calls("transpose", normal(1024, 1024)),
    *labelled("to NCHW", calls("transpose", MAPS, arguments=([0, 3, 1, 2],))),
    *calls("gather", TABLE, IDS),
    *labelled("of scalars", calls("gather", floats(MILLION), ints(MILLION, high=MILLION))),
    *calls("gather_nd", normal(1024, 1024), ints(MILLION // 4, 2, high=1024)),
    *calls("scatter_nd", ints(PICKS, 1, high=ROWS), PICKED, arguments=([ROWS, WIDTH],)),
    *calls("boolean_mask", floats(MILLION), bools(MILLION)),
    *calls("where", bools(1024, 1024)),
    *calls("reverse_sequence", normal(64, 128, 128), ints(64, high=128), arguments=(1,)),
    *calls("dynamic_partition", PICKED, ints(PICKS, high=8), arguments=(8,)),
    row("dynamic_stitch", lambda tf, i, x: tf.dynamic_stitch([i], [x]), permutation(PICKS), PICKED),
    *calls("invert_permutation", permutation(MILLION)),
    *map(scatter, ["scatter_update", "scatter_add", "scatter_mul", "scatter_max"]),
    row("broadcast_to", lambda tf, x: tf.broadcast_to(x, [1024, 1024]), normal(1024)),
    row("sliced assign", lambda tf, x, y: tf.Variable(x)[:PICKS].assign(y).op, fixed(TABLE), fixed(PICKED)),
    *calls("cumsum cumprod", NEAR_ONE, arguments=(1,)),
    row("UniqueV2 of rows", lambda tf, x: raw(tf, "UniqueV2", x, [0]), ints(ROWS, 3, high=30)),
]
ORDERS = [
    *calls("unique unique_with_counts", ints(MILLION, high=ROWS)),
    *calls("setdiff1d", ints(MILLION // 4, high=ROWS), IDS),
    *calls("sort argsort", fixed(floats(MILLION // 4))),
    *labelled("of rows", calls("sort", fixed(floats(1024, 256)))),
    *calls("nn.top_k", floats(256, 4096), arguments=(5,)),
    *labelled("of many", calls("nn.top_k", floats(8, 1 << 17), arguments=(2000,))),
    *calls("nn.in_top_k", floats(1024, 1000), ints(1024, high=1000), arguments=(5,)),
    *calls("searchsorted", ascending(256, 1024, high=MILLION), ints(256, 1024, high=MILLION)),
    *calls("bincount", ints(MILLION, high=1000)),
    *calls("histogram_fixed_width", floats(MILLION), arguments=([-3.0, 3.0],)),
    *calls("segment_sum segment_mean segment_max segment_prod", PICKED, SEGMENTS),
    *calls("unsorted_segment_sum unsorted_segment_max unsorted_segment_prod", PICKED, IDS, arguments=(ROWS,)),
    *calls("sparse_segment_sum sparse_segment_mean", TABLE, IDS, SEGMENTS),
]
LAYERS = [
    *calls("nn.softmax nn.log_softmax", floats(1024, 1000)),
    *labelled("3 by 2", calls("nn.max_pool nn.avg_pool", MAPS, arguments=(3, 2, "SAME"))),
    *labelled("3 by 1", calls("nn.max_pool nn.avg_pool", MAPS, arguments=(3, 1, "SAME"))),
    *labelled("5 by 3", calls("nn.max_pool nn.avg_pool", MAPS, arguments=(5, 3, "VALID"))),
    *calls("nn.lrn", MAPS, arguments=(4, 1.0, 1e-4, 0.75)),
    *calls("nn.conv2d", MAPS, normal(3, 3, 32, 64), arguments=(1, "SAME")),
    *calls("nn.depthwise_conv2d", MAPS, normal(3, 3, 32, 1), arguments=([1] * 4, "SAME")),
    *labelled("times 2", calls("nn.depthwise_conv2d", MAPS, normal(3, 3, 32, 2), arguments=([1] * 4, "SAME"))),
    row("ctc_loss", ctc_loss, LOGITS, ints(BATCH, 20, high=CLASSES - 1)),
    *calls("nn.ctc_greedy_decoder", LOGITS, arguments=([TIME] * BATCH,)),
    *calls("nn.ctc_beam_search_decoder", floats(TIME, 4, CLASSES), arguments=([TIME] * 4,)),
    row("gather_tree", gather_tree, ints(TIME, BATCH, 10, high=1000), ints(TIME, BATCH, 10, high=10)),
    row("LSTMBlockFusedCell", block_lstm, normal(TIME, BATCH, UNITS), uniform(0, 0.1, UNITS)),
]
IMAGES = [
    *labelled("down", calls(RESIZERS, PHOTOS, arguments=([224, 224],))),
    *labelled("up", calls(RESIZERS, floats(4, 32, 32, 64), arguments=([64, 64],))),
    *calls("image.crop_and_resize", floats(4, 40, 40, 64), boxes(128), ints(128, high=4), arguments=([14, 14],)),
    *calls("image.non_max_suppression", *PROPOSALS, arguments=(300, 0.5)),
    *calls("image.non_max_suppression_with_scores", *PROPOSALS, arguments=(300, 1.0, 0.0, 0.5)),
    *calls("image.non_max_suppression_overlaps", fixed(uniform(0, 0.505, 2000, 2000)), floats(2000), arguments=(100,)),
    row("image.combined_non_max_suppression", suppress_by_class, boxes(1917), fixed(uniform(0, 1, 1, 1917, 90))),
    *calls("contrib.image.bipartite_match", fixed(uniform(0, 1, 20, 1917)), arguments=(-1,)),
    *calls("nn.fractional_max_pool nn.fractional_avg_pool", MAPS, arguments=([1, 1.41, 1.41, 1], True, True)),
    *calls("image.extract_glimpse", PHOTOS, arguments=([128, 128], [[0.1, -0.2]] * 4)),
    *calls("extract_image_patches", MAPS, arguments=([1, 3, 3, 1], [1, 2, 2, 1], [1] * 4, "SAME")),
    *calls("nn.dilation2d", PHOTOS, normal(3, 3, 3), arguments=([1] * 4, [1] * 4, "SAME")),
    *calls("image.ssim", fixed(PHOTOS), fixed(PHOTOS), arguments=(1.0,)),
    *calls("contrib.image.rotate", PHOTOS, arguments=(0.3, "BILINEAR")),
    *calls("image.adjust_hue image.adjust_saturation", PHOTOS, arguments=(0.2,)),
    row("image.encode_png", lambda tf, x: tf.image.encode_png(x), PICTURE),
]
ALGEBRA = [
    *calls(FACTORIZATIONS, MATRIX),
    *labelled("of a batch", calls(FACTORIZATIONS, MATRICES)),
    *calls("svd", floats(256, 256)),
    *calls(SOLVERS, MATRIX, normal(SIDE, 64)),
    *labelled("for a vector", calls("matrix_triangular_solve", MATRIX, normal(SIDE, 1))),
    *labelled("of a batch", calls(SOLVERS, MATRICES, normal(256, 16, 4))),
    *labelled("of small ones", calls("matrix_triangular_solve", positive_definite(4096, 4), normal(4096, 4, 1))),
    *labelled("of order 64", calls(f"{FACTORIZATIONS} linalg.sqrtm linalg.expm", positive_definite(16, 64))),
    *labelled("not symmetric", calls("linalg.sqrtm", Input(lambda random: random.rand(16, 64, 64) + 9 * np.eye(64)))),
    *labelled("for many", calls("matrix_triangular_solve", positive_definite(128), normal(128, 2048))),
    *labelled("tall", calls("qr", floats(2048, 64))),
    *labelled("not fast", calls("matrix_solve_ls", floats(1024, 128), floats(1024, 4), fast=False)),
    *labelled("not fast, square", calls("matrix_solve_ls", floats(256, 256), floats(256, 1), fast=False)),
    *labelled("not fast, of a batch", calls("matrix_solve_ls", floats(256, 32, 8), floats(256, 32, 1), fast=False)),
    *labelled("not fast, collinear", calls("matrix_solve_ls", collinear(512, 128), floats(512, 1), fast=False)),
    row("interpolate_spline", spline, floats(4, 100, 2), floats(4, 100, 2), floats(4, 4096, 2)),
    *(tridiagonal(*shape) for shape in ((10_000, 1), (256, 256, 1), (256, 256))),
    *(fused_lstm(*sizes) for sizes in ((35, 20, 200), (35, 20, 650), (100, 16, 32), (200, 1, 64))),
    *calls("signal.rfft", floats(1024, 1024)),
    *calls("signal.rfft2d", floats(16, 256, 256)),
    *calls("signal.dct signal.mfccs_from_log_mel_spectrograms", floats(8192, 80)),
    row("signal.fft2d", lambda tf, x: tf.signal.fft2d(tf.complex(x, x)), floats(16, 256, 256)),
    row("signal.ifft3d", lambda tf, x: tf.signal.ifft3d(tf.complex(x, x)), fixed(floats(64, 64, 64))),
    row("signal.irfft2d", lambda tf, x: tf.signal.irfft2d(tf.complex(x, x)), fixed(floats(16, 256, 129))),
    *calls("signal.stft", floats(8, 16_000), arguments=(400, 160)),
    *calls("igamma", positive(MILLION // 8), positive(MILLION // 8)),
    *calls("lgamma digamma", uniform(0.1, 20, MILLION)),
]
UPDATES = [
    *(optimizer(f"train.{each}") for each in ["GradientDescent", "Adam", "RMSProp", "Adagrad", "Adadelta", "Ftrl"]),
    *(optimizer(f"train.Proximal{each}", l1_regularization_strength=0.1) for each in ["GradientDescent", "Adagrad"]),
    *(optimizer(f"contrib.opt.{each}") for each in ["AdaMax", "AddSign", "PowerSign", "Nadam"]),
    optimizer("train.Momentum", momentum=0.9),
    optimizer("train.RMSProp", centered=True),
]
QUANTIZED = [
    *(
        row(f"quantize {mode}", lambda tf, x, mode=mode: list(tf.quantize(x, -3, 3, tf.quint8, mode)), floats(MILLION))
        for mode in ["MIN_COMBINED", "MIN_FIRST", "SCALED"]
    ),
    *(on_levels(op, [MILLION]) for op in ["Dequantize", "QuantizedRelu6"]),
    *(on_levels(op, [MILLION], [MILLION]) for op in ["QuantizedAdd", "QuantizedMul"]),
    on_levels("QuantizedMatMul", [SIDE, SIDE], [SIDE, SIDE]),
    on_levels("QuantizedConv2D", [4, 56, 56, 32], [3, 3, 32, 64], strides=[1] * 4, padding="SAME"),
    *(
        on_levels(op, [16, 56, 56, 32], ksize=[1, 3, 3, 1], strides=[1, 2, 2, 1], padding="SAME")
        for op in ["QuantizedMaxPool", "QuantizedAvgPool"]
    ),
    *(
        row(
            op,
            lambda tf, x, op=op, to=to: raw(tf, op, tf.bitcast(x, tf.qint32), -9.0, 9.0, *to, out_type=tf.quint8),
            SUMS,
        )
        for op, to in [("Requantize", (-1.0, 1.0)), ("QuantizeDownAndShrinkRange", ())]
    ),
]
SPARSE = [
    on_sparse("sparse.sparse_dense_matmul", lambda tf, a, b: tf.sparse.sparse_dense_matmul(a, b), normal(4096, WIDTH)),
    on_sparse("sparse.to_dense", lambda tf, a: tf.sparse.to_dense(a)),
    on_sparse("sparse.transpose", lambda tf, a: tf.sparse.transpose(a)),
    on_sparse("sparse.reshape", lambda tf, a: tf.sparse.reshape(a, [-1, 64])),
    on_sparse("sparse.add", lambda tf, a: tf.sparse.add(a, a)),
    on_sparse("sparse.concat", lambda tf, a: tf.sparse.concat(1, [a, a])),
    on_sparse("sparse.slice", lambda tf, a: tf.sparse.slice(a, [0, 0], [2048, 2048])),
    on_sparse("sparse.reduce_sum", lambda tf, a: tf.sparse.reduce_sum(a, 1)),
    on_sparse("sparse.softmax", lambda tf, a: tf.sparse.softmax(a)),
    on_sparse("sparse.fill_empty_rows", lambda tf, a: tf.sparse.fill_empty_rows(a, 0.0)),
    on_sparse("edit_distance", lambda tf, a: tf.edit_distance(tf.cast(a, tf.int32), tf.cast(a * 2, tf.int32))),
    on_two("sparse.add of two", lambda tf, a, b: tf.sparse.add(a, b)),
    on_two("sparse.maximum", lambda tf, a, b: tf.sparse.maximum(a, b)),
    on_two("sets.union", lambda tf, a, b: tf.sets.union(as_ids(tf, a), as_ids(tf, b))),
    on_sparse("sets.size", lambda tf, a: tf.sets.size(as_ids(tf, a))),
    *calls("sets.intersection", ints(PICKS, 10, high=ROWS), ints(PICKS, 5, high=ROWS)),
    on_sparse("sparse.split", lambda tf, a: tf.sparse.split(sp_input=a, num_split=4, axis=0)),
    on_sparse("sparse.reduce_max", lambda tf, a: tf.sparse.reduce_max(a, 1)),
    on_sparse("sparse.reduce_sum_sparse", lambda tf, a: tf.sparse.reduce_sum_sparse(a, 1)),
    on_sparse("sparse.retain", lambda tf, a: tf.sparse.retain(a, a.values > 0)),
    on_sparse("sparse over dense", lambda tf, a, b: a / b, positive(4096)),
    on_sparse("sparse.cross_hashed", lambda tf, a, b: tf.sparse.cross_hashed([as_ids(tf, a), b], ROWS), COLUMN),
]
RAGGED = [
    row("RaggedRange", lambda tf, n: raw(tf, "RaggedRange", 0, n, 1), ints(PICKS, high=128)),
    on_ragged("RaggedGather", lambda tf, x, i: tf.gather(x, i).values, ints(PICKS, high=PICKS)),
    on_ragged("ragged to_sparse", lambda tf, x: x.to_sparse()),
    on_ragged("ragged to_tensor", lambda tf, x: x.to_tensor()),
    on_ragged("ragged reduce_mean", lambda tf, x: tf.reduce_mean(x, 1)),
]
TEXT = [
    *calls("string_split strings.split", lines(4096, 24)),
    *calls("string_to_hash_bucket_fast", lines(1 << 16, 1), arguments=(ROWS,)),
    *calls("string_to_number", Input(lambda random: random.standard_normal(1 << 16).round(4), "string")),
    *calls("as_string", ints(1 << 16, high=MILLION)),
    *calls("strings.length strings.lower strings.strip", lines(1 << 16, 2)),
    *calls("strings.substr", lines(1 << 16, 2), arguments=(1, 4)),
    *calls("strings.regex_replace", lines(4096, 24), arguments=("[a-c]+", "_")),
    row("strings.join", lambda tf, x: tf.strings.join([x, x], "_"), lines(1 << 16, 1)),
    row("strings.reduce_join", lambda tf, x: tf.strings.reduce_join(tf.reshape(x, [-1, 8]), 1), lines(1 << 16, 1)),
    row("strings.unicode_decode", lambda tf, x: tf.strings.unicode_decode(x, "UTF-8").values, lines(4096, 24)),
]

CASES = RANDOM + ARRAYS + ORDERS + LAYERS + IMAGES + ALGEBRA + UPDATES + QUANTIZED + SPARSE + RAGGED + TEXT
