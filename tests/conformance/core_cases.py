"""What every TF1 tutorial teaches: graphs, sessions, variables, scopes, training, saving."""

import os

import numpy as np

from tests.conformance.support import raised, started


def table(rows=64, cols=4):
    rng = np.random.RandomState(7)
    x = np.c_[np.ones(rows), rng.randn(rows, cols - 1)]
    return x, x.dot(np.arange(1.0, cols + 1))[:, None] + 0.1 * rng.randn(rows, 1)


def least_squares(tf):
    x, y = (tf.constant(a, dtype=tf.float32) for a in table())
    theta = tf.Variable(tf.zeros([4, 1]), name="theta")
    return x, y, theta, tf.reduce_mean(tf.square(tf.matmul(x, theta) - y), name="mse")


def after(tf, steps, step, fetch):
    with started(tf) as sess:
        for _ in range(steps):
            sess.run(step)
        return sess.run(fetch)


def case_four_ways_to_run(tf, tmp):
    a, b = tf.Variable(5, name="a"), tf.Variable(2, name="b")
    f = a * a * b + b + 7
    sess = tf.Session()
    sess.run([a.initializer, b.initializer])
    seen = [repr(f), repr(a), sess.run(f), type(sess.run(f)).__name__]
    sess.close()
    with tf.Session() as sess:
        a.initializer.run()
        b.initializer.run()
        seen += [f.eval(), tf.get_default_session() is sess]
    sess = tf.InteractiveSession()
    tf.global_variables_initializer().run()
    seen.append(f.eval())
    sess.close()
    return [*seen, tf.get_default_session(), raised(f.eval), raised(lambda: sess.run(f))]


def case_graphs_are_separate(tf, tmp):
    outer, graph = tf.Variable(1), tf.Graph()
    with graph.as_default():
        inner = tf.Variable(2)
    homes = [outer.graph is tf.get_default_graph(), inner.graph is graph, inner.name]
    return [*homes, raised(lambda: outer + inner), raised(lambda: tf.Session().run(inner))]


def case_sessions_share_no_state(tf, tmp):
    v = tf.Variable(1.0, name="counter")
    first, second = started(tf), started(tf)
    first.run(tf.assign(v, 9.0))
    return [first.run(v), second.run(v), raised(lambda: tf.Session().run(v + 1), "counter")]


def case_a_node_runs_once_per_run(tf, tmp):
    bump = tf.assign_add(tf.Variable(0), 1)
    p, q = bump + 10, bump * 3
    with started(tf) as sess:
        return [sess.run([p, q]), sess.run(p), sess.run(q)]


def case_fetch_structures(tf, tmp):
    c = tf.constant([1, 2], name="c")
    got = tf.Session().run({"pair": (c, [c + 1, "c:0"]), "op": tf.no_op(), "text": tf.constant("hi")})
    return [got, type(got["pair"]).__name__, type(got["pair"][1]).__name__]


def case_feeds(tf, tmp):
    x = tf.placeholder(tf.float32, (None, 2), name="points")
    middle = x + 5
    out, sess = middle * 2, tf.Session()
    return [
        sess.run(out, {x: [[1, 2]]}),
        str(sess.run(out, {"points:0": np.ones((3, 2))}).dtype),
        sess.run(out, {middle: [[0, 1]]}),
        raised(lambda: sess.run(out), "points"),
        raised(lambda: sess.run(out, {x: [1, 2, 3]}), "points"),
        [x.get_shape().as_list(), int(x.get_shape()[1]), x.shape[1].value, x.shape[0].value, str(x.shape)],
    ]


def case_no_silent_conversion(tf, tmp):
    ints, floats = tf.constant([1, 2]), tf.constant([1.0, 2.0])
    v = tf.Variable(floats)
    return [
        [t.dtype.name for t in (ints, floats, floats + 1, ints / ints, tf.constant(np.ones(1)), v)],
        raised(lambda: ints + floats) != "no error",
        raised(lambda: tf.assign(v, ints)) != "no error",
        raised(lambda: tf.matmul(tf.ones([2, 3]), tf.ones([2, 3]))),
        raised(lambda: bool(floats > 0)) != "no error",
    ]


def case_assign_may_change_shape(tf, tmp):
    v = tf.Variable(tf.zeros([2]))
    with started(tf) as sess:
        grown = sess.run(tf.assign(v, tf.ones([3]), validate_shape=False))
        return [raised(lambda: tf.assign(v, tf.ones([3]))), grown, sess.run(v)]


def case_normal_equation(tf, tmp):
    x, y, _, _ = least_squares(tf)
    xt = tf.transpose(x)
    singular = tf.matrix_inverse(tf.zeros([2, 2]))
    with tf.Session():
        return [tf.matmul(tf.matmul(tf.matrix_inverse(tf.matmul(xt, x)), xt), y).eval(), raised(singular.eval)]


def case_descent_by_hand(tf, tmp):
    x, y, theta, mse = least_squares(tf)
    slope = 2 / 64 * tf.matmul(tf.transpose(x), tf.matmul(x, theta) - y)
    return after(tf, 50, tf.assign(theta, theta - 0.05 * slope), [theta, mse])


def case_descent_by_autodiff(tf, tmp):
    _, _, theta, mse = least_squares(tf)
    slope, unrelated = tf.gradients(mse, [theta, tf.Variable(0.0)])
    return [unrelated, after(tf, 50, tf.assign(theta, theta - 0.05 * slope), [theta, mse])]


def optimizer_case(make):
    def case(tf, tmp):
        _, _, theta, mse = least_squares(tf)
        count = tf.Variable(0, trainable=False, name="count")
        step = make(tf.train).minimize(mse, global_step=count)
        return [after(tf, 25, step, [theta, count]), [v.name for v in tf.global_variables()], step.name]

    return case


case_sgd = optimizer_case(lambda train: train.GradientDescentOptimizer(learning_rate=0.05))
case_momentum = optimizer_case(lambda train: train.MomentumOptimizer(learning_rate=0.02, momentum=0.9))
case_nesterov = optimizer_case(lambda train: train.MomentumOptimizer(0.02, 0.9, use_nesterov=True))
case_adam = optimizer_case(lambda train: train.AdamOptimizer(0.1))
case_rmsprop = optimizer_case(lambda train: train.RMSPropOptimizer(0.1, momentum=0.5))
case_adagrad = optimizer_case(lambda train: train.AdagradOptimizer(0.5))
case_adadelta = optimizer_case(lambda train: train.AdadeltaOptimizer(50.0))


def case_lopsided_loss(tf, tmp):
    x, y, theta, _ = least_squares(tf)
    guess = tf.matmul(x, theta)
    loss = tf.reduce_sum(tf.where(tf.greater(guess, y), guess - y, (y - guess) * 10))
    return after(tf, 20, tf.train.AdamOptimizer(0.05).minimize(loss), [theta, loss])


def case_cross_entropies(tf, tmp):
    logits = tf.constant([[2.0, -1.0, 0.5], [900.0, 0.0, -900.0]])
    labels = tf.constant([[0.0, 0.25, 0.75], [0.0, 1.0, 0.0]])
    losses = [
        -tf.reduce_mean(labels * tf.log(tf.clip_by_value(tf.nn.softmax(logits), 1e-10, 1.0))),
        tf.nn.softmax_cross_entropy_with_logits(labels=labels, logits=logits),
        tf.nn.sparse_softmax_cross_entropy_with_logits(labels=tf.argmax(labels, 1), logits=logits),
    ]
    return tf.Session().run([[loss, tf.gradients(loss, logits)] for loss in losses])


def case_activations(tf, tmp):
    x = tf.constant([-100.0, -1.5, 0.0, 0.5, 7.0, 100.0])
    names = ["relu", "relu6", "elu", "softplus", "softsign", "sigmoid", "tanh"]
    outs = {name: getattr(tf.nn, name)(x) for name in names}
    return tf.Session().run({name: [y, tf.gradients(y, x)] for name, y in outs.items()})


def case_decay_and_regularizers(tf, tmp):
    step, w = tf.placeholder(tf.int32, ()), tf.constant([[1.0, -2.0], [-3.0, 4.0]])
    rates = [tf.train.exponential_decay(0.1, step, 100, 0.9, staircase=s) for s in (False, True)]
    layers, sess = tf.contrib.layers, tf.Session()
    penalties = sess.run([layers.l1_regularizer(0.5)(w), layers.l2_regularizer(0.5)(w)])
    return [penalties, [sess.run(rates, {step: n}) for n in (0, 99, 250)]]


def case_moving_average(tf, tmp):
    v, step = tf.Variable(0, dtype=tf.float32, name="v"), tf.Variable(0, trainable=False, name="step")
    ema = tf.train.ExponentialMovingAverage(0.95, step)
    update, seen = ema.apply([v]), []
    with started(tf) as sess:
        for value, count in ((8, 0), (20, 5000), (20, 5000)):
            sess.run([tf.assign(v, value), tf.assign(step, count)])
            sess.run(update)
            seen.append(sess.run([v, ema.average(v)]))
    return [seen, ema.average(v).name, sorted(ema.variables_to_restore()), len(tf.trainable_variables())]


def case_control_dependencies(tf, tmp):
    a, b = tf.Variable(0), tf.Variable(0)
    with tf.control_dependencies([tf.assign_add(a, 1), tf.assign_add(b, 2)]):
        both = tf.no_op(name="train")
    return after(tf, 3, tf.group(both, tf.assign_add(tf.Variable(0), 5)), [a, b])


def case_name_scopes(tf, tmp):
    def unit(x):
        with tf.name_scope("unit") as scope:
            w = tf.Variable(tf.ones((int(x.get_shape()[1]), 1)), name="weights")
            return scope, w, tf.maximum(tf.add(tf.matmul(x, w), 1.0, name="z") - 2, 0.0, name="max")

    x = tf.placeholder(tf.float32, (None, 3), name="X")
    units = [unit(x) for _ in range(3)]
    total = tf.add_n([out for _, _, out in units], name="output")
    names = [[scope, w.name, out.name, out.op.inputs[0].name, out.op.type] for scope, w, out in units]
    return [names, started(tf).run(total, {x: [[1, 2, 3]]})]


def case_get_variable_creates_or_reuses(tf, tmp):
    with tf.variable_scope("outer"):
        first = tf.get_variable("v", [1], initializer=tf.constant_initializer(1.0))
        with tf.variable_scope("inner"):
            deep = tf.get_variable("v", shape=())
    with tf.variable_scope("outer") as scope:
        seen = [raised(lambda: tf.get_variable("v", [1]), "outer/v")]
        scope.reuse_variables()
        seen += [tf.get_variable("v") == first, raised(lambda: tf.get_variable("absent", [1]), "outer/absent")]
        seen.append(raised(lambda: tf.get_variable("v", [2]), "outer/v"))
    with tf.variable_scope("", reuse=True):
        seen.append(tf.get_variable("outer/inner/v") is deep)
    with tf.variable_scope("outer", reuse=tf.AUTO_REUSE):
        seen += [tf.get_variable("v") is first, tf.get_variable("fresh", [1]).name]
    return [*seen, repr(first), deep.name]


def case_reuse_is_inherited(tf, tmp):
    seen = []
    with tf.variable_scope("a"):
        seen.append(tf.get_variable_scope().reuse)
        with tf.variable_scope("b", reuse=True):
            with tf.variable_scope("c"):
                seen.append(tf.get_variable_scope().reuse)
            with tf.variable_scope("d", reuse=False):
                seen += [tf.get_variable_scope().reuse, tf.get_variable_scope().name]
        return [*seen, tf.get_variable_scope().reuse]


def case_two_kinds_of_variable(tf, tmp):
    plain = tf.Variable([1.0], name="v")
    shared = tf.get_variable("v", [1], initializer=tf.constant_initializer([2.0]))
    with tf.name_scope("ignored"):
        names = [plain.name, shared.name, tf.get_variable("w", [1]).name, tf.Variable(0, name="w").name]
    with tf.variable_scope("", reuse=True):
        return [*names, tf.get_variable("v") is shared, raised(lambda: tf.get_variable("v_1", [1]), "v_1")]


def case_initializers(tf, tmp):
    makers = {
        "constant": tf.constant_initializer(3.0),
        "zeros": tf.zeros_initializer(),
        "ones": tf.ones_initializer(),
        "normal": tf.random_normal_initializer(1.0, 2.0, seed=1),
        "truncated": tf.truncated_normal_initializer(stddev=0.1, seed=2),
        "uniform": tf.random_uniform_initializer(-3.0, 5.0, seed=3),
        "unit_scaling": tf.uniform_unit_scaling_initializer(2.0, seed=4),
    }
    made = {name: tf.get_variable(name, [2, 3], initializer=init) for name, init in makers.items()}
    return started(tf).run(made)


def case_seeded_random_ops(tf, tmp):
    draws = [
        tf.random_uniform([5], -1.0, 1.0, seed=42),
        tf.random_normal([5], seed=1),
        tf.truncated_normal([5], seed=9),
    ]
    first = tf.Session()
    return [first.run(draws), first.run(draws), tf.Session().run(draws)]


def case_save_and_restore(tf, tmp):
    w = tf.Variable([3.0, 4.0], name="w")
    tf.add(w, 2, name="out")
    with started(tf) as sess:
        sess.run(tf.assign(w, [7.0, 8.0]))
        path = tf.train.Saver().save(sess, os.path.join(tmp, "model.ckpt"))
    seen = [sorted(os.listdir(tmp)), tf.train.latest_checkpoint(tmp) == path]
    tf.reset_default_graph()
    saver, graph = tf.train.import_meta_graph(path + ".meta"), tf.get_default_graph()
    with tf.Session() as sess:
        saver.restore(sess, path)
        seen += [sess.run(graph.get_tensor_by_name("out:0")), graph.get_operation_by_name("out").type]
    return [*seen, [v.name for v in tf.trainable_variables()]]


def case_restore_renamed_and_partial(tf, tmp):
    kept, _ = tf.Variable(1.5, name="kept"), tf.Variable(2.5, name="dropped")
    path = tf.train.Saver({"weights": kept}).save(started(tf), os.path.join(tmp, "m"))
    tf.reset_default_graph()
    new, other, sess = tf.Variable(0.0, name="new"), tf.Variable(0.0, name="other"), tf.Session()
    tf.train.Saver({"weights": new}).restore(sess, path)
    missing = raised(lambda: tf.train.Saver([other]).restore(sess, path), "other")
    return [sess.run(new), raised(lambda: sess.run(other), "other"), missing]


def case_summaries(tf, tmp):
    x = tf.placeholder(tf.float32, ())
    summary = tf.summary.scalar("MSE", x * 2)
    writer = tf.summary.FileWriter(tmp, tf.get_default_graph())
    with tf.Session():
        for step in range(3):
            writer.add_summary(summary.eval({x: step}), step * 10)
    writer.close()
    (name,) = os.listdir(tmp)
    events = list(tf.train.summary_iterator(os.path.join(tmp, name)))
    points = [[e.step, v.tag, v.simple_value] for e in events for v in e.summary.value]
    return [name.startswith("events.out.tfevents."), any(e.graph_def for e in events), points]


def case_config_proto(tf, tmp):
    config = tf.ConfigProto(allow_soft_placement=True, device_count={"GPU": 0}, intra_op_parallelism_threads=1)
    defaults = [config.log_device_placement, config.gpu_options.allow_growth, config.operation_timeout_in_ms]
    config.gpu_options.per_process_gpu_memory_fraction = 0.5
    config.gpu_options.allow_growth = True
    nested = tf.ConfigProto(gpu_options=tf.GPUOptions(visible_device_list="0"))
    return [defaults, str(config), str(nested), raised(lambda: setattr(config, "allow_growth", True))]


def case_soft_placement(tf, tmp):
    with tf.device("/gpu:0"):
        out = tf.add(tf.placeholder_with_default(1.0, ()), 2.0, name="pinned")

    def run(soft):
        return tf.Session(config=tf.ConfigProto(allow_soft_placement=soft, device_count={"GPU": 0})).run(out)

    return [out.device, run(True), raised(lambda: run(False), "GPU:0")]


def case_several_cpu_devices(tf, tmp):
    with tf.device("/cpu:1"):
        a = tf.Variable(2.0)
        with tf.device("/cpu:0"):
            b = a * 3
    with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2, "GPU": 0})) as sess:
        sess.run(a.initializer)
        names = [d.name for d in sess.list_devices() if d.device_type == "CPU"]
        return [a.device, b.device, sess.run(tf.gradients(b * b, a)), names]
