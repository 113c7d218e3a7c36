import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.backends.cpu import toolchain
from gpugraph.devices.codegen.fusion import fuse
from tests.devices.traces import assert_prints, traced

needs_compiler = pytest.mark.skipif(toolchain.find_compiler() is None, reason="needs a C compiler")


def layer(xp, x, w):
    y = (x @ w)[:, 1:] * 3
    w *= 2
    return [y.sum(0)]


def test_a_trace_shows_its_buffers_and_views():
    assert_prints(
        traced(layer, (2, 4), state=[(4, 3)]),
        """
        trace(in0: float32[2,4]):
          s0: float32[4,3]
          t0: float32[2,3]
          t0<1x2x3> = call matmul(in0<1x2x4>, s0<1x4x3>)
          c0: float32[] = 3.0
          t1: float32[2,2] = multiply(t0<2x2 by 3,1 from 1>, c0<2x2 by 0,0>)
          c1: float32[] = 2.0
          s0 = multiply(s0, c1<4x3 by 0,0>)
          out0: float32[1,2]
          out0<2x2 by 0,1> <- sum(t1)
          return out0
        """,
    )


def test_a_fused_loop_shows_one_iteration():
    assert_prints(
        traced(lambda xp, x: [(x * 2).astype(np.int32), x.max(1)], (2, 3), passes=[fuse]),
        """
        trace(in0: float32[2,3]):
          out0: int32[2,3]
          out1: float32[2,1]
          loop 2x3:
            v0 = in0
            v1 = 2.0
            v2 = multiply(v0, v1)
            v3 = int32(v2)
            out0 = v3
            out1<2x3 by 1,0> <- max(v0)
          return out0, out1
        """,
    )


def shown(topic, monkeypatch, capsys):
    monkeypatch.setenv("GPUGRAPH_DEBUG", topic)
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [2, 2])
        session.run(tf.tanh(tf.matmul(x, x) * x), {x: np.eye(2)})
    return capsys.readouterr().err


@needs_compiler
def test_the_debug_switch_shows_the_passes_that_change_a_trace(monkeypatch, capsys):
    text = shown("trace", monkeypatch, capsys)
    stages = [line.split()[-1] for line in text.splitlines() if line.startswith("==")]
    assert stages == ["recording", "form_gemms", "fuse", "fuse_epilogues"]
    assert text == shown("trace", monkeypatch, capsys)


@needs_compiler
def test_the_debug_switch_shows_the_source_even_when_it_is_cached(monkeypatch, capsys):
    text = shown("source", monkeypatch, capsys)
    assert text.startswith("== C source\n") and "tanhf(v2)" in text
    monkeypatch.setattr(toolchain, "load", lambda *arguments: pytest.fail("built again"))
    assert text == shown("source", monkeypatch, capsys)
