"""c/interpreter.c against generated code, bit for bit."""

import os
from unittest import mock

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends.cpu import native, operations
from gpugraph.devices.codegen.expressions import C_TYPES, REDUCTIONS, template
from gpugraph.devices.codegen.trace import FusedLoop, Scalar, Store, Trace
from gpugraph.devices.codegen.views import Buffer, Role, View
from gpugraph.devices.support.options import CompileMode, Options
from tests.devices.jit import test_tiers_agree as models
from tests.devices.jit.test_random_graphs import results
from tests.devices.traces import traced

FLOAT = np.dtype(np.float32)


def test_the_header_has_the_table_of_expressions():
    assert operations.HEADER.read_text() == operations.header(), f"run python -m {operations.__name__}"


@pytest.fixture
def assert_agree(installed, fallbacks):
    """Calls a function with generated loops and with interpreted ones, and compares the arrays that it gives."""

    def assert_agree(function):
        with mock.patch.dict(os.environ, GPUGRAPH_COMPILE="always"):
            expected = function()
            with mock.patch.dict(os.environ, CC="no-such-compiler"), mock.patch.object(native, "NumpyReplay", None):
                found = function()
        assert "NO_COMPILER" in {each.cause.name for each in fallbacks}
        for index, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
            np.testing.assert_array_equal(bits(ours), bits(theirs), f"result {index}")

    return assert_agree


def bits(array):
    """With one NaN for all, since a compiler is free to choose its sign."""
    array = np.array(array)
    array[array != array] = np.nan if array.dtype.kind not in "biu" else 0
    return array.view(f"u{array.itemsize}")


def launched(trace, arrays):
    return native.build(trace, Options(threads=2, compile_mode=CompileMode.ALWAYS)).finish()(arrays)


def run_loops(loops, arrays):
    """The outputs of fused loops, whose inputs are the keys of `arrays`."""
    outputs = list(dict.fromkeys(view.buffer for loop in loops for view in loop.writes))
    with mock.patch.object(native, "NATIVE_PASSES", native.NATIVE_PASSES[-2:]):
        return launched(Trace(loops, list(arrays), outputs), list(arrays.values()))


def numbers(random, dtype, shape, is_cast=False):
    """Ordinary and special ones. A cast of a float that is out of range has no defined result."""
    if dtype.kind == "b":
        return random.rand(*shape) < 0.5
    if dtype.kind in "iu":
        wide = random.randint(0, 256, (*shape, dtype.itemsize), np.uint8).view(dtype)[..., 0]
        return np.where(random.rand(*shape) < 0.5, wide, random.randint(-3, 70, shape).astype(dtype))
    if is_cast:
        return (random.rand(*shape) * 100).astype(dtype)
    special = random.choice([0, -0.0, 1, -1, 2, 0.5, np.inf, -np.inf, np.nan, 1e30, -1e-30], shape)
    return np.where(random.rand(*shape) < 0.2, special, random.randn(*shape) * 3).astype(dtype)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [*map(str, C_TYPES), "float16", "bfloat16"])
def test_every_operation(dtype, assert_agree):
    random, shape, loops, arrays = np.random.RandomState(0), (301,), [], {}
    for op, result, argument in operations._operations():
        if argument.name != dtype:
            continue
        arity = sum(f"{{{index}}}" in template(op, argument) for index in range(3))
        dtypes = [np.dtype(bool) if (op, index) == ("where", 0) else argument for index in range(arity)]
        inputs = [Buffer(each, shape, Role.INPUT) for each in dtypes]
        arrays.update({each: numbers(random, each.dtype, shape, op == "copy") for each in inputs})
        loads = [Scalar("load", each, (index,)) for index, each in enumerate(dtypes)]
        operands = tuple(each.whole() for each in (*inputs, Buffer(result, shape, Role.OUTPUT)))
        scalars = (*loads, Scalar(op, result, tuple(range(arity))))
        loops.append(FusedLoop(shape, operands, scalars, (Store("store", arity, arity),)))
    assert loops
    assert_agree(lambda: run_loops(loops, arrays))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["bool", "int8", "int32", "uint64", "float32", "float64"])
def test_every_reduction(dtype, assert_agree):
    random, dtype, loops, arrays = np.random.RandomState(0), np.dtype(dtype), [], {}
    for shape in [(40, 13), *((5, width) for width in (2, 29, 256, 700))]:
        source = Buffer(dtype, shape, Role.INPUT)
        arrays[source] = numbers(random, dtype, shape)
        if dtype.kind == "f":  # rows in which the order shows, and one in which it picks the sign of a zero
            arrays[source][2:] = random.randn(shape[0] - 2, shape[1])
            arrays[source][1] = random.choice([0, -0.0], shape[1])
        for how in (how for how, op in REDUCTIONS.items() if template(op, dtype)):
            for size, strides in [(shape[0], (1, 0)), (shape[1], (0, 1)), (1, (0, 0))]:
                operands = source.whole(), View(Buffer(dtype, (size,), Role.OUTPUT), 0, shape, strides)
                loops.append(FusedLoop(shape, operands, (Scalar("load", dtype, (0,)),), (Store(how, 1, 0),)))
    assert_agree(lambda: run_loops(loops, arrays))


@pytest.mark.slow
def test_layouts(assert_agree):
    def function(xp, x, transposed, wide, row, column, number):
        y = xp.tanh(x * row + transposed.T) * column - xp.exp(wide[:, ::-2] * number)
        return [xp.where(y > 0, y, wide[:, : x.shape[1]]), (y * y).sum(1), y.max(1), (y * x).sum(0), (y + 1).sum()]

    def every_shape():
        random, found = np.random.RandomState(0), []
        for m, n in [(1, 1), (2, 3), (300, 3), (3, 32), (9, 48), (7, 127), (3, 128), (3, 256), (2, 257), (70, 1100)]:
            shapes = (m, n), (n, m), (m, 2 * n), (n,), (m, 1), ()
            found += launched(traced(function, *shapes), [np.asarray(random.randn(*each), FLOAT) for each in shapes])
        return found

    assert_agree(every_shape)


@pytest.mark.slow
@pytest.mark.parametrize("size", [5, 512, 700])
def test_stores_in_place_leave_old_values_to_their_uses(size, installed, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    a, b, c, d = before = np.random.RandomState(0).randn(4, size).astype(FLOAT)
    after = before.copy()
    operands = tuple(Buffer(FLOAT, (size,), Role.STATE, each).whole() for each in after)
    loads = [Scalar("load", FLOAT, (index,)) for index in range(4)]
    scalars = (*loads, Scalar("add", FLOAT, (2, 0)), Scalar("multiply", FLOAT, (2, 3)))
    stores = tuple(Store("store", operand, scalar) for operand, scalar in enumerate([1, 0, 4, 5]))
    with mock.patch.object(native, "NATIVE_PASSES", native.NATIVE_PASSES[-2:]):
        launched(Trace([FusedLoop((size,), operands, scalars, stores)], [], []), [])
    np.testing.assert_array_equal(after, [b, a, c + a, c * d])


@pytest.mark.slow
@pytest.mark.parametrize("optimizer", range(len(models.OPTIMIZERS)))
def test_training(optimizer, assert_agree):
    layers = range(optimizer, len(models.LAYERS), len(models.OPTIMIZERS))
    graph = models.training_graph(layers, optimizer, True, np.random.RandomState(optimizer))
    assert_agree(lambda: models.train("native", *graph, [7, 3000]))


@pytest.mark.slow
@pytest.mark.parametrize(("picks", "width"), [(1, 3), (900, 1), (2000, 10), (70, 128), (70, 129)])
def test_training_of_rows_in_place(picks, width, assert_agree):
    random = np.random.RandomState(0)
    table, ids = tf.Variable(random.randn(1000, width), dtype=tf.float32), tf.placeholder(tf.int64, [None])
    step = tf.train.AdagradOptimizer(0.1).minimize(tf.reduce_sum(tf.tanh(tf.gather(table, ids))))
    feeds = {ids: random.randint(1000, size=picks)}

    def train():
        with tf.Session() as sess:
            sess.run(tf.global_variables_initializer())
            sess.run(step, feeds)
            return sess.run(tf.global_variables())

    assert_agree(train)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_random_graphs(seed, assert_agree):
    assert_agree(lambda: results(seed))


@pytest.mark.slow
def test_loops_stay_interpreted_if_the_compiler_fails(installed, monkeypatch):
    monkeypatch.setenv("CC", "false")
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    monkeypatch.setattr(native, "NumpyReplay", None)
    x = tf.placeholder(tf.float32)
    with tf.Session() as sess, pytest.warns(RuntimeWarning, match="without generated C"):
        assert sess.run(x * x + x, {x: 3}) == 12
