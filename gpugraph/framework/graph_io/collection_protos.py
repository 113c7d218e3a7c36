"""How the objects in a graph's collections are written into a meta graph, and made again from one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple


class ProtoFunctions(NamedTuple):
    """The message type of one collection's items, and the conversions to and from it."""

    proto_type: Any  # a message class, or its name in `formats.protos`, which leaves the schema unloaded until needed
    to_proto: Callable[..., Any] | None
    from_proto: Callable[..., Any] | None


PROTO_FUNCTIONS: dict[str, ProtoFunctions] = {}


def register_proto_function(
    collection_name: str,
    proto_type: Any = None,
    to_proto: Callable[..., Any] | None = None,
    from_proto: Callable[..., Any] | None = None,
) -> None:
    """Have a collection's items exported by `to_proto(item, export_scope=)`, which may give None to leave one out,
    and imported into the default graph by `from_proto(message, import_scope=)`.
    """
    PROTO_FUNCTIONS[collection_name] = ProtoFunctions(proto_type, to_proto, from_proto)


def strip_name_scope(name: str, export_scope: str | None) -> str:
    """A node, tensor, control input or colocation name without its leading `export_scope`."""
    marker, bare = _split_marker(name)
    return marker + bare.removeprefix(export_scope.rstrip("/") + "/") if export_scope else name


def prepend_name_scope(name: str, import_scope: str | None) -> str:
    """A node, tensor, control input or colocation name inside `import_scope`."""
    marker, bare = _split_marker(name)
    return f"{marker}{import_scope.rstrip('/')}/{bare}" if import_scope else name


def _split_marker(name: str) -> tuple[str, str]:
    marker = next(each for each in ("^", "loc:@", "") if name.startswith(each))
    return marker, name[len(marker) :]
