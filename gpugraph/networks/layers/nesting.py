"""The layers and variables that a Keras layer holds in its attributes, alone or in lists, tuples and dicts."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from gpugraph.framework import nest

_T = TypeVar("_T")


def leaves(value: Any) -> list[Any]:
    """As `nest.flatten`, but a program's dictionary need not have keys that can be compared."""
    if isinstance(value, Mapping):
        value = [value[key] for key in sorted(value, key=str)]
    return [leaf for child in value for leaf in leaves(child)] if nest.is_sequence(value) else [value]


def held_by(owner: object, kind: type[_T], skipped: Collection[str]) -> dict[str, list[_T]]:
    """For each attribute that has some, the objects of a kind. They are looked up anew, since lists may grow."""
    found = {
        name: [leaf for leaf in leaves(value) if isinstance(leaf, kind) and leaf is not owner]
        for name, value in vars(owner).items()
        if name not in skipped
    }
    return {name: each for name, each in found.items() if each}


def distinct(groups: Iterable[Iterable[_T]]) -> list[_T]:
    """The members of all the groups, each where it first appears."""
    return list({id(each): each for group in groups for each in group}.values())
