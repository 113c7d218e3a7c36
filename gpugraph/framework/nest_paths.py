"""Nested structures by the paths to their leaves, and by the shallower structures that they begin with."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any

from gpugraph.framework.composite import CompositeTensor, CompositeValue
from gpugraph.framework.nest import (
    children_of,
    flatten,
    is_sequence,
    kind_of,
    map_structure,
    pack_sequence_as,
    parts_of,
    with_children,
)

Path = tuple[Hashable, ...]


def is_sequence_or_composite(o: object) -> bool:
    """Whether `o` is a container or is made of several tensors."""
    return is_sequence(o) or isinstance(o, CompositeTensor)


def flatten_with_tuple_paths(structure: Any, expand_composites: bool = False) -> list[tuple[Path, Any]]:
    """Each leaf, after the keys, indices and field names that lead to it."""
    return list(zip(yield_flat_paths(structure, expand_composites), flatten(structure, expand_composites), strict=True))


def flatten_with_joined_string_paths(
    structure: Any, separator: str = "/", expand_composites: bool = False
) -> list[tuple[str, Any]]:
    """Each leaf, after its path as text."""
    pairs = flatten_with_tuple_paths(structure, expand_composites)
    return [(separator.join(map(str, path)), leaf) for path, leaf in pairs]


def yield_flat_paths(nest: Any, expand_composites: bool = False) -> Iterator[Path]:
    """The path to each leaf, in the order of `flatten`."""
    if expand_composites and isinstance(nest, CompositeValue):
        nest = nest._components()
    if not is_sequence(nest):
        yield ()
        return
    keys = sorted(nest) if isinstance(nest, Mapping) else getattr(nest, "_fields", range(len(nest)))
    for key, child in zip(keys, children_of(nest), strict=True):
        yield from ((key, *path) for path in yield_flat_paths(child, expand_composites))


def map_structure_with_tuple_paths(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Any:
    """As `map_structure`, with the path as the first argument. Other keywords are passed on to `func`."""
    options = {name: kwargs.pop(name) for name in ("check_types", "expand_composites") if name in kwargs}
    paths = yield_flat_paths(structure[0], options.get("expand_composites", False))
    return map_structure(lambda *leaves: func(next(paths), *leaves, **kwargs), *structure, **options)


def map_structure_with_paths(func: Callable[..., Any], *structure: Any, **kwargs: Any) -> Any:
    """As `map_structure_with_tuple_paths`, with each path joined by slashes."""

    def joining(path: Path, *leaves: Any, **keywords: Any) -> Any:
        return func("/".join(map(str, path)), *leaves, **keywords)

    return map_structure_with_tuple_paths(joining, *structure, **kwargs)


def flatten_up_to(
    shallow_tree: Any, input_tree: Any, check_types: bool = True, expand_composites: bool = False
) -> list[Any]:
    """What `input_tree` has at the places of the leaves of `shallow_tree`."""
    if expand_composites and isinstance(shallow_tree, CompositeValue):
        return parts_of(input_tree)
    if not is_sequence(shallow_tree):
        return [input_tree]
    problem = f"{input_tree!r:.200} is not nested as {shallow_tree!r:.200} is."
    if not is_sequence(input_tree) or (check_types and kind_of(shallow_tree) != kind_of(input_tree)):
        raise TypeError(problem)
    both_map = isinstance(shallow_tree, Mapping) and isinstance(input_tree, Mapping)
    if len(shallow_tree) != len(input_tree) or (both_map and shallow_tree.keys() != input_tree.keys()):
        raise ValueError(problem)
    pairs = zip(children_of(shallow_tree), children_of(input_tree), strict=True)
    return [leaf for pair in pairs for leaf in flatten_up_to(*pair, check_types, expand_composites)]


def assert_shallow_structure(
    shallow_tree: Any, input_tree: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raise unless `input_tree` is nested as `shallow_tree` is, and perhaps deeper."""
    flatten_up_to(shallow_tree, input_tree, check_types, expand_composites)


def map_structure_up_to(shallow_tree: Any, func: Callable[..., Any], *inputs: Any, **kwargs: Any) -> Any:
    """`func` applied to what each of `inputs` has at the places of the leaves of `shallow_tree`."""
    if not inputs:
        raise ValueError("There is no structure to map over.")
    results = map(func, *(flatten_up_to(shallow_tree, each, **kwargs) for each in inputs))
    return pack_sequence_as(shallow_tree, results, kwargs.get("expand_composites", False))


def get_traverse_shallow_structure(
    traverse_fn: Callable[[Any], Any], structure: Any, expand_composites: bool = False
) -> Any:
    """A shallow tree of bools. `traverse_fn` says whether to enter a container, or which of its children."""
    choice = traverse_fn(structure)
    if not is_sequence(structure) or choice is False:
        if not isinstance(choice, bool):
            raise TypeError(f"traverse_fn must give a bool for the leaf {structure!r}, not {choice!r}.")
        return choice
    choices = [True] * len(structure) if choice is True else choice
    if choice is not True:
        assert_shallow_structure(choice, structure)
    if not is_sequence(choices) or not all(isinstance(each, bool) for each in children_of(choices)):
        raise TypeError(f"traverse_fn must give a bool, or one for each child, not {choice!r}.")
    children = [
        is_entered and get_traverse_shallow_structure(traverse_fn, child)
        for is_entered, child in zip(children_of(choices), children_of(structure), strict=True)
    ]
    return with_children(structure, children)


def flatten_dict_items(dictionary: Mapping[Any, Any]) -> dict[Any, Any]:
    """A dict with nested keys and values, as one that maps each key's leaves to the value's."""
    flat: dict[Any, Any] = {}
    for keys, values in dictionary.items():
        leaves = flatten(values) if is_sequence(keys) else [values]
        for key, value in zip(flatten(keys), leaves, strict=True):
            if key in flat:
                raise ValueError(f"The key {key!r} is there twice.")
            flat[key] = value
    return flat
