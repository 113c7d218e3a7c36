from gpugraph.framework import collection_protos, graph_util, importer, meta_graph, tensor_protos
from gpugraph.summaries import events
from gpugraph.summaries import ops as summary_ops
from gpugraph.training import checkpoint_files, checkpoint_reading, saved_model, saver, signatures, warm_starting


def _named(module, names):
    return {name: getattr(module, name) for name in names.split()}


def _protos(names):
    return {name: f"proto:{name}" for name in names.split()}


_IMPORT = _named(importer, "import_graph_def")
_TENSORS = _named(tensor_protos, "make_tensor_proto make_ndarray")
_GRAPH_UTIL = _named(graph_util, "convert_variables_to_constants extract_sub_graph remove_training_nodes")
_WRITE = _named(graph_util, "write_graph")
_WRITER = _named(events, "FileWriter FileWriterCache")
_SUMMARY = {
    **_named(summary_ops, "scalar histogram image audio text tensor_summary merge merge_all"),
    **_WRITER,
    **_protos("Event SessionLog Summary SummaryDescription TaggedRunMetadata"),
}
_SAVER = _named(saver, "Saver export_meta_graph import_meta_graph")
_FILES = _named(
    checkpoint_files,
    "checkpoint_exists generate_checkpoint_state_proto get_checkpoint_mtimes get_checkpoint_state latest_checkpoint "
    "remove_checkpoint update_checkpoint_state",
)
_READER = {"NewCheckpointReader": checkpoint_reading.CheckpointReader}
_UTILS = {
    **_named(checkpoint_reading, "list_variables load_checkpoint load_variable"),
    **_named(warm_starting, "init_from_checkpoint"),
}
_WATCH = _named(checkpoint_files, "checkpoints_iterator")
_ASSIGN = _named(warm_starting, "assign_from_checkpoint assign_from_checkpoint_fn")
_SAVED_MODEL = {
    "builder": _named(saved_model, "SavedModelBuilder"),
    "constants": _named(
        saved_model,
        "ASSETS_DIRECTORY ASSETS_KEY LEGACY_INIT_OP_KEY MAIN_OP_KEY SAVED_MODEL_FILENAME_PB SAVED_MODEL_FILENAME_PBTXT "
        "SAVED_MODEL_SCHEMA_VERSION VARIABLES_DIRECTORY VARIABLES_FILENAME",
    ),
    "loader": {"load": saved_model.load, "maybe_saved_model_directory": saved_model.contains_saved_model},
    "main_op": _named(saved_model, "main_op main_op_with_restore"),
    "signature_constants": {
        name: value for name, value in vars(signatures).items() if name[0] != "_" and name.isupper()
    },
    "signature_def_utils": _named(
        signatures,
        "build_signature_def classification_signature_def is_valid_signature predict_signature_def "
        "regression_signature_def",
    ),
    "tag_constants": _named(saved_model, "GPU SERVING TPU TRAINING"),
    "utils": _named(signatures, "build_tensor_info get_tensor_from_tensor_info"),
}
EXPORTS = {
    "": {
        **_IMPORT,
        **_TENSORS,
        **_protos("Event HistogramProto LogMessage MetaGraphDef SessionLog Summary SummaryMetadata TensorInfo"),
    },
    "graph_util": {**_GRAPH_UTIL, **_IMPORT},
    "io": _WRITE,
    "summary": _SUMMARY,
    "train": {
        **_WRITE,
        **_SAVER,
        **_FILES,
        **_READER,
        **_UTILS,
        **_WATCH,
        **_named(events, "summary_iterator"),
        **_named(warm_starting, "warm_start"),
        **_protos("SaverDef"),
    },
    "saved_model": {
        **{
            name: value
            for names in _SAVED_MODEL.values()
            for name, value in names.items()
            if name not in ("main_op", "SavedModelBuilder")
        },
        **_named(saved_model, "contains_saved_model simple_save"),
        "Builder": saved_model.SavedModelBuilder,
    },
    **{
        f"{root}.{name}": names
        for root in ("saved_model", "python.saved_model")
        for name, names in _SAVED_MODEL.items()
    },
    "contrib.framework": {
        **_UTILS,
        **_ASSIGN,
        "init_from_checkpoint": warm_starting.contrib_init_from_checkpoint,
        "list_variables": checkpoint_reading.contrib_list_variables,
        "load_variable": checkpoint_reading.contrib_load_variable,
    },
    "contrib.slim": _ASSIGN,
    "contrib.tensorboard.plugins.projector": {
        **_named(events, "visualize_embeddings"),
        **_protos("EmbeddingInfo ProjectorConfig SpriteMetadata"),
    },
    "contrib.training": _WATCH,
    "contrib.util": _TENSORS,
    "core.framework.attr_value_pb2": _protos("AttrValue NameAttrList"),
    "core.framework.graph_pb2": _protos("GraphDef"),
    "core.framework.node_def_pb2": _protos("NodeDef"),
    "core.framework.summary_pb2": _protos("HistogramProto Summary SummaryDescription SummaryMetadata"),
    "core.framework.tensor_pb2": _protos("TensorProto"),
    "core.framework.tensor_shape_pb2": _protos("TensorShapeProto"),
    "core.framework.types_pb2": _protos(
        "DataType DT_BOOL DT_COMPLEX128 DT_COMPLEX64 DT_DOUBLE DT_FLOAT DT_HALF DT_INT16 DT_INT32 DT_INT64 DT_INT8 "
        "DT_INVALID DT_RESOURCE DT_STRING DT_UINT16 DT_UINT32 DT_UINT64 DT_UINT8 DT_VARIANT"
    ),
    "core.framework.variable_pb2": _protos("SaveSliceInfoDef VariableDef"),
    "core.protobuf.meta_graph_pb2": _protos("AssetFileDef CollectionDef MetaGraphDef SignatureDef TensorInfo"),
    "core.protobuf.saved_model_pb2": _protos("SavedModel"),
    "core.protobuf.saver_pb2": _protos("SaverDef"),
    "core.util.event_pb2": _protos("Event LogMessage SessionLog TaggedRunMetadata"),
    "python.framework.graph_io": _WRITE,
    "python.framework.graph_util": _GRAPH_UTIL,
    "python.framework.importer": _IMPORT,
    "python.framework.meta_graph": _named(meta_graph, "read_meta_graph_file"),
    "python.framework.ops": _named(collection_protos, "prepend_name_scope register_proto_function strip_name_scope"),
    "python.framework.tensor_util": {
        **_named(tensor_protos, "make_tensor_proto"),
        "MakeNdarray": tensor_protos.make_ndarray,
    },
    "python.pywrap_tensorflow": _READER,
    "pywrap_tensorflow": _READER,
    "python.saved_model.simple_save": _named(saved_model, "simple_save"),
    "python.saved_model.signature_def_utils_impl": _SAVED_MODEL["signature_def_utils"],
    "python.summary.summary": _SUMMARY,
    "python.summary.summary_iterator": _named(events, "summary_iterator"),
    "python.summary.writer.writer": _WRITER,
    "python.tools.inspect_checkpoint": _named(checkpoint_reading, "print_tensors_in_checkpoint_file"),
    "python.training.checkpoint_management": _FILES,
    "python.training.checkpoint_state_pb2": _protos("CheckpointState"),
    "python.training.checkpoint_utils": {**_UTILS, **_WATCH},
    "python.training.saver": {**_SAVER, **_FILES},
}
