"""Rules that enlarge the inputs of a row of the op table. This file also runs on TensorFlow 1.15's Python 3.7.

A rule takes the row's small inputs and a factor, and says how many times to repeat each axis of each input.
"""

import numpy as np

from tests.op_table.trial import drawn, seeded

BATCH, DEPTH = 4, 16  # the repeats of an image's batch, and of a layer's channels
DRAWS = 64  # of a small input, from which the blocks of the large one are picked


def kept(x):
    return [1] * x.ndim


def every_axis(inputs, factor):
    return [[factor if size > 1 else 1 for size in x.shape] for x in inputs]


def first_axis(inputs, factor):
    return [[factor, *kept(x)[1:]] if x.ndim else [] for x in inputs]


def last_axis(inputs, factor):
    return [[*kept(x)[1:], factor] if x.ndim else [] for x in inputs]


def image(inputs, factor):
    """More pixels, in the first input and in those of its shape."""
    first = inputs[0]
    repeats = {3: [factor, factor, 1], 4: [BATCH, factor, factor, 1]}.get(first.ndim, kept(first))
    return [repeats if x.shape == first.shape else kept(x) for x in inputs]


def layer(inputs, factor):
    """More pixels and channels, with filters and biases to match."""
    first = inputs[0]
    if first.ndim < 3:
        return [kept(x) for x in inputs]

    def repeats(x):
        if x is first or (x.shape == first.shape and x.shape[0] == 1):
            return [BATCH, *[factor] * (x.ndim - 2), DEPTH]
        channel_axes = min(x.ndim, 2) if x.dtype.kind == "f" else 0
        return [1] * (x.ndim - channel_axes) + [DEPTH] * channel_axes

    return [repeats(x) for x in inputs]


def only(is_chosen, rule):
    """A rule for some of the inputs. The others may be axes, shapes or indices."""

    def partial(inputs, factor):
        repeats = rule(inputs, factor)
        return [repeats[at] if is_chosen(x, inputs) else kept(x) for at, x in enumerate(inputs)]

    return partial


def is_float(x, inputs):
    return x.dtype.kind in "fc"


def is_in_batch(x, inputs):
    return x.shape[:1] == inputs[0].shape[:1]


def is_first(x, inputs):
    return x is inputs[0]


AXES = (every_axis, first_axis, last_axis)
GENERAL = [every_axis, first_axis, *(only(test, rule) for test in (is_float, is_in_batch, is_first) for rule in AXES)]
FIRST_TRIED = {
    **dict.fromkeys(["convolution", "grouped", "rare_nn"], (layer, image)),
    **dict.fromkeys(["images", "vision", "warps"], (image,)),
}


def rules_for(family):
    """The rules to try on a family's rows, the most realistic first."""
    return [*FIRST_TRIED.get(family, ()), *GENERAL]


def small_inputs(case):
    random = seeded(case.name)
    return [drawn(source, case.dtypes[0], random) for source in case.inputs]


def repeats_for(rule, inputs, elements):
    """The repeats that bring the largest input nearest to so many elements; None if the rule enlarges nothing."""

    def size(factor):
        repeats = rule(inputs, factor)
        return max(x.size * np.prod(repeats[at], dtype=float) for at, x in enumerate(inputs))

    huge = 1 << 20
    power = round(np.log2(max(size(2 * huge), 1) / max(size(huge), 1)))
    if not power:
        return None
    return rule(inputs, max(2, round(huge * (elements / size(huge)) ** (1 / power))))


def enlarged(case, repeats):
    """The row's inputs, each made of blocks that are drawn as the row draws them."""
    random = seeded(case.name)
    arrays = small_inputs(case)
    for at, counts in enumerate(repeats):
        if max(counts, default=1) > 1:
            draws = np.stack([drawn(case.inputs[at], case.dtypes[0], random) for _ in range(DRAWS)])
            blocks = draws[random.randint(DRAWS, size=counts)]
            interleaved = np.arange(blocks.ndim).reshape(2, -1).T.ravel()
            arrays[at] = blocks.transpose(interleaved).reshape(np.multiply(counts, arrays[at].shape))
    return arrays
