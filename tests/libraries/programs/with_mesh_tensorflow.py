"""A classifier whose batch is split over a mesh of two."""

import mesh_tensorflow as mtf
import tensorflow as tf
import toy

graph = mtf.Graph()
mesh = mtf.Mesh(graph, "mesh")
batch, classes = mtf.Dimension("batch", 32), mtf.Dimension("classes", 3)
rows = mtf.import_tf_tensor(mesh, tf.constant(toy.ROWS), [batch, mtf.Dimension("features", 4)])
targets = mtf.import_tf_tensor(mesh, tf.constant(toy.ONE_HOT), [batch, classes])
logits = mtf.layers.dense(rows, classes, name="dense")
loss = mtf.reduce_mean(mtf.layers.softmax_cross_entropy_with_logits(logits, targets, classes))
grads = mtf.gradients([loss], [each.outputs[0] for each in graph.trainable_variables])
updates = mtf.optimize.SgdOptimizer(0.1).apply_grads(grads, graph.trainable_variables)
placement = mtf.placement_mesh_impl.PlacementMeshImpl([("all", 2)], [("batch", "all")], ["", ""])
lowering = mtf.Lowering(graph, {mesh: placement})
step, loss = [lowering.lowered_operation(each) for each in updates], lowering.export_to_tf_tensor(loss)
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    sess.run(lowering.copy_masters_to_slices())
    toy.report([(sess.run(step), sess.run(loss))[1] for _ in range(5)])
