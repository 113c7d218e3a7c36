"""A graph network that regresses a property of the nodes."""

import graph_nets as gn
import sonnet as snt
import tensorflow as tf
import toy

graph = {"globals": toy.ROWS[0], "nodes": toy.ROWS[:3], "edges": toy.ROWS[3:5], "senders": [0, 1], "receivers": [1, 2]}
network = gn.modules.GraphNetwork(*[lambda: snt.Sequential([snt.nets.MLP([8, 4]), snt.LayerNorm()])] * 3)
graphs = gn.utils_tf.data_dicts_to_graphs_tuple([graph, graph])
toy.report(toy.train(tf.losses.mean_squared_error(graphs.nodes, network(graphs).nodes)))
