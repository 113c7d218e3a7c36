"""`horovod.keras` against one process on the joint batches: `mpiexec -n 2 gpugraph tests/distribute/keras_program.py`.

It needs standalone Keras on the path, and h5py. A fault ends it with a traceback.
"""

import os
import tempfile

import horovod.keras as hvd
import keras
import numpy as np

hvd.init()
RANK, SIZE = hvd.rank(), hvd.size()
RANDOM = np.random.RandomState(0)
X, Y = RANDOM.randn(12 * SIZE, 3), RANDOM.randn(12 * SIZE, 2)
MINE = {"x": X[RANK::SIZE], "y": Y[RANK::SIZE], "batch_size": 4, "shuffle": False, "verbose": 0}
JOINT = {**MINE, "x": X, "y": Y, "batch_size": 4 * SIZE}


def model_with(optimizer, seed):
    layers = [keras.layers.Dense(5, activation="tanh", input_shape=(3,)), keras.layers.Dense(2)]
    model = keras.Sequential(layers)
    random = np.random.RandomState(seed)
    model.set_weights([random.randn(*each.shape) for each in model.get_weights()])
    model.compile(optimizer, "mse")
    return model


def assert_same_weights(ours, expected):
    for actual, wanted in zip(ours.get_weights(), expected.get_weights(), strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-6)


def check_values():
    assert hvd.allreduce(float(RANK)) == (SIZE - 1) / 2
    assert hvd.allreduce(1, average=False) == hvd.allreduce(1, op=hvd.Sum) == SIZE
    assert hvd.allgather([RANK]).tolist() == list(range(SIZE))
    assert hvd.broadcast(RANK + 7, 1, name="resume_from_epoch") == 8


def check_training_and_resuming(path):
    alone = model_with(keras.optimizers.Adam(0.05), 0)
    together = model_with(hvd.DistributedOptimizer(keras.optimizers.Adam(0.05)), RANK)
    callbacks = [hvd.callbacks.BroadcastGlobalVariablesCallback(0), hvd.callbacks.MetricAverageCallback()]
    losses = together.fit(**MINE, epochs=2, callbacks=callbacks).history["loss"]
    np.testing.assert_allclose(losses, alone.fit(**JOINT, epochs=2).history["loss"], rtol=1e-5)
    assert_same_weights(together, alone)

    together.save(path)
    assert type(keras.models.load_model(path).optimizer) is keras.optimizers.Adam
    resumed = hvd.load_model(path)
    resumed.fit(**MINE)
    alone.fit(**JOINT)
    assert_same_weights(resumed, alone)


def check_schedules():
    model = model_with(hvd.DistributedOptimizer(keras.optimizers.SGD(0.01, momentum=0.5)), 0)
    seen = []

    def note(batch, logs):
        seen.append(keras.backend.batch_get_value([model.optimizer.lr, model.optimizer.momentum]))

    callbacks = [
        hvd.callbacks.LearningRateWarmupCallback(warmup_epochs=2),
        hvd.callbacks.LearningRateScheduleCallback(0.1, start_epoch=2, end_epoch=3),
        hvd.callbacks.LearningRateScheduleCallback(lambda epoch: 1 / epoch, 3, staircase=False, initial_lr=0.03),
        keras.callbacks.LambdaCallback(on_batch_begin=note),
    ]
    history = model.fit(**MINE, epochs=4, callbacks=callbacks).history
    rates = np.array([*np.linspace(0.01 / SIZE, 0.01, 7)[1:], *[0.001] * 3, *0.03 / (3 + np.arange(3) / 3)])
    np.testing.assert_allclose(seen, np.c_[rates, 0.5 * rates / [0.01, *rates[:-1]]], rtol=1e-5)
    np.testing.assert_allclose(history["lr"], rates[2::3], rtol=1e-5)
    assert keras.backend.get_value(model.optimizer.momentum) == 0.5


check_values()
with tempfile.TemporaryDirectory() as directory:
    check_training_and_resuming(os.path.join(directory, "model.h5"))
check_schedules()
print(f"rank {RANK} of {SIZE} passed\n", end="")
