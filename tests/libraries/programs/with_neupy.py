"""A classifier fitted by Adam."""

import toy
from neupy import algorithms, layers

optimizer = algorithms.Adam([layers.Input(4), layers.Relu(8), layers.Softmax(3)], loss="categorical_crossentropy")
optimizer.train(toy.ROWS, toy.ONE_HOT, epochs=5)
toy.report(optimizer.errors.train)
