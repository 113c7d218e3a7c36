"""A convolutional net, a recurrent core and a module of one's own."""

import sonnet as snt
import tensorflow as tf
import toy


class Reader(snt.AbstractModule):
    def _build(self, words):
        core = snt.DeepRNN([snt.LSTM(5), snt.GRU(4)], skip_connections=False)
        outputs, _ = tf.nn.dynamic_rnn(core, snt.Embed(12, 4)(words), initial_state=core.initial_state(32))
        return snt.BatchApply(snt.Linear(3))(outputs)[:, -1]


features = snt.nets.ConvNet2D([4, 4], [3], [2], [snt.SAME])(tf.constant(toy.IMAGES))
features = snt.BatchNorm()(features, is_training=True)
reader = Reader(name="reader")
logits = snt.nets.MLP([8, 3])(snt.BatchFlatten()(features)) + reader(tf.constant(toy.WORDS))
toy.report(toy.train(toy.cross_entropy(logits)), len(reader.get_all_variables()))
