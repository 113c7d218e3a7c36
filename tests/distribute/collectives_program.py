"""What each rank runs in test_ranks.py: the collectives against NumPy, and training against one rank's."""

import os
from unittest import mock

import numpy as np
import pytest

import gpugraph as tf
import gpugraph.distribute as hvd
from gpugraph.devices.collectives import mpi

hvd.init()
RANK, SIZE = hvd.rank(), hvd.size()
RANKS = range(SIZE)
LOCAL_SIZE = int(os.environ.get("RANKS_PER_HOST", SIZE))
ROWS = 12


def session():
    visible = os.environ.get("CARD", str(hvd.local_rank()))
    return tf.Session(config=tf.ConfigProto(gpu_options={"visible_device_list": visible, "allow_growth": True}))


def numbers(rank, shape, dtype="float32"):
    return np.random.default_rng(rank).integers(-9, 9, shape).astype(dtype)


def check_values():
    assert (hvd.local_rank(), hvd.local_size()) == (RANK % LOCAL_SIZE, LOCAL_SIZE)
    pairs = []
    for dtype in ("float16", "float32", "float64", "int16", "int32", "int64", "complex64"):
        for shape in ((), (0, 2), (1,), (5, 7)):
            mine, all_of_them = numbers(RANK, shape, dtype), [numbers(each, shape, dtype) for each in RANKS]
            pairs.append((hvd.allreduce(mine, average=False), sum(all_of_them)))
            pairs.append((hvd.broadcast(mine, SIZE - 1), all_of_them[-1]))
    for dtype in ("bool", "float64"):  # rank 0 brings no rows
        pairs.append(
            (
                hvd.allgather(numbers(RANK, (2 * RANK, 3), dtype)),
                np.concatenate([numbers(each, (2 * each, 3), dtype) for each in RANKS]),
            )
        )
    large = (1001, 1003)  # several messages, and an uneven last one
    pairs.append((hvd.allreduce(numbers(RANK, large), False), sum(numbers(each, large) for each in RANKS)))
    pairs.append((hvd.allreduce(np.float32(2 * RANK)), np.float32(SIZE - 1)))
    # float16 has no 2049.
    pairs.append(
        (hvd.allreduce(np.float32(0 if RANK else 2049), False, compression=hvd.Compression.fp16), np.float32(2048))
    )
    fed = tf.placeholder(tf.float32, [3, 4])
    strided, expected = tf.transpose(fed)[::2], [numbers(each, (3, 4)).T[::2] for each in RANKS]
    pairs += [
        (hvd.allreduce(strided, False), sum(expected)),
        (hvd.allgather(strided), np.concatenate(expected)),
        (hvd.broadcast(strided, 0), expected[0]),
    ]
    with session() as sess:
        results = sess.run([tensor for tensor, _ in pairs], {fed: numbers(RANK, (3, 4))})
    for result, (tensor, wanted) in zip(results, pairs, strict=True):
        np.testing.assert_array_equal(result, wanted, tensor.name, strict=True)
        assert tensor.shape.is_compatible_with(result.shape)


def check_that_large_gathers_go_in_parts():
    class Narrow:
        """Refuses long messages, as an MPI that counts in 32 bits does from 2 GiB."""

        rank = RANK

        def __getattr__(self, name):
            def call(*arguments):
                assert all(each[0].nbytes <= 64 for each in arguments if isinstance(each, list))
                return getattr(MPI.COMM_WORLD, name)(*arguments)

            return call

    from mpi4py import MPI

    parts = [numbers(each, (3, 11 * each)).T for each in RANKS]
    with mock.patch.object(mpi, "_MESSAGE_BYTES", 64):
        joined = mpi.Mpi(Narrow(), MPI.Request.Wait, spans_hosts=True).allgather(parts[RANK], list(map(len, parts)))
    np.testing.assert_array_equal(joined, np.concatenate(parts), strict=True)


def check_gradients():
    x, ragged = tf.placeholder(tf.float32, [2]), tf.placeholder(tf.float32, [None])
    weights = [numbers(each, 2) for each in RANKS]
    ends = np.cumsum([0, *(each + 1 for each in RANKS)])
    long_weights = [numbers(each, ends[-1]) for each in RANKS]
    grads = [
        *tf.gradients(hvd.allreduce(x), x, weights[RANK]),
        *tf.gradients(hvd.broadcast(x, 1), x, weights[RANK]),
        *tf.gradients(hvd.allgather(ragged), ragged, long_weights[RANK]),
    ]
    expected = [sum(weights) / SIZE, sum(weights) * (RANK == 1), sum(long_weights)[ends[RANK] : ends[RANK + 1]]]
    with session() as sess:
        results = sess.run(grads, {x: [1, 2], ragged: np.ones(RANK + 1)})
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-6)


def trained(seed, rows, wrap, start):
    """The variables after three batches, with a run for each slice in `rows`. Gradients are sparse, dense or absent."""
    with tf.Graph().as_default():
        random, batches = np.random.default_rng(seed), np.random.default_rng(9)
        words, targets = tf.placeholder(tf.int32, [None]), tf.placeholder(tf.float32, [None, 2])
        table, first, bias, second, _unused = (
            tf.Variable(random.normal(0, 0.5, shape).astype("float32"), use_resource=len(shape) == 1)
            for shape in ((7, 4), (4, 40), (40,), (40, 2), (3,))
        )
        errors = tf.tanh(tf.gather(table, words) @ first + bias) @ second - targets
        loss = tf.reduce_mean(tf.square(errors * tf.cast(tf.Variable(np.float64(1 + seed)), tf.float32)))
        step = wrap(tf.train.AdagradOptimizer(0.1)).minimize(loss, tf.train.get_or_create_global_step())
        with session() as sess:
            sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
            sess.run(start())
            for _ in range(3):
                batch = {words: batches.integers(7, size=ROWS), targets: batches.random((ROWS, 2))}
                for part in rows:
                    sess.run(step, {tensor: array[part] for tensor, array in batch.items()})
            assert sess.run(tf.train.get_global_step()) == 3 * len(rows)
            return sess.run([each for each in tf.global_variables() if each.dtype.is_floating])


def check_training(**options):
    parts = SIZE * options.get("backward_passes_per_step", 1)
    alone = trained(0, [slice(None)], lambda optimizer: optimizer, tf.no_op)
    together = trained(
        RANK,
        [slice(start, None, parts) for start in range(RANK, parts, SIZE)],
        lambda optimizer: hvd.DistributedOptimizer(optimizer, **options),
        lambda: hvd.broadcast_global_variables(0),
    )
    for ours, expected in zip(together, alone, strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-5, atol=1e-6)
    with session() as sess:
        everyones = sess.run(hvd.allgather(np.concatenate(together, axis=None)[None]))
    assert (everyones == everyones[0]).all()


def check_one_collective_serves_a_small_models_gradients():
    with tf.Graph().as_default() as graph:
        variables = [tf.Variable(np.ones(size, "float32")) for size in (3, mpi._FUSED_BELOW // 4, 2, 5)]
        loss = tf.add_n([tf.reduce_sum(each) * float(RANK + at) for at, each in enumerate(variables)])
        pairs = hvd.DistributedOptimizer(tf.train.AdamOptimizer(), op="Sum").compute_gradients(loss)
        assert sum(op.type.startswith("Horovod") for op in graph.get_operations()) == 1
        with session() as sess:
            sess.run(tf.global_variables_initializer())
            for at, (grad, value) in enumerate(sess.run(pairs)):
                np.testing.assert_array_equal(grad, value * sum(each + at for each in RANKS), strict=True)


def check_disagreements_are_errors_on_every_rank():
    first, second = hvd.allreduce(1.0, name="first"), hvd.allreduce(2.0, name="second")
    with session() as sess:
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"rank 0 sums .* 'first' and rank 1 sums .* 'second'"):
            sess.run(second if RANK else first)
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"float64 \[1\] .* float64 \[2\]"):
            sess.run(hvd.allreduce(np.ones(RANK + 1)))
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"root_rank is {SIZE}"):
            sess.run(hvd.broadcast(1, SIZE))
        assert sum(sess.run([second, first] if RANK else [first, second])) == 3  # the order of fetches plays no part


def check_a_disagreement_in_the_background():
    """The buckets behind it do not travel, so the ranks stay in step."""
    buckets = [hvd.allreduce(float(number), name=f"bucket{number}") for number in range(4)]
    with session() as sess:
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"rank 0 sums .* 'bucket0' and rank 1 .* 'bucket3'"):
            sess.run(buckets[3] if RANK else buckets)
        # The ranks need not agree on which of them overlap.
        assert (list(map(sess.run, buckets)) if RANK else sess.run(buckets)) == [0, 1, 2, 3]


def check_that_cores_are_shared():
    with session() as sess:
        assert sess._runtime.options.threads == max(len(os.sched_getaffinity(0)) // LOCAL_SIZE, 1)


check_values()
check_that_large_gathers_go_in_parts()
check_gradients()
for os.environ["GPUGRAPH_COMPILE"] in ("always", "off"):
    with mock.patch.dict(os.environ, HOROVOD_FUSION_THRESHOLD="200"):
        check_training()
check_training(sparse_as_dense=True, gradient_predivide_factor=4)
with mock.patch.dict(os.environ, HOROVOD_FUSION_THRESHOLD="200"):
    check_training(sparse_as_dense=True, backward_passes_per_step=2, average_aggregated_gradients=True)
check_one_collective_serves_a_small_models_gradients()
check_a_disagreement_in_the_background()
check_disagreements_are_errors_on_every_rank()
check_that_cores_are_shared()
print(f"rank {RANK} of {SIZE} passed\n", end="")
