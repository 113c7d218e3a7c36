"""Rewrites Python 2 just enough to be parsed, so that its names can be checked. The result is never run."""

from __future__ import annotations

import ast
import itertools
import re

_STRING_OR_COMMENT = re.compile(
    r"""#[^\n]*|(?:\b[uUbB]?[rR]?)?(?P<quote>\"\"\"|'''|"|')(?:\\.|(?!(?P=quote))[^\\])*(?P=quote)""", re.DOTALL
)
_STATEMENT = r"(^[ \t]*|[:;][ \t]*)"
_REWRITES = [
    (r"^[ \t]+", lambda match: match[0].expandtabs(8)),
    (_STATEMENT + r"(?:print|exec)\b(?![ \t]*(?:$|[(=.,;)]|>>))", r"\1_ = "),
    (_STATEMENT + r"raise(?=[ \t]+[\w.]+[ \t]*,)", r"\1_ ="),
    (r"(\bexcept[ \t]*(?:\([^()]*\)|[\w.]+))[ \t]*,", r"\1 as "),
    (r"\blambda[^:\n]*:", lambda match: match[0] if "=" in match[0] else re.sub(r"[()]", " ", match[0])),
    (r"(\bdef \w+\((?:[^()\n]*,)? *)\(([\w, ]+)\)", r"\1\2"),
    (r"(?<![\w.])(0[xX][\da-fA-F]+|\d+)[lL]\b", r"\1"),
    (r"(?<![\w.])(?<![eE][+-])0+(?=\d+(?![\w.]))", ""),
    (r"<>", "!="),
]


def parse(source: str) -> ast.Module | None:
    """The tree of Python 2 source, whose lines keep their numbers; None if it is not that either."""
    text = _STRING_OR_COMMENT.sub(_emptied, re.sub(r"\r\n?", "\n", source))
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)  # type: ignore[call-overload]
    brackets = itertools.cycle("()")
    try:
        return ast.parse(re.sub("`", lambda _: next(brackets), text))
    except (SyntaxError, ValueError):
        return None


def _emptied(match: re.Match[str]) -> str:
    """A name is kept, since `hasattr` may ask for it."""
    if not match["quote"]:
        return ""
    if word := re.fullmatch(r"""[a-zA-Z]*["']([\w.]*)["']""", match[0]):
        return f'"{word[1]}" '
    return '"""' + "\n" * match[0].count("\n") + '"""'
