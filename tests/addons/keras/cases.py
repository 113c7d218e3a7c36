"""Seeded programs of `tf.keras`, and what is observed of each.

Record them with TensorFlow 1.15.5, under Python 3.7: `python -m tests.addons.keras.cases`.
"""

# ruff: noqa: E501
import json
import random
import zlib
from pathlib import Path

import numpy as np

from tests.networks.layer_cases import Tools

RECORD = Path(__file__).resolve().parents[2] / "golden" / "networks" / "keras.json"
TEXTS = ["The cat sat; the cat ran!", "A dog sat on the mat.", "dog dog"]


class Keras(Tools):
    def __init__(self, tf):
        super().__init__(tf)
        self.keras, self.L, self.K, self.used = tf.keras, tf.keras.layers, tf.keras.backend, []

    def on(self, layer, *args, **kwargs):
        """Calls a layer, whose weights, losses and updates are then observed too."""
        self.used.append(layer)
        return layer(*args, **kwargs)

    def masked(self, *shape):
        value = self._random.randn(*shape).astype("float32")
        value[0, -1] = value[1, 0] = 0
        return self.L.Masking()(self.fed(value))

    def labels(self, count, *shape):
        return self.fed(self._random.randint(count, size=shape).astype("int32"))


def layer(name, shapes, *args, training=None, **kwargs):
    def case(t):
        inputs = [t.x(*each) for each in shapes] if isinstance(shapes, list) else t.x(*shapes)
        return t.on(getattr(t.L, name)(*args, **kwargs), inputs, **({} if training is None else {"training": training}))

    return case


def functional(t):
    first, second = t.keras.Input((3,)), t.keras.Input((3,), name="second")
    shared = t.L.Dense(2, "tanh", kernel_initializer=t.tf.constant_initializer([0.5, -1, 2]), kernel_regularizer="l2")
    left, right = shared(first), t.L.BatchNormalization()(shared(second))
    model = t.keras.Model([first, second], [t.L.add([right, t.tf.nn.relu(left) * 2]), t.L.Activation("linear")(left)])
    for each in model.inputs:
        t.feed[each] = np.ones((2, 3))
    return t.on(model, [t.x(4, 3), t.x(4, 3)], training=True)


def subclassed(t):
    class Block(t.L.Layer):
        def __init__(self):
            super().__init__()
            self.inner = t.L.Dropout(0.5)

        def build(self, shape):
            self.gain = self.add_weight("gain", shape[1:], initializer="uniform", regularizer="l1")

        def call(self, x):
            return self.inner(x) * self.gain

    class Net(t.keras.Model):
        def __init__(self):
            super().__init__()
            self.first = t.L.Dense(3)
            self.rest = [t.L.BatchNormalization(), Block()]
            self.shift = t.tf.Variable(1.0)

        def call(self, x, training=None):
            return self.rest[1](self.rest[0](self.first(x))) + self.shift

    return t.on(Net(), t.x(4, 3), training=True)


def sequential(t):
    model = t.keras.Sequential([t.L.Embedding(5, 3, mask_zero=True), t.L.Dropout(0.2), t.L.GRU(2), t.L.Dense(1)])
    t.feed[model.input] = np.ones((2, 3))
    return t.on(model, t.fed([[1, 2, 0], [3, 0, 0]]))


def encoder_decoder(t):
    source, target = t.keras.Input((None, 3)), t.keras.Input((None, 2))
    _, *states = t.L.LSTM(2, return_state=True, kernel_initializer=t.keras.initializers.he_normal(1))(source)
    model = t.keras.Model([source, target], t.L.LSTM(2, return_sequences=True)(target, initial_state=states))
    return t.on(model, [t.x(2, 3, 3), t.x(2, 4, 2)])


def losses(t):
    names = "MSE MAE MAPE MSLE KLD hinge squared_hinge categorical_hinge logcosh poisson cosine"
    names += " binary_crossentropy categorical_crossentropy"
    return [getattr(t.keras.losses, name)(t.unit(3, 4), t.unit(3, 4)) for name in names.split()]


def loss_classes(t):
    kinds, weights = t.keras.losses, [1.0, 0.0, 2.0]
    made = [kinds.MeanSquaredError("sum"), kinds.BinaryCrossentropy(True, 0.2), kinds.CosineSimilarity(), kinds.Hinge()]
    made += [kinds.CategoricalCrossentropy(label_smoothing=0.1, reduction="none"), kinds.Huber(0.2)]
    results = [each(t.unit(3, 4), t.unit(3, 4), np.reshape(weights, [3, 1])) for each in made]
    return [*results, kinds.SparseCategoricalCrossentropy()(t.labels(4, 3, 1), t.unit(3, 4), weights)]


def saturated(t):
    far, labels = t.fed(np.float32([[40, -40], [-30, 30]])), t.fed(np.float32([[0, 1], [1, 0]]))
    return [
        function(target, wrap(squash(far)))
        for wrap in (lambda x: x, t.tf.identity)
        for function, target, squash in [
            (t.K.binary_crossentropy, labels, t.tf.sigmoid),
            (t.K.categorical_crossentropy, labels, t.tf.nn.softmax),
            (t.K.sparse_categorical_crossentropy, labels[:, 1], t.tf.nn.softmax),
        ]
    ]


def ctc(t):
    y, lengths = t.K.softmax(t.x(2, 6, 4)), t.fed([[6], [5]])
    decoded = [t.K.ctc_decode(y, lengths[:, 0], greedy, 4) for greedy in (True, False)]
    return [t.K.ctc_batch_cost(t.labels(3, 2, 3), y, lengths, t.fed([[3], [2]])), *(each[0] for each in decoded)]


def backend_rnn(t, **options):
    def step(x, states):
        return x * states[1] + states[0], [states[0] + x]

    mask = t.fed([[True, False, True], [False, True, False]])
    return t.K.rnn(step, t.x(2, 3, 2), [t.x(2, 2)], mask=mask, constants=[t.x(2, 2)], **options)


IMAGES, STEPS, VOLUMES = (2, 5, 4, 3), (2, 4, 3), (2, 3, 4, 3, 2)
DROPPED = {"dropout": 0.3, "recurrent_dropout": 0.3, "training": True}
# fmt: off
CASES = {
    "dense": layer("Dense", (2, 3), 2, "relu", kernel_regularizer="l1_l2", activity_regularizer="l1", kernel_constraint="non_neg"),
    "dense frozen": layer("Dense", STEPS, 2, "softmax", trainable=False, training=True),
    "names": lambda t: [t.L.Dense(2)(t.layers.dense(t.L.Dense(2)(t.x(2, 3)), 2)), t.L.PReLU("ones", shared_axes=1)(t.x(*STEPS))],
    "embedding": lambda t: t.on(t.L.Embedding(4, 3, mask_zero=True), t.labels(4, 2, 3)),
    "dropout": layer("Dropout", STEPS, 0.5),
    "noises": lambda t: [getattr(t.L, each)(0.3)(t.x(*STEPS), training=True) for each in ("GaussianNoise", "GaussianDropout", "AlphaDropout", "SpatialDropout1D")],
    "spatial dropout": layer("SpatialDropout2D", IMAGES, 0.5, "channels_first"),
    "batch norm": layer("BatchNormalization", STEPS, momentum=0.5),
    "batch norm fused": layer("BatchNormalization", IMAGES, momentum=0.5),
    "batch norm frozen": layer("BatchNormalization", IMAGES, trainable=False, training=True),
    "layer norm": layer("LayerNormalization", IMAGES, [1, 3], gamma_initializer="uniform"),
    "activations": lambda t: [each(3 * t.x(*STEPS)) for each in (t.L.ReLU(), t.L.ReLU(6), t.L.LeakyReLU(), t.L.ELU(), t.L.ThresholdedReLU(), t.L.Softmax(), t.L.Activation("hard_sigmoid"))],
    "conv1d": layer("Conv1D", STEPS, 2, 2, padding="causal", dilation_rate=2),
    "conv2d": layer("Conv2D", IMAGES, 2, 3, 2, "same", activation="tanh"),
    "conv3d": layer("Conv3D", VOLUMES, 2, 2),
    "transposed": layer("Conv2DTranspose", IMAGES, 2, 3, 2),
    "transposed padded": layer("Conv2DTranspose", IMAGES, 2, 3, 2, "same", (0, 1)),
    "transposed dilated": layer("Conv2DTranspose", IMAGES, 2, 2, dilation_rate=2),
    "transposed 3d": layer("Conv3DTranspose", VOLUMES, 1, 2, 2, output_padding=1),
    "separable": layer("SeparableConv2D", IMAGES, 2, 2, depth_multiplier=2),
    "depthwise": layer("DepthwiseConv2D", IMAGES, 2, depth_multiplier=2),
    "local 1d": layer("LocallyConnected1D", STEPS, 2, 2, bias_initializer="uniform"),
    "local 2d": layer("LocallyConnected2D", IMAGES, 2, 3, 2, data_format="channels_first", bias_initializer="uniform"),
    "pooling": lambda t: [getattr(t.L, f"{kind}Pooling{len(shape) - 2}D")()(t.x(*shape)) for kind in ("Max", "Average", "GlobalMax", "GlobalAverage") for shape in (STEPS, IMAGES, VOLUMES)],
    "masked mean": lambda t: t.L.GlobalAveragePooling1D()(t.masked(*STEPS)),
    "reshaping": lambda t: [t.L.Flatten()(t.x(*STEPS)), t.L.Reshape((-1, 2))(t.x(*STEPS)), t.L.Permute((2, 1))(t.x(*STEPS)), t.L.RepeatVector(2)(t.x(2, 3))],
    "resizing": lambda t: [getattr(t.L, f"{kind}{len(shape) - 2}D")(size)(t.x(*shape)) for kind, size in (("UpSampling", 2), ("ZeroPadding", 2), ("Cropping", 1)) for shape in (STEPS, IMAGES, VOLUMES)],
    "resizing bilinear": layer("UpSampling2D", IMAGES, (2, 3), "channels_first", "bilinear"),
    "merging": lambda t: [getattr(t.L, each)([t.x(2, 3), t.x(*STEPS)]) for each in ("add", "subtract", "multiply", "average", "maximum", "minimum")],
    "merging masks": lambda t: [each([t.masked(*STEPS), t.masked(*STEPS)])._keras_mask for each in (t.L.Add(), t.L.Concatenate(), t.L.Concatenate(1))],
    "dot": lambda t: [t.L.dot([t.x(2, 3), t.x(2, 3)], 1, True), t.L.dot([t.x(*STEPS), t.x(2, 5, 3)], -1), t.L.dot([t.x(*STEPS), t.x(2, 4)], 1), t.L.dot([t.x(2, 3), t.x(*STEPS)], (1, 2))],
    "lambda": lambda t: t.L.Lambda(lambda x, by: x * by, arguments={"by": 2})(t.x(2, 3)),
    "attention": lambda t: t.on(t.L.Attention(True, causal=True), [t.masked(*STEPS), t.masked(*STEPS)]),
    "attention additive": layer("AdditiveAttention", [STEPS, (2, 5, 3), (2, 5, 3)]),
    "rnn simple": layer("SimpleRNN", STEPS, 2, return_sequences=True, **DROPPED),
    "rnn lstm": layer("LSTM", STEPS, 2, return_state=True, recurrent_regularizer="l2"),
    "rnn lstm 2": layer("LSTM", STEPS, 2, implementation=2, **DROPPED),
    "rnn lstm masked": lambda t: t.on(t.L.LSTM(2, dropout=0.3, recurrent_dropout=0.3, go_backwards=True, return_sequences=True), t.masked(*STEPS)),
    "rnn gru": layer("GRU", (2, 2, 3), 2, unroll=True, bias_initializer="uniform", **DROPPED),
    "rnn gru reset after": layer("GRU", STEPS, 2, reset_after=True, bias_initializer="uniform"),
    "rnn gru 2": layer("GRU", STEPS, 2, implementation=2, bias_initializer="uniform", **DROPPED),
    "rnn gru 2 reset after": layer("GRU", STEPS, 2, implementation=2, reset_after=True, bias_initializer="uniform"),
    "rnn stateful": lambda t: t.on(t.L.SimpleRNN(2, stateful=True), t.x(*STEPS, static=STEPS)),
    "rnn stacked": lambda t: t.on(t.L.RNN([t.L.SimpleRNNCell(3), t.L.LSTMCell(2)], return_state=True), t.x(*STEPS)),
    "rnn of an old cell": lambda t: t.on(t.L.RNN(t.tf.nn.rnn_cell.LSTMCell(2)), t.x(*STEPS)),
    "rnn dynamic": lambda t: t.tf.nn.dynamic_rnn(t.L.GRUCell(2), t.x(*STEPS), dtype="float32"),
    "rnn convolutional": layer("ConvLSTM2D", VOLUMES, 2, 2, return_sequences=True),
    "rnn both ways": lambda t: t.on(t.L.Bidirectional(t.L.SimpleRNN(2, return_sequences=True, return_state=True)), t.masked(*STEPS)),
    "rnn both ways from states": lambda t: t.on(t.L.Bidirectional(t.L.SimpleRNN(2), "ave"), t.x(*STEPS), initial_state=[t.x(2, 2), t.x(2, 2)]),
    "time distributed": lambda t: t.on(t.L.TimeDistributed(t.L.Conv1D(2, 2)), t.x(*IMAGES)),
    "time distributed masked": lambda t: t.on(t.L.TimeDistributed(t.L.Dense(2)), t.masked(*STEPS))._keras_mask,
    "model functional": functional,
    "model subclassed": subclassed,
    "model sequential": sequential,
    "model deferred": lambda t: t.on(t.keras.Sequential([t.L.Dense(2), t.L.BatchNormalization()]), t.x(4, 3), training=True),
    "model encoder decoder": encoder_decoder,
    "values losses": losses,
    "values loss classes": loss_classes,
    "values saturated": saturated,
    "values sparse entropy": lambda t: [t.K.sparse_categorical_crossentropy(t.labels(3, *shape), t.unit(*STEPS), axis=axis) for shape, axis in (((2, 4), -1), ((2, 4, 1), -1), ((2, 3), 1))],
    "values metrics": lambda t: [t.keras.metrics.binary_accuracy(t.K.round(t.unit(5, 4)), t.unit(5, 4)), t.keras.metrics.categorical_accuracy(t.unit(9, 2), t.unit(9, 2)), t.keras.metrics.sparse_categorical_accuracy(t.labels(2, 9, 1), t.unit(9, 2)),
                                 t.keras.metrics.top_k_categorical_accuracy(t.unit(9, 4), t.unit(9, 4), 2), t.keras.metrics.sparse_top_k_categorical_accuracy(t.labels(4, 9), t.unit(9, 4), 2)],
    "values constraints": lambda t: [each(2 * t.x(3, 4)) for each in (t.keras.constraints.MaxNorm(), t.keras.constraints.MinMaxNorm(3, 4, 0.5, 1), t.keras.constraints.UnitNorm(), t.keras.constraints.NonNeg())],
    "values reductions": lambda t: [getattr(t.K, each)(t.x(*STEPS), 1) for each in ["max", "min", "sum", "prod", "mean", "var", "std", "any", "all", "argmax", "argmin", "cumsum", "cumprod", "l2_normalize", "softmax"]] + [t.K.mean(t.x(9) > 0), t.K.clip(t.x(9), 0.5, 0.1), t.K.stop_gradient(t.K.sqrt(t.x(9)))],
    "values products": lambda t: [t.K.dot(t.x(*STEPS), t.x(5, 3, 2)), t.K.batch_dot(t.x(*STEPS), t.x(2, 3, 5)), t.K.batch_dot(t.x(*IMAGES), t.x(2, 5, 6, 3), 3), t.K.batch_dot(t.x(2, 3), t.x(2, 3, 5))],
    "values arrays": lambda t: [t.K.batch_flatten(t.x(*STEPS)), t.K.repeat_elements(t.x(2, 3), 2, 0), t.K.tile(t.x(3), 2), t.K.reverse(t.x(2, 3), 1), t.K.temporal_padding(t.x(*STEPS), (1, 2)), t.K.arange(-2), t.K.arange(1, 7, 2, "float32"),
                                t.K.one_hot(t.labels(3, 4), 3), t.K.switch(t.x(2) > 1, t.x(*STEPS), t.x(*STEPS)), t.K.in_test_phase(t.x(2), t.x(2)), t.K.foldr(lambda a, x: a * 2 + x, t.x(3, 2)), t.K.eye(2)],
    "values random": lambda t: [t.K.random_normal([4]), t.K.random_uniform([4]), t.K.truncated_normal([4]), t.K.random_binomial([9], 0.5), t.K.dropout(t.x(9), 0.5), t.K.random_normal_variable([3], 0, 1), t.K.random_uniform_variable([3], 0, 1)],
    "values windows": lambda t: [t.K.conv1d(t.x(*STEPS), t.K.ones((2, 3, 2)), 1, "causal"), t.K.conv2d(t.x(*IMAGES), t.K.ones((2, 2, 5, 2)), data_format="channels_first"), t.K.conv2d_transpose(t.x(*IMAGES), t.K.ones((2, 2, 1, 3)), (None, 10, 8, 1), (2, 2)),
                                 t.K.separable_conv2d(t.x(*IMAGES), t.K.ones((2, 2, 3, 1)), t.K.ones((1, 1, 3, 2)), (2, 2)), t.K.pool2d(t.x(*IMAGES), (2, 2), pool_mode="avg"), t.K.pool3d(t.x(*VOLUMES), (2, 2, 2)), t.K.bias_add(t.x(*STEPS), t.K.constant([1, 2, 3, 4]), "channels_first")],
    "values normalizing": lambda t: [t.K.normalize_batch_in_training(t.x(*IMAGES), None, None, axes) for axes in ([0, 1, 2], [0, 2, 3])] + [t.K.batch_normalization(t.x(*IMAGES), t.x(3), t.unit(3), t.x(3), t.x(3))],
    "values ctc": ctc,
    "values rnn": lambda t: [backend_rnn(t, **each) for each in ({}, {"unroll": True, "go_backwards": True}, {"unroll": True, "zero_output_for_mask": True})],
}
# fmt: on


def _digest(array):
    flat = np.asarray(array, "float64").ravel()
    return [float(f"{each:.6g}") for each in (flat.dot(1 + np.arange(flat.size) % 7), np.abs(flat).sum())]


def observe(tf, name):
    """A case's nodes, variables and shapes; its results and gradients in both phases; its variables after updates."""
    np.random.seed(0)
    with tf.Graph().as_default() as graph, tf.Session() as sess:
        tf.set_random_seed(5)
        t = Keras(tf)
        results = tf.nest.flatten(CASES[name](t))
        names = [op.name for op in graph.get_operations()]
        seen = {
            "node count": len(names),
            "node names": zlib.crc32(" ".join(names).encode()),
            "shapes": " ".join(str(each.shape) for each in results),
            "variables": " ".join(f"{each.name}{each.shape}{each.op.type[3]}" for each in tf.global_variables()),
            "collections": [len(tf.get_collection(each)) for each in ("trainable_variables", "update_ops")],
            "weights": [[tf.global_variables().index(w) for w in each.weights] for each in t.used],
        }
        results += [loss for each in t.used for loss in each.losses]
        updates = [update for each in t.used for update in each.updates]
        floats = [tf.sin(each) for each in results if each.dtype.is_floating]
        sources = [x for x in t.feed if x.dtype.is_floating] + tf.trainable_variables()
        if floats and sources:
            results += [tf.convert_to_tensor(each) for each in tf.gradients(floats, sources) if each is not None]
        training = {**t.feed, t.K.learning_phase(): True}
        sess.run(tf.global_variables_initializer())
        values = sess.run(results, t.feed) + sess.run(results, training)
        sess.run(updates, training)
        return {**seen, "values": [_digest(each) for each in values + sess.run(tf.global_variables())]}


def facts(tf):
    """What needs no run: preprocessing, summaries, configs and the keys of checkpoints."""
    keras, seen = tf.keras, {}
    sequence, text = keras.preprocessing.sequence, keras.preprocessing.text
    seen["padded"] = [
        sequence.pad_sequences([[1, 2, 3], [], [4]], *each).tolist() for each in ((), (2, "f", "post", "post", 9))
    ]
    random.seed(1)
    seen["skipgrams"] = sequence.skipgrams([1, 2, 0, 3], 9, 2, 0.5, True, True, sequence.make_sampling_table(9, 0.2))
    seen["table"] = sequence.make_sampling_table(4).round(8).tolist()
    windows = sequence.TimeseriesGenerator(np.arange(11), np.arange(11), 4, 2, 2, 1, reverse=True, batch_size=2)
    seen["windows"] = [[part.tolist() for part in windows[index]] for index in range(len(windows))]
    seen["categorical"] = [keras.utils.to_categorical(each).tolist() for each in (1, [[1], [0]], [[2, 0]])]
    seen["hashed"] = text.hashing_trick(TEXTS[0], 20, "md5")
    for name, options in {"words": {}, "few words": {"num_words": 5, "oov_token": "?"}}.items():
        tokenizer = text.Tokenizer(**options)
        tokenizer.fit_on_texts(TEXTS)
        numbers = tokenizer.texts_to_sequences([*TEXTS, "an odd cat"])
        matrices = [tokenizer.texts_to_matrix(TEXTS, mode) for mode in ("binary", "count", "freq", "tfidf")]
        seen[name] = [numbers, tokenizer.sequences_to_texts(numbers), [_digest(each) for each in matrices]]
    for name in ("model functional", "model subclassed", "model sequential", "model deferred"):
        with tf.Graph().as_default():
            t, lines = Keras(tf), []
            CASES[name](t)
            t.used[0].summary(print_fn=lines.append)
            seen[name] = [" ".join(line.split()) for line in lines if line[0] not in "_="]
            if name == "model functional":
                seen["config"] = json.loads(t.used[0].to_json())
    return json.loads(json.dumps(seen))


if __name__ == "__main__":
    import tensorflow

    recorded = {**{name: observe(tensorflow, name) for name in CASES}, "facts": facts(tensorflow)}
    lines = [f"{json.dumps(name)}:{json.dumps(each, separators=(',', ':'))}" for name, each in recorded.items()]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
