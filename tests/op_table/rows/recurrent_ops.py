"""Cells and networks that are single ops. TensorFlow's CPU build lacks cuDNN, so it runs those rows from plain ops."""

from tests.op_table.case import FLOAT32, Case, fixed, given, normal, raw, uniform
from tests.op_table.special.exclusions import DENORMAL, NOT_FINITE, VALUE, WITH_EITHER, ZERO, Exclusion

INTERPRETED = {"a trace would grow with the sequences' length": "GatherTree"}
COVERED_ELSEWHERE = {
    "tests/addons/test_cudnn_rnn.py": """
        CudnnRNNParamsSize CudnnRNNParamsToCanonical CudnnRNNCanonicalToParams CudnnRNNParamsToCanonicalV2
        CudnnRNNCanonicalToParamsV2"""
}

EXCLUSIONS = [
    Exclusion(
        "TensorFlow's stand-in masks ended sequences by multiplying, which signs zeros and flushes denormals.",
        {"recurrent_ops": "Cudnn.*"},
        (ZERO, DENORMAL),
    ),
    Exclusion(
        "For the same reason, it turns an infinity into NaN, and lets a NaN past a sequence's end.",
        {"recurrent_ops": "Cudnn.*"},
        (NOT_FINITE, VALUE),
        WITH_EITHER,
    ),
]

FIRST_ORDER = {"second": "as in TensorFlow, the gradient's op has no gradient"}
INVALID = "InvalidArgumentError"


def small(*shape):
    return uniform(-1, 1, *shape)


LSTM = [small(3, 2, 1), small(2, 2), small(2, 2), small(3, 8), small(2), small(2), small(2), small(8)]
GRU = [small(2, 3), small(2, 2), small(5, 4), small(5, 2), small(4), small(2)]


def fused(op_type, steps, **attrs):
    def build(tf, *inputs):
        results = raw(tf, op_type, tf.constant(steps, tf.int64), *inputs, **attrs)
        return [results[1], results[6]]

    return build


def gru(tf, *inputs):
    if tf.__name__ == "gpugraph":
        return raw(tf, "GRUBlockCell", *inputs)[3]
    tf.contrib.rnn.GRUBlockCell  # noqa: B018  # loading it registers the gradient
    return tf.raw_ops.GRUBlockCell(**dict(zip(("x", "h_prev", "w_ru", "w_c", "b_ru", "b_c"), inputs)))[3]  # noqa: B905


def tree(tf, ids, parents, lengths):
    return tf.contrib.seq2seq.gather_tree(ids, parents, lengths, 9)


IDS = given([[[1, 2, 3], [4, 5, 6]], [[4, 9, 6], [7, 8, 1]], [[7, 8, 0], [2, 3, 4]]], "int32")
PARENTS = given([[[0, 0, 0], [0, 0, 0]], [[0, 1, 1], [2, 2, 0]], [[2, 1, 0], [7, 7, 7]]], "int32")

UNITS, DEPTH, STEPS, BATCH = 2, 1, 3, 2
GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}


def plain_step(tf, mode, from_input, from_state, h, c):
    """The equations in cuDNN's reference."""
    if mode == "lstm":
        admit, forget, candidate, emit = tf.split(from_input + from_state, 4, 1)
        c = tf.sigmoid(forget) * c + tf.sigmoid(admit) * tf.tanh(candidate)
        return tf.sigmoid(emit) * tf.tanh(c), c
    if mode == "gru":
        x, last = tf.split(from_input, 3, 1), tf.split(from_state, 3, 1)
        update = tf.sigmoid(x[1] + last[1])
        return (1 - update) * tf.tanh(x[2] + tf.sigmoid(x[0] + last[0]) * last[2]) + update * h, c
    return (tf.tanh if mode == "rnn_tanh" else tf.nn.relu)(from_input + from_state), c


def network(op_type, mode, layers=1, directions=1, lengths=None, time_major=True, projected=0):
    rows, width, count = GATES[mode] * UNITS, projected or UNITS, layers * directions
    depths = [DEPTH] * directions + [directions * width] * (count - directions)
    shapes = [shape for depth in depths for shape in ((rows, depth), (rows, width), (projected, UNITS))]
    shapes += [(1, rows)] * 2 * count
    sizes = [height * depth for height, depth in shapes]

    def turned(tf, x):
        return x if time_major else tf.transpose(x, [1, 0, 2])

    def build(tf, x, h, c, params):
        attrs = {"rnn_mode": mode, "direction": "bidirectional" if directions == 2 else "unidirectional"}
        inputs = [turned(tf, x), turned(tf, h), turned(tf, c), params]
        if lengths:
            inputs.append(lengths)
            attrs.update(time_major=time_major, num_proj=projected)
        return [turned(tf, each) for each in raw(tf, op_type, *inputs, **attrs)[: 3 if mode == "lstm" else 2]]

    def reference(tf, x, first_h, first_c, params):
        parts = [tf.reshape(part, shapes[at]) for at, part in enumerate(tf.split(params, sizes))]
        last, outputs = [], []
        for index in range(count):
            kernel, recurrent, projection = parts[3 * index : 3 * index + 3]
            bias, recurrent_bias = parts[3 * count + 2 * index :][:2]
            h, c, steps = first_h[index], first_c[index], {}
            for time in range(STEPS)[:: -1 if index % directions else 1]:
                from_input = tf.matmul(x[time], kernel, transpose_b=True) + bias
                from_state = tf.matmul(h, recurrent, transpose_b=True) + recurrent_bias
                output, memory = plain_step(tf, mode, from_input, from_state, h, c)
                output = tf.matmul(output, projection, transpose_b=True) if projected else output
                runs = tf.constant([[float(time < length)] for length in lengths or [STEPS] * BATCH], x.dtype)
                steps[time] = runs * output
                h, c = runs * output + (1 - runs) * h, runs * memory + (1 - runs) * c
            last.append((h, c))
            outputs.append(tf.stack([steps[time] for time in range(STEPS)]))
            if len(outputs) == directions:
                x, outputs = tf.concat(outputs, 2), []
        return [x] + [tf.stack([each[part] for each in last]) for part in range(2 if mode == "lstm" else 1)]

    memory = small(count, BATCH, UNITS)
    inputs = [small(STEPS, BATCH, DEPTH), small(count, BATCH, width), memory if mode == "lstm" else fixed(memory)]
    name = f"{op_type} {mode} {layers} by {directions}{' projected' if projected else ''}"
    limits = {**FIRST_ORDER, "nodes": "TensorFlow runs other ops", "shapes": "those know other dimensions"}
    return Case(name, build, [*inputs, small(sum(sizes))], FLOAT32, reference=reference, limits=limits)


CASES = [
    Case("BlockLSTM", fused("BlockLSTM", 3, cell_clip=-1.0), LSTM, FLOAT32, limits=FIRST_ORDER),
    Case(
        "BlockLSTM stopping early, with peepholes and clipping",
        fused("BlockLSTM", 2, cell_clip=0.4, use_peephole=True, forget_bias=0.5),
        LSTM,
        FLOAT32,
        limits={**FIRST_ORDER, "numeric": "as in TensorFlow, the gradient ignores the clipping"},
    ),
    Case(
        "BlockLSTMV2 with peepholes",
        fused("BlockLSTMV2", 3, use_peephole=True),
        LSTM,
        FLOAT32,
        limits={
            **FIRST_ORDER,
            "tf_gradient": "TensorFlow's takes the gates in the first version's order, and is wrong",
        },
    ),
    Case("BlockLSTM of a wrong size", fused("BlockLSTM", 3), [normal(3, 2, 4), *LSTM[1:]], FLOAT32, error=INVALID),
    Case("GRUBlockCell", gru, GRU, FLOAT32, limits=FIRST_ORDER),
    Case("GRUBlockCell of a wrong size", gru, [normal(2, 4), *GRU[1:]], FLOAT32, error=INVALID),
    Case("GatherTree", tree, [IDS, PARENTS, given([5, 2], "int32")]),
    Case("GatherTree of no steps", tree, [IDS, PARENTS, given([0, 1], "int32")]),
    Case("GatherTree with a wrong parent", tree, [IDS, PARENTS, given([3, 3], "int32")], error=INVALID),
    network("CudnnRNN", "lstm", layers=2),
    network("CudnnRNN", "rnn_tanh", directions=2),
    network("CudnnRNNV2", "rnn_relu"),
    network("CudnnRNNV3", "gru", 2, 2, [3, 1], time_major=False),
    network("CudnnRNNV3", "lstm", 1, 2, [2, 0], projected=1),
]
