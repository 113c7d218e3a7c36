from gpugraph.framework import collection_protos, graph_util, importer, meta_graph, tensor_protos
from gpugraph.summaries import events
from gpugraph.summaries import ops as summary_ops


def _named(module, names):
    return {name: getattr(module, name) for name in names.split()}


def _protos(names):
    return {name: f"proto:{name}" for name in names.split()}


_IMPORT = _named(importer, "import_graph_def")
_TENSORS = _named(tensor_protos, "make_tensor_proto make_ndarray")
_GRAPH_UTIL = _named(graph_util, "convert_variables_to_constants extract_sub_graph remove_training_nodes")
_WRITE = _named(graph_util, "write_graph")
_SUMMARY = {
    **_named(summary_ops, "scalar histogram image audio text tensor_summary merge merge_all"),
    **_named(events, "FileWriter FileWriterCache"),
    **_protos("Event SessionLog Summary SummaryDescription TaggedRunMetadata"),
}
EXPORTS = {
    "": {**_IMPORT, **_TENSORS, **_protos("Event HistogramProto LogMessage MetaGraphDef SessionLog Summary SummaryMetadata TensorInfo")},
    "graph_util": {**_GRAPH_UTIL, **_IMPORT},
    "io": _WRITE,
    "summary": _SUMMARY,
    "train": {**_WRITE, **_named(events, "summary_iterator")},
}
