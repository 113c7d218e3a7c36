"""The passes on traces that all backends share."""

import itertools
from functools import partial

import numpy as np
import pytest

from gpugraph.devices.backends.cpu.replay import NumpyReplay
from gpugraph.devices.codegen.arena import plan_arena
from gpugraph.devices.codegen.dead_code import eliminate_dead_code
from gpugraph.devices.codegen.fusion import Limits, fuse
from gpugraph.devices.codegen.repeated_copies import merge_repeated_copies
from gpugraph.devices.codegen.summed_matmuls import merge_summed_matmuls
from gpugraph.devices.codegen.views import Role
from tests.devices.traces import kinds, traced


def test_dead_code_goes_but_checks_and_updates_stay():
    def step(xp, x, v):
        xp.exp(xp.sin(x))
        xp.require(x > 0, x, str)
        v += xp.cos(x)
        return [-x]

    trace = traced(step, (3,), state=[(3,)], passes=[eliminate_dead_code])
    assert kinds(trace) == ["greater", "require", "cos", "add", "negative"]


def summed(xp, a, b):
    first, *terms = [a[step].T @ b[step] for step in range(len(a))]
    return [sum(terms, first)]


def test_a_sum_of_matmuls_becomes_one_with_the_same_result():
    random = np.random.RandomState(0)
    a, b = random.randint(-3, 4, (2, 4, 2, 9)).astype(np.float32)
    trace = traced(summed, a.shape, b.shape, passes=[merge_summed_matmuls])
    assert kinds(trace).count("matmul") == 1 and "add" not in kinds(trace)
    np.testing.assert_equal(NumpyReplay(trace, 1)([a, b]), summed(np, a, b))


def test_a_float32_sum_of_float16_matmuls_becomes_one_that_cannot_overflow():
    def step(xp, a):
        a = a.astype(np.float16)
        first, *terms = [(each.T @ each).astype(np.float32) for each in a]
        return [sum(terms, first)]

    trace = traced(step, (4, 2, 9), passes=[merge_summed_matmuls])
    (matmul,) = (each for each in trace.statements if getattr(each, "name", None) == "matmul")
    assert [view.dtype for view in matmul.reads + matmul.writes] == [np.float16, np.float16, np.float32]
    assert kinds(trace)[kinds(trace).index("matmul") :] == ["matmul", "copy"]


def test_weights_are_narrowed_once_until_they_change():
    def step(xp, x, v):
        products = [x.astype(np.float16) @ v.astype(np.float16) for _ in range(2)]
        v += 1
        return [*products, x.astype(np.float16) @ v.astype(np.float16)]

    trace = traced(step, (2, 2), state=[(2, 2)], passes=[merge_repeated_copies])
    assert kinds(trace) == ["copy", "copy", "matmul", "matmul", "add", "copy", "matmul"]


@pytest.mark.parametrize("shape", [(2, 2, 9), (4, 9, 2)], ids=["too few", "operands larger than the result"])
def test_other_sums_of_matmuls_stay(shape):
    assert kinds(traced(summed, shape, shape, passes=[merge_summed_matmuls])).count("matmul") == shape[0]


def test_a_chain_is_one_loop_with_no_temporary_and_no_repeated_scalar():
    (loop,) = traced(lambda xp, x: [(xp.exp(x) * xp.exp(x)).sum(1)], (5, 7), passes=[fuse]).statements
    assert [view.buffer.role for view in loop.operands] == [Role.INPUT, Role.OUTPUT]
    assert [scalar.op for scalar in loop.scalars] == ["load", "exp", "multiply"]


@pytest.mark.parametrize("use", [lambda y: y - y.sum(1, keepdims=True), lambda y: y + y.T], ids=["total", "transpose"])
def test_a_loop_does_not_take_in_what_needs_its_other_iterations(use):
    assert kinds(traced(lambda xp, x: [use(xp.exp(x))], (7, 7), passes=[fuse])) == ["FusedLoop"] * 2


def test_a_read_does_not_sink_past_a_write():
    def step(xp, x, v):
        before = xp.exp(v)
        xp.scatter_set(v, np.array([0]), x[:1])
        return [before + x]

    assert kinds(traced(step, (40,), state=[(40,)], passes=[fuse])) == ["FusedLoop", "scatter_set", "FusedLoop"]


def chain(xp, x, unused):
    return [xp.tan(xp.cos(xp.sin(xp.exp(x))))]


def test_a_place_is_used_again_once_it_is_free():
    arena = plan_arena(traced(chain, (10,), (10,)), 64).arena
    assert (arena.size, list(arena.offsets.values())) == (128, [0, 64, 0])


def test_an_arena_can_hold_the_ends_and_fill_gaps():
    trace = plan_arena(traced(chain, (10,), (10,)), 64, holds_ends=True, gaps=[(128, 192)], end=1024)
    assert (trace.arena.size, list(trace.arena.offsets.values())) == (1088, [128, 1024, 128, 1024, 128])
    assert trace.inputs[1] not in trace.arena.offsets


@pytest.mark.parametrize("seed", range(10))
def test_buffers_that_are_live_together_never_overlap(seed):
    random = np.random.RandomState(seed)

    def step(xp, x):
        values = [x]
        for _ in range(30):
            a, b = (values[random.randint(len(values))] for _ in range(2))
            values.append(xp.concatenate([a, b])[: random.randint(1, 99)] + 1)
        return values[-3:]

    trace = plan_arena(traced(step, (20,)), 16, holds_ends=True)
    uses = {buffer: [] for buffer in trace.arena.offsets}
    everything = [trace.inputs, *([v.buffer for v in s.reads + s.writes] for s in trace.statements), trace.outputs]
    for time, buffers in enumerate(everything):
        for buffer in uses.keys() & buffers:
            uses[buffer].append(time)
    for (a, a_start), (b, b_start) in itertools.permutations(trace.arena.offsets.items(), 2):
        if uses[a][0] <= uses[b][0] <= uses[a][-1]:
            assert a_start + a.nbytes <= b_start or b_start + b.nbytes <= a_start
        assert a_start + a.nbytes <= trace.arena.size


EAGER = Limits(recomputed_bytes=0, never_recomputed=frozenset())


def loads(trace):
    return [
        sorted(view.buffer.role.name for view in each.reads) for each in trace.statements if hasattr(each, "scalars")
    ]


def test_a_later_loop_computes_again_what_would_need_a_store():
    def step(xp, x, w):
        hidden = xp.tanh(x * 3)
        return [(hidden + 1) @ w * hidden]

    stored, recomputed = (
        traced(step, (4, 32), (32, 32), passes=[partial(fuse, limits=each)]) for each in (Limits(), EAGER)
    )
    assert [len(trace.statements[0].stores) for trace in (stored, recomputed)] == [2, 1]
    assert loads(recomputed)[-1] == ["CONSTANT", "INPUT", "TEMPORARY"]


def test_nothing_is_computed_again_from_a_variable_that_has_changed():
    def step(xp, w, v):
        hidden = xp.tanh(v)
        product = (hidden + 1) @ w
        v += product
        return [product @ w * hidden]

    trace = traced(step, (32, 32), state=[(4, 32)], passes=[partial(fuse, limits=EAGER)])
    assert loads(trace)[-1] == ["TEMPORARY", "TEMPORARY"]


def test_what_follows_a_transpose_keeps_its_memory_order():
    def step(xp, x, bias):
        channels_first = xp.maximum(x.transpose(0, 3, 1, 2) + bias[:, None, None], 0)
        return [channels_first.sum((0, 2, 3)), xp.ascontiguousarray(channels_first.transpose(0, 2, 3, 1))]

    (loop,) = traced(step, (2, 3, 4, 5), (5,), passes=[fuse]).statements
    assert loop.shape == (24, 5)
