"""One task of the cluster that `python -m tests.cluster.benchmark` starts. TensorFlow 1.15 runs it too.

A worker reads one order a line, as JSON, and answers each with a line.
"""

import json
import sys
import time

import numpy as np
import tensorflow as tf

BATCH_SIZE = 100
ROWS = 1_000_000


def dense(width, rng):
    images, labels = tf.placeholder(tf.float32, [None, 784]), tf.placeholder(tf.int64, [None])
    logits = tf.layers.dense(tf.layers.dense(images, width, tf.nn.relu), 10)
    batches = [
        {images: rng.rand(BATCH_SIZE, 784).astype(np.float32), labels: rng.randint(10, size=BATCH_SIZE)}
        for _ in range(16)
    ]
    return tf.losses.sparse_softmax_cross_entropy(labels, logits), tf.train.AdamOptimizer(1e-4), batches


def embedding(rng):
    ids, labels = tf.placeholder(tf.int64, [None, 10]), tf.placeholder(tf.int64, [None])
    rows = tf.nn.embedding_lookup(tf.get_variable("table", [ROWS, 64]), ids)
    logits = tf.layers.dense(tf.reduce_mean(rows, 1), 10)
    batches = [
        {ids: rng.randint(ROWS, size=(BATCH_SIZE, 10)), labels: rng.randint(10, size=BATCH_SIZE)} for _ in range(256)
    ]
    return tf.losses.sparse_softmax_cross_entropy(labels, logits), tf.train.AdagradOptimizer(0.01), batches


MODELS = {"dense": lambda rng: dense(128, rng), "wide": lambda rng: dense(1024, rng), "embedding": embedding}


class Trainer:
    def __init__(self, server, model, task):
        self._target = server.target
        worker = f"/job:worker/task:{task}"
        self._config = tf.ConfigProto(device_filters=["/job:ps", worker])
        with tf.device(tf.train.replica_device_setter(1, worker_device=worker)), tf.variable_scope(model):
            loss, optimizer, self._batches = MODELS[model](np.random.RandomState(task))
            self._step = optimizer.minimize(loss, tf.train.get_or_create_global_step())
        self._session = tf.Session(self._target, config=self._config)

    def initialize(self):
        self._session.run(tf.global_variables_initializer())

    def train(self, seconds=float("inf"), steps=float("inf")):
        """Gives the steps that it made, and their time."""
        started_at = time.perf_counter()
        count = 0
        while count < steps and time.perf_counter() - started_at < seconds:
            self._session.run(self._step, self._batches[count % len(self._batches)])
            count += 1
        return count, time.perf_counter() - started_at

    def reconnect(self, times):
        for _ in range(times):
            self._session.close()
            self._session = tf.Session(self._target, config=self._config)
            self.train(steps=3)


def main(spec, job, task):
    server = tf.train.Server(tf.train.ClusterSpec(json.loads(spec)), job, int(task))
    if job == "ps":
        server.join()
    trainer = None
    for line in sys.stdin:
        order, options = json.loads(line)
        if order == "build":
            tf.reset_default_graph()
            trainer = Trainer(server, options["model"], int(task))
        print(json.dumps(None if order == "build" else getattr(trainer, order)(**options)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
