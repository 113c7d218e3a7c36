"""More of `nest`: the paths to leaves, and flattening only as deep as another structure goes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any

from gpugraph.framework import nest
from gpugraph.framework.composite import CompositeValue

Path = tuple[Hashable, ...]


def _items(container: Any) -> list[tuple[Any, Any]]:
    """Each child, in the order of `flatten`, with its key, field or index."""
    if isinstance(container, Mapping):
        return [(key, container[key]) for key in sorted(container)]
    return list(zip(getattr(container, "_fields", range(len(container))), container, strict=True))


def is_sequence_or_composite(o: object) -> bool:
    """Whether `flatten` with `expand_composites` looks inside `o`."""
    return nest.is_sequence(o) or isinstance(o, CompositeValue)


def flatten_with_tuple_paths(structure: Any) -> list[tuple[Path, Any]]:
    """Each leaf, after the keys and indices that lead to it."""
    if not nest.is_sequence(structure):
        return [((), structure)]
    return [((key, *path), leaf) for key, child in _items(structure) for path, leaf in flatten_with_tuple_paths(child)]


def yield_flat_paths(nest: Any) -> Iterator[Path]:
    """The keys and indices that lead to each leaf."""
    return (path for path, _ in flatten_with_tuple_paths(nest))


def flatten_with_joined_string_paths(structure: Any, separator: str = "/") -> list[tuple[str, Any]]:
    """Each leaf, after its path as text."""
    return [(separator.join(map(str, path)), leaf) for path, leaf in flatten_with_tuple_paths(structure)]


def map_structure_with_tuple_paths(func: Callable[..., Any], *structure: Any, check_types: bool = True) -> Any:
    """`map_structure`, with each place's path as the first argument."""
    paths = yield_flat_paths(structure[0])
    return nest.map_structure(lambda *leaves: func(next(paths), *leaves), *structure, check_types=check_types)


def map_structure_with_paths(func: Callable[..., Any], *structure: Any, check_types: bool = True) -> Any:
    """`map_structure`, with each place's path, as text, for the first argument."""
    return map_structure_with_tuple_paths(
        lambda path, *leaves: func("/".join(map(str, path)), *leaves), *structure, check_types=check_types
    )


def flatten_up_to(shallow_tree: Any, input_tree: Any, check_types: bool = True) -> list[Any]:
    """The parts of `input_tree` that stand where `shallow_tree` has leaves."""
    if not nest.is_sequence(shallow_tree):
        return [input_tree]
    if not nest.is_sequence(input_tree):
        raise TypeError(f"The shallow structure has a sequence where the input has {input_tree!r}.")
    tops = [nest.same_container(each, [None] * len(each)) for each in (shallow_tree, input_tree)]
    nest.assert_same_structure(tops[0], tops[1], check_types)
    pairs = zip(_items(shallow_tree), _items(input_tree), strict=True)
    return [part for (_, shallow), (_, child) in pairs for part in flatten_up_to(shallow, child, check_types)]


def assert_shallow_structure(shallow_tree: Any, input_tree: Any, check_types: bool = True) -> None:
    """Raise unless `input_tree` is nested as `shallow_tree` is, down to that one's leaves."""
    flatten_up_to(shallow_tree, input_tree, check_types)


def map_structure_up_to(shallow_tree: Any, func: Callable[..., Any], *inputs: Any, check_types: bool = True) -> Any:
    """`func` applied to the parts of the inputs that stand where `shallow_tree` has leaves."""
    if not inputs:
        raise ValueError("map_structure_up_to needs at least one input.")
    parts = [flatten_up_to(shallow_tree, each, check_types) for each in inputs]
    return nest.pack_sequence_as(shallow_tree, map(func, *parts))


def get_traverse_shallow_structure(traverse_fn: Callable[[Any], Any], structure: Any) -> Any:
    """A shallow structure of bools. `traverse_fn` says whether to enter a part, or which of its children to enter."""
    answer = traverse_fn(structure)
    if not nest.is_sequence(structure) or answer is False:
        if not isinstance(answer, bool):
            raise TypeError(f"traverse_fn must give a bool for the leaf {structure!r}, not {answer!r}.")
        return answer
    top = nest.same_container(structure, [True] * len(structure)) if answer is True else answer
    if not nest.is_sequence(top) or not all(isinstance(each, bool) for _, each in _items(top)):
        raise TypeError(f"traverse_fn must give a bool, or one for each child, not {answer!r}.")
    return map_structure_up_to(
        top, lambda enter, child: enter and get_traverse_shallow_structure(traverse_fn, child), top, structure
    )


def flatten_dict_items(dictionary: Mapping[Any, Any]) -> dict[Any, Any]:
    """A dict from each leaf of the keys to the leaf of the values that stands at the same place."""
    flat = {}
    for keys, values in dictionary.items():
        leaves = nest.flatten(values) if nest.is_sequence(keys) else [values]
        for key, value in zip(nest.flatten(keys), leaves, strict=True):
            if key in flat:
                raise ValueError(f"The key {key!r} occurs twice.")
            flat[key] = value
    return flat
