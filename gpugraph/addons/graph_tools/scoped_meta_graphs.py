"""Exports, imports and copies one name scope of a graph with its variables."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import Any

from gpugraph.formats import protos
from gpugraph.formats.errors import StrPath
from gpugraph.framework.graph import Graph, get_default_graph
from gpugraph.framework.graph_io.collection_protos import strip_name_scope
from gpugraph.framework.graph_io.function_defs import needed_library
from gpugraph.framework.graph_io.importer import InputMap
from gpugraph.framework.graph_io.meta_graph import (
    all_nodes,
    bare_meta_graph,
    import_with_collections,
    read_meta_graph_file,
)
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.training.saving.saver import export_meta_graph
from gpugraph.variables.variable import Variable

_UNBOUND_KEY = "unbound_inputs"


def ops_used_by_graph_def(graph_def: protos.GraphDef) -> list[str]:
    """The op types in a graph and in the functions that it uses."""
    library = needed_library(graph_def.library, graph_def.node)
    used = {node.op for node in all_nodes(protos.GraphDef(node=graph_def.node, library=library))}
    return sorted(used - {function.signature.name for function in library.function})


def stripped_op_list_for_graph(graph_def: protos.GraphDef) -> protos.OpList:
    """The definitions of the op types that a graph uses."""
    nodes = [protos.NodeDef(op=op_type) for op_type in ops_used_by_graph_def(graph_def)]
    return bare_meta_graph(protos.GraphDef(node=nodes)).meta_info_def.stripped_op_list


def create_meta_graph_def(
    meta_info_def: protos.MetaGraphDef.MetaInfoDef | None = None,
    graph_def: protos.GraphDef | None = None,
    saver_def: protos.SaverDef | None = None,
    collection_list: Iterable[str] | None = None,
    graph: Graph | None = None,
    export_scope: str | None = None,
    exclude_nodes: Collection[str] | None = None,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
) -> protos.MetaGraphDef:
    """A graph and its collections as a MetaGraphDef. The collections leave out the nodes in `exclude_nodes`."""
    meta_graph = export_meta_graph(
        None,
        meta_info_def,
        graph_def,
        saver_def,
        collection_list,
        graph=graph,
        export_scope=export_scope,
        clear_extraneous_savers=clear_extraneous_savers,
        strip_default_attrs=strip_default_attrs,
    )
    for collection in meta_graph.collection_def.values():
        if exclude_nodes and collection.HasField("node_list"):
            names = collection.node_list.value
            names[:] = [name for name in names if name.partition(":")[0] not in exclude_nodes]
    return meta_graph


def export_scoped_meta_graph(
    filename: str | None = None,
    graph_def: protos.GraphDef | None = None,
    graph: Graph | None = None,
    export_scope: str | None = None,
    as_text: bool = False,
    unbound_inputs_col_name: str | None = _UNBOUND_KEY,
    clear_devices: bool = False,
    saver_def: protos.SaverDef | None = None,
    clear_extraneous_savers: bool = False,
    strip_default_attrs: bool = False,
    save_debug_info: bool = False,
    **kwargs: Any,
) -> tuple[protos.MetaGraphDef, dict[str, Variable]]:
    """As `tf.train.export_meta_graph`; also gives the variables in the scope, by their names within it."""
    _check_unbound_key(unbound_inputs_col_name)
    meta_graph = export_meta_graph(
        filename,
        graph_def=graph_def,
        saver_def=saver_def,
        as_text=as_text,
        graph=graph,
        export_scope=export_scope,
        clear_devices=clear_devices,
        clear_extraneous_savers=clear_extraneous_savers,
        strip_default_attrs=strip_default_attrs,
        save_debug_info=save_debug_info,
        **kwargs,
    )
    return meta_graph, _variables_in(graph or get_default_graph(), export_scope)


def import_scoped_meta_graph(
    meta_graph_or_file: protos.MetaGraphDef | StrPath,
    clear_devices: bool = False,
    graph: Graph | None = None,
    import_scope: str | None = None,
    input_map: InputMap | None = None,
    unbound_inputs_col_name: str | None = _UNBOUND_KEY,
    restore_collections_predicate: Callable[[str], bool] = lambda key: True,
) -> dict[str, Variable]:
    """Add a meta graph under `import_scope`. Gives the variables in that scope, by their names within it."""
    _check_unbound_key(unbound_inputs_col_name)
    given = meta_graph_or_file
    meta_graph = given if isinstance(given, protos.MetaGraphDef) else read_meta_graph_file(given)
    with (graph or get_default_graph()).as_default() as target:
        scope = import_with_collections(
            meta_graph, clear_devices, import_scope, input_map, restore_collections_predicate
        )
    return _variables_in(target, scope)


def copy_scoped_meta_graph(
    from_scope: str, to_scope: str, from_graph: Graph | None = None, to_graph: Graph | None = None
) -> dict[str, Variable]:
    """Copy a scope that takes nothing from outside. Gives the new variables, by their names within it."""
    if from_scope == to_scope and (from_graph or get_default_graph()) is (to_graph or get_default_graph()):
        raise ValueError("Within one graph, a scope can be copied only to another scope.")
    meta_graph, _ = export_scoped_meta_graph(graph=from_graph, export_scope=from_scope)
    return import_scoped_meta_graph(meta_graph, graph=to_graph, import_scope=to_scope)


def _check_unbound_key(name: str | None) -> None:
    if name not in (_UNBOUND_KEY, None):
        raise NotImplementedError(f"The inputs from outside a scope can be listed only under '{_UNBOUND_KEY}'.")


def _variables_in(graph: Graph, scope: str | None) -> dict[str, Variable]:
    named = {strip_name_scope(each.name, scope): each for each in graph.get_collection(GraphKeys.GLOBAL_VARIABLES)}
    return {name: variable for name, variable in named.items() if not scope or name != variable.name}
