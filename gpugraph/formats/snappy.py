"""Decompresses raw Snappy, which the table format allows for its blocks."""

from gpugraph.formats.varint import decode_varint

MAX_RATIO = 22
"""No Snappy data expands further: the densest element turns 3 bytes into 64."""


def decompress(data: bytes) -> bytes:
    """Returns the original bytes, or raises ValueError."""
    size, position = decode_varint(data, 0)
    output = bytearray()
    while position < len(data):
        length, kind = divmod(data[position], 4)
        width = (max(length - 59, 0), 1, 2, 4)[kind]
        operand = int.from_bytes(data[position + 1 : position + 1 + width], "little")
        position += 1 + width
        if kind == 0:
            length = (operand if width else length) + 1
            output += data[position : position + length]
            position += length
            continue
        if kind == 1:  # a short copy keeps the high bits of its distance in the tag
            distance = (length // 8) << 8 | operand
            length = length % 8 + 4
        else:
            distance = operand
            length += 1
        if not 0 < distance <= len(output):
            raise ValueError("a Snappy copy points outside its block")
        start = len(output) - distance
        output += (output[start : start + length] * (length // distance + 1))[:length]  # a copy may overlap itself
    if position != len(data) or len(output) != size:
        raise ValueError("a Snappy block does not have its declared size")
    return bytes(output)
