"""Reads `_deep_paths.toml`, the table of TensorFlow's inner modules, such as `python.ops.math_ops`."""

import functools
import importlib
import re
from collections import defaultdict
from pathlib import Path
from types import ModuleType

ROOTS = frozenset({"core", "examples", "python", "pywrap_tensorflow"})
"""The inner modules directly below `tf`. Each is a file, so that Python can find it, but none is a public name."""

_FILE = Path(__file__).with_suffix(".toml")


@functools.cache
def table() -> dict[str, dict[str, str]]:
    """For each path below `tf`, the names that it takes from each module of gpugraph."""
    import tomllib

    return tomllib.loads(_FILE.read_text(encoding="utf-8"))


@functools.cache
def paths() -> frozenset[str]:
    """The keys of `table`. Every public module asks for them, and most programs never need the table parsed."""
    return frozenset(re.findall(r'\n\["(.+)"\]', _FILE.read_text(encoding="utf-8")))


@functools.cache
def children() -> dict[str, set[str]]:
    """For each path, the names directly below it that are in the table or lead to a path that is."""
    found = defaultdict(set)
    for path in paths():
        while path:
            path, _, leaf = path.rpartition(".")
            found[path].add(leaf)
    return dict(found)


@functools.cache
def origins(path: str) -> dict[str, tuple[ModuleType, str]]:
    """For each name that the table gives a path, the module that has it and its dotted name there."""
    if path not in paths():
        return {}
    found = {}
    for home, words in table()[path].items():
        module = importlib.import_module(f"gpugraph.{home}")
        for word in dir(module) if words == "*" else words.split():
            theirs, _, ours = word.partition("=")
            found[theirs] = module, ours or theirs
    return found
