"""Random loops over vectors of float64, with branches, containers, variables, random ops and at most one fault."""

import itertools
import random

import numpy as np

import gpugraph as tf

ROWS = 24
FAULTS = ("gather", "slice", "assert", "read twice", "write twice")


class RandomLoop:
    """One loop in the default graph. Its `fetches` include gradients where it has any.

    With `widths`, the vectors' width changes from run to run.
    """

    def __init__(self, seed, widths=()):
        self.random = choices = random.Random(seed)
        self.width = width = None if widths else choices.choice([0, 1, 3, 3, 3, 17])
        self.widths = widths or [width] * 4
        self.fault = choices.choice(FAULTS) if choices.random() < 0.2 else None
        self.has_gradients = choices.random() < 0.5
        self.is_random = choices.random() < 0.3
        self.rows = tf.placeholder(tf.float64, [None, choices.choice([width, None])])
        self.weights = tf.placeholder(tf.float64, [width, width])
        self.trips = tf.placeholder(tf.int32, [])
        self.flag = tf.placeholder(tf.bool, [])
        self.length = tf.shape(self.weights)[0] if widths else width
        self.variable = tf.Variable(np.linspace(0, 1, 1 if widths else width), use_resource=True)
        self.fetches = self._outer_loop()
        if self.has_gradients:
            loss = sum(tf.reduce_sum(tf.sin(each)) for each in self.fetches)
            self.fetches += filter(lambda each: each is not None, tf.gradients(loss, [self.rows, self.weights]))
        self.fetches = [tf.convert_to_tensor(each) for each in self.fetches]

    def feed_dicts(self):
        numbers = np.random.RandomState(self.random.randrange(2**32))
        settings = [(ROWS - 1, True), (5, False), (ROWS - 4, True), (0, True)]
        if self.width is None:  # a loop is traced anew for each value of the flag
            settings = [(ROWS - 1, True), (5, True), (ROWS - 4, True)]
        for width, (trips, flag) in zip(self.widths, itertools.cycle(settings), strict=False):
            arrays = numbers.randn(ROWS, width), 0.3 * numbers.randn(width, width)
            yield {self.rows: arrays[0], self.weights: arrays[1], self.trips: trips, self.flag: flag}

    def _outer_loop(self):
        choices = self.random
        writes_variable = not self.has_gradients and choices.random() < 0.4
        stores = self.fault == "write twice" or choices.random() < (0.2 if writes_variable else 0.7)
        grows = choices.random() < 0.5 or self.width is None
        sources = [self._unstacked(clears=self.fault == "read twice" or choices.random() < 0.5) for _ in range(2)]

        def body(i, vectors, stored):
            pool = [*vectors, *self._loads(i, sources)]
            for _ in range(choices.randint(1, 5)):
                pool.append(self._vector(i, pool, depth=0))
            if self.fault:
                pool.append(self._faulty(i, pool[-1]))
            if writes_variable:
                with tf.control_dependencies(pool):
                    update = self.variable.assign_add(0.1 * tf.sin(pool[-1][:1] if self.width is None else pool[-1]))
                with tf.control_dependencies([update]):
                    pool.append(pool[-1] + self.variable.read_value())
            if stores:
                stored = self._store(i + 1 if self.width is None else i, stored, choices.choice(pool))
            # The others may be swapped, repeated, passed on or loaded.
            following = [pool[-1], *(choices.choice(pool) for _ in vectors[1:])]
            return i + 1, [self._vector_shaped(each) for each in following], stored

        def goes_on(i, vectors, _):
            is_short = i < self.trips
            return is_short & (tf.reduce_sum(vectors[0]) < 2.5) if choices.random() < 0.4 else is_short

        start = [self._vector_shaped(self.rows[at]) for at in range(choices.randint(1, 3))]
        array = tf.TensorArray(tf.float64, 0 if grows else ROWS, dynamic_size=grows, element_shape=[self.width])
        if self.width is None:  # an empty one could not be stacked
            array = array.write(0, start[0])
        _, vectors, stored = tf.while_loop(goes_on, body, [0, start, array], parallel_iterations=1)
        return [*vectors, stored.stack()]

    def _vector_shaped(self, x):
        x.set_shape([self.width])
        return x

    def _unstacked(self, clears):
        return tf.TensorArray(tf.float64, ROWS, clear_after_read=clears).unstack(self.rows), clears

    def _loads(self, i, sources):
        for array, clears in sources[: self.random.randint(self.fault == "read twice", 2)]:
            once = [lambda: i, lambda: ROWS - 1 - i, lambda: i + 1]
            twice = [lambda: tf.minimum(i, 7), lambda: i // 2]
            index = self.random.choice(twice if self.fault == "read twice" else once if clears else once + twice)()
            if self.random.random() < 0.3:
                yield tf.cond(i % 3 > 0, lambda array=array, index=index: array.read(index), lambda: self.rows[0])
            else:
                yield array.read(index)

    def _store(self, i, array, vector):
        if self.fault == "write twice":
            return array.write(i % 9, vector)
        if self.random.random() < 0.3:
            return tf.cond(
                self._predicate(i, [vector]), lambda: array.write(i, vector), lambda: array.write(i, -vector)
            )
        return array.write(i, vector)

    def _faulty(self, i, vector):
        if self.fault == "gather":
            return vector + tf.gather(self.rows, 2 * i)
        if self.fault == "slice":
            return vector + self.rows[-2 * i]
        with tf.control_dependencies([tf.Assert(i < 11, [i])] if self.fault == "assert" else []):
            return tf.identity(vector)

    def _predicate(self, i, pool):
        options = [lambda: tf.reduce_sum(self.random.choice(pool)) > 0.1, lambda: i % 3 < 1, lambda: self.flag]
        return self.random.choice(options)()

    def _vector(self, i, pool, depth):
        a, b = self.random.choice(pool), self.random.choice(pool)

        def inner():
            return self._vector_shaped(tf.identity(self._vector(i, pool, depth + 1)))

        def nested():
            def body(j, x):
                return j + 1, self._vector_shaped(0.5 * self._vector(j, [x, b], depth + 1))

            return tf.while_loop(lambda j, _: j < i % 7, body, [0, self._vector_shaped(tf.identity(a))])[1]

        options = [
            lambda: tf.tanh(a + b),
            lambda: tf.sin(a * b),
            lambda: 0.5 * a - 0.4 * b,
            lambda: tf.tanh(tf.matmul(tf.reshape(a, [1, self.length]), self.weights))[0],
            lambda: 0.5 * a + self.rows[-1 - i],
            # A larger gain would make this chaotic.
            lambda: 0.5 * a + tf.sin(tf.reduce_sum(b) / tf.cast(self.length + 1, tf.float64)),
            lambda: a * tf.cumprod(tf.cos(self.rows[1])),  # an invariant that cannot be traced
            lambda: tf.reverse(a, [0]),
            lambda: tf.sin(a + self.variable.read_value()),
            # The gather would fail where its branch is not taken.
            lambda: tf.cond(i < 8, lambda: a * tf.sin(tf.gather(self.rows, 3 * i)), lambda: b),
        ]
        if self.is_random:
            options += [lambda: a * tf.random_uniform([self.length], dtype=tf.float64, seed=1)] * 2
        if depth < 2:
            options += [lambda: tf.cond(self._predicate(i, pool), inner, inner)] * 3 + [nested]
        return self.random.choice(options)()
