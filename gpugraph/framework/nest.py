"""Nested lists, tuples, named tuples and dicts, flattened and rebuilt. Dicts flatten in the order of their keys."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView
from typing import Any

from gpugraph.framework.composite import CompositeValue


def is_sequence(seq: Any) -> bool:
    """Whether `seq` is a container of the kinds that are flattened."""
    return isinstance(seq, list | tuple | Mapping | MappingView)


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves of `structure`. With `expand_composites`, sparse tensors and slices give their own tensors."""
    if expand_composites:
        return [part for leaf in flatten(structure) for part in parts_of(leaf)]
    if not is_sequence(structure):
        return [structure]
    return [leaf for child in children_of(structure) for leaf in flatten(child)]


def pack_sequence_as(structure: Any, flat_sequence: Iterable[Any], expand_composites: bool = False) -> Any:
    """`structure` with its leaves replaced by the elements of `flat_sequence`."""
    if isinstance(flat_sequence, str | bytes):
        raise TypeError(f"flat_sequence must be a sequence of leaves, not {flat_sequence!r}.")
    leaves = list(flat_sequence)
    expected = len(flatten(structure, expand_composites))
    if len(leaves) != expected:
        raise ValueError(f"The structure has {expected} leaves, but the sequence to pack into it has {len(leaves)}.")
    if expand_composites:
        parts = iter(leaves)
        leaves = [_from_parts(leaf, parts) for leaf in flatten(structure)]
    return _rebuilt(structure, iter(leaves))


def map_structure(func: Callable[..., Any], *structure: Any, **kwargs: bool) -> Any:
    """`func` applied to the leaves that stand at the same place in each. Takes `check_types`, `expand_composites`."""
    check_types = kwargs.pop("check_types", True)
    expand_composites = kwargs.pop("expand_composites", False)
    if kwargs or not structure:
        raise ValueError(f"map_structure takes structures, `check_types` and `expand_composites`, not {kwargs}.")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types, expand_composites)
    results = map(func, *(flatten(each, expand_composites) for each in structure))
    return pack_sequence_as(structure[0], results, expand_composites)


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False) -> None:
    """Raise unless both are nested alike; with `check_types`, in the same kinds of container."""
    if expand_composites:
        nest1, nest2 = (map_structure(parts_of, each) for each in (nest1, nest2))
    if not is_sequence(nest1) and not is_sequence(nest2):
        return
    problem = "{!r} and {!r} lack the same nested structure"
    if not (is_sequence(nest1) and is_sequence(nest2)) or len(nest1) != len(nest2):
        raise ValueError(problem.format(nest1, nest2))
    if check_types and kind_of(nest1) != kind_of(nest2):
        raise TypeError(problem.format(nest1, nest2))
    if isinstance(nest1, Mapping) and isinstance(nest2, Mapping) and nest1.keys() != nest2.keys():
        raise ValueError(problem.format(nest1, nest2))
    for child1, child2 in zip(children_of(nest1), children_of(nest2), strict=True):
        assert_same_structure(child1, child2, check_types)


def same_container(template: Any, children: list[Any]) -> Any:
    """A container like `template` that holds `children`; for a mapping, under its keys in their own order."""
    if isinstance(template, Mapping):
        pairs = zip(template, children, strict=True)
        kind: Any = type(template)
        return defaultdict(template.default_factory, pairs) if isinstance(template, defaultdict) else kind(pairs)
    if isinstance(template, MappingView):
        return children
    return type(template)(*children) if hasattr(template, "_fields") else type(template)(children)


def parts_of(leaf: Any) -> list[Any]:
    """A composite's tensors; any other leaf is its own one part."""
    return leaf._components() if isinstance(leaf, CompositeValue) else [leaf]


def _from_parts(leaf: Any, parts: Iterator[Any]) -> Any:
    if not isinstance(leaf, CompositeValue):
        return next(parts)
    return leaf._with_components([next(parts) for _ in leaf._components()])


def kind_of(container: Any) -> Any:
    """What two containers must share to count as of one type."""
    return Mapping if isinstance(container, Mapping) else getattr(container, "_fields", isinstance(container, tuple))


def children_of(container: Any) -> Iterable[Any]:
    """A container's items, in the order of `flatten`."""
    return [container[key] for key in sorted(container)] if isinstance(container, Mapping) else container


def _rebuilt(structure: Any, leaves: Iterator[Any]) -> Any:
    if not is_sequence(structure):
        return next(leaves)
    return with_children(structure, [_rebuilt(child, leaves) for child in children_of(structure)])


def with_children(structure: Any, children: list[Any]) -> Any:
    """A container like `structure`, from children in the order of `children_of`."""
    if isinstance(structure, Mapping):
        by_key = dict(zip(sorted(structure), children, strict=True))
        children = [by_key[key] for key in structure]
    return same_container(structure, children)
