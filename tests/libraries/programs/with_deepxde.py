"""Poisson's equation with Adam, then L-BFGS."""

import deepxde as dde
import numpy as np
import tensorflow as tf
import toy


def equation(x, y):
    return -tf.gradients(tf.gradients(y, x)[0], x)[0] - np.pi**2 * tf.sin(np.pi * x)


def solution(x):
    return np.sin(np.pi * x)


line = dde.geometry.Interval(-1, 1)
ends = dde.DirichletBC(line, solution, lambda x, on_boundary: on_boundary)
data = dde.data.PDE(line, equation, ends, 16, 2, solution=solution, num_test=20)
model = dde.Model(data, dde.maps.FNN([1, 10, 10, 1], "tanh", "Glorot uniform"))
model.compile("adam", lr=0.01, metrics=["l2 relative error"])
history, _ = model.train(epochs=20, display_every=5)
losses = np.sum(history.loss_train, axis=1)
model.compile("L-BFGS-B", metrics=["l2 relative error"])
_, state = model.train()
toy.report(losses, state.metrics_test[0] < 0.01)
