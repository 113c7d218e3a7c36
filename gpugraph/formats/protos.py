"""TensorFlow's messages, enums and enum values as attributes: `protos.GraphDef`, `protos.DataType`, `protos.DT_FLOAT`.

They live in a private descriptor pool, so TensorBoard or TensorFlow may be imported in the same process. The schema is
loaded when the first name is used. Type checkers read the generated protos.pyi.
"""

import threading
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from google.protobuf.descriptor import Descriptor
    from google.protobuf.message import Message

_loading = threading.Lock()


def __getattr__(name: str) -> object:
    if not name.startswith("_"):
        with _loading:
            if "POOL" not in globals():
                globals().update(_load())
    try:
        return globals()[name]
    except KeyError:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}") from None


def _load() -> dict[str, object]:
    # Importing protobuf takes longer than building the schema, and many programs need neither.
    from google.protobuf.descriptor_pool import DescriptorPool
    from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

    from gpugraph.formats import schema

    pool = DescriptorPool()
    names: dict[str, object] = {"POOL": pool}
    for file in schema.load(pool):
        for name, message in file.message_types_by_name.items():
            names[name] = _message_class(message)
        for name, enum in file.enum_types_by_name.items():
            names[name] = EnumTypeWrapper(enum)
            names.update((value.name, value.number) for value in enum.values)
    _accept_bools(names["Int64List"])
    return names


def _accept_bools(int64_list: "Any") -> None:
    """The protobuf of TF1's day took a mask of bools for a list of integers."""
    initialize = int64_list.__init__

    def __init__(self: "Message", value: "Any" = None) -> None:
        numbers = value if value is None or hasattr(value, "__len__") else list(value)
        try:
            initialize(self, value=numbers)
        except TypeError:
            self.Clear()
            initialize(self, value=[int(each) if type(each).__name__ == "bool" else each for each in numbers])

    int64_list.__init__ = __init__


def _message_class(descriptor: "Descriptor") -> "type[Message]":
    from google.protobuf.message_factory import GetMessageClass

    cls = GetMessageClass(descriptor)
    cls.__module__ = __name__
    cls.__qualname__ = descriptor.full_name.removeprefix(f"{descriptor.file.package}.")
    cls.__reduce__ = _reduce
    for nested in descriptor.nested_types:
        setattr(cls, nested.name, _message_class(nested))
    return cls


def _reduce(message: "Message") -> "tuple[type[Message], tuple[()], dict[str, bytes]]":
    # Protobuf's own method looks nested classes up in the default pool.
    return type(message), (), message.__getstate__()
