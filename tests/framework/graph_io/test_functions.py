import json
import lzma

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.formats import protos
from gpugraph.framework.graph_io import function_defs
from gpugraph.framework.graph_io.meta_graph import read_meta_graph_file
from tests.golden.functions import cases, control_flow_v2

RECORDED = json.loads((cases.HERE / "results.json").read_text())


def recorded_graph(name):
    return read_meta_graph_file(cases.HERE / f"{name}.meta")


def reimported():
    """The results of the default graph, after an export and an import."""
    meta_graph = tf.train.export_meta_graph()
    with tf.Graph().as_default():
        tf.train.import_meta_graph(meta_graph)
        return cases.results(tf)


@pytest.mark.parametrize("name", RECORDED)
def test_tensorflows_graphs_give_its_results(name):
    tf.train.import_meta_graph(recorded_graph(name))
    assert cases.results(tf) == RECORDED[name]
    assert reimported() == RECORDED[name]


def test_control_flow_v2_gives_tensorflows_values_and_gradients():
    tf.train.import_meta_graph(tf.MetaGraphDef.FromString(lzma.decompress(control_flow_v2.GRAPH.read_bytes())))
    y, *theirs = tf.get_collection("results")
    ours = tf.gradients(y, [y.graph.get_tensor_by_name("x:0"), *tf.trainable_variables()])
    value, *gradients = json.loads(control_flow_v2.RESULTS.read_text())
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for actual, expected in zip(sess.run([y, *theirs, *ours]), [value, *gradients * 2], strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_pipelines_are_exported_with_their_functions():
    cases.pipelines(tf)
    assert cases.results(tf) == RECORDED["pipelines"]
    assert reimported() == RECORDED["pipelines"]
    listed = {op.name for op in tf.train.export_meta_graph().meta_info_def.stripped_op_list.op}
    assert {"DecodeCSV", "LookupTableFindV2"} <= listed


def test_branches_and_loops_in_pipelines_are_exported():
    cases.control_flow(tf)
    assert cases.results(tf) == reimported() == RECORDED["control_flow"]


def test_a_stateless_loop_is_a_loop():
    meta_graph = recorded_graph("control_flow")
    nodes = [node for function in meta_graph.graph_def.library.function for node in function.node_def]
    next(node for node in nodes if node.op == "While").op = "StatelessWhile"
    tf.train.import_meta_graph(meta_graph)
    assert cases.results(tf) == RECORDED["control_flow"]


def test_a_saved_model_holds_its_pipelines(tmp_path):
    cases.pipelines(tf)
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        builder = tf.saved_model.builder.SavedModelBuilder(str(tmp_path / "model"))
        builder.add_meta_graph_and_variables(sess, ["serve"], strip_default_attrs=True)
        builder.save()
    with tf.Session(graph=tf.Graph()) as sess:
        tf.saved_model.loader.load(sess, ["serve"], str(tmp_path / "model"))
        assert cases.results(tf) == RECORDED["pipelines"]


def mapped_graph(function):
    with tf.Graph().as_default() as graph:
        tf.identity(tf.data.Dataset.range(3, 9).map(function).make_one_shot_iterator().get_next(), name="next")
    return graph.as_graph_def()


def imported_next(graph_def):
    return tf.import_graph_def(graph_def, return_elements=["next:0"])[0]


def test_functions_of_one_name_stay_apart():
    doubled = imported_next(mapped_graph(lambda x: 2 * x))
    negated = imported_next(mapped_graph(lambda x: -x))
    for tensor in (doubled, negated):
        tf.add_to_collection("results", tensor)
    assert [values[0] for values in reimported()] == [6, -3]


def test_a_name_without_a_function_never_comes_to_mean_another():
    bare = mapped_graph(lambda x: 2 * x)
    bare.ClearField("library")  # as version 0.1.0 exported it
    before = imported_next(bare)
    whole = imported_next(mapped_graph(lambda x: -x))
    after = imported_next(bare)
    with tf.Session() as sess:
        assert sess.run(whole) == -3
        for tensor in (before, after):
            assert sess.run(tensor, {tensor.op.inputs[0]: 4}) == 4
            with pytest.raises(tf.errors.NotFoundError, match="did not travel with the exported graph"):
                sess.run(tensor)


def test_an_imported_function_cannot_reach_a_python_function():
    def counted(x):
        return tf.py_func(lambda value: value + 1, [x], tf.int64)

    own = tf.data.Dataset.range(3).map(counted).make_one_shot_iterator().get_next()
    imported = imported_next(mapped_graph(counted))
    with tf.Session() as sess:
        assert sess.run(own) == 1
        with pytest.raises(tf.errors.InvalidArgumentError, match="a Python function does not travel"):
            sess.run(imported)


def test_a_function_with_an_unknown_op_fails_only_its_pipeline():
    graph_def = mapped_graph(lambda x: -x)
    graph_def.library.function[0].node_def[0].op = "Unheard"
    tensor = imported_next(graph_def)
    with tf.Session() as sess:
        assert sess.run(tensor, {tensor.op.inputs[0]: 4}) == 4
        with pytest.raises(tf.errors.NotFoundError, match="Op type not registered 'Unheard'"):
            sess.run(tensor)


def test_a_table_that_a_function_makes_travels_with_it():
    def looked_up(x):
        pairs = tf.lookup.KeyValueTensorInitializer(tf.constant([3], tf.int64), tf.constant([30], tf.int64))
        return tf.lookup.StaticHashTable(pairs, -1).lookup(x)

    tensor = imported_next(mapped_graph(looked_up))
    with tf.Session() as sess:
        assert [sess.run(tensor), sess.run(tensor)] == [30, -1]


def test_each_call_has_its_own_random_state():
    tf.train.import_meta_graph(recorded_graph("calls"))
    with tf.Session() as sess:
        first, second = sess.run(["draw_0:0", "draw_1:0"])
        assert first.tolist() == second.tolist() != sess.run("draw_0:0").tolist()


def test_an_imported_call_has_a_gradient():
    outer, x = tf.import_graph_def(recorded_graph("calls").graph_def, return_elements=["nested:0", "x:0"])
    with tf.Session() as sess:  # of (2x + 1) * x * (x + 1)
        assert sess.run(tf.gradients(outer, x)) == [37]


def test_a_cut_down_graph_keeps_only_the_functions_that_it_uses():
    graph_def = tf.graph_util.extract_sub_graph(recorded_graph("calls").graph_def, ["nested"])
    assert {function.signature.name for function in graph_def.library.function} == {"Outer", "SumAndProduct"}


def chain(length, innermost="Neg", calls_each=1):
    """A graph in which each function calls the one before."""
    graph_def = protos.GraphDef()
    for index in range(length):
        function = graph_def.library.function.add(ret={"y": "n0:y:0"})
        function.signature.name = f"f{index}"
        function.signature.input_arg.add(name="x", type=protos.DT_FLOAT)
        function.signature.output_arg.add(name="y", type=protos.DT_FLOAT)
        for number in range(calls_each):
            node = function.node_def.add(name=f"n{number}", op=f"f{index - 1}" if index else innermost, input=["x"])
            if node.op == "Neg":
                node.attr["T"].type = protos.DT_FLOAT
    graph_def.node.append(tf.constant(2.0, name="two").op.node_def)
    graph_def.node.add(name="next", op=f"f{length - 1}", input=["two"])
    return graph_def


def test_calls_nest_up_to_the_limit():
    with tf.Session() as sess:
        assert sess.run(imported_next(chain(function_defs.MAX_FUNCTION_DEPTH))) == -2


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((function_defs.MAX_FUNCTION_DEPTH + 1,), ValueError, "nested more than 32 deep"),
        ((21, "Neg", 2), ValueError, "more than 1048576 nodes"),
        ((1, "f0"), ValueError, "'f0' is recursive"),
        ((3, "f2"), ValueError, "'f0' is recursive"),
        ((2, "Unheard"), tf.errors.NotFoundError, "calls the function 'f1'.*'Unheard'"),
    ],
)
def test_what_cannot_be_called_is_refused_and_nothing_is_imported(arguments, error, message):
    graph_def = chain(*arguments)
    before = tf.get_default_graph().as_graph_def()
    with pytest.raises(error, match=message):
        tf.import_graph_def(graph_def)
    assert tf.get_default_graph().as_graph_def() == before
