"""Seeded random graphs with views, broadcasts, branches, loops, gradients and writes.

Their numbers are small and whole, so sums are exact in any order.
"""

import random

import numpy as np

import gpugraph as tf

SIZES = [1, 1, 2, 2, 3, 3, 4, 5, 7, 16, 17, 33, 40, 65, 130, 257]
BATCH = None  # the one size that changes between steps
STEPS = 6


def shape_of(x):
    return x.shape.as_list()


def size_of(shape):
    return int(np.prod([20 if size is BATCH else size for size in shape]))


class RandomGraph:
    """Adds itself to the default graph."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.RandomState(seed)
        self.pick = self.random.choice
        self.dtype = self.pick([np.float32] * 4 + [np.float64, np.int32, np.int64])
        is_float = np.dtype(self.dtype).kind == "f"
        self.has_nan = is_float and self.chance(0.15)
        self.has_refs = self.chance(0.3)
        self.sizes = SIZES[: self.pick([8, 12, 16])] + [0] * self.chance(0.1)
        self.max_size = self.pick([2000, 2000, 200_000])
        self.flag, self.turns, self.axis = (tf.placeholder(dtype, []) for dtype in (tf.bool, tf.int32, tf.int32))
        self.feeds, self.variables, self.depth = [], [], 0

        self.pool = [self.leaf(self.shape()) for _ in range(2)]
        for _ in range(self.random.randint(4, 25)):
            self.pool.append(self.grown(self.pick(self.pool[-3:] if self.chance(0.7) else self.pool)))
        self.fetches = [self.pool[-1], *self.random.sample(self.pool, 2)]
        if is_float and not self.has_nan and self.chance(0.5):
            loss = tf.reduce_sum(self.pool[-1] * self.leaf(shape_of(self.pool[-1])))
            self.fetches += [tf.convert_to_tensor(each) for each in tf.gradients(loss, self.feeds) if each is not None]
        for _ in range(self.random.randint(0, 4) if self.variables else 0):
            with tf.control_dependencies(self.fetches + [read for _, read in self.variables]):
                self.fetches.append(self.updated(*self.pick(self.variables)))

    def feed_dicts(self, batches=None):
        """One for each step, with changing batch sizes, predicates, trip counts, axes and memory layouts."""
        usual, rare = self.pick([1, 2, 5, 20, 37]), self.pick([1, 3, 64] + [0] * (0 in self.sizes))
        for batch in batches or [rare if step % 3 == 2 else usual for step in range(STEPS)]:
            feeds = {self.flag: self.chance(0.5), self.turns: self.pick(range(4)), self.axis: self.pick(range(3))}
            for x in self.feeds:
                array = self.values([batch if size is BATCH else size for size in shape_of(x)])
                feeds[x] = self.pick([array, array, array.T.copy().T, array[::-1] if array.ndim else array])
            yield feeds

    def chance(self, probability):
        return self.random.random() < probability

    def shape(self):
        shape = [self.pick(self.sizes) for _ in range(self.pick([1, 2, 2, 2, 3, 3, 4]))]
        shape[0] = self.pick([shape[0], shape[-1], BATCH])
        return shape if size_of(shape) <= self.max_size else self.shape()

    def values(self, shape):
        array = np.array(self.numbers.randint(-3, 4, shape), self.dtype)
        if self.has_nan and array.size:
            array.flat[self.numbers.randint(array.size)] = self.numbers.choice([np.nan, np.inf, -np.inf, 1])
        return array

    def leaf(self, shape):
        kind = "constant" if self.depth else self.pick(["feed", "variable", "variable", "constant"])
        if kind == "constant" and (self.depth or BATCH not in shape):
            return tf.constant(self.values([1 if size is BATCH else size for size in shape]))
        if kind == "variable" and BATCH not in shape:
            variable = tf.Variable(self.values(shape), use_resource=not self.has_refs)
            self.variables.append((variable, variable.value()))
            return self.variables[-1][1]
        with tf.control_dependencies(None):  # a feed would cut them
            self.feeds.append(tf.placeholder(self.dtype, shape))
        return self.feeds[-1]

    def operand(self, shape, broadcast=False):
        """An earlier tensor of a shape if there is one, often through a view."""
        if broadcast and self.chance(0.4):
            shape = [size if self.chance(0.5) else 1 for size in shape][self.random.randint(0, len(shape)) :]
        found = [x for x in self.pool if shape_of(x) == shape]
        found += [tf.transpose(x) for x in self.pool if shape_of(x) == shape[::-1] and len(shape) > 1]
        x = self.pick(found) if found and self.chance(0.8) else self.leaf(shape)
        return tf.reverse(x, [self.random.randrange(len(shape))]) if shape and self.chance(0.2) else x

    def small(self, x):
        if self.has_nan:
            return x
        return tf.clip_by_value(x, -9, 9) if self.chance(0.5) else x % 7 - 3

    def alike(self, x):
        """A new tensor of the shape of `x`."""
        makers = [self.arithmetic] * 4 + [self.unary, self.selected, self.wrapped, self.centered, self.nested]
        result = self.pick([*makers, self.mixed])(x, shape_of(x))
        result = -x if result is None else result
        result.set_shape(x.shape)
        return result

    def arithmetic(self, x, shape):
        op = self.pick([tf.add, tf.subtract, tf.multiply, tf.maximum, tf.minimum, tf.squared_difference])
        return self.small(op(*self.random.sample([x, self.operand(shape, True)], 2)))

    def unary(self, x, shape):
        return self.pick([tf.negative, tf.abs, tf.sign, tf.nn.relu, tf.identity])(x)

    def selected(self, x, shape):
        condition = self.pick([tf.less, tf.equal])(x, self.operand(shape, True))
        return tf.where_v2(condition, x, self.operand(shape, True))

    def wrapped(self, x, shape):
        """Integer division, of numbers that may have overflowed."""
        if not self.has_nan:
            wide = tf.cast(x, tf.int32) * self.pick([1, 1_000_000_007])
            divisor = tf.abs(tf.cast(self.operand(shape, True), tf.int32)) * self.pick([4, -4]) + 3
            op = self.pick([tf.floordiv, tf.floormod, tf.truncatediv, tf.truncatemod, tf.bitwise.bitwise_xor])
            return tf.cast(op(wide, divisor) % 5, self.dtype)

    def centered(self, x, shape):
        if shape:
            axis = self.pick([self.axis % len(shape), self.random.randrange(len(shape))])
            return self.small(x - tf.reduce_sum(x, axis, keepdims=True))

    def nested(self, x, shape):
        def body(turn, first, second):
            return turn + 1, self.small(self.alike(second) + tf.cast(turn, self.dtype)), first

        if self.depth == 2:
            return None
        self.depth += 1
        if self.chance(0.5):
            predicate = self.flag if self.chance(0.6) else tf.reduce_sum(x) > 0
            result = tf.cond(predicate, lambda: self.alike(x), lambda: self.alike(self.alike(x)))
        else:
            result = self.pick(tf.while_loop(lambda turn, *_: turn < self.turns, body, (0, x, -x))[1:])
        self.depth -= 1
        return result

    def mixed(self, x, shape):
        if shape and shape[-1] is not BATCH and shape[-1] <= SIZES[-1]:
            return self.product(x, shape, shape[-1])

    def product(self, x, shape, columns):
        if len(shape) < 2 or self.dtype == np.int64:
            return None
        stack, is_flipped = shape[:-2] * (self.chance(0.5) and BATCH not in shape), self.chance(0.5)
        matrix = [columns, shape[-1]] if is_flipped else [shape[-1], columns]
        return self.small(tf.matmul(x, self.operand(stack + matrix), transpose_b=is_flipped))

    def grown(self, x):
        """A new tensor, of any shape. A maker that does not suit `x` gives None."""
        shape = shape_of(x)
        makers = [self.transposed, self.sliced, self.reshaped, self.reduced, self.reduced, self.gathered]
        makers += [self.projected, self.scanned, self.windowed, self.windowed, self.expanded]
        if 3 * size_of(shape) <= self.max_size:
            makers += [self.tiled, self.padded, self.joined, self.repeated]
        fixed = [axis for axis, size in enumerate(shape) if size is not BATCH]
        result = self.pick(makers)(x, shape, self.pick(fixed)) if fixed and self.chance(0.7) else None
        return self.alike(x) if result is None else result

    def transposed(self, x, shape, axis):
        return tf.transpose(x, self.random.sample(range(len(shape)), len(shape)))

    def sliced(self, x, shape, axis):
        if size := shape[axis]:
            cut = slice(self.pick([None, self.random.randrange(size)]), None, self.pick([1, 2, 3, -1, -2]))
            return x[(slice(None),) * axis + (self.pick([cut, cut, self.random.randrange(-size, size)]),)]

    def reshaped(self, x, shape, axis):
        if BATCH not in shape:
            matrix = [shape[axis], size_of(shape[:axis] + shape[axis + 1 :])]
            return tf.reshape(x, self.pick([self.random.sample(shape, len(shape)), [size_of(shape)], matrix]))

    def expanded(self, x, shape, axis):
        return tf.expand_dims(x, self.random.randint(0, len(shape))) if len(shape) < 4 else None

    def reduced(self, x, shape, axis):
        op = self.pick([tf.reduce_sum] * 4 + [tf.reduce_max, tf.reduce_min])
        y = op(x, self.random.sample(range(len(shape)), self.random.randint(1, len(shape))), self.chance(0.5))
        y = y if op is tf.reduce_sum else tf.stop_gradient(y)  # ties would make fractions
        return y if self.has_nan else tf.clip_by_value(y, -9, 9)

    def gathered(self, x, shape, axis):
        if size := shape[axis]:
            picks = self.numbers.randint(size, size=self.random.randint(1, size)).astype(np.int32)
            return tf.gather(x, (picks + self.turns) % size, axis=axis)

    def projected(self, x, shape, axis):
        if shape[-1] is not BATCH and max(shape[-1], size_of(shape[:-1])) <= 2000:
            return self.product(x, shape, self.pick(self.sizes))

    def scanned(self, x, shape, axis):
        if shape[axis] and not self.has_nan:
            return self.small(self.pick([tf.cumsum(x, axis, reverse=True), tf.roll(x, self.turns, axis)]))

    def windowed(self, x, shape, axis):
        if len(shape) not in (3, 4) or self.dtype != np.float32 or 0 in shape or BATCH in shape[1:]:
            return None
        x = x if len(shape) == 4 else x[..., None]
        _, height, width, depth = shape_of(x)
        window = [self.random.randint(1, min(height, 4)), self.random.randint(1, min(width, 5))]
        strides, padding = [1, *[self.random.randint(1, 3)] * 2, 1], self.pick(["SAME", "VALID"])
        if depth > 70 or self.chance(0.25):
            return tf.nn.max_pool(x, [1, *window, 1], strides, padding)
        op = self.pick([tf.nn.conv2d, tf.nn.conv2d, tf.nn.depthwise_conv2d])
        filters = self.pick([1, 3, 17] if op is tf.nn.conv2d else [1, 2])
        return self.small(op(x, self.operand([*window, depth, filters]), strides, padding))

    def tiled(self, x, shape, axis):
        return tf.tile(x, [self.random.randint(1, 3) if each == axis else 1 for each in range(len(shape))])

    def padded(self, x, shape, axis):
        widths = [[self.pick([0, 1]) if size and size > 1 else 0 for _ in range(2)] for size in shape]
        return tf.pad(x, widths, self.pick(["CONSTANT", "REFLECT", "SYMMETRIC"])) if 0 not in shape else None

    def joined(self, x, shape, axis):
        parts = [x, self.operand(shape), x][: self.random.randint(2, 3)]
        return tf.concat(parts, axis) if self.chance(0.7) or len(shape) > 3 else tf.stack(parts, axis)

    def repeated(self, x, shape, axis):
        if BATCH not in shape and len(shape) < 4:
            return tf.broadcast_to(x, [self.random.randint(1, 3), *shape])

    def updated(self, variable, old):
        """A read after a write whose value may be a view of the variable itself."""
        shape = shape_of(variable)
        now = variable.read_value() if self.chance(0.5) else old
        views = [now, self.operand(shape), self.alike(now)]
        views += [tf.transpose(now)] * 3 * (shape == shape[::-1]) + ([now[::-1]] * 2 if shape else [])
        value, has_rows = self.pick(views), bool(shape) and all(shape)
        with tf.control_dependencies([value]):
            if has_rows and self.chance(0.2):
                rows = tf.constant(self.random.sample(range(shape[0]), shape[0]))
                write = self.pick([tf.scatter_update, tf.scatter_add])(variable, rows, value)
            elif has_rows and self.chance(0.2):
                write = variable[1:].assign(value[:-1])
            else:
                write = self.pick([tf.assign, tf.assign, tf.assign_add, tf.assign_sub])(variable, value)
        with tf.control_dependencies([write]):
            return -variable.read_value()
