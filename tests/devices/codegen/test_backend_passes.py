"""The passes on traces of the CPU and of a GPU. None needs a compiler or a GPU."""

import numpy as np
import pytest

from gpugraph.devices.backends.cpu import gemm
from gpugraph.devices.backends.cpu.pipeline import NATIVE_PASSES
from gpugraph.devices.backends.cpu.tasks import split_loops
from gpugraph.devices.backends.cuda.codegen import generate_kernels
from gpugraph.devices.backends.cuda.pipeline import GRAPH_PASSES, add_scratch
from gpugraph.devices.codegen.fusion import fuse
from tests.devices.traces import assert_prints, kinds, traced


@pytest.mark.parametrize(
    ("m", "k", "n", "expected"),
    [(1, 4, 5, "multiply sum"), (3, 4, 1, "multiply sum"), (3, 1, 5, "multiply add"), (3, 4, 5, "Gemm")],
)
def test_a_matmul_with_a_vector_becomes_maps_and_another_a_gemm(m, k, n, expected):
    trace = traced(lambda xp, a, b: [a @ b], (m, k), (k, n), passes=[gemm.expand_thin_matmuls, gemm.form_gemms])
    assert kinds(trace) == expected.split()


def test_a_gemm_reads_the_source_of_a_copy_unless_that_changes():
    def step(xp, b, v, changes):
        patches = v.transpose(0, 2, 1, 3).reshape(2 * 4, 3 * 5)
        if changes:
            v += 1
        return [patches @ b]

    options = {"state": [(2, 3, 4, 5)], "passes": [gemm.form_gemms, gemm.read_through_copies]}
    (direct,) = traced(lambda *arguments: step(*arguments, False), (15, 6), **options).statements
    assert (direct.rows, direct.depth) == (((2, 60), (4, 5)), ((3, 20), (5, 1)))
    assert kinds(traced(lambda *arguments: step(*arguments, True), (15, 6), **options)) == ["copy", "add", "Gemm"]


def test_a_copy_stays_if_a_row_ends_within_one_of_its_axes():
    passes = [gemm.form_gemms, gemm.read_through_copies]
    trace = traced(lambda xp, a, b: [a.T.reshape(4, 6) @ b], (4, 6), (6, 2), passes=passes)
    assert kinds(trace) == ["copy", "Gemm"]


def test_a_shared_operand_is_packed_once_for_each_of_its_values():
    def step(xp, x, w):
        before = [x @ w, x @ w]
        w += 1
        return [*before, x @ w]

    trace = traced(step, (3, 4), state=[(4, 5)], passes=[gemm.form_gemms, gemm.pack_shared_operands])
    assert kinds(trace) == ["pack", "Gemm", "Gemm", "add", "Gemm"]
    assert [each.is_packed for each in trace.statements if isinstance(each, gemm.Gemm)] == [True, True, False]


def test_a_dense_layer_is_one_gemm_that_needs_no_arena():
    assert_prints(
        traced(lambda xp, x, w, b: [xp.tanh(x @ w + b)], (6, 4), (4, 5), (5,), passes=NATIVE_PASSES),
        """
        trace(in0: float32[6,4], in1: float32[4,5], in2: float32[5]):
          out0: float32[6,5]
          t0<1x6x5> = gemm(in0<1x6x4>, in1<1x4x5>), unmaterialized, with epilogue 6x5:
            v0 = t0
            v1 = in2<6x5 by 0,1>
            v2 = add(v0, v1)
            v3 = tanh(v2)
            out0 = v3
          return out0
        """,
    )


def test_a_loop_over_the_transposed_result_is_no_epilogue():
    passes = [gemm.form_gemms, fuse, gemm.fuse_epilogues]
    assert kinds(traced(lambda xp, x: [x + (x @ x).T], (6, 6), passes=passes)) == ["Gemm", "FusedLoop"]


def test_only_large_loops_are_cut():
    def cut(*shape):
        (task,) = traced(lambda xp, x: [x.sum(1)], shape, passes=[fuse, split_loops]).statements
        return task.axis, task.chunks, task.overwrites

    assert cut(100, 10) == (0, 1, True)
    assert cut(1000, 1000) == (0, 8, True)


def test_a_cut_along_a_reduced_axis_gives_each_chunk_its_own_totals():
    assert_prints(
        traced(lambda xp, x: [x.sum(0)], (1 << 15, 4), passes=NATIVE_PASSES),
        """
        trace(in0: float32[32768,4]):
          t0: float32[2,4]
          loop 1x8:
            v0 = 0
            t0<1x8> = v0
          loop 32768x4 in 2 chunks along axis 0:
            v0 = in0
            t0<32768x4 by 0,1> <- sum(v0)
          out0: float32[1,4]
          loop 1x4:
            v0 = 0
            out0 = v0
          loop 2x4:
            v0 = t0
            out0<2x4 by 0,1> <- sum(v0)
          return out0
        arena of 64 bytes: t0 at 0
        """,
    )


def test_a_long_reduction_is_two_launches_on_a_gpu():
    def grids(size):
        trace = traced(lambda xp, x: [x.sum()], (size,), passes=[fuse, generate_kernels])
        return [launch.blocks for launch in trace.statements]

    assert grids(1000) == [1]
    assert grids(1 << 20) == [128, 1]


def test_a_gpu_trace_prints_its_launches_and_holds_its_ends():
    assert_prints(
        traced(lambda xp, x: [-x], (300,), passes=GRAPH_PASSES),
        """
        trace(in0: float32[300]):
          out0: float32[300]
          loop 300 on 1 blocks of 256x1 threads:
            v0 = in0
            v1 = negative(v0)
            out0 = v1
          return out0
        arena of 2560 bytes: in0 at 0, out0 at 1280
        """,
    )


def test_a_scatter_gets_scratch_memory_on_a_gpu():
    def step(xp, x, v):
        xp.scatter_add(v, np.array([0, 2, 0]), x)
        return []

    (scatter,) = traced(step, (3, 2), state=[(4, 2)], passes=[add_scratch]).statements
    assert [view.shape for view in scatter.writes] == [(4, 2), (7,)]
