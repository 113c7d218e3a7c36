"""Q-learning and an actor-critic loss."""

import tensorflow as tf
import toy
import trfl

values = tf.layers.dense(tf.constant(toy.ROWS), 3)
actions, rewards, discounts = tf.constant(toy.LABELS, tf.int32), tf.constant(toy.ROWS[:, 0]), tf.fill([32], 0.9)
q_loss, _ = trfl.qlearning(values, actions, rewards, discounts, values[::-1])
sequences = [tf.reshape(each, [8, 4]) for each in (values[:, 0], actions, rewards, discounts)]
actor_loss, _ = trfl.sequence_advantage_actor_critic_loss(tf.reshape(values, [8, 4, 3]), *sequences, tf.zeros([4]))
toy.report(toy.train(tf.reduce_mean(q_loss) + tf.reduce_mean(actor_loss)))
