"""Text files are UTF-8. No other encoding is guessed."""

import codecs

BOM_BYTES = len(codecs.BOM_UTF8)
"""How much of a file `utf8_text` must be given, at least, if the file is read in parts."""


def utf8_text(content: bytes) -> bytes:
    """A file's text without its byte-order mark, still as bytes, which string tensors hold.

    Raises UnicodeError if the mark is that of UTF-16.
    """
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise UnicodeError("this is UTF-16 text; save it as UTF-8")
    return content.removeprefix(codecs.BOM_UTF8)
