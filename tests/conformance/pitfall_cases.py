"""Places where TF1's users get hurt, and what TensorFlow 1.15.5 does there."""

import collections
import os
import re
import shutil
import threading
import time

import numpy as np

from tests.conformance.support import started


def failure(fn, *culprits):
    """Return [exception class name, whether the message names each culprit]."""
    try:
        fn()
    except Exception as e:
        # TensorFlow appends source lines, which could name the culprit by accident.
        text = str(e).split("Original stack trace")[0]
        return [type(e).__name__] + [c in text for c in culprits]
    return ["no error"]


def names(items):
    return [item.name for item in items]


def saved(tf, prefix, **values):
    """Write a checkpoint of the given variables from a graph of its own."""
    with tf.Graph().as_default():
        for name in sorted(values):
            tf.Variable(values[name], name=name)
        with started(tf) as sess:
            return tf.train.Saver().save(sess, prefix)


def listed(tf, folder):
    state = tf.train.get_checkpoint_state(folder)
    return [os.path.basename(p) for p in state.all_model_checkpoint_paths]


def in_threads(count, work):
    """Run work(i) in count threads; return the results or exception names."""
    results = [None] * count

    def guarded(i):
        try:
            results[i] = work(i)
        except Exception as e:
            results[i] = type(e).__name__

    threads = [threading.Thread(target=guarded, args=(i,)) for i in range(count)]
    for t in threads:
        t.start()
    for t in threads:
        t.join()
    return results


# Saver


def case_saver_keeps_newest(tf, tmp):
    """max_to_keep removes all three files of older checkpoints."""
    tf.Variable(1.0, name="w")
    saver, sess = tf.train.Saver(max_to_keep=2), started(tf)
    paths = [saver.save(sess, tmp + "/net", global_step=i) for i in (0, 5, 10, 15)]
    return [[os.path.basename(p) for p in paths], sorted(os.listdir(tmp)), listed(tf, tmp)]


def case_saver_restart_leaves_earlier_files(tf, tmp):
    """A new Saver never deletes checkpoints that it did not write or adopt."""
    tf.Variable(1.0, name="w")
    sess = started(tf)
    for steps in ((1, 2, 3), (4, 5, 6)):
        saver = tf.train.Saver(max_to_keep=2)
        for step in steps:
            saver.save(sess, tmp + "/net", global_step=step)
    return [sorted(f for f in os.listdir(tmp) if f.endswith(".index")), listed(tf, tmp)]


def case_saver_nothing_to_restore(tf, tmp):
    """An empty or absent folder has no latest checkpoint, and restoring is a ValueError."""
    tf.Variable(1.0, name="w")
    saver, sess = tf.train.Saver(), tf.Session()
    return [
        tf.train.latest_checkpoint(tmp),
        tf.train.get_checkpoint_state(tmp + "/absent"),
        failure(lambda: saver.restore(sess, None), "None"),
        failure(lambda: saver.restore(sess, tmp + "/ghost"), "ghost"),
    ]


def case_saver_missing_folder(tf, tmp):
    """Saving creates the last folder of the path when it does not exist yet."""
    tf.Variable(1.0, name="w")
    saver, sess = tf.train.Saver(), started(tf)
    return [
        failure(lambda: saver.save(sess, tmp + "/fresh/net"), "fresh"),
        sorted(os.listdir(tmp + "/fresh")) if os.path.isdir(tmp + "/fresh") else None,
    ]


def case_saver_relative_paths_survive_move(tf, tmp):
    """With save_relative_paths the folder can be renamed and still restores."""
    w = tf.Variable([3.0, 4.0], name="w")
    saver = tf.train.Saver(save_relative_paths=True)
    os.mkdir(tmp + "/old")
    saver.save(started(tf), tmp + "/old/net", global_step=7)
    shutil.move(tmp + "/old", tmp + "/new")
    path, sess = tf.train.latest_checkpoint(tmp + "/new"), tf.Session()
    saver.restore(sess, path)
    with open(tmp + "/new/checkpoint") as f:
        return [os.path.relpath(path, tmp), sess.run(w), f.read()]


def case_saver_non_ascii_path(tf, tmp):
    """Chinese characters and spaces in folder and prefix survive the state file."""
    folder = os.path.join(tmp, "\u6a21\u578b 1")
    os.mkdir(folder)
    saved(tf, os.path.join(folder, "\u6743\u91cd.ckpt"), w=2.5)
    w, sess = tf.Variable(0.0, name="w"), tf.Session()
    path = tf.train.latest_checkpoint(folder)
    tf.train.Saver().restore(sess, path)
    return [os.path.relpath(path, tmp), sess.run(w)]


def case_saver_renamed_variable(tf, tmp):
    """A renamed variable is a NotFoundError naming it; a name map restores it."""
    path = saved(tf, tmp + "/net", kernel=[1.0, 2.0])
    w, sess = tf.Variable([0.0, 0.0], name="renamed_kernel"), tf.Session()
    error = failure(lambda: tf.train.Saver().restore(sess, path), "renamed_kernel")
    tf.train.Saver({"kernel": w}).restore(sess, path)
    return [error, sess.run(w)]


def case_saver_shape_mismatch(tf, tmp):
    """Restoring into another shape fails and shows both shapes; reshape=True allows equal sizes."""
    path = saved(tf, tmp + "/net", w=np.arange(6, dtype=np.float32).reshape(2, 3))
    w, sess = tf.Variable(tf.zeros([3, 2]), name="w"), tf.Session()
    error = failure(lambda: tf.train.Saver().restore(sess, path), "[2,3]", "[3,2]")
    tf.train.Saver(reshape=True).restore(sess, path)
    return [error, sess.run(w)]


def case_saver_flipped_data_byte(tf, tmp):
    """One changed byte in the data file is a DataLossError, never a wrong weight."""
    path = saved(tf, tmp + "/net", w=np.arange(64, dtype=np.float32))
    with open(path + ".data-00000-of-00001", "r+b") as f:
        f.seek(101)
        f.write(b"\x55")
    tf.Variable(tf.zeros([64]), name="w")
    return failure(lambda: tf.train.Saver().restore(tf.Session(), path))


def case_saver_meta_graph_resumes_training(tf, tmp):
    """An imported meta graph keeps collections and Momentum slots and trains on."""
    with tf.Graph().as_default():
        x = tf.placeholder(tf.float32, [], name="x")
        w = tf.Variable(2.0, name="w")
        train = tf.train.MomentumOptimizer(0.1, 0.9).minimize(tf.square(w * x))
        tf.add_to_collection("steps", train)
        sess = started(tf)
        sess.run(train, {x: 1.0})
        path = tf.train.Saver().save(sess, tmp + "/net")
    sess = tf.Session()
    tf.train.import_meta_graph(path + ".meta").restore(sess, path)
    sess.run(tf.get_collection("steps")[0], {"x:0": 1.0})
    return [names(tf.global_variables()), names(tf.trainable_variables()), sess.run("w:0")]


def case_saver_ema_restores_shadow(tf, tmp):
    """variables_to_restore loads the moving average into the plain variable."""
    with tf.Graph().as_default():
        w = tf.Variable(0.0, name="w")
        update = tf.train.ExponentialMovingAverage(0.75).apply([w])
        sess = started(tf)
        sess.run(w.assign(8.0))
        sess.run(update)
        path = tf.train.Saver().save(sess, tmp + "/net")
    w, sess = tf.Variable(0.0, name="w"), tf.Session()
    mapping = tf.train.ExponentialMovingAverage(0.75).variables_to_restore()
    tf.train.Saver(mapping).restore(sess, path)
    return [sorted(mapping), sess.run(w)]


# Scopes and names


def case_scope_reuse_errors(tf, tmp):
    """Duplicate, missing, reshaped and retyped shared variables are ValueErrors naming them."""
    with tf.variable_scope("enc"):
        tf.get_variable("w", [2])
        out = [failure(lambda: tf.get_variable("w", [2]), "enc/w")]
    with tf.variable_scope("enc", reuse=True):
        return [
            *out,
            failure(lambda: tf.get_variable("b", [2]), "enc/b"),
            failure(lambda: tf.get_variable("w", [3]), "enc/w"),
            failure(lambda: tf.get_variable("w", dtype=tf.int32), "enc/w"),
        ]


def case_scope_reentry_names(tf, tmp):
    """Re-entering a variable scope keeps variable names but uniquifies op names."""
    out = []
    for _ in range(3):
        with tf.variable_scope("cell", reuse=tf.AUTO_REUSE) as scope:
            w = tf.get_variable("w", [])
            out.append([*names([w, w * 2.0, tf.Variable(0.0, name="u")]), scope.original_name_scope])
    return out


def case_scope_name_scope_vs_get_variable(tf, tmp):
    """get_variable ignores name scopes; a trailing slash re-enters one and None resets it."""
    with tf.name_scope("outer") as outer:
        out = [tf.get_variable("a", []), tf.Variable(0.0, name="b")]
        with tf.name_scope(None):
            out.append(tf.constant(0, name="c"))
    for scope in ("outer", outer):
        with tf.name_scope(scope):
            out.append(tf.constant(0, name="b"))
    return names(out)


def case_scope_uniquify_collisions(tf, tmp):
    """Suffixes skip names already taken, ignore letter case, and bad names are refused."""
    made = [tf.constant(0, name=n) for n in ("t", "t_1", "t", "t_1", "T", "t")]
    return [names(made), failure(lambda: tf.constant(0, name="two words"), "two words")]


def case_scope_reuse_leaks_into_adam(tf, tmp):
    """Optimizer slots obey the scope's reuse flag, which is dropped when the scope ends."""
    w = tf.get_variable("w", initializer=1.0)
    with tf.variable_scope(tf.get_variable_scope()):
        tf.get_variable_scope().reuse_variables()
        error = failure(lambda: tf.train.AdamOptimizer().minimize(w * w), "w/Adam")
    return [error, bool(tf.get_variable_scope().reuse)]


def case_scope_slot_names(tf, tmp):
    """Slot and shadow names, which are checkpoint keys, repeat the enclosing scope."""
    with tf.variable_scope("net"):
        w = tf.get_variable("w", initializer=1.0)
        tf.train.AdamOptimizer().minimize(w * w)
        tf.train.ExponentialMovingAverage(0.9).apply([w])
    return names(tf.global_variables())


# Feeds and fetches


def case_feed_wrong_shape(tf, tmp):
    """A feed of the wrong rank or size is a ValueError naming the tensor; an empty batch is fine."""
    x = tf.placeholder(tf.float32, [None, 3], name="pixels")
    y, sess = tf.reduce_sum(x, 0), tf.Session()
    bad = [np.zeros(3), np.zeros((2, 4)), 1.0]
    return [[failure(lambda v=v: sess.run(y, {x: v}), "pixels") for v in bad], sess.run(y, {x: np.zeros((0, 3))})]


def case_feed_missing(tf, tmp):
    """Only placeholders that the fetch needs must be fed, and the error names the missing one."""
    a, b = tf.placeholder(tf.float32, name="given"), tf.placeholder(tf.float32, name="forgotten")
    sess = tf.Session()
    return [sess.run(a * 2.0, {a: 2}), failure(lambda: sess.run(a + b, {a: 2}), "forgotten")]


def case_feed_converts_dtype(tf, tmp):
    """Lists, ints, bools and float64 take the placeholder's dtype; floats fed as ints truncate."""
    f, i, sess = tf.placeholder(tf.float32), tf.placeholder(tf.int32), tf.Session()
    got = [sess.run(f * 1.0, {f: v}) for v in ([1, 2], 3, [True, False], np.array([0.1]))]
    got.append(sess.run(i * 1, {i: np.array([1.9, -1.9])}))
    return [[str(g.dtype), g] for g in got]


def case_feed_bad_keys_and_values(tf, tmp):
    """Tensors as values, numbers as keys, ragged lists and oversized ints are refused."""
    x, sess = tf.placeholder(tf.int32, name="ids"), tf.Session()
    feeds = [{x: tf.constant(1)}, {5: 1}, {"ids": 1}, {x: [[1, 2], [3]]}, {x: 2**40}]
    return [failure(lambda feed=feed: sess.run(x + 1, feed)) for feed in feeds]


def case_feed_intermediate_and_variable(tf, tmp):
    """Feeding an inner tensor cuts off its inputs; feeding a variable lasts for one run."""
    x, w = tf.placeholder(tf.float32), tf.Variable(3.0)
    hidden = x * 10.0
    y, sess = hidden + w, started(tf)
    return [sess.run(y, {hidden: 1.0}), sess.run(y, {x: 1.0, w: 0.5}), sess.run(w)]


def case_feed_is_copied_into_variable(tf, tmp):
    """After assigning from a feed, the caller's array and the variable are independent."""
    x, w = tf.placeholder(tf.float32, [64]), tf.Variable(tf.zeros([64]))
    mine, sess = np.ones(64, np.float32), started(tf)
    sess.run(w.assign(x).op, {x: mine})
    mine[:] = 5.0
    sess.run(w.assign_add(tf.ones([64])).op)
    return [sess.run(w).sum(), mine.sum()]


def case_fetch_is_a_snapshot(tf, tmp):
    """A fetched array and the variable or constant it came from never change each other."""
    w, c = tf.Variable(np.zeros(64, np.float32)), tf.constant(np.ones(64, np.float32))
    bump, sess = tf.assign_add(w, c), started(tf)
    before = sess.run(w)
    sess.run(bump)
    for fetched in sess.run([w, c, tf.reshape(w, [8, 8])]):
        fetched[...] = 99.0
    return [before.sum(), sess.run(w).sum(), sess.run(c).sum()]


def case_fetch_structures(tf, tmp):
    """Nested fetches keep their containers, ops give None and scalars are NumPy scalars."""
    pair = collections.namedtuple("Pair", "left right")
    a, sess = tf.constant(1.5, name="a"), tf.Session()
    got = sess.run({"p": pair(a, tf.no_op()), "t": (a, ["a:0", "a"]), "e": []})
    return [
        got,
        [type(v).__name__ for v in (got["p"], got["t"], got["p"].left)],
        failure(lambda: sess.run([a, None])),
        failure(lambda: sess.run(np.float32(1))),
    ]


def case_dtype_no_promotion(tf, tmp):
    """Tensor dtypes never mix, Python numbers adapt, and int32 true division is float64."""
    f, i, sess = tf.constant([7.0]), tf.constant([7, -7]), tf.Session()
    got = sess.run(
        [
            f + 1,
            f * np.array([2.0]),
            i / 2,
            i // 2,
            tf.reduce_sum(i),
            tf.reduce_mean(tf.constant([-1, -2])),
            tf.argmax(f),
        ]
    )
    return [
        [[str(g.dtype), g] for g in got],
        failure(lambda: tf.add(f, tf.constant([1.0], tf.float64))),
        failure(lambda: i * 0.5),
    ]


def case_summary_merge_all_needs_feeds(tf, tmp):
    """merge_all is None without summaries, needs their feeds, and uniquifies tags."""
    empty = tf.summary.merge_all()
    x = tf.placeholder(tf.float32, [], name="metric")
    tf.summary.scalar("loss", x)
    tf.summary.scalar("loss", x * 2.0)
    merged, sess = tf.summary.merge_all(), tf.Session()
    values = tf.Summary.FromString(sess.run(merged, {x: 1.5})).value
    return [empty, failure(lambda: sess.run(merged), "metric"), [[v.tag, v.simple_value] for v in values]]


# Gradients


def case_grad_none(tf, tmp):
    """Unconnected, stopped, floored and integer paths give None; minimize then names the variable."""
    w = tf.Variable([1.5, 2.5], name="stuck")
    ys = [tf.constant(1.0), tf.stop_gradient(w), tf.floor(w), tf.cast(tf.cast(w, tf.int32), tf.float32)]
    zero = tf.gradients(ys[0], w, unconnected_gradients="zero")[0]
    return [
        [tf.gradients(y, w)[0] is None for y in ys],
        started(tf).run(zero),
        failure(lambda: tf.train.GradientDescentOptimizer(1.0).minimize(ys[3]), "stuck"),
    ]


def case_grad_where_nan(tf, tmp):
    """Through where, an unselected log leaks NaN unless its input is masked; sqrt does not leak."""
    x = tf.placeholder(tf.float32, [3])
    masked = tf.where(x > 0, x, tf.ones_like(x))
    ys = [tf.where(x > 0, branch, x) for branch in (tf.log(x), tf.log(masked), tf.sqrt(x))]
    return tf.Session().run([ys, [tf.gradients(y, x)[0] for y in ys]], {x: [-1, 0, 4]})


def case_grad_ties(tf, tmp):
    """reduce_max shares the gradient among ties; maximum gives it to the first argument."""
    a, b = tf.constant([1.0, 5.0, 5.0, 5.0]), tf.constant([1.0, 6.0, 5.0, 0.0])
    return tf.Session().run([tf.gradients(tf.reduce_max(a), a), tf.gradients(tf.maximum(a, b), [a, b])])


def case_grad_second_order(tf, tmp):
    """Gradients are graph tensors that can be differentiated again."""
    x = tf.constant([0.5, -1.0])
    out = [tf.tanh(x) * x + tf.sigmoid(x) + x**3]
    for _ in range(3):
        out.append(tf.gradients(out[-1], x)[0])
    return tf.Session().run(out)


def case_grad_gather_duplicates(tf, tmp):
    """The gradient of gather is IndexedSlices, and repeated rows add up."""
    table = tf.Variable(tf.ones([4, 2]))
    loss = tf.reduce_sum(tf.gather(table, [2, 0, 2]))
    grad = tf.gradients(loss, table)[0]
    train, sess = tf.train.GradientDescentOptimizer(0.25).minimize(loss), started(tf)
    dense = sess.run(tf.convert_to_tensor(grad))
    sess.run(train)
    return [type(grad).__name__, dense, sess.run(table)]


def case_grad_dynamic_broadcast(tf, tmp):
    """Broadcast gradients are reduced by run-time shapes, which may change between runs."""
    a, b = tf.placeholder(tf.float32, [None, None]), tf.placeholder(tf.float32, [None, None])
    grads, sess = tf.gradients(a * b, [a, b]), tf.Session()
    shapes = [((2, 3), (2, 3)), ((2, 1), (1, 3)), ((1, 1), (2, 3))]
    return [sess.run(grads, {a: np.ones(p), b: np.full(q, 2.0)}) for p, q in shapes]


def case_grad_xent_extremes(tf, tmp):
    """Fused cross entropy stays finite for huge logits; on the CPU a bad label is an error."""
    with tf.device("/cpu:0"):
        labels, logits = tf.placeholder(tf.int64, [2]), tf.constant([[1e4, -1e4, 0.0], [0.0, 0.0, 0.0]])
        loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    sess = tf.Session()
    return [
        sess.run([loss, tf.gradients(loss, logits)], {labels: [1, 2]}),
        failure(lambda: sess.run(loss, {labels: [0, 17]}), "17"),
        failure(lambda: sess.run(loss, {labels: [0, -1]}), "-1"),
    ]


# Order of reads and writes in one run


def case_order_loss_before_step(tf, tmp):
    """The loss fetched with a train op is from before the step, in either list order."""
    w = tf.Variable(4.0)
    loss = tf.square(w - 1.0)
    train, sess = tf.train.GradientDescentOptimizer(0.25).minimize(loss), started(tf)
    return [sess.run([loss, train])[0], sess.run([train, loss])[1], sess.run(w)]


def case_order_fetched_variable_after_step(tf, tmp):
    """A variable or global step fetched with its train op shows the updated value."""
    w, step = tf.Variable(4.0), tf.Variable(0, trainable=False)
    train = tf.train.GradientDescentOptimizer(0.25).minimize(tf.square(w), global_step=step)
    sess = started(tf)
    return [sess.run([w, step, train])[:2] for _ in range(3)]


def case_order_assign_runs_once(tf, tmp):
    """An assignment runs once per run however often it is fetched or consumed."""
    n = tf.Variable(0)
    bump, sess = tf.assign_add(n, 1), started(tf)
    return [sess.run([bump, bump, bump + bump]), sess.run(n)]


def case_order_read_after_control_dependency(tf, tmp):
    """Ops made under control_dependencies see the write; ops made earlier do not trigger it."""
    n = tf.Variable(1.0)
    early = n * 1.0
    with tf.control_dependencies([tf.assign_add(n, 10.0)]):
        late, fresh = n * 2.0, n.read_value()
    sess = started(tf)
    return [sess.run(early), sess.run(late), sess.run(fresh), sess.run(early)]


def case_order_ema_after_step(tf, tmp):
    """An average applied under a dependency on the step sees new weights and the new step count."""
    w, step = tf.Variable(8.0), tf.Variable(0, trainable=False)
    train = tf.train.GradientDescentOptimizer(0.25).minimize(tf.square(w), global_step=step)
    ema = tf.train.ExponentialMovingAverage(0.99, step)
    with tf.control_dependencies([train]):
        both = ema.apply([w])
    sess, out = started(tf), []
    for _ in range(3):
        sess.run(both)
        out.append(sess.run([w, ema.average(w)]))
    return out


# Initialisation


def case_init_from_other_variables(tf, tmp):
    """One initializer run resolves chains of variables, and copies share one random draw."""
    a = tf.Variable(tf.random_uniform([3], seed=1))
    b = tf.Variable(a.initialized_value() * 2.0)
    c = tf.Variable(b + a)
    va, vb, vc = started(tf).run([a, b, c])
    return [bool(np.allclose(vb, 2 * va)), bool(np.allclose(vc, 3 * va))]


def case_init_op_made_too_early(tf, tmp):
    """An initializer covers only variables that existed when it was made."""
    w = tf.Variable(1.0, name="w")
    init = tf.global_variables_initializer()
    tf.train.MomentumOptimizer(0.1, 0.9).minimize(w * w)
    late, sess = tf.Variable(2.0, name="latecomer"), tf.Session()
    sess.run(init)
    return [failure(lambda: sess.run(late), "latecomer"), sess.run(tf.report_uninitialized_variables())]


def case_init_sessions_are_separate(tf, tmp):
    """Each session has its own variable values, and a closed session refuses to run."""
    n = tf.Variable(0, name="tally")
    one, two = started(tf), started(tf)
    one.run(n.assign(5))
    out = [one.run(n), two.run(n), failure(lambda: tf.Session().run(n), "tally")]
    one.close()
    return [*out, failure(lambda: one.run(n), "closed"), two.run(n)]


# Random numbers


def case_random_op_seeded_values(tf, tmp):
    """With both seeds set, the first two draws of each distribution are fixed."""
    tf.set_random_seed(42)
    ops = [f([5], seed=7) for f in (tf.random_uniform, tf.random_normal, tf.truncated_normal)]
    sess = tf.Session()
    return [sess.run(ops), sess.run(ops)]


def case_random_stream_per_session(tf, tmp):
    """A random op draws once per run, advances between runs and restarts in a new session."""
    r, sess = tf.random_uniform([4], seed=3), tf.Session()
    first, zero = sess.run([r, r - r])
    return [first, zero, sess.run(r), tf.Session().run(r)]


def case_random_graph_seed_repeats(tf, tmp):
    """A graph seed makes a rebuilt graph repeat itself while its ops differ from each other."""

    def draw(seed):
        with tf.Graph().as_default():
            tf.set_random_seed(seed)
            return np.array(tf.Session().run([tf.random_normal([4]), tf.random_normal([4])])).tolist()

    return [draw(0) == draw(0), draw(1) == draw(2), draw(0)[0] == draw(0)[1]]


# Threads, depth, growth, timeouts


def case_threads_feeds_do_not_mix(tf, tmp):
    """Concurrent runs on one session each see their own feed."""
    x = tf.placeholder(tf.float32, [None])
    y, sess = tf.reduce_sum(x * 2.0 + 1.0), tf.Session()
    return in_threads(6, lambda i: sorted({float(sess.run(y, {x: np.full(500, i)})) for _ in range(100)}))


def case_threads_default_graph_is_local(tf, tmp):
    """as_default holds only in its own thread; other threads see the global graph and no session."""
    own = tf.Graph()
    with own.as_default(), tf.Session().as_default():
        return in_threads(1, lambda i: [tf.get_default_graph() is own, tf.get_default_session() is None])


def case_deep_chain(tf, tmp):
    """A chain deeper than Python's recursion limit builds, differentiates and runs."""
    x = y = tf.placeholder(tf.float32, [])
    for _ in range(3001):
        y = tf.negative(y)
    return tf.Session().run([y, tf.gradients(y, x)[0]], {x: 2.0})


def case_growth_finalize(tf, tmp):
    """A finalized graph refuses new ops, while run, load, save and restore still work."""
    w = tf.Variable(0.0)
    saver, sess = tf.train.Saver(), started(tf)
    sess.graph.finalize()
    w.load(3.0, sess)
    path = saver.save(sess, tmp + "/net")
    w.load(4.0, sess)
    saver.restore(sess, path)
    return [sess.run(w), failure(lambda: w.assign(1.0), "finalized"), failure(lambda: -w, "finalized")]


def case_timeout_run_options(tf, tmp):
    """A run that outlasts timeout_in_ms is a DeadlineExceededError and the session survives."""

    def slow(v):
        time.sleep(0.3)
        return v

    y = tf.py_func(slow, [tf.py_func(slow, [tf.constant(1.0)], tf.float32)], tf.float32)
    sess = tf.Session()
    return [failure(lambda: sess.run(y, options=tf.RunOptions(timeout_in_ms=50))), sess.run(y)]


# Devices and configuration


def case_device_missing_gpu(tf, tmp):
    """An absent device fails at run time, naming it, unless soft placement is on."""
    x = tf.placeholder(tf.float32, [])
    with tf.device("/gpu:99"):
        y = x * 2.0
    soft = tf.Session(config=tf.ConfigProto(allow_soft_placement=True))
    return [y.device, failure(lambda: tf.Session().run(y, {x: 1}), "GPU:99"), soft.run(y, {x: 1})]


def case_device_memory_options(tf, tmp):
    """GPU memory options are accepted with no GPU in use, and misspelt fields are refused."""
    config = tf.ConfigProto(device_count={"GPU": 0})
    defaults = [config.gpu_options.allow_growth, config.gpu_options.per_process_gpu_memory_fraction]
    config.gpu_options.allow_growth = True
    config.gpu_options.per_process_gpu_memory_fraction = 0.5
    return [
        defaults,
        tf.Session(config=config).run(tf.constant(2) + 3),
        failure(lambda: setattr(config.gpu_options, "allow_grow", True), "allow_grow"),
        failure(lambda: tf.ConfigProto(soft_placement=True), "soft_placement"),
    ]


def graph_with_ordered_reads(tf):
    with tf.Graph().as_default() as graph:
        v = tf.Variable(1.0, name="v")
        w = tf.Variable(v.initialized_value() + 1, name="w")
        with tf.control_dependencies([tf.assign(v, 5.0)]):
            tf.add(v * 10, w, name="out")
        tf.global_variables_initializer()
    return graph.as_graph_def()


def case_graph_imported_twice_and_exported_again(tf, tmp):
    source = graph_with_ordered_reads(tf)
    copies = [tf.import_graph_def(source, name="", return_elements=["init", "out:0"]) for _ in range(2)]
    names = [each.name for each in copies[1]]
    copies.append(tf.import_graph_def(tf.get_default_graph().as_graph_def(), return_elements=names))
    with tf.Session() as sess:
        return [[sess.run(start), sess.run(out)] for start, out in copies]


def case_graph_whose_nodes_were_all_renamed(tf, tmp):
    graph_def = graph_with_ordered_reads(tf)
    names = {node.name: f"n{number}" for number, node in enumerate(graph_def.node)}
    for node in graph_def.node:
        node.name = names[node.name]
        node.input[:] = [re.sub(r"[\w/]+", lambda name: names[name.group()], each, count=1) for each in node.input]
        if "_class" in node.attr:
            del node.attr["_class"]
    start, out = tf.import_graph_def(graph_def, return_elements=[names["init"], names["out"] + ":0"])
    with tf.Session() as sess:
        return sess.run(start), sess.run(out)
