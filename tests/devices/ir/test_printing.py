import textwrap

import pytest

import gpugraph as tf
from gpugraph.devices.ir.printing import format_program
from tests.devices.programs import BOOL, CPU, Writer, counting_loop


def test_a_program_shows_its_types_guards_effects_and_nesting():
    writer = Writer(CPU)
    flag = writer.feed(BOOL)
    total = counting_loop(writer, writer.read("v"), 3)
    writer.assign("v", total, guard=((flag, False),))
    assert format_program(writer.program(total)) == textwrap.dedent("""\
        program(%0: bool[1]):
          %1: float32[1] = Read(v) on CPU:0  # v
          %2: float32[1] = While(%1) on CPU:0  # while1
            condition(%0: float32[1]):
              %1: float32[1] = 3.0
              %2: bool[1] = Less(%0, %1) on CPU:0  # less0
              return %2
            body(%0: float32[1]):
              %1: float32[1] = 1.0
              %2: float32[1] = AddV2(%0, %1) on CPU:0  # addv20
              return %2
          Assign(%2) if not %0 writes v on CPU:0  # assign2
          return %2""")


def test_the_debug_switch_shows_the_passes_that_change_something(monkeypatch, capsys):
    monkeypatch.setenv("GPUGRAPH_DEBUG", "ir")
    x = tf.placeholder(tf.float32, [])
    assert tf.Session().run(x + tf.square(3.0), {x: 1}) == 10
    stages = [line.split()[-1] for line in capsys.readouterr().err.splitlines() if line.startswith("==")]
    assert stages == ["lowering", "fold_constants", "drop_unused_constants", "place"]


def test_an_unknown_debug_topic_is_refused(monkeypatch):
    monkeypatch.setenv("GPUGRAPH_DEBUG", "ir,sorce")
    with pytest.raises(ValueError, match="'sorce'"):
        tf.Session().run(tf.constant(1))
