"""A ModelDesc trained from a queue, with a saver and an inference runner."""

import tensorflow as tf
import tensorpack as tp
import toy
from tensorpack.tfutils import summary


class Model(tp.ModelDesc):
    def inputs(self):
        return [tf.TensorSpec((None, 8, 8, 1), tf.float32, "images"), tf.TensorSpec((None,), tf.int32, "labels")]

    def build_graph(self, images, labels):
        with tp.argscope(tp.Conv2D, kernel_size=3, use_bias=False, activation=tp.BNReLU):
            net = tp.LinearWrap(images).Conv2D("conv", 4).MaxPooling("pool", 2).Dropout("dropout", rate=0.2)
            logits = net.FullyConnected("fc", 3)()
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(logits=logits, labels=labels), name="loss")
        summary.add_moving_summary(loss)
        summary.add_param_summary((".*/W", ["histogram", "rms"]))
        return loss + 1e-3 * tp.regularize_cost("fc/W", tf.nn.l2_loss)

    def optimizer(self):
        return tf.train.AdamOptimizer(tf.get_variable("learning_rate", initializer=0.01, trainable=False))


def batches():
    return tp.BatchData(tp.DataFromList([[toy.IMAGES[at], toy.LABELS[at]] for at in range(32)], shuffle=False), 8)


tp.logger.set_logger_dir("logs", "d")
callbacks = [
    tp.ModelSaver(),
    tp.InferenceRunner(batches(), tp.ScalarStats("loss")),
    tp.ScheduledHyperParamSetter("learning_rate", [(2, 0.005)]),
]
trainer = tp.SimpleTrainer()
trainer.GATE_GRADIENTS = tf.train.Optimizer.GATE_GRAPH  # or TensorFlow's updates race with its gradients
config = tp.TrainConfig(model=Model(), data=tp.QueueInput(batches()), callbacks=callbacks, max_epoch=3)
tp.launch_train_with_config(config, trainer)
toy.report([loss for _, loss in trainer.monitors.get_history("validation_loss")])
