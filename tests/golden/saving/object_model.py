"""A model for `tf.train.Checkpoint`. Run this file with TensorFlow 1.15.5 to save it."""

from pathlib import Path

PREFIX = str(Path(__file__).with_name("objects") / "saved")


def build(tf):
    """A Checkpoint of one of each kind of object, and the ops of a step."""

    class Note(tf.train.experimental.PythonState):
        text = b"unset"

        def serialize(self):
            return self.text

        def deserialize(self, string_value):
            self.text = string_value

    tf.set_random_seed(1)
    cells = tf.nn.rnn_cell
    model = tf.Module("model")
    model.scale = tf.Variable(2.0, use_resource=True)
    model.parts = [3, {"a/.b": tf.Variable(3.0)}]
    model.dense = tf.layers.Dense(2)
    model.cell = cells.MultiRNNCell([cells.BasicRNNCell(1), cells.DropoutWrapper(cells.GRUCell(1))])
    output, _ = model.cell(model.dense(tf.ones([1, 2])), model.cell.zero_state(1, tf.float32))
    template = tf.make_template("shift", lambda: tf.get_variable("by", []))
    optimizer = tf.train.AdamOptimizer(0.1)
    table = tf.contrib.lookup.MutableHashTable(tf.int64, tf.float32, -1.0)
    step = optimizer.minimize(tf.reduce_sum(output) * model.scale + template())
    checkpoint = tf.train.Checkpoint(model=model, optimizer=optimizer, table=table, note=Note(), template=template)
    return checkpoint, [step, table.insert([7], [0.5])]


def save(tf, prefix):
    checkpoint, step = build(tf)
    checkpoint.note.text = b"saved"
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(step)
        return checkpoint.save(prefix)


if __name__ == "__main__":
    import tensorflow

    save(tensorflow, PREFIX)
