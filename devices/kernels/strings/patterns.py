"""Regular expressions. TF's are RE2's, which is used if it is installed.

Otherwise Python's `re` stands in: what it spells differently is translated, and the rest is refused.
"""

from __future__ import annotations

import re
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ..array.filling import scalar
from ..registry import kernel
from ..xp import Namespace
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
# Within brackets: an escape, a named class, or a bracket that Python would warn of.
_CLASS_MEMBER = re.compile(r"\\. | \[: (?P<name>\^?\w+) :\] | \[", re.DOTALL | re.VERBOSE)
_MEMBERS = r"\^? \]? (?: \[:\^?\w+:\] | \\. | [^\]\\] )*+"  # of a class, in which a ] that comes first is literal
_TOKEN = re.compile(rf"\\. | \[ (?P<members>{_MEMBERS}) \] | \$", re.DOTALL | re.VERBOSE)
_ONE_CLASS = re.compile(rf"(?:\\[dDsSwW] | \[ {_MEMBERS} \] | \ ) (?P<repeat>\+?)", re.DOTALL | re.VERBOSE)
_LITERAL = re.compile(r"[^\\.^$|?*+()\[\]{}]+")
_REWRITE_PART = re.compile(r"\\(?P<escaped>.?)|[^\\]+", re.DOTALL)


def _class_member(member: re.Match[str]) -> str:
    name = member["name"]
    if name is None:
        return r"\[" if member[0] == "[" else member[0]
    if name not in _NAMED_CLASSES:
        raise re.error(f"unsupported character class {member[0]}")
    return _NAMED_CLASSES[name]


def _re2() -> Any:
    try:
        import re2
    except ImportError:
        return None
    return re2


@lru_cache(256)
def _compiled(pattern: str) -> Any:
    """An RE2 pattern, which takes bytes, or else one of Python's, which takes text."""
    re2 = _re2()
    if re2 is not None:
        options = re2.Options()
        options.log_errors = False
        try:
            return re2.compile(encoded(pattern), options)
        except re2.error as error:
            refusal = f"Invalid pattern: {pattern}, error: {decoded(error.args[0])}"
    try:
        return _translated(pattern)  # also for what only Python has, so that installing RE2 breaks no program
    except re.error as error:
        if re2 is None:
            refusal = (
                f"Invalid or unsupported pattern: {pattern}, error: {error}. "
                "All of RE2's syntax needs the extra re2: pip install 'gpugraph[re2]'"
            )
    raise ValueError(refusal)


def _translated(pattern: str) -> re.Pattern[str]:
    # Outside multi-line mode, RE2's $ does not match before a final newline as Python's does.
    ends = (r"\z",) if re.search(r"\(\?[a-z]*m", pattern) else (r"\z", "$")

    def translated(token: re.Match[str]) -> str:
        if token["members"] is not None:
            return f"[{_CLASS_MEMBER.sub(_class_member, token['members'])}]"
        return r"\Z" if token[0] in ends else token[0]

    return re.compile(_TOKEN.sub(translated, pattern), re.ASCII)


@lru_cache(256)
def _for_ascii(pattern: str) -> re.Pattern[bytes] | None:
    """The same for ASCII text in Python's `re`, if it is only a literal or a class, which need no backtracking."""
    if _LITERAL.fullmatch(pattern):
        return re.compile(re.escape(encoded(pattern)))
    if not (found := _ONE_CLASS.fullmatch(pattern)):
        return None
    compiled = _compiled(pattern)
    character = chr if isinstance(compiled, re.Pattern) else int.to_bytes
    members = bytes(code for code in range(128) if compiled.fullmatch(character(code)))
    return re.compile(b"[%s]%s" % (re.escape(members), encoded(found["repeat"]))) if members else None


def _rewrite_parts(rewrite: str, group_count: int) -> list[str | int]:
    """The literal texts and the group numbers that a replacement is made of."""
    numbers = [str(group) for group in range(min(group_count, 9) + 1)]
    parts: list[str | int] = []
    for part in _REWRITE_PART.finditer(rewrite):
        escaped = part["escaped"]
        if escaped is None:
            parts.append(part[0])
        elif escaped == "\\":
            parts.append(escaped)
        elif escaped in numbers:
            parts.append(int(escaped))
        else:
            raise ValueError(f"Invalid rewrite: {rewrite}. A backslash must precede another, or the number of a group.")
    return parts


def _expanded(part: str | int, match: re.Match[str]) -> str:
    if isinstance(part, str):
        return part
    return match[part] or ""  # a group that took no part is None


def _replaced_by_re2(compiled: Any, parts: list[bytes | int], replace_global: bool, text: bytes) -> bytes:
    pieces = []
    copied = position = 0
    previous_end = -1
    while position <= len(text) and (match := compiled.search(text, position)):
        start, end = match.span()
        if end == previous_end:  # no empty match right after another match: go on from the next character
            position += len(encoded(decoded(text[position : position + 4])[:1])) or 1
            continue
        pieces += [text[copied:start], *(part if isinstance(part, bytes) else match[part] or b"" for part in parts)]
        copied = position = previous_end = end
        if not replace_global:
            break
    return b"".join([*pieces, text[copied:]])


@kernel("StaticRegexReplace", host_only=True)
def static_regex_replace(
    xp: Namespace, x: np.ndarray, *, pattern: str, rewrite: str, replace_global: bool
) -> np.ndarray:
    compiled = _compiled(pattern)
    parts = _rewrite_parts(rewrite, compiled.groups)
    if "\\" not in rewrite and (simple := _for_ascii(pattern)) and all(map(bytes.isascii, x.flat)):
        # The other ways run Python for each match.
        return mapped(partial(simple.sub, encoded(rewrite), count=0 if replace_global else 1), x)
    if not isinstance(compiled, re.Pattern):
        pieces = [encoded(part) if isinstance(part, str) else part for part in parts]
        return mapped(partial(_replaced_by_re2, compiled, pieces, replace_global), x)

    def replaced(text: bytes) -> bytes:
        previous_end = -1

        def replacement(match: re.Match[str]) -> str:
            nonlocal previous_end
            if match.end() == previous_end:  # RE2 finds no empty match right after another match
                return ""
            previous_end = match.end()
            return "".join(_expanded(part, match) for part in parts)

        return encoded(compiled.sub(replacement, decoded(text), count=0 if replace_global else 1))

    return mapped(replaced, x)


def _text(x: np.ndarray, role: str) -> str:
    return decoded(scalar(x, role).item())


@kernel("RegexReplace", host_only=True)
def regex_replace(
    xp: Namespace, x: np.ndarray, pattern: np.ndarray, rewrite: np.ndarray, *, replace_global: bool
) -> np.ndarray:
    return static_regex_replace(
        xp, x, pattern=_text(pattern, "pattern"), rewrite=_text(rewrite, "rewrite"), replace_global=replace_global
    )


@kernel("StaticRegexFullMatch", host_only=True)
def static_regex_full_match(xp: Namespace, x: np.ndarray, *, pattern: str) -> np.ndarray:
    compiled = _compiled(pattern)
    texts = mapped(decoded, x) if isinstance(compiled, re.Pattern) else x
    return mapped(lambda text: compiled.fullmatch(text) is not None, texts, dtype=bool)


@kernel("RegexFullMatch", host_only=True)
def regex_full_match(xp: Namespace, x: np.ndarray, pattern: np.ndarray) -> np.ndarray:
    return static_regex_full_match(xp, x, pattern=_text(pattern, "pattern"))
