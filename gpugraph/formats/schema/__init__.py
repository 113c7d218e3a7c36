"""Builds descriptors from the .proto files in this folder, so that no protoc is needed.

The files declare the names and numbers of TensorFlow 1.15's messages, plus what TensorFlow 2 adds to files. They keep
to a subset of proto3: messages, enums, oneofs, maps and repeated fields, with no options.
"""

import os
import re

from google.protobuf import any_pb2, wrappers_pb2
from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import DescriptorProto, EnumDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pool import DescriptorPool

# A file comes after those it imports.
_FILES = ("status.proto", "graph.proto", "session.proto", "model.proto", "checkpoint.proto", "event.proto")
_SCALARS = {name.removeprefix("TYPE_").lower(): number for name, number in Field.Type.items()}
_STATEMENT = re.compile(r"([^;{}]*)([;{}])")
_COMMENT_OR_PUNCTUATION = re.compile(r'//.*|[<,>="]')


def load(pool: DescriptorPool) -> list[FileDescriptor]:
    """Adds the whole schema to `pool` and returns its files."""
    for well_known in (any_pb2, wrappers_pb2):
        pool.AddSerializedFile(well_known.DESCRIPTOR.serialized_pb)
    return [pool.AddSerializedFile(_parse(name).SerializeToString()) for name in _FILES]


def _parse(file_name: str) -> FileDescriptorProto:
    with open(os.path.join(os.path.dirname(__file__), file_name), encoding="utf-8") as source:
        text = _COMMENT_OR_PUNCTUATION.sub(" ", source.read())
    file = FileDescriptorProto(name=file_name)
    messages: list[DescriptorProto] = []
    enum: EnumDescriptorProto | None = None
    oneof: int | None = None
    for statement, terminator in _STATEMENT.findall(text):
        match statement.split(), terminator:
            case [name, number], ";" if enum is not None:
                enum.value.add(name=name, number=int(number))
            case [type_name, name, number], ";":
                _add_field(messages[-1], type_name, name, number).MergeFrom(Field(oneof_index=oneof))
            case ["repeated", type_name, name, number], ";":
                _add_field(messages[-1], type_name, name, number).label = Field.LABEL_REPEATED
            case ["map", key_type, value_type, name, number], ";":
                entry = messages[-1].nested_type.add(name=name.title().replace("_", "") + "Entry")
                entry.options.map_entry = True
                _add_field(entry, key_type, "key", "1")
                _add_field(entry, value_type, "value", "2")
                _add_field(messages[-1], entry.name, name, number).label = Field.LABEL_REPEATED
            case ["message", name], "{":
                messages.append((messages[-1].nested_type if messages else file.message_type).add(name=name))
            case ["enum", name], "{":
                enum = (messages[-1] if messages else file).enum_type.add(name=name)
            case ["oneof", name], "{":
                oneof = len(messages[-1].oneof_decl)
                messages[-1].oneof_decl.add(name=name)
            case [], "}" if enum is None and oneof is None:
                messages.pop()
            case [], "}":
                enum = oneof = None
            case ["import", name], ";":
                file.dependency.append(name)
            case ["syntax" | "package" as setting, value], ";":
                setattr(file, setting, value)
            case _:
                raise SyntaxError(f"{file_name}: unsupported statement {statement.strip()!r}")
    return file


def _add_field(message: DescriptorProto, type_name: str, name: str, number: str) -> Field:
    field = message.field.add(name=name, number=int(number), label=Field.LABEL_OPTIONAL)
    if type_name in _SCALARS:
        field.type = _SCALARS[type_name]
    else:
        field.type_name = type_name  # the pool resolves it, and finds out whether it is a message or an enum
    return field
