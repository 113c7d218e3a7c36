"""`tf.graph_util`."""

import typing as _typing

from gpugraph.api import _namespaces
from gpugraph.framework.graph_io.graph_util import (
    convert_variables_to_constants as convert_variables_to_constants, extract_sub_graph as extract_sub_graph,
    remove_training_nodes as remove_training_nodes,
)
from gpugraph.framework.graph_io.importer import import_graph_def as import_graph_def

if _typing.TYPE_CHECKING:
    from gpugraph.framework.graph_io.graph_util import (
        must_run_on_cpu as must_run_on_cpu, tensor_shape_from_node_def_name as tensor_shape_from_node_def_name,
    )

_namespaces.complete(__name__)
