"""Finds the imports that a public module makes only for type checkers. They are carried out on first use."""

import ast
import functools
from pathlib import Path


@functools.cache
def imports_in(file: str | None) -> dict[str, tuple[str, str]]:
    """For each name imported under `if TYPE_CHECKING`, the module that has it and its name there."""
    source = Path(file).read_text(encoding="utf-8") if file else ""
    start = source.find("if _typing.TYPE_CHECKING:")
    blocks = ast.parse(source[start:]).body if start >= 0 else []
    return {
        alias.asname or alias.name: (statement.module, alias.name)
        for block in blocks
        if isinstance(block, ast.If)
        for statement in block.body
        if isinstance(statement, ast.ImportFrom) and statement.module
        for alias in statement.names
    }
