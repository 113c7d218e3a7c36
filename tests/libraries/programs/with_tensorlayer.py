"""A convolutional net through `tl.utils.fit`, saved to an npz file."""

import tensorflow as tf
import tensorlayer as tl
import toy

x = tf.placeholder(tf.float32, [None, 8, 8, 1])
y = tf.placeholder(tf.int64, [None])
net = tl.layers.Conv2d(tl.layers.InputLayer(x), 4, (3, 3), act=tf.nn.relu)
net = tl.layers.MaxPool2d(tl.layers.BatchNormLayer(net, is_train=True), (2, 2))
net = tl.layers.DenseLayer(tl.layers.DropoutLayer(tl.layers.FlattenLayer(net), keep=0.8), 3)
cost = tl.cost.cross_entropy(net.outputs, y, name="cost")
step = tf.train.AdamOptimizer(0.01).minimize(cost, var_list=tf.trainable_variables())
with tf.Session() as sess:
    tl.layers.initialize_global_variables(sess)
    net.print_params(session=sess)
    tl.utils.fit(sess, net, step, cost, toy.IMAGES, toy.LABELS, x, y, batch_size=8, n_epoch=3)
    tl.files.save_npz(net.all_params, "model.npz", sess)
    toy.report(tl.utils.predict(sess, net, toy.IMAGES[:2], x, net.outputs))
