"""The steps of workloads.py for PyTorch and JAX. Each model is written once, against a few functions of both."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from workloads import normal, one_hot


class Model(NamedTuple):
    weights: list
    loss: Callable  # (functions, weights, *feeds) -> scalar
    optimizer: str
    rate: float
    feeds: tuple


def dense(rng, rows, cols):
    return [normal(rng, rows, cols, scale=rows**-0.5), np.zeros(cols, "float32")]


def regression(rng, rows):
    def loss(f, w, x, y):
        return ((x @ w[0] - y) ** 2).mean()

    return Model([normal(rng, 9, 1)], loss, "momentum", 0.01, (normal(rng, rows, 9), normal(rng, rows, 1)))


def mnist_mlp(rng):
    def loss(f, w, x, y):
        return f.xent(f.relu(x @ w[0] + w[1]) @ w[2] + w[3], y) + 0.5e-4 * ((w[0] ** 2).sum() + (w[2] ** 2).sum())

    weights = dense(rng, 784, 500) + dense(rng, 500, 10)
    return Model(weights, loss, "decay and average", 0.1, (normal(rng, 100, 784), one_hot(rng, 100)))


def wide_adam(rng):
    def loss(f, w, x, y):
        return f.xent(f.relu(f.relu(x @ w[0] + w[1]) @ w[2] + w[3]) @ w[4] + w[5], y)

    weights = dense(rng, 784, 2048) + dense(rng, 2048, 2048) + dense(rng, 2048, 10)
    return Model(weights, loss, "adam", 1e-4, (normal(rng, 256, 784), one_hot(rng, 256)))


def elementwise(rng):
    def loss(f, w):
        return ((f.tanh(w[0]) * f.sigmoid(2 * w[0]) - 0.5) ** 2 + 0.1 * abs(w[0])).mean()

    return Model([normal(rng, 4_000_000)], loss, "descent", 1000.0, ())


def lenet(rng):
    def loss(f, w, x, y):
        hidden = f.convolve_and_pool(f.convolve_and_pool(x, w[0], w[1]), w[2], w[3]).reshape(-1, 3136)
        return f.xent(f.relu(hidden @ w[4] + w[5]) @ w[6] + w[7], y)

    weights = []
    for cin, cout in ((1, 32), (32, 64)):
        weights += [normal(rng, 5, 5, cin, cout, scale=(25 * cin) ** -0.5), np.zeros(cout, "float32")]
    weights += dense(rng, 3136, 512) + dense(rng, 512, 10)
    return Model(weights, loss, "descent", 0.01, (normal(rng, 100, 28, 28, 1), one_hot(rng, 100)))


def lstm(rng):
    def loss(f, w, x, y):
        h = c = f.zeros((32, 128))
        for row in range(28):
            i, j, forget, o = f.split(f.join([x[:, row], h], 1) @ w[0] + w[1], 4, 1)
            c = c * f.sigmoid(forget + 1) + f.sigmoid(i) * f.tanh(j)
            h = f.tanh(c) * f.sigmoid(o)
        return f.xent(h @ w[2] + w[3], y)

    weights = [normal(rng, 156, 512, scale=0.08), np.zeros(512, "float32"), *dense(rng, 128, 10)]
    return Model(weights, loss, "adam", 1e-3, (normal(rng, 32, 28, 28), one_hot(rng, 32)))


MODELS = {"minibatch": lambda rng: regression(rng, 100), "fullbatch": lambda rng: regression(rng, 20640)}
MODELS.update({model.__name__: model for model in (mnist_mlp, wide_adam, elementwise, lenet, lstm)})


def set_torch_precision(torch, tf32):
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = tf32
    torch.backends.cudnn.benchmark = True


def set_up_jax(jax, on_gpu, tf32):
    jax.config.update("jax_platforms", "cuda" if on_gpu else "cpu")
    jax.config.update("jax_default_matmul_precision", "tensorfloat32" if tf32 else "highest")


def capture(torch, advance, optimizer):
    """A function that launches a PyTorch training step as one CUDA graph. Three steps are taken to warm up."""
    cuda = torch.cuda
    side, graph = cuda.Stream(), cuda.CUDAGraph()
    side.wait_stream(cuda.current_stream())
    with cuda.stream(side):
        for _ in range(3):
            advance()
    cuda.current_stream().wait_stream(side)
    optimizer.zero_grad()
    with cuda.graph(graph):
        advance()
    return graph.replay


class Torch:
    """A model under PyTorch, with its own optimizers; with `graphed`, the step is one CUDA graph."""

    def __init__(self, model, on_gpu, tf32, graphed):
        import torch

        self.torch, self.model, self.device = torch, model, "cuda" if on_gpu else "cpu"
        set_torch_precision(torch, tf32)
        self.relu, self.tanh, self.sigmoid = torch.relu, torch.tanh, torch.sigmoid
        self.join, self.split = torch.cat, torch.chunk
        self.weights = [torch.tensor(each, device=self.device, requires_grad=True) for each in model.weights]
        self.averages = [each.detach().clone() for each in self.weights]
        self.feeds = [torch.tensor(each, device=self.device) for each in model.feeds]
        self.count = self.zeros(())
        if model.optimizer == "adam":
            self.optimizer = torch.optim.Adam(self.weights, model.rate, fused=True, capturable=graphed)
        else:
            self.optimizer = torch.optim.SGD(self.weights, model.rate, 0.9 if model.optimizer == "momentum" else 0)
        self.launch = capture(torch, self._advance, self.optimizer) if graphed else self._advance

    def zeros(self, shape):
        return self.torch.zeros(shape, device=self.device)

    def xent(self, logits, labels):
        return self.torch.nn.functional.cross_entropy(logits, labels.argmax(1))

    def convolve_and_pool(self, x, filters, biases):
        functional = self.torch.nn.functional
        maps = functional.conv2d(x.permute(0, 3, 1, 2), filters.permute(3, 2, 0, 1), biases, padding=2)
        return functional.max_pool2d(maps.relu(), 2).permute(0, 2, 3, 1)

    def _advance(self):
        torch = self.torch
        self.optimizer.zero_grad()
        self.model.loss(self, self.weights, *self.feeds).backward()
        if self.model.optimizer != "decay and average":
            self.optimizer.step()
            return
        with torch.no_grad():
            rate = self.model.rate * torch.exp(self.count * (math.log(0.99) / 550))
            share = 1 - ((1 + self.count) / (10 + self.count)).clamp(max=0.99)
            for weight, average in zip(self.weights, self.averages, strict=True):
                weight.addcmul_(weight.grad, rate, value=-1)
                average.lerp_(weight, share)
            self.count += 1

    def step(self):
        for target, array in zip(self.feeds, self.model.feeds, strict=True):
            target.copy_(self.torch.from_numpy(array), non_blocking=True)
        self.launch()
        if self.device == "cuda":
            self.torch.cuda.synchronize()

    def reset(self):
        with self.torch.no_grad():
            for weight, array in zip(self.weights, self.model.weights, strict=True):
                weight.copy_(self.torch.from_numpy(array))
            for state in (self.count, *(each for slots in self.optimizer.state.values() for each in slots.values())):
                if state is not None:
                    state.zero_()

    def loss(self):
        return self.model.loss(self, self.weights, *self.feeds).item()


class Jax:
    """A model under jax.jit, with its state donated to each step."""

    def __init__(self, model, on_gpu, tf32):
        import jax

        set_up_jax(jax, on_gpu, tf32)
        self.jax, self.model = jax, model
        self.relu, self.tanh, self.sigmoid = jax.nn.relu, jax.numpy.tanh, jax.nn.sigmoid
        self.join, self.split, self.zeros = jax.numpy.concatenate, jax.numpy.split, jax.numpy.zeros
        self.launch = jax.jit(self._advance, donate_argnums=0)
        self.reset()

    def xent(self, logits, labels):
        return -(self.jax.nn.log_softmax(logits) * labels).sum(1).mean()

    def convolve_and_pool(self, x, filters, biases):
        lax = self.jax.lax
        maps = lax.conv_general_dilated(x, filters, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")) + biases
        return lax.reduce_window(self.relu(maps), -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "SAME")

    def _update(self, weight, slots, gradient, count):
        rate = self.model.rate
        if self.model.optimizer == "momentum":
            velocity = 0.9 * slots[0] + gradient
            return weight - rate * velocity, [velocity]
        if self.model.optimizer == "adam":
            mean, square = 0.9 * slots[0] + 0.1 * gradient, 0.999 * slots[1] + 0.001 * gradient**2
            rate = rate * (1 - 0.999 ** (count + 1)) ** 0.5 / (1 - 0.9 ** (count + 1))
            return weight - rate * mean / (self.jax.numpy.sqrt(square) + 1e-8), [mean, square]
        if self.model.optimizer == "decay and average":
            weight = weight - rate * 0.99 ** (count / 550) * gradient
            share = 1 - self.jax.numpy.minimum(0.99, (1 + count) / (10 + count))
            return weight, [slots[0] + share * (weight - slots[0])]
        return weight - rate * gradient, []

    def _advance(self, state, *feeds):
        weights, slots, count = state
        gradients = self.jax.grad(lambda weights: self.model.loss(self, weights, *feeds))(weights)
        weights, slots = zip(
            *(self._update(*each, count) for each in zip(weights, slots, gradients, strict=True)), strict=True
        )
        return list(weights), list(slots), count + 1

    def step(self):
        self.state = self.launch(self.state, *self.model.feeds)
        self.state[2].block_until_ready()

    def reset(self):
        jnp, slots = self.jax.numpy, {"descent": 0, "adam": 2}.get(self.model.optimizer, 1)
        weights = [jnp.array(each) for each in self.model.weights]
        self.state = weights, [[jnp.zeros_like(each) for _ in range(slots)] for each in weights], jnp.float32(0)

    def loss(self):
        return float(self.model.loss(self, self.state[0], *self.model.feeds))
