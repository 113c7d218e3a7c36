"""A convolutional and a recurrent classifier, each fitted, saved and loaded."""

import tensorflow as tf
import tflearn
import toy


def convolutional():
    net = tflearn.conv_2d(tflearn.input_data([None, 8, 8, 1]), 4, 3, activation="relu", regularizer="L2")
    return tflearn.dropout(tflearn.batch_normalization(tflearn.max_pool_2d(net, 2)), 0.8), toy.IMAGES


def recurrent():
    return tflearn.lstm(tflearn.embedding(tflearn.input_data([None, 6]), 12, 4), 5), toy.WORDS


results = []
for build in (convolutional, recurrent):
    with tf.Graph().as_default():
        tf.set_random_seed(0)
        net, inputs = build()
        net = tflearn.regression(tflearn.fully_connected(net, 3, activation="softmax"), learning_rate=0.01)
        model = tflearn.DNN(net, tensorboard_dir="logs", tensorboard_verbose=3)
        model.fit(inputs, toy.ONE_HOT, n_epoch=3, validation_set=0.25, batch_size=8, show_metric=True, shuffle=False)
        model.save("./model")
        model.load("./model")
        results.append(model.predict(inputs[:2]))
toy.report(*results)
