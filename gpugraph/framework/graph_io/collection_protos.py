"""How the objects in a graph's collections are written into a meta graph, and made again from one."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from gpugraph.framework.registry import Registry

if TYPE_CHECKING:
    from google.protobuf.message import Message


class ProtoFunctions(NamedTuple):
    """The message type of one collection's items, and the conversions to and from it."""

    # A built-in collection gives the name in `formats.protos`, which leaves the schema unloaded until it is needed.
    proto_type: type[Message] | str | None
    to_proto: Callable[..., Message | None] | None
    from_proto: Callable[..., Any] | None


PROTO_FUNCTIONS = Registry[ProtoFunctions](
    "gpugraph.ops.control_flow", "gpugraph.training.saving.saver", "gpugraph.training.monitored.queue_runner"
)


def register_proto_function(
    collection_name: str,
    proto_type: type[Message] | str | None = None,
    to_proto: Callable[..., Message | None] | None = None,
    from_proto: Callable[..., Any] | None = None,
) -> None:
    """Have a collection's items exported by `to_proto(item, export_scope=)`, which may give None to leave one out,
    and imported into the default graph by `from_proto(message, import_scope=)`.
    """
    is_built_in = isinstance(proto_type, str)
    if is_built_in and collection_name in PROTO_FUNCTIONS.registered:
        return  # the program's own functions stay, though they came before this module's import
    PROTO_FUNCTIONS.registered[collection_name] = ProtoFunctions(proto_type, to_proto, from_proto)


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
