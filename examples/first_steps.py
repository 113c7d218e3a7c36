"""Graphs, Sessions, feeds, variables and gradients, in a few lines each."""

import gpugraph as tf

# Building a graph computes nothing.
width = tf.Variable(5, name="width")
height = tf.Variable(2, name="height")
perimeter = 2 * (width + height)
print(perimeter)

# A Session runs the graph, and holds the values of its variables.
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    print("perimeter:", sess.run(perimeter))
    sess.run(tf.assign_add(width, 3))
    print("once widened:", perimeter.eval())

# Another Session starts afresh.
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    print("in a new Session:", perimeter.eval())

# A second graph shares nothing with the default one.
with tf.Graph().as_default(), tf.Session() as sess:
    # A placeholder takes its value from each run. None lets the length vary.
    x = tf.placeholder(tf.float32, [None], name="x")
    y = x * x * x - 2 * x

    # Gradients are more nodes, which can be differentiated in turn.
    (slope,) = tf.gradients(y, x)
    (curvature,) = tf.gradients(slope, x)

    # One run computes several results, and each node only once.
    results = sess.run({"y": y, "slope": slope, "curvature": curvature}, {x: [1, 2, 3]})
    for name, values in results.items():
        print(f"{name}:", values.tolist())
