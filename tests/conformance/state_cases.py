"""Variables, conversions and Sessions, in their less common uses."""

import importlib
import pickle

import numpy as np

from tests.conformance.support import raised, started


def nodes(tf):
    return [f"{op.name}={op.type}@{op.device}" for op in tf.get_default_graph().get_operations()]


def case_resource_updates_give_variables(tf, tmp):
    v = tf.Variable([1.0, 2.0], use_resource=True)
    first = v.assign([2.0, 3.0])
    second = first.assign_add([1.0, 1.0])
    total = tf.identity(second + 1)
    return nodes(tf), second.name, tf.group(first).control_inputs[0].type, started(tf).run(total)


def case_caching_devices(tf, tmp):
    v = tf.Variable(1.0, caching_device="/cpu:0")
    r = tf.get_variable("r", initializer=2.0, caching_device="/cpu:0", use_resource=True)
    total = v + r + r.read_value()
    return nodes(tf), started(tf).run(total)


def case_creators_wrap_each_other(tf, tmp):
    seen = []

    def renaming(create, **kwargs):
        seen.append(sorted(kwargs))
        return create(**dict(kwargs, name="x_" + kwargs["name"]))

    def freezing(create, **kwargs):
        seen.append(kwargs["name"])
        return create(**dict(kwargs, trainable=False))

    with tf.variable_creator_scope(freezing), tf.variable_creator_scope(renaming):
        made = [tf.Variable(1.0, name="a"), tf.get_variable("b", [])]
    return seen, [(each.name, each.trainable) for each in [*made, tf.Variable(1.0)]]


def case_partitions(tf, tmp):
    parts = tf.create_partitioned_variables([5, 2], [2, 1], tf.reshape(tf.range(10.0), [5, 2]))
    halves = tf.fixed_size_partitioner(2)
    eye = tf.get_variable("eye", [4, 4], initializer=tf.initializers.identity(), partitioner=halves)
    with tf.variable_scope(tf.get_variable_scope(), reuse=True):
        other = raised(lambda: tf.get_variable("eye", [4, 4], partitioner=tf.fixed_size_partitioner(3)), "eye")
    values = started(tf).run([parts, tf.convert_to_tensor(eye)])
    return [(part.name, part._save_slice_info.spec) for part in parts], values, other


def case_scopes_without_names(tf, tmp):
    tf.get_variable("w", [])
    with tf.variable_scope("a", auxiliary_name_scope=False) as scope:
        return scope.original_name_scope, [each.name for each in tf.VariableScope(False).trainable_variables()]


def case_module(tf, tmp):
    class MyRNNBlock(tf.Module):
        def __init__(self, inner=None):
            super().__init__()
            self.inner = inner
            self.build()

        @tf.Module.with_name_scope
        def build(self):
            self.z = [tf.Variable(1.0, name="z")]
            self.a = {"key": tf.Variable(1.0, name="a", trainable=False)}

    outer = MyRNNBlock(MyRNNBlock())
    return [[each.name for each in found] for found in (outer.variables, outer.trainable_variables, outer.submodules)]


def case_assignments_to_parts(tf, tmp):
    v = tf.Variable([[1, 2], [3, 4]])
    updates = tf.assign(v[1:], [[8, 9]]), tf.batch_scatter_update(v, [[0], [1]], [[5], [6]])
    sess = started(tf)
    return [sess.run(each) for each in updates], nodes(tf)


def case_lists_of_tensors_take_the_wanted_dtype(tf, tmp):
    mixed = tf.convert_to_tensor([tf.constant(1), tf.constant(2.5), 3], tf.float32)
    added = tf.add(tf.constant([1.0, 2.0]), [tf.constant(1), tf.constant(2)])
    unasked = raised(lambda: tf.convert_to_tensor([tf.constant(1), tf.constant(2.5)]))
    return tf.Session().run([mixed, added]), unasked, nodes(tf)


def case_sizes_beside_one_of_unknown_shape(tf, tmp):
    return tf.reshape(tf.placeholder(tf.float32), [tf.placeholder(tf.int32), 3, 4]).shape.as_list()


def case_bytes_and_pickles(tf, tmp):
    shape = pickle.loads(pickle.dumps(tf.TensorShape([2, None]), 0))
    words = tf.constant(["tea", "th\xe9".encode()], tf.string, name=b"words")
    return shape.as_list(), words.name, tf.Session().run(words)


def case_feed_of_scalars_and_arrays_of_one_element(tf, tmp):
    x = tf.placeholder(tf.float32, [None, 2])
    sess = tf.Session()
    return sess.run(x * 2, {x: [[np.array([1.0]), 2.0]]}), raised(lambda: sess.run(x, {x: [[np.ones(2), 2.0]]}))


def case_create_op(tf, tmp):
    graph, one = tf.get_default_graph(), tf.constant(1.0)
    with tf.name_scope("s"), tf.device("/cpu:0"):
        twice = graph.create_op("AddN", [one, one], [tf.float32], attrs={"N": tf.AttrValue(i=2)})
    node_def = tf.NodeDef(name="copy", op="Cast", attr={"DstT": tf.AttrValue(type=3), "SrcT": tf.AttrValue(type=1)})
    copy = tf.Operation(node_def, graph, list(twice.outputs), [tf.int32], control_inputs=[one.op])
    return nodes(tf), list(copy.node_def.input), tf.Session().run(copy.outputs[0])


def case_graph_def_with_inferred_shapes(tf, tmp):
    tf.constant([1, 2])
    sess = tf.Session(config=tf.ConfigProto(graph_options={"infer_shapes": True}))
    return [shape.dim[0].size for shape in sess.graph_def.node[0].attr["_output_shapes"].list.shape]


def case_partial_run_keeps_what_it_has_drawn(tf, tmp):
    x, reward = tf.placeholder(tf.float32, [3]), tf.placeholder(tf.float32, [])
    w, count = tf.Variable([1.0, 2.0, 3.0]), tf.Variable(0)
    noisy = w * x * tf.random_uniform([3], seed=1) + tf.cast(count.assign_add(1), tf.float32)
    action = tf.argmax(noisy)
    train = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(noisy) * reward)
    with tf.control_dependencies([train]):
        trained = tf.constant(True)
    sess, results = started(tf), []
    for step in range(2):
        handle = sess.partial_run_setup([action, trained], [x, reward])
        results.append(sess.partial_run(handle, action, {x: [1, 1, 1]}))
        sess.partial_run(handle, trained, {reward: step + 1})
        results.append(sess.run([w, count]))
    return results


def case_partial_run_through_a_loop_and_its_gradient(tf, tmp):
    x, scale = tf.placeholder(tf.float32, [3]), tf.placeholder(tf.float32, [])
    y = tf.reduce_sum(tf.scan(lambda a, b: a * b, x))
    gradient = tf.gradients(y * scale, x)[0]
    sess = tf.Session()
    handle = sess.partial_run_setup([y, gradient], [x, scale])
    return sess.partial_run(handle, y, {x: [1, 2, 3]}), sess.partial_run(handle, {"g": gradient}, {scale: 2})


def case_partial_run_misused(tf, tmp):
    a, b = tf.placeholder(tf.float32, name="a"), tf.placeholder(tf.float32, name="b")
    first, second, undeclared, sess = a + 1, a + b, b * 2, tf.Session()

    def after_first(*arguments):
        handle = sess.partial_run_setup([first, second], [a, b])
        sess.partial_run(handle, first, {a: 1})
        return raised(lambda: sess.partial_run(handle, *arguments))[0]

    return after_first(first), after_first(second, {a: 1, b: 1}), after_first(second), after_first(undeclared, {b: 1})


def case_session_handles(tf, tmp):
    sess = tf.Session()
    handle = sess.run(tf.get_session_handle(tf.constant([3, 4])))
    holder, kept = tf.get_session_tensor(handle.handle, tf.int32)
    results = [handle.eval(), sess.run(kept * 2, {holder: handle.handle}), sess.run(kept + 1, {kept: handle})]
    raw = handle.get_raw_handle()
    doomed, delete = tf.delete_session_tensor(raw)
    sess.run(delete, {doomed: raw})
    return results, raised(lambda: sess.run(kept, {holder: raw}))[0]


def case_bfloat16(tf, tmp):
    x = tf.placeholder(tf.bfloat16, [None])
    v = tf.Variable(tf.cast([1.00390625, 1.01171875], tf.bfloat16))
    y = v.assign_add(x * tf.constant(0.25, tf.bfloat16))
    sess = started(tf)
    result = sess.run(y, {x: [1.5, -1.0]})
    path = tf.train.Saver().save(sess, tmp + "/model")
    stored = (
        tf.train.list_variables(path),
        tf.train.NewCheckpointReader(path).get_variable_to_dtype_map()["Variable"].name,
    )
    return result.dtype.name, result.astype("float32"), stored


def case_nest_with_paths(tf, tmp):
    nest = tf.contrib.framework.nest
    tree = {"b": (1, [2, 3]), "a": 4}
    return [
        nest.flatten_with_joined_string_paths(tree),
        nest.map_structure_with_paths(lambda path, x, y: f"{path}={x + y}", tree, tree),
        nest.flatten_up_to({"a": 0, "b": (0, 0)}, tree),
        nest.map_structure_up_to([0, 0], len, [[1], [2, 3]]),
        nest.get_traverse_shallow_structure(lambda part: not isinstance(part, list), tree),
        sorted(nest.flatten_dict_items({(1, (2, 3)): ("a", ("b", "c"))}).items()),
        raised(lambda: nest.flatten_up_to([0, [0]], [1, 2])),
    ]


def case_specs(tf, tmp):
    a, b = tf.TensorSpec([2, 3]), tf.TensorSpec.from_tensor(tf.zeros([2, 4], name="z"))
    wide = a.most_specific_compatible_type(tf.TensorSpec([2, 4]))
    sparse = tf.SparseTensorSpec.from_value(tf.SparseTensor([[0]], [1], [5]))
    slices = tf.IndexedSlicesSpec([None, 2])
    compatible = (
        a.is_compatible_with(b),
        wide.is_compatible_with(b),
        slices.is_compatible_with(tf.IndexedSlicesSpec([4, 2])),
    )
    return (
        b.name,
        wide.shape.as_list(),
        sparse.shape.as_list(),
        compatible,
        raised(lambda: a.most_specific_compatible_type(sparse)),
    )


def case_jacobians(tf, tmp):
    gradients = importlib.import_module(f"{tf.__name__}.python.ops.parallel_for.gradients")
    x, w, unused = (
        tf.placeholder(tf.float32, [None, 3]),
        tf.constant(np.arange(6.0).reshape(3, 2), tf.float32),
        tf.ones(1),
    )
    y = tf.tanh(tf.matmul(x, w) / 9)
    results = [gradients.jacobian(y, {"x": x, "w": w}), gradients.batch_jacobian(y, x)]
    return tf.Session().run(results, {x: [[1, 0, -1], [2, 1, 0]]}), gradients.jacobian(y, [unused], use_pfor=True)


def case_casts_that_truncate(tf, tmp):
    x = tf.placeholder(tf.float32)
    narrow = [tf.raw_ops.Cast(x=x, DstT=dtype, Truncate=True) for dtype in (tf.bfloat16, tf.float16)]
    narrow.append(tf.unsorted_segment_min(tf.cast(x, tf.bfloat16), [0, 0, 2], 3))
    return tf.Session().run([tf.cast(each, tf.float32) * 1e4 - 1e4 for each in narrow], {x: [1.0077, -1.0009, 3]})


def case_cached_value_in_a_variable_def(tf, tmp):
    stored = tf.Variable(1.0, use_resource=True, caching_device="/cpu:0").to_proto()
    return stored.snapshot_name, tf.Variable.from_proto(stored).value().name
