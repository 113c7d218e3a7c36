"""A graph with its collections, as a MetaGraphDef."""

from __future__ import annotations

import logging
import numbers
import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from gpugraph.formats import protos
from gpugraph.formats.errors import StrPath
from gpugraph.formats.messages import read_message
from gpugraph.framework import errors
from gpugraph.framework.attrs import attr_to_proto, op_def_proto
from gpugraph.framework.error_translation import translated_file_errors
from gpugraph.framework.graph import Graph, get_default_graph
from gpugraph.framework.graph_io.collection_protos import PROTO_FUNCTIONS, prepend_name_scope, strip_name_scope
from gpugraph.framework.graph_io.importer import InputMap, import_graph_def, undone_on_failure
from gpugraph.framework.graph_io.node_defs import MalformedGraphError, parse_source
from gpugraph.framework.graph_keys import GraphKeys
from gpugraph.framework.op_def import OP_DEFS
from gpugraph.framework.operation import Operation
from gpugraph.framework.tensor import TensorLike

_UNBOUND_PREFIX = "$unbound_inputs_"
_UNBOUND_KEY = "unbound_inputs"

_log = logging.getLogger("tensorflow")


def all_nodes(graph_def: protos.GraphDef) -> Iterator[protos.NodeDef]:
    """The nodes of a graph and of its functions."""
    yield from graph_def.node
    for function in graph_def.library.function:
        yield from function.node_def


def bare_meta_graph(
    graph_def: protos.GraphDef, meta_info_def: protos.MetaGraphDef.MetaInfoDef | None = None
) -> protos.MetaGraphDef:
    """A MetaGraphDef with a copy of `graph_def` and the definitions of its ops."""
    meta_graph = protos.MetaGraphDef(graph_def=graph_def, meta_info_def=meta_info_def)
    info = meta_graph.meta_info_def
    info.tensorflow_version = "1.15.5"
    info.tensorflow_git_version = "gpugraph"
    if not info.stripped_op_list.op:
        used = {node.op for node in all_nodes(graph_def)} & OP_DEFS.keys()
        info.stripped_op_list.op.extend(op_def_proto(OP_DEFS[op_type]) for op_type in sorted(used))
    return meta_graph


def strip_defaults(meta_graph: protos.MetaGraphDef) -> None:
    """Remove the attrs that have their default values."""
    for node in all_nodes(meta_graph.graph_def):
        defaults = OP_DEFS[node.op].defaults if node.op in OP_DEFS else {}
        for name, default in defaults.items():
            if name in node.attr and node.attr[name] == attr_to_proto(default):
                del node.attr[name]
    meta_graph.meta_info_def.stripped_default_attrs = True


def narrow_to_scope(meta_graph: protos.MetaGraphDef, scope: str) -> None:
    """Keep the nodes in `scope`, named from there. Their inputs from outside must be mapped on import."""
    prefix = scope.rstrip("/") + "/"
    nodes = [node for node in meta_graph.graph_def.node if node.name.startswith(prefix)]
    unbound: dict[str, None] = {}
    for node in nodes:
        node.name = strip_name_scope(node.name, scope)
        for index, text in enumerate(node.input):
            if parse_source(text)[0].startswith(prefix):
                node.input[index] = strip_name_scope(text, scope)
            else:
                marker = "^" if text.startswith("^") else ""
                node.input[index] = marker + _UNBOUND_PREFIX + text.removeprefix("^")
                unbound[node.input[index]] = None
        if "frame_name" in node.attr:
            node.attr["frame_name"].s = node.attr["frame_name"].s.removeprefix(prefix.encode())
        if "_class" in node.attr:
            groups = [group.decode() for group in node.attr["_class"].list.s]
            inside = [strip_name_scope(group, scope) for group in groups if strip_name_scope(group, scope) != group]
            node.attr["_class"].list.s[:] = map(str.encode, inside)
    keep_nodes(meta_graph, nodes)
    if unbound:
        meta_graph.collection_def[_UNBOUND_KEY].bytes_list.value.extend(map(str.encode, unbound))


def keep_nodes(meta_graph: protos.MetaGraphDef, nodes: Iterable[protos.NodeDef]) -> None:
    """Make these the only nodes of a meta graph."""
    old = meta_graph.graph_def
    old.CopyFrom(protos.GraphDef(node=nodes, versions=old.versions, library=old.library))


def add_collection(
    meta_graph: protos.MetaGraphDef, key: Hashable, items: list[Any], export_scope: str | None = None
) -> None:
    """Write a collection into a meta graph, or warn that its items cannot be written."""
    if not (isinstance(key, str) and items):
        return
    try:
        kind, values = _collection_values(key, items, export_scope)
        fields: dict[str, Any] = {kind: {"value": values}}
        collection = protos.CollectionDef(**fields)
    except (AttributeError, TypeError, ValueError) as error:
        _log.warning("The collection %r is left out of the meta graph: %s", key, error)
    else:
        if values:
            meta_graph.collection_def[key].CopyFrom(collection)


def _collection_values(key: str, items: list[Any], scope: str | None) -> tuple[str, list[Any]]:
    to_proto = PROTO_FUNCTIONS[key].to_proto if key in PROTO_FUNCTIONS else None
    if to_proto:
        messages = [to_proto(item, export_scope=scope) for item in items]
        return "bytes_list", [each.SerializeToString(deterministic=True) for each in messages if each is not None]
    first = items[0]
    if isinstance(first, TensorLike | Operation):
        inside = [item.name for item in items if not scope or strip_name_scope(item.name, scope) != item.name]
        return "node_list", [strip_name_scope(name, scope) for name in inside]
    if isinstance(first, str | bytes):
        return "bytes_list", [item.encode() if isinstance(item, str) else item for item in items]
    if all(isinstance(item, numbers.Integral) for item in items):
        return "int64_list", [int(item) for item in items]
    if isinstance(first, numbers.Real):
        return "float_list", [float(item) for item in items]
    if hasattr(first, "type_url"):
        return "any_list", [{"type_url": item.type_url, "value": item.value} for item in items]
    raise TypeError(f"it holds a {type(first).__name__}, which has no form in a file")


def read_meta_graph_file(filename: StrPath | bytes) -> protos.MetaGraphDef:
    """The MetaGraphDef in a binary or text file."""
    path = os.fsdecode(filename)
    if not os.path.isfile(path):
        hint = f" Did you mean {path}.meta?" if os.path.isfile(path + ".meta") else ""
        raise OSError(f"File {path} does not exist.{hint}")
    with translated_file_errors():
        meta_graph = read_message(path, protos.MetaGraphDef)
    if not meta_graph.HasField("graph_def"):
        raise errors.DataLossError(None, None, f"{path}: it holds no graph; it is cut short, or is not a meta graph")
    return meta_graph


@contextmanager
def blamed_on(path: str) -> Iterator[None]:
    """Name the file that a graph came from in the errors of importing it."""
    try:
        yield
    except MalformedGraphError as error:
        raise errors.DataLossError(None, None, f"{path}: {error}") from None
    except errors.NotFoundError as error:
        raise errors.NotFoundError(None, None, f"{path}: {error}") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def import_with_collections(
    meta_graph: protos.MetaGraphDef,
    clear_devices: bool = False,
    import_scope: str | None = None,
    input_map: InputMap | None = None,
    restore_collections_predicate: Callable[[str], bool] = lambda key: True,
) -> str:
    """Add a meta graph's nodes and collections to the default graph, and return the scope that they are in."""
    graph = get_default_graph()
    graph_def = meta_graph.graph_def
    if clear_devices:
        graph_def = protos.GraphDef()
        graph_def.CopyFrom(meta_graph.graph_def)
        for node in all_nodes(graph_def):
            node.device = ""
    collections = dict(sorted(meta_graph.collection_def.items()))
    if unbound := collections.pop(_UNBOUND_KEY, None):
        names = [name.decode(errors="replace") for name in unbound.bytes_list.value]
        mapped = {parse_source(os.fsdecode(key)) for key in input_map or ()}
        if missing := [name for name in names if parse_source(name) not in mapped]:
            raise ValueError(f"Graph contains unbound inputs: {', '.join(missing)}. Provide them through input_map.")
    with undone_on_failure(graph):
        scope = graph._scope_named(import_scope) if import_scope else graph.get_name_scope()
        op_list = meta_graph.meta_info_def.stripped_op_list
        import_graph_def(graph_def, input_map, name=scope and scope + "/", producer_op_list=op_list)
        made: dict[tuple[type, bytes], object] = {}
        for key in filter(restore_collections_predicate, collections):
            for item in _collection_items(graph, key, collections[key], scope, made):
                graph.add_to_collection(key, item)
    return scope


def _collection_items(
    graph: Graph, key: str, collection: protos.CollectionDef, scope: str, made: dict[tuple[type, bytes], object]
) -> list[object]:
    """`made` holds the objects made so far, so that a variable in two collections is one object."""
    from google.protobuf.message import DecodeError

    kind = collection.WhichOneof("kind")
    values = list(getattr(collection, kind).value) if kind else []
    proto_type, _, from_proto = PROTO_FUNCTIONS.get(key, (None, None, None))
    try:
        if proto_type and from_proto and kind == "bytes_list":
            message_class = getattr(protos, proto_type) if isinstance(proto_type, str) else proto_type
            for value in values:
                if (message_class, value) not in made:
                    made[message_class, value] = from_proto(message_class.FromString(value), import_scope=scope or None)
            return [made[message_class, value] for value in values]
        if kind == "node_list" and key == GraphKeys.SAVEABLE_OBJECTS:
            # TensorFlow lists these Python objects by name, though some are no nodes. The Saver's nodes do their work.
            names = {op.name for op in graph.get_operations()}
            values = [name for name in values if prepend_name_scope(name, scope).partition(":")[0] in names]
        if kind == "node_list":
            return [graph.as_graph_element(prepend_name_scope(name, scope)) for name in values]
    except (AttributeError, DecodeError, LookupError, TypeError, ValueError) as error:
        raise MalformedGraphError(f"The collection '{key}' does not fit the graph: {error}") from None
    return values
