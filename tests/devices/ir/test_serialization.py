import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gpugraph as tf
from gpugraph.devices import Options, Runtime
from gpugraph.devices.ir.printing import format_program
from gpugraph.devices.ir.serialization import from_bytes, to_bytes
from gpugraph.devices.passes.transfers import insert_transfers
from tests.devices.programs import CPU, GPU0, GPU1, Writer, counting_loop
from tests.op_table import checks
from tests.op_table.case import family, family_names


def example():
    writer = Writer()
    words = writer.constant([[b"a\0", b""]], object)
    return writer.program(counting_loop(writer, writer.feed(), 3), words, writer.constant([np.nan, -0.0]))


def test_a_program_gives_the_same_results_after_a_round_trip():
    count, words, numbers = Runtime(Options()).compile(from_bytes(to_bytes(example()))).run([np.array(0.5, "f")])
    assert (count, words.tolist()) == (3.5, [[b"a\0", b""]])
    assert numbers.tobytes() == np.array([np.nan, -0.0], "f").tobytes()


def test_a_placed_program_survives_too():
    writer = Writer(GPU0)
    program = writer.program(writer.apply("Neg", writer.apply("Abs", writer.feed()), device=GPU1))
    placed = insert_transfers(program, CPU, [GPU0, GPU1])
    assert from_bytes(to_bytes(placed)).instructions == placed.instructions


@pytest.fixture
def through_bytes(monkeypatch):
    """Sessions run copies of their Programs."""
    compile_program = Runtime.compile

    def compile_a_copy(runtime, program, **settings):
        copy = from_bytes(to_bytes(program))
        assert format_program(copy) == format_program(program)
        return compile_program(runtime, copy, **settings)

    monkeypatch.setattr(Runtime, "compile", compile_a_copy)


def test_host_calls_survive_a_round_trip(through_bytes):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), -1)
    words = tf.data.Dataset.from_tensor_slices(["b", "c"])
    iterator = words.map(
        lambda word: tf.py_func(np.negative, [table.lookup(word)], tf.int32)
    ).make_initializable_iterator()
    queue = tf.FIFOQueue(2, tf.int32)
    enqueue = queue.enqueue(iterator.get_next())
    result = tf.py_func(lambda x: x + x, [queue.dequeue()], tf.int32)
    with tf.Session() as sess:
        sess.run([table.initializer, iterator.initializer])
        assert [sess.run([enqueue, result])[1] for _ in range(2)] == [-4, 2]


@pytest.mark.slow
@pytest.mark.parametrize("family_name", family_names())
def test_every_row_gives_tensorflows_results_after_a_round_trip(family_name, through_bytes):
    with checks.tier("off"):
        for case in family(family_name).CASES:
            checks.check_row(family_name, case)


def test_what_is_not_plain_data_is_refused():
    writer = Writer()
    with pytest.raises(TypeError, match="cannot hold a type"):
        to_bytes(writer.unchecked(writer.apply("Neg", writer.feed(), attrs={"rule": int})))


DATA = to_bytes(example())


@pytest.mark.parametrize(
    "data", [b"", DATA[:16], DATA[:100], DATA[:-1], DATA[:14] + b"\xff" * 8 + b"[" * 10**5], ids=len
)
def test_damaged_data_is_refused(data):
    with pytest.raises(ValueError, match=r"damaged|not a Program"):
        from_bytes(data)


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(st.integers(0, len(DATA) - 1), st.sampled_from(b'019-[]",:Oa'))
def test_a_changed_byte_gives_a_valid_program_or_a_value_error(position, byte):
    with contextlib.suppress(ValueError):
        assert format_program(from_bytes(DATA[:position] + bytes([byte]) + DATA[position + 1 :]))
