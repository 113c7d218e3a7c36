"""Makes one GraphDef of a graph and its checkpoint, with the variables as constants."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence

import numpy as np

from gpugraph.addons.graph_tools.command_line import listed, run_tool
from gpugraph.formats import protos
from gpugraph.formats.checkpoints import checkpoint_exists
from gpugraph.formats.messages import read_message, write_message
from gpugraph.framework.dtypes import array_dtype
from gpugraph.framework.error_translation import translated_file_errors
from gpugraph.framework.graph import Graph
from gpugraph.framework.graph_io.graph_util import convert_variables_to_constants
from gpugraph.framework.graph_io.importer import import_graph_def
from gpugraph.session.session import Session
from gpugraph.training.saving import saved_model
from gpugraph.training.saving.checkpoint_reading import CheckpointReader
from gpugraph.training.saving.saver import Saver, import_meta_graph


def freeze_graph_with_def_protos(
    input_graph_def: protos.GraphDef | None,
    input_saver_def: protos.SaverDef | None,
    input_checkpoint: str | None,
    output_node_names: str,
    restore_op_name: str | None,
    filename_tensor_name: str | None,
    output_graph: str | None,
    clear_devices: bool,
    initializer_nodes: str | None,
    variable_names_whitelist: str = "",
    variable_names_blacklist: str = "",
    input_meta_graph_def: protos.MetaGraphDef | None = None,
    input_saved_model_dir: str | None = None,
    saved_model_tags: Iterable[str] | None = None,
    checkpoint_version: int = 2,
) -> protos.GraphDef:
    """The frozen graph, which is also written to `output_graph` if that is given. Lists of names have commas.

    As in TF, `restore_op_name` and `filename_tensor_name` have no effect. A checkpoint shows its own version.
    """
    if not (input_saved_model_dir or (input_checkpoint and checkpoint_exists(input_checkpoint))):
        raise ValueError(f"There is no checkpoint '{input_checkpoint}'.")
    if not output_node_names:
        raise ValueError("output_node_names must name at least one node.")
    # The graph is not computed here, so the devices that it names need not exist.
    with Session(graph=Graph(), config=protos.ConfigProto(allow_soft_placement=True)) as sess:
        if input_saved_model_dir:
            graph_def = saved_model.load(sess, list(saved_model_tags or ()), input_saved_model_dir).graph_def
        else:
            graph_def = _restored(sess, input_graph_def, input_meta_graph_def, input_saver_def, str(input_checkpoint))
        if initializer_nodes:
            sess.run(listed(initializer_nodes))
        frozen = convert_variables_to_constants(
            sess,
            graph_def,
            listed(output_node_names),
            listed(variable_names_whitelist or "") or None,
            listed(variable_names_blacklist or ""),
        )
    if clear_devices:
        for node in frozen.node:
            node.device = ""
    if output_graph:
        with translated_file_errors():
            write_message(output_graph, frozen)
    return frozen


def _restored(
    sess: Session,
    graph_def: protos.GraphDef | None,
    meta_graph: protos.MetaGraphDef | None,
    saver_def: protos.SaverDef | None,
    checkpoint: str,
) -> protos.GraphDef:
    saver = None
    if meta_graph is not None:
        saver = import_meta_graph(meta_graph)
        graph_def = meta_graph.graph_def
    elif graph_def is not None:
        import_graph_def(graph_def, name="")
    else:
        raise ValueError("Give a GraphDef, a meta graph or a SavedModel to freeze.")
    saver = saver if saver_def is None else Saver(saver_def=saver_def)
    if saver is not None:
        saver.restore(sess, checkpoint)
    else:
        _restore_by_name(sess, CheckpointReader(checkpoint))
    return graph_def


def _restore_by_name(sess: Session, reader: CheckpointReader) -> None:
    values = {}
    for op in sess.graph.get_operations():
        if not op._definition.is_variable:
            continue
        if reader.has_tensor(op.name):
            value = values[op] = np.array(reader.get_tensor(op.name), array_dtype(op.attrs["dtype"]))
            if op.attrs["shape"].rank and not op.attrs["shape"].is_compatible_with(value.shape):
                raise ValueError(f"'{op.name}' has the shape {op.attrs['shape']}, but {value.shape} in the checkpoint.")
        elif "/part_" in op.name and reader.has_tensor(op.name.rpartition("/part_")[0]):
            raise ValueError(f"'{op.name}' is part of a partitioned variable. Freeze the meta graph, which says which.")
    sess._adopt(values)


def freeze_graph(
    input_graph: str | None,
    input_saver: str | None,
    input_binary: bool,
    input_checkpoint: str | None,
    output_node_names: str,
    restore_op_name: str | None,
    filename_tensor_name: str | None,
    output_graph: str | None,
    clear_devices: bool,
    initializer_nodes: str | None,
    variable_names_whitelist: str = "",
    variable_names_blacklist: str = "",
    input_meta_graph: str | None = None,
    input_saved_model_dir: str | None = None,
    saved_model_tags: str = "serve",
    checkpoint_version: int = 2,
) -> protos.GraphDef:
    """Freeze the graph in a GraphDef's file, a meta graph's file or a SavedModel."""
    for path in filter(None, (input_graph, input_saver, input_meta_graph)):
        if not os.path.isfile(path):
            raise OSError(f"There is no file '{path}'.")
    is_text = not input_binary
    with translated_file_errors():
        graph_def = read_message(input_graph, protos.GraphDef, as_text=is_text) if input_graph else None
        saver_def = read_message(input_saver, protos.SaverDef, as_text=is_text) if input_saver else None
        meta_graph = read_message(input_meta_graph, protos.MetaGraphDef, as_text=is_text) if input_meta_graph else None
    return freeze_graph_with_def_protos(
        graph_def,
        saver_def,
        input_checkpoint,
        output_node_names,
        restore_op_name,
        filename_tensor_name,
        output_graph,
        clear_devices,
        initializer_nodes,
        variable_names_whitelist,
        variable_names_blacklist,
        meta_graph,
        input_saved_model_dir,
        listed(saved_model_tags or ""),
        checkpoint_version,
    )


def main(argv: Sequence[str] | None = None) -> int:
    """The command line, with a flag for each parameter of `freeze_graph`."""
    texts = (
        "input_graph input_saver input_checkpoint output_node_names restore_op_name filename_tensor_name output_graph "
        "initializer_nodes variable_names_whitelist variable_names_blacklist input_meta_graph input_saved_model_dir"
    )
    others = {"input_binary": False, "clear_devices": True, "saved_model_tags": "serve", "checkpoint_version": 2}
    return run_tool(freeze_graph, argv, **dict.fromkeys(texts.split(), ""), **others)


if __name__ == "__main__":
    sys.exit(main())
