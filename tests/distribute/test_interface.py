"""What needs no MPI."""

import sys
from types import SimpleNamespace

import pytest

import gpugraph as tf
import gpugraph.distribute as hvd
from gpugraph.devices import World
from tests.processes import python


def test_the_public_names_are_horovods():
    assert sorted(name for name in vars(hvd) if not name.startswith("_")) == sorted(hvd.__all__)


def test_it_is_an_attribute_of_gpugraph(tmp_path):
    assert python("-c", "import gpugraph; print(gpugraph.distribute.init.__name__)", cwd=tmp_path).stdout == "init\n"


def test_without_mpi4py_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    with pytest.raises(ImportError, match="pip install mpi4py"):
        hvd.init()


def test_init_comes_first():
    with pytest.raises(ValueError, match=r"hvd\.init\(\)"):
        hvd.rank()
    with tf.Session() as sess, pytest.raises(tf.errors.InvalidArgumentError, match=r"hvd\.init\(\)"):
        sess.run(hvd.broadcast(1.0, 0))
    hvd.shutdown()


def test_shapes_and_dtypes_are_checked_when_the_graph_is_built():
    assert hvd.allgather(tf.zeros([2, 3])).shape.as_list() == [None, 3]
    with pytest.raises(ValueError, match="rank"):
        hvd.allgather(1.0)
    with pytest.raises(TypeError, match="string"):
        hvd.broadcast("text", 0)


@pytest.mark.parametrize(
    "options",
    [
        {"op": "Adasum"},
        {"backward_passes_per_step": 0},
        {"backward_passes_per_step": 1.5},
        {"gradient_predivide_factor": 2, "op": hvd.Sum},
    ],
)
def test_options_that_cannot_be_honoured_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        hvd.DistributedOptimizer(tf.train.AdamOptimizer(), **options)


@pytest.fixture
def world(monkeypatch):
    """Stands in for a job, where only the number of ranks matters."""
    monkeypatch.setattr(World, "_current", SimpleNamespace(size=1))
    return World.current()


def test_buckets_follow_the_backward_pass(world):
    world.size = 2
    hidden = tf.placeholder(tf.float32, [None, 512])
    for _ in range(3):
        hidden = tf.layers.dense(hidden, 512)
    pairs = hvd.DistributedOptimizer(tf.train.AdamOptimizer()).compute_gradients(tf.reduce_sum(hidden))
    collectives = [op for op in tf.get_default_graph().get_operations() if op.type.startswith("Horovod")]
    assert [collectives.index(mean.op.inputs[0].op) for mean, _ in pairs] == [2, 2, 1, 1, 0, 0]


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize(("averages", "expected"), [(False, [0, 0, -6, -6, -6, -24]), (True, [0, 0, -2, -2, -2, -8])])
def test_several_backward_passes_make_one_update(world, each_tier, use_resource, averages, expected):
    x, v = tf.placeholder(tf.float32, []), tf.Variable(0.0, use_resource=use_resource)
    optimizer = hvd.DistributedOptimizer(
        tf.train.MomentumOptimizer(1.0, 0.5), backward_passes_per_step=3, average_aggregated_gradients=averages
    )
    clipped = [(tf.clip_by_value(grad, -99, 99), each) for grad, each in optimizer.compute_gradients(x * v)]
    step = optimizer.apply_gradients(clipped, tf.train.get_or_create_global_step())
    assert tf.get_collection(tf.GraphKeys.TRAIN_OP) == [step]
    assert len(tf.global_variables()) == 3  # a checkpoint is the same as without
    with tf.train.MonitoredSession() as sess:
        for number, value in enumerate(expected, 1):
            sess.run(step, {x: number})
            assert sess.run([v, tf.train.get_global_step()]) == [value, number]


def test_sparse_gradients_are_added_up_only_on_request(world):
    loss = tf.gather(tf.Variable([1.0, 2.0], name="table"), [0])
    with pytest.raises(ValueError, match=r"table:0 is sparse.*sparse_as_dense"):
        hvd.DistributedOptimizer(tf.train.AdamOptimizer(), backward_passes_per_step=2).minimize(loss)


def test_slots_are_the_wrapped_optimizers():
    v, optimizer = tf.Variable(1.0), hvd.DistributedOptimizer(tf.train.MomentumOptimizer(0.1, 0.9))
    optimizer.apply_gradients([(tf.constant(1.0), v)])
    assert optimizer.get_slot_names() == ["momentum"]
    assert [each.name for each in (optimizer.get_slot(v, "momentum"), *optimizer.variables())] == [
        "Variable/Momentum:0"
    ] * 2
