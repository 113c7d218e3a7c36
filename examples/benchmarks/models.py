"""Training steps of ResNet-50 and BERT-base, as plain TensorFlow 1 code.

Each entry of MODELS builds its step as those of workloads.py do. models_torch.py and models_jax.py train the same
networks from the same weights, which `starting_value` gives by name.
"""

import zlib
from typing import NamedTuple

import numpy as np
from workloads import normal

DROPOUT_RATE = 0.1
WEIGHT_SCALE = 0.02  # of BERT's matrices


class ResNet(NamedTuple):
    """ResNet-50 v1.5, with batch normalisation, L2 and Momentum."""

    layout: str = "NHWC"
    batch: int = 64
    side: int = 224
    blocks: tuple = (3, 4, 6, 3)
    width: int = 64
    classes: int = 1000

    rate, momentum, l2_scale = 0.01, 0.9, 1e-4
    average_decay, epsilon = 0.9, 1e-5

    def bottlenecks(self):
        """The name, inner width and stride of each block, and whether its shortcut is a convolution."""
        for stage, count in enumerate(self.blocks):
            for block in range(count):
                yield f"stage{stage}_{block}", self.width << stage, 2 if stage and not block else 1, not block

    def inputs(self, rng):
        """Images in NHWC, whatever the network's layout, and labels."""
        return normal(rng, self.batch, self.side, self.side, 3), integers(rng, self.classes, self.batch)

    def __call__(self, tf, rng):
        images = tf.placeholder(tf.float32, [self.batch, self.side, self.side, 3])
        labels = tf.placeholder(tf.int32, [self.batch])
        loss = tf.losses.sparse_softmax_cross_entropy(labels, self._logits(tf, images))
        kernels = [each for each in tf.trainable_variables() if each.op.name.endswith("kernel")]
        penalty = self.l2_scale * tf.add_n([tf.nn.l2_loss(each) for each in kernels])
        descend = tf.train.MomentumOptimizer(self.rate, self.momentum).minimize(loss + penalty)
        step = tf.group(descend, *tf.get_collection(tf.GraphKeys.UPDATE_OPS))
        image_values, label_values = self.inputs(rng)
        return step, loss, {images: image_values, labels: label_values}

    def _logits(self, tf, images):
        is_nchw = self.layout == "NCHW"
        data_format, channel_axis = ("channels_first", 1) if is_nchw else ("channels_last", 3)
        spatial_axes = [2, 3] if is_nchw else [1, 2]

        def convolve(x, name, filters, window, stride=1):
            padding = "same"
            if stride > 1 and window > 1:  # SAME would pad one side more than the other
                x = tf.pad(x, [[window // 2] * 2 if axis in spatial_axes else [0, 0] for axis in range(4)])
                padding = "valid"
            x = tf.layers.conv2d(x, filters, window, stride, padding, data_format, use_bias=False, name=name)
            return tf.layers.batch_normalization(
                x, channel_axis, self.average_decay, self.epsilon, training=True, fused=True, name=f"{name}_norm"
            )

        x = tf.transpose(images, [0, 3, 1, 2]) if is_nchw else images
        x = tf.layers.max_pooling2d(tf.nn.relu(convolve(x, "stem", self.width, 7, 2)), 3, 2, "same", data_format)
        for name, width, stride, projects in self.bottlenecks():
            shortcut = convolve(x, f"{name}/shortcut", 4 * width, 1, stride) if projects else x
            x = tf.nn.relu(convolve(x, f"{name}/reduce", width, 1))
            x = tf.nn.relu(convolve(x, f"{name}/spatial", width, 3, stride))
            x = tf.nn.relu(shortcut + convolve(x, f"{name}/expand", 4 * width, 1))
        return tf.layers.dense(tf.reduce_mean(x, spatial_axes), self.classes, name="logits")


class Bert(NamedTuple):
    """BERT-base as a classifier of sentence pairs, with dropout, global-norm clipping and Adam with weight decay."""

    batch: int = 32
    length: int = 128
    layers: int = 12
    width: int = 768
    heads: int = 12
    vocabulary: int = 30522
    positions: int = 512
    rate: float = 2e-5

    weight_decay, clip_norm = 0.01, 1.0
    beta1, beta2, adam_epsilon = 0.9, 0.999, 1e-6
    epsilon, masked_score, classes = 1e-12, -1e4, 2

    def inputs(self, rng):
        """Tokens, segments, a mask that is 0 over the padding, and labels."""
        lengths = rng.randint(self.length // 2, self.length + 1, size=(self.batch, 1))
        mask = (np.arange(self.length) < lengths).astype("int32")
        segments = mask * (np.arange(self.length) >= lengths // 2)
        tokens = mask * integers(rng, self.vocabulary, self.batch, self.length)
        return tokens, segments, mask, integers(rng, self.classes, self.batch)

    def __call__(self, tf, rng):
        inputs = [tf.placeholder(tf.int32, [self.batch, self.length]) for _ in range(3)]
        labels, dropout_rate = tf.placeholder(tf.int32, [self.batch]), tf.placeholder(tf.float32, [], "dropout_rate")
        loss = tf.losses.sparse_softmax_cross_entropy(labels, self._logits(tf, *inputs, dropout_rate))
        values = self.inputs(rng)
        feeds = {placeholder: values[number] for number, placeholder in enumerate([*inputs, labels])}
        return self._minimize(tf, loss), loss, {**feeds, dropout_rate: np.float32(DROPOUT_RATE)}

    def _logits(self, tf, tokens, segments, mask, dropout_rate):
        initializer = tf.truncated_normal_initializer(stddev=WEIGHT_SCALE)
        head_width = self.width // self.heads

        def table(name, count):
            return tf.get_variable(f"{name}/embeddings", [count, self.width], initializer=initializer)

        def dense(x, name, width):
            return tf.layers.dense(x, width, kernel_initializer=initializer, name=name)

        def dropout(x):
            return tf.nn.dropout(x, rate=dropout_rate)

        def layer_norm(x, name):
            gamma = tf.get_variable(f"{name}/gamma", [self.width], initializer=tf.ones_initializer())
            beta = tf.get_variable(f"{name}/beta", [self.width], initializer=tf.zeros_initializer())
            mean, variance = tf.nn.moments(x, [-1], keep_dims=True)
            return tf.nn.batch_normalization(x, mean, variance, beta, gamma, self.epsilon)

        def gelu(x):
            return x * (0.5 * (1 + tf.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * tf.pow(x, 3)))))

        def by_head(x):
            return tf.transpose(tf.reshape(x, [-1, self.length, self.heads, head_width]), [0, 2, 1, 3])

        def attention(x, name):
            query, key, value = (by_head(dense(x, f"{name}/{part}", self.width)) for part in ("query", "key", "value"))
            scores = tf.matmul(query, key, transpose_b=True) * head_width**-0.5 + score_offsets
            mixed = tf.transpose(tf.matmul(dropout(tf.nn.softmax(scores)), value), [0, 2, 1, 3])
            return dense(tf.reshape(mixed, [-1, self.width]), f"{name}/mix", self.width)

        score_offsets = self.masked_score * (1 - tf.cast(mask, tf.float32))[:, None, None, :]
        x = tf.gather(table("words", self.vocabulary), tf.reshape(tokens, [-1]))
        x += tf.matmul(tf.one_hot(tf.reshape(segments, [-1]), 2), table("segments", 2))
        with tf.control_dependencies([tf.assert_less_equal(self.length, self.positions)]):
            x = tf.reshape(x, [-1, self.length, self.width]) + table("positions", self.positions)[: self.length]
        x = dropout(layer_norm(tf.reshape(x, [-1, self.width]), "input_norm"))
        for name in (f"layer{number}" for number in range(self.layers)):
            x = layer_norm(x + dropout(attention(x, name)), f"{name}/attention_norm")
            hidden = gelu(dense(x, f"{name}/up", 4 * self.width))
            x = layer_norm(x + dropout(dense(hidden, f"{name}/down", self.width)), f"{name}/output_norm")
        first_tokens = tf.reshape(x, [-1, self.length, self.width])[:, 0]
        return dense(dropout(tf.tanh(dense(first_tokens, "pooler", self.width))), "logits", self.classes)

    def _minimize(self, tf, loss):
        """AdamW, from plain ops as BERT's programs have it: TensorFlow 1 has no optimizer that decays some weights."""
        weights = tf.trainable_variables()
        gradients, _ = tf.clip_by_global_norm(tf.gradients(loss, weights), self.clip_norm)
        global_step = tf.train.get_or_create_global_step()
        count = tf.cast(global_step + 1, tf.float32)
        square_correction = tf.sqrt(1 - self.beta2**count)
        step_size = self.rate * square_correction / (1 - self.beta1**count)
        epsilon = self.adam_epsilon * square_correction
        updates = []
        for number, weight in enumerate(weights):
            name, gradient = weight.op.name, tf.convert_to_tensor(gradients[number])
            mean, square = (
                tf.get_variable(f"{name}/{slot}", weight.shape, initializer=tf.zeros_initializer(), trainable=False)
                for slot in ("mean", "square")
            )
            new_mean = self.beta1 * mean + (1 - self.beta1) * gradient
            new_square = self.beta2 * square + (1 - self.beta2) * tf.square(gradient)
            change = step_size * new_mean / (tf.sqrt(new_square) + epsilon)
            if is_decayed(name):
                change += self.rate * self.weight_decay * weight
            updates += [weight.assign(weight - change), mean.assign(new_mean), square.assign(new_square)]
        return tf.group(*updates, global_step.assign(global_step + 1))


def integers(rng, limit, *shape):
    return rng.randint(limit, size=shape).astype("int32")


def is_decayed(name):
    return name.endswith(("kernel", "embeddings"))


def starting_value(name, shape):
    """The weight that every contender starts from, in TensorFlow's layout."""
    if not is_decayed(name):
        # Faint residual branches keep a deep network from amplifying the contenders' differences in rounding.
        fill = 0.1 if name.endswith("expand_norm/gamma") else name.endswith("gamma")
        return np.full(shape, fill, "float32")
    scale = (2 / np.prod(shape[:-1])) ** 0.5 if len(shape) == 4 else WEIGHT_SCALE
    return np.random.default_rng(zlib.crc32(name.encode())).standard_normal(shape, "float32") * np.float32(scale)


FULL_MODELS = {"resnet50": ResNet(), "resnet50_nchw": ResNet("NCHW"), "bert_base": Bert()}
_TINY_RESNET = ResNet(batch=4, side=32, blocks=(2, 1), width=4, classes=10)
# The same code at sizes that take seconds anywhere.
TINY_MODELS = {
    "tiny_resnet": _TINY_RESNET,
    "tiny_nchw": _TINY_RESNET._replace(layout="NCHW"),
    "tiny_bert": Bert(batch=4, length=8, layers=2, width=32, heads=2, vocabulary=100, positions=16, rate=1e-3),
}
MODELS = {**FULL_MODELS, **TINY_MODELS}
