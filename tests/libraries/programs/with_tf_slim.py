"""A convolutional net in slim's own training loop, then a small ResNet from its zoo."""

import tensorflow as tf
import tf_slim as slim
import toy
from tf_slim.nets import resnet_v2

with slim.arg_scope([slim.conv2d], normalizer_fn=slim.batch_norm, weights_regularizer=slim.l2_regularizer(1e-3)):
    net = slim.repeat(tf.constant(toy.IMAGES), 2, slim.conv2d, 4, [3, 3], scope="conv")
logits = slim.fully_connected(slim.dropout(slim.flatten(slim.max_pool2d(net, 2))), 3, activation_fn=None)
slim.losses.softmax_cross_entropy(logits, tf.constant(toy.ONE_HOT))
step = slim.learning.create_train_op(slim.losses.get_total_loss(), tf.train.MomentumOptimizer(0.01, 0.9))
last = slim.learning.train(step, "logs", number_of_steps=5)

with tf.Graph().as_default(), slim.arg_scope(resnet_v2.resnet_arg_scope()):
    tf.set_random_seed(0)
    blocks = [resnet_v2.resnet_v2_block("block", base_depth=2, num_units=2, stride=2)]
    logits, _ = resnet_v2.resnet_v2(tf.constant(toy.IMAGES), blocks, 3, include_root_block=False)
    toy.report(last, toy.train(toy.cross_entropy(tf.reshape(logits, [32, 3]))))
