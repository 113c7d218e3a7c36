"""Regular expressions. TF's are RE2's; what Python spells differently is translated, and the rest is refused."""

from __future__ import annotations

import re

from ..array.filling import scalar
from ..registry import Array, Namespace, kernel
from .text import decoded, encoded, mapped

_NAMED_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "ascii": r"\x00-\x7f",
    "blank": r"\t ",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\s",
    "upper": "A-Z",
    "word": r"\w",
    "xdigit": "0-9A-Fa-f",
}
_CLASS_ITEM = re.compile(r"\\.|\[:(\^?\w+):\]|\[", re.DOTALL)
_TOKEN = re.compile(r"\\.|\[(\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*+)\]|\$", re.DOTALL)


def _class_item(item: re.Match[str]) -> str:
    if item[1] and item[1] not in _NAMED_CLASSES:
        raise re.error(f"unsupported character class {item[0]}")
    return _NAMED_CLASSES[item[1]] if item[1] else r"\[" if item[0] == "[" else item[0]


def _compiled(pattern: str) -> re.Pattern[str]:
    # Outside multi-line mode, RE2's $ does not match before a final newline as Python's does.
    ends = (r"\z",) if re.search(r"\(\?[a-z]*m", pattern) else (r"\z", "$")

    def translated(token: re.Match[str]) -> str:
        if token[1] is not None:
            return f"[{_CLASS_ITEM.sub(_class_item, token[1])}]"
        return r"\Z" if token[0] in ends else token[0]

    try:
        return re.compile(_TOKEN.sub(translated, pattern), re.ASCII)
    except re.error as error:
        raise ValueError(f"Invalid or unsupported pattern: {pattern}, error: {error}") from None


@kernel("StaticRegexReplace", host_only=True)
def static_regex_replace(xp: Namespace, x: Array, *, pattern: str, rewrite: str, replace_global: bool) -> Array:
    compiled = _compiled(pattern)
    # Literal text and escaped characters take turns.
    parts = re.split(r"\\(.?)", rewrite, flags=re.DOTALL)
    if not set(parts[1::2]) <= {"\\", *map(str, range(min(compiled.groups, 9) + 1))}:
        raise ValueError(f"Invalid rewrite: {rewrite}. A backslash must precede another, or the number of a group.")

    def replaced(text: bytes) -> bytes:
        previous_end = -1

        def replacement(match: re.Match[str]) -> str:
            nonlocal previous_end
            if match.end() == previous_end:  # RE2 finds no empty match right after another match
                return ""
            previous_end = match.end()
            return "".join(
                match[int(part)] or "" if index % 2 and part != "\\" else part for index, part in enumerate(parts)
            )

        return encoded(compiled.sub(replacement, decoded(text), count=0 if replace_global else 1))

    return mapped(replaced, x)


@kernel("RegexReplace", host_only=True)
def regex_replace(xp: Namespace, x: Array, pattern: Array, rewrite: Array, *, replace_global: bool) -> Array:
    pattern, rewrite = decoded(scalar(pattern, "pattern").item()), decoded(scalar(rewrite, "rewrite").item())
    return static_regex_replace(xp, x, pattern=pattern, rewrite=rewrite, replace_global=replace_global)


@kernel("StaticRegexFullMatch", host_only=True)
def static_regex_full_match(xp: Namespace, x: Array, *, pattern: str) -> Array:
    compiled = _compiled(pattern)
    return mapped(lambda text: compiled.fullmatch(decoded(text)) is not None, x, dtype=bool)


@kernel("RegexFullMatch", host_only=True)
def regex_full_match(xp: Namespace, x: Array, pattern: Array) -> Array:
    return static_regex_full_match(xp, x, pattern=decoded(scalar(pattern, "pattern").item()))
