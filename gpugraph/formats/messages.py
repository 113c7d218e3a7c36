"""Reads and writes files that hold one protocol buffer, binary or text."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, TypeVar

from gpugraph.formats import protos
from gpugraph.formats.atomic import write_atomically
from gpugraph.formats.errors import DamagedFileError, StrPath, describe_foreign
from gpugraph.formats.text import utf8_text

if TYPE_CHECKING:
    from google.protobuf.message import Message

MessageT = TypeVar("MessageT", bound="Message")

MAX_MESSAGE_BYTES = (1 << 31) - 1
"""The largest file read or written, which is protobuf's own limit."""

# The text format escapes these bytes; in the binary format they are the tags of the first few fields.
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def read_message(path: StrPath, message_class: type[MessageT], *, as_text: bool | None = None) -> MessageT:
    """Returns the `message_class` in a file. Unless `as_text` says which format it is in, its content does."""
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size > MAX_MESSAGE_BYTES:
            raise DamagedFileError(path, f"{size} bytes is past the limit of {MAX_MESSAGE_BYTES} for a message")
        content = file.read()
    if reason := describe_foreign(content[:256]):
        raise DamagedFileError(path, reason)
    if as_text is None:
        as_text = not _CONTROL_BYTE.search(content, 0, 1 << 16)
    message = (_parse_text if as_text else parse_binary)(path, content, message_class)
    if not message.ListFields():
        raise DamagedFileError(path, f"it holds no field of a {message_class.__name__}")
    return message


def parse_binary(path: StrPath, content: bytes, message_class: type[MessageT]) -> MessageT:
    """Returns the `message_class` in `content`, which came from the file at `path`."""
    from google.protobuf.message import DecodeError

    try:
        return message_class.FromString(content)
    except (DecodeError, UnicodeDecodeError):
        raise DamagedFileError(path, f"truncated, damaged, or not a binary {message_class.__name__}") from None


def _parse_text(path: StrPath, content: bytes, message_class: type[MessageT]) -> MessageT:
    from google.protobuf import text_format

    try:
        return text_format.Merge(utf8_text(content).decode(), message_class(), descriptor_pool=protos.POOL)
    except UnicodeDecodeError as error:
        reason = f"byte {error.start} is not UTF-8"
    except RecursionError:
        reason = "it is nested too deeply"
    except (text_format.ParseError, ValueError) as error:
        reason = str(error)[:300]  # it quotes the line, which may be a whole tensor
    raise DamagedFileError(path, f"not a {message_class.__name__} in text format: {reason}")


def write_message(path: StrPath, message: Message, *, as_text: bool = False) -> None:
    """Writes a message atomically, creating its directories. Equal messages give equal bytes."""
    from google.protobuf import text_format

    if as_text:
        content = text_format.MessageToString(message, as_utf8=False, descriptor_pool=protos.POOL).encode()
    else:
        content = message.SerializeToString(deterministic=True)
    if len(content) > MAX_MESSAGE_BYTES:
        raise ValueError(f"{os.fspath(path)}: {len(content)} bytes is past the limit of {MAX_MESSAGE_BYTES}")
    write_atomically(path, content)
