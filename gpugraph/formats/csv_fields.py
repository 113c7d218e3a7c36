"""The fields of one CSV record, by RFC 4180 and as strictly as TF reads them."""

import functools
import re


def split_fields(record: bytes, delimiter: bytes, use_quotes: bool) -> list[bytes]:
    """The fields, unquoted. An empty record has none. Raises ValueError for a misplaced quote or line break."""
    if not ((use_quotes and b'"' in record) or b"\n" in record or b"\r" in record):
        return record.split(delimiter) if record else []
    fields = []
    position = 0
    pattern = _field_pattern(delimiter, use_quotes)
    while True:
        match = pattern.match(record, position)
        assert match  # a field may be empty
        is_quoted = match.lastgroup == "quoted"
        fields.append(match["quoted"].replace(b'""', b'"') if is_quoted else match[0])
        following = record[match.end() : match.end() + 1]
        if not following:
            return fields
        if following != delimiter:
            if is_quoted:
                raise ValueError("A quoted field holds a lone quote. Write it twice to escape it")
            if following == b'"' and not match[0]:
                raise ValueError("A quoted field has no closing quote")
            raise ValueError("A field that holds a quote or a line break has to be quoted")
        position = match.end() + 1


@functools.cache
def _field_pattern(delimiter: bytes, use_quotes: bool) -> re.Pattern[bytes]:
    if use_quotes:
        return re.compile(rb'"(?P<quoted>(?:[^"]++|"")*+)"|[^"\r\n%s]*+' % re.escape(delimiter))
    return re.compile(rb"[^\r\n%s]*+" % re.escape(delimiter))
