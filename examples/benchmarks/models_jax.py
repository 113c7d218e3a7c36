"""The steps of models.py for JAX: one jitted function each, with its state donated."""

import jax
import numpy as np
from jax import lax
from jax import numpy as jnp
from models import DROPOUT_RATE, ResNet, is_decayed, starting_value
from peers import set_up_jax


class Network:
    """One forward pass. `weight(name, *shape)` supplies the weights, and `moments` collects batch norm's statistics."""

    def __init__(self, model, weight, key, dropout_rate):
        self.model, self.weight, self.key, self.dropout_rate = model, weight, key, dropout_rate
        self.moments = {}

    def loss(self, *inputs):
        *inputs, labels = inputs
        logits = (self._resnet if isinstance(self.model, ResNet) else self._bert)(*inputs)
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()

    def _dense(self, x, name, width):
        return x @ self.weight(f"{name}/kernel", x.shape[-1], width) + self.weight(f"{name}/bias", width)

    def _dropout(self, x):
        self.key, key = jax.random.split(self.key)
        return jnp.where(jax.random.uniform(key, x.shape) >= self.dropout_rate, x / (1 - self.dropout_rate), 0)

    def _normalize(self, x, name, axes, channel_axis):
        """The result, and the mean and variance."""
        others = [axis for axis in range(x.ndim) if axis != channel_axis]
        gamma, beta = (
            jnp.expand_dims(self.weight(f"{name}/{part}", x.shape[channel_axis]), others) for part in ("gamma", "beta")
        )
        mean, variance = x.mean(axes, keepdims=True), x.var(axes, keepdims=True)
        return (x - mean) * (gamma * lax.rsqrt(variance + self.model.epsilon)) + beta, (mean, variance)

    def _resnet(self, images):
        model, layout = self.model, self.model.layout
        channel_axis, spatial_axes = layout.index("C"), (layout.index("H"), layout.index("W"))

        def spatially(value, elsewhere):
            return tuple(value if axis in spatial_axes else elsewhere for axis in range(4))

        def convolve(x, name, filters, window, stride=1):
            kernel = self.weight(f"{name}/kernel", window, window, x.shape[channel_axis], filters)
            padding, layouts = [(window // 2,) * 2] * 2, (layout, "HWIO", layout)
            x = lax.conv_general_dilated(x, kernel, (stride, stride), padding, dimension_numbers=layouts)
            x, self.moments[name] = self._normalize(x, f"{name}_norm", (0, *spatial_axes), channel_axis)
            return x

        x = images.transpose(["NHWC".index(axis) for axis in layout])
        x = jax.nn.relu(convolve(x, "stem", model.width, 7, 2))
        x = lax.reduce_window(x, -np.inf, lax.max, spatially(3, 1), spatially(2, 1), "SAME")
        for name, width, stride, projects in model.bottlenecks():
            shortcut = convolve(x, f"{name}/shortcut", 4 * width, 1, stride) if projects else x
            x = jax.nn.relu(convolve(x, f"{name}/reduce", width, 1))
            x = jax.nn.relu(convolve(x, f"{name}/spatial", width, 3, stride))
            x = jax.nn.relu(shortcut + convolve(x, f"{name}/expand", 4 * width, 1))
        return self._dense(x.mean(spatial_axes), "logits", model.classes)

    def _bert(self, tokens, segments, mask):
        model, dense, dropout = self.model, self._dense, self._dropout

        def table(name, count):
            return self.weight(f"{name}/embeddings", count, model.width)

        def layer_norm(x, name):
            return self._normalize(x, name, 2, 2)[0]

        def attention(x, name):
            parts = (dense(x, f"{name}/{part}", model.width) for part in ("query", "key", "value"))
            query, key, value = (each.reshape(*x.shape[:2], model.heads, -1) for each in parts)
            scores = jnp.einsum("bqhd,bkhd->bhqk", query, key) * query.shape[-1] ** -0.5 + score_offsets
            mixed = jnp.einsum("bhqk,bkhd->bqhd", dropout(jax.nn.softmax(scores)), value)
            return dense(mixed.reshape(x.shape), f"{name}/mix", model.width)

        score_offsets = model.masked_score * (1.0 - mask)[:, None, None, :]
        x = table("words", model.vocabulary)[tokens] + jax.nn.one_hot(segments, 2) @ table("segments", 2)
        x = dropout(layer_norm(x + table("positions", model.positions)[: model.length], "input_norm"))
        for name in (f"layer{number}" for number in range(model.layers)):
            x = layer_norm(x + dropout(attention(x, name)), f"{name}/attention_norm")
            hidden = jax.nn.gelu(dense(x, f"{name}/up", 4 * model.width))
            x = layer_norm(x + dropout(dense(hidden, f"{name}/down", model.width)), f"{name}/output_norm")
        return dense(dropout(jnp.tanh(dense(x[:, 0], "pooler", model.width))), "logits", model.classes)


class JaxTrainer:
    """A model's step under jax.jit."""

    def __init__(self, model, on_gpu, tf32):
        set_up_jax(jax, on_gpu, tf32)
        self.model, self.inputs, self.starts = model, model.inputs(np.random.RandomState(0)), {}
        self.moment_shapes = jax.eval_shape(self._find_weights, *self.inputs)
        self.launch, self.evaluate = jax.jit(self._advance, donate_argnums=0), jax.jit(self._loss)
        self._start(DROPOUT_RATE)

    def _find_weights(self, *inputs):
        def weight(name, *shape):
            self.starts[name] = starting_value(name, shape)
            return jnp.zeros(shape)

        network = Network(self.model, weight, jax.random.key(0), 0.0)
        network.loss(*inputs)
        return network.moments

    def _start(self, dropout_rate):
        def zeros(tree):
            return jax.tree.map(lambda each: jnp.array(np.zeros(each.shape, "float32")), tree)

        slots = [zeros(self.starts) for _ in range(1 if isinstance(self.model, ResNet) else 2)]
        self.state = jax.tree.map(jnp.array, self.starts), slots, zeros(self.moment_shapes), jnp.int32(0)
        self.dropout_rate = np.float32(dropout_rate)

    def _loss(self, weights, count, dropout_rate, *inputs):
        key = jax.random.fold_in(jax.random.key(0), count)
        network = Network(self.model, lambda name, *_: weights[name], key, dropout_rate)
        return network.loss(*inputs), network.moments

    def _advance(self, state, dropout_rate, *inputs):
        weights, slots, averages, count = state
        gradients, moments = jax.grad(self._loss, has_aux=True)(weights, count, dropout_rate, *inputs)
        if isinstance(self.model, ResNet):
            decay = self.model.average_decay
            averages = jax.tree.map(lambda average, new: decay * average + (1 - decay) * new, averages, moments)
            return *self._momentum(weights, gradients, *slots), averages, count + 1
        return *self._adamw(weights, gradients, *slots, count + 1), averages, count + 1

    def _momentum(self, weights, gradients, velocities):
        model = self.model
        for name, gradient in gradients.items():
            if is_decayed(name):
                gradient += model.l2_scale * weights[name]
            velocities[name] = model.momentum * velocities[name] + gradient
            weights[name] -= model.rate * velocities[name]
        return weights, [velocities]

    def _adamw(self, weights, gradients, means, squares, count):
        model = self.model
        norm = jnp.sqrt(sum((each**2).sum() for each in gradients.values()))
        scale = model.clip_norm / jnp.maximum(norm, model.clip_norm)
        for name, gradient in gradients.items():
            means[name] = model.beta1 * means[name] + (1 - model.beta1) * (scale * gradient)
            squares[name] = model.beta2 * squares[name] + (1 - model.beta2) * (scale * gradient) ** 2
            mean, square = means[name] / (1 - model.beta1**count), squares[name] / (1 - model.beta2**count)
            change = mean / (jnp.sqrt(square) + model.adam_epsilon)
            if is_decayed(name):
                change += model.weight_decay * weights[name]
            weights[name] -= model.rate * change
        return weights, [means, squares]

    def step(self):
        self.state = self.launch(self.state, self.dropout_rate, *self.inputs)
        self.state[-1].block_until_ready()

    def reset(self):
        self._start(dropout_rate=0.0)

    def loss(self):
        return float(self.evaluate(self.state[0], self.state[-1], self.dropout_rate, *self.inputs)[0])
