"""What needs no MPI."""

import sys

import pytest

import gpugraph as tf
import gpugraph.distribute as hvd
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
    ("options", "error"), [({"op": "Adasum"}, ValueError), ({"backward_passes_per_step": 2}, NotImplementedError)]
)
def test_options_that_cannot_be_honoured_are_refused(options, error):
    with pytest.raises(error, match=next(iter(options))):
        hvd.DistributedOptimizer(tf.train.AdamOptimizer(), **options)


def test_slots_are_the_wrapped_optimizers():
    v, optimizer = tf.Variable(1.0), hvd.DistributedOptimizer(tf.train.MomentumOptimizer(0.1, 0.9))
    optimizer.apply_gradients([(tf.constant(1.0), v)])
    assert optimizer.get_slot_names() == ["momentum"]
    assert [each.name for each in (optimizer.get_slot(v, "momentum"), *optimizer.variables())] == [
        "Variable/Momentum:0"
    ] * 2
