"""A pairwise ranking loss, in the library's Estimator."""

import tensorflow as tf
import tensorflow_ranking as tfr
import toy


def batches():
    return tf.data.Dataset.from_tensors(({"x": toy.ROWS.reshape(8, 4, 4)}, toy.ROWS[:, 0].reshape(8, 4) ** 2)).repeat()


def score(context, group, mode, params, config):
    return tf.layers.dense(tf.layers.flatten(group["x"]), 1)


def minimize(loss):
    return tf.train.AdagradOptimizer(0.1).minimize(loss, tf.train.get_global_step())


metrics = {"ndcg": tfr.metrics.make_ranking_metric_fn("ndcg")}
head = tfr.head.create_ranking_head(tfr.losses.make_loss_fn("pairwise_logistic_loss"), metrics, train_op_fn=minimize)
model_fn = tfr.model.make_groupwise_ranking_fn(score, 1, head, lambda features, mode: ({}, features))
model = tf.estimator.Estimator(model_fn, "model", tf.estimator.RunConfig(tf_random_seed=0))
results = model.train(batches, steps=5).evaluate(batches, steps=1)
toy.report(results["loss"], results["ndcg"])
