"""Where TensorFlow 1.15.5 keeps each object, as recorded from it, and what gpugraph has beyond the public names.

`layout.txt` has a section for each module. A line `source: name theirs=other` says that `name` is the same object as
`source.name`, and `theirs` as `source.other`. A source is a public namespace, the module that defines the object,
`raw_ops`, `@gradients` or `@protos`. So each export under `api/` also appears wherever TensorFlow has it.

The files in `tables/` supply the objects that have no public name. Under the path of the module that defines them in
TensorFlow, a key is a module of gpugraph and its value lists the names to take from it: `name` or `theirs=ours`.
"""

import functools
import pkgutil
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from gpugraph.api import _inner

Place = tuple[str, str]  # a module's path, and a name in it

_TABLES = Path(_inner.__file__).with_name("tables")


def recorded(file: str) -> str:
    """The text of a file beside this one. In an installation, both are in an archive."""
    data = pkgutil.get_data(__name__, file)
    assert data is not None
    return data.decode()


@functools.cache
def _sections() -> dict[str, str]:
    sections = recorded("layout.txt").split("\n[")[1:]
    return dict(section.partition("]")[::2] for section in sections)


def _pairs(words: str) -> Iterator[tuple[str, str]]:
    for word in words.split():
        name, _, other = word.partition("=")
        yield name, other or name


@functools.cache
def sources(path: str) -> dict[str, list[Place]]:
    """For each name of a module, the other places where TensorFlow has the same object."""
    found = defaultdict(list)
    for line in _sections().get(path, "").splitlines():
        source, _, words = line.partition(":")
        for name, other in _pairs(words):
            found[name].append((source, other))
            if source == "raw_ops":  # a generated module has each op under its type too
                found[other].append((source, other))
    return dict(found)


@functools.cache
def supplied() -> dict[str, dict[str, Place]]:
    """For each path in the tables and each of its names, the module of gpugraph that has it and its dotted name."""
    found: dict[str, dict[str, Place]] = defaultdict(dict)
    for file in sorted(_TABLES.glob("*.toml")):
        for path, homes in tomllib.loads(file.read_text(encoding="utf-8")).items():
            found[path] |= {
                name: (f"gpugraph.{home}", ours) for home, words in homes.items() for name, ours in _pairs(words)
            }
    return dict(found)


@functools.cache
def paths() -> frozenset[str]:
    """Every inner module, with the packages above it."""
    found = {"raw_ops"}
    for path in (*_sections(), *supplied()):
        while path and path not in found:
            found.add(path)
            path = path.rpartition(".")[0]
    return frozenset(found)
