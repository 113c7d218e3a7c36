"""Base-128 integers, lowest digit first."""


def encode_varint(value: int) -> bytes:
    """Encodes an integer that is not negative."""
    digits = bytearray()
    while value > 0x7F:
        digits.append(value & 0x7F | 0x80)
        value >>= 7
    digits.append(value)
    return bytes(digits)


def decode_varint(data: bytes, position: int) -> tuple[int, int]:
    """Returns the integer at `position` and the position after it, or raises ValueError."""
    value = shift = 0
    while position < len(data) and shift < 64:
        digit = data[position]
        position += 1
        value |= (digit & 0x7F) << shift
        if digit < 0x80:
            return value, position
        shift += 7
    raise ValueError("a number is cut off or too long")
