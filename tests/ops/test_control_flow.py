import pytest

import gpugraph as tf
from gpugraph.framework.apply import apply_op
from tests.op_table.case import raw


@pytest.fixture
def session():
    with tf.Session() as session:
        yield session


def counting(step, limit=3):
    return tf.while_loop(lambda i: i < limit, step, [0])


def test_a_tensor_cannot_leave_its_loop(session):
    leaked = []
    counting(lambda i: leaked.append(i * 2) or i + 1)
    with pytest.raises(ValueError, match="while loop"):
        leaked[0] + 1
    with pytest.raises(ValueError, match="not fetchable"):
        session.run(leaked[0])


def test_a_tensor_of_an_imported_loop_cannot_be_fetched(session):
    with tf.Graph().as_default() as source:
        counting(lambda i: i + 1)
    tf.import_graph_def(source.as_graph_def(), name="")
    with pytest.raises(tf.errors.InvalidArgumentError, match="inside a while loop"):
        session.run("while/add:0")


def test_a_timeout_ends_an_endless_loop(session):
    with pytest.raises(tf.errors.DeadlineExceededError):
        session.run(counting(lambda i: i * 1), options=tf.RunOptions(timeout_in_ms=20))
    assert session.run(counting(lambda i: i + 1)) == 3


def test_stored_values_do_not_follow_the_variable(session):
    v = tf.Variable([1.0])

    def step(i, previous, seen):
        seen = seen.write(i, previous)
        with tf.control_dependencies([tf.assign_add(v, [1.0])]):
            return i + 1, tf.identity(v), seen

    seen = tf.while_loop(lambda i, *_: i < 3, step, (0, v, tf.TensorArray(tf.float32, 3)))[2].stack()
    session.run(v.initializer)
    assert session.run(seen).tolist() == [[1], [2], [3]]


def test_a_condition_sees_the_bodys_writes(session):
    v = tf.Variable(0)

    def step(i):
        with tf.control_dependencies([tf.assign_add(v, 2)]):
            return i + 1

    turns = tf.while_loop(lambda i: v < 7, step, [0])
    session.run(v.initializer)
    assert session.run([turns, v, v + 0]) == [4, 8, 0]


def test_the_body_may_use_what_the_condition_computed(session):
    doubled = []
    result = tf.while_loop(lambda a: doubled.append(a * 2) or doubled[0] < 20, lambda a: doubled[0], [1])
    assert session.run(result) == 16


def test_a_loop_of_reference_ops_runs(session):
    v = tf.Variable(5)
    entered = apply_op("RefEnter", v, frame_name="frame")
    merged = apply_op("RefMerge", [entered, entered])[0]
    done, going_on = apply_op("RefSwitch", merged, apply_op("LoopCond", tf.not_equal(merged, merged)))
    merged.op._update_input(1, apply_op("RefNextIteration", going_on))
    session.run(v.initializer)
    assert session.run(apply_op("RefExit", done)) == 5


def test_a_closed_array_cannot_be_read(session):
    array = tf.TensorArray(tf.float32, 1).write(0, 1.0)
    with tf.control_dependencies([array.flow]):
        closing = array.close()
    with tf.control_dependencies([closing]), pytest.raises(tf.errors.InvalidArgumentError):
        session.run(array.read(0))


def test_loops_do_not_wait_for_their_own_results(session):
    """As in TensorFlow's graphs, where the gradients were taken after updates that need the results of both loops."""
    x = tf.placeholder(tf.float32, [])
    powers = [tf.while_loop(lambda i, p, n=n: i < n, lambda i, p: (i + 1, p * x), [0, 1.0])[1] for n in (2, 3)]
    totals = [tf.Variable(0.0) for _ in powers]
    updates = [tf.assign_add(total, power).op for total, power in zip(totals, powers, strict=True)]
    (slope,) = tf.gradients(powers, x)
    counters = [op for op in session.graph.get_operations() if "f_count" in op.name and op.type == "Const"]
    assert len(counters) == 2
    for op in counters:
        op._add_control_inputs(updates)
    session.run(tf.global_variables_initializer())
    assert session.run(slope, {x: 2.0}) == 2 * 2 + 3 * 2**2
    assert session.run(totals) == [4, 8]


def test_a_loop_can_carry_a_reference():
    counter = tf.Variable(5)
    entered = raw(tf, "RefEnter", counter._ref(), frame_name="loop")
    merged, _ = raw(tf, "RefMerge", [entered, entered])
    with tf.control_dependencies([merged]):
        limit = tf.constant(5)
    leaving, staying = raw(tf, "RefSwitch", merged, raw(tf, "LoopCond", merged < limit))
    merged.op._update_input(1, raw(tf, "RefNextIteration", staying))
    with tf.Session() as sess:
        sess.run(counter.initializer)
        assert sess.run(raw(tf, "RefExit", leaving)) == 5


def test_a_closed_tensor_array_cannot_be_read():
    array = tf.TensorArray(tf.int32, 1, clear_after_read=False).write(0, 7)
    with tf.control_dependencies([before := array.read(0)]), tf.control_dependencies([closing := array.close()]):
        after = array.read(0)
    with tf.Session() as sess:
        assert sess.run([before, closing]) == [7, None]
        with pytest.raises(tf.errors.OpError, match="closed"):
            sess.run(after)
