"""Nested lists, tuples, named tuples and dicts, flattened and rebuilt. Dicts flatten in the order of their keys."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, MappingView
from typing import Any

from gpugraph.framework.composite import CompositeValue

Path = tuple[Hashable, ...]


def is_sequence(seq: Any) -> bool:
    """Whether `seq` is a container of the kinds that are flattened."""
    return isinstance(seq, list | tuple | Mapping | MappingView)


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves of `structure`. With `expand_composites`, sparse tensors and slices give their own tensors."""
    if expand_composites:
        return [part for leaf in flatten(structure) for part in _parts(leaf)]
    if not is_sequence(structure):
        return [structure]
    return [leaf for child in _children(structure) for leaf in flatten(child)]


def pack_sequence_as(structure: Any, flat_sequence: Iterable[Any], expand_composites: bool = False) -> Any:
    """`structure` with its leaves replaced by the elements of `flat_sequence`."""
    if isinstance(flat_sequence, str | bytes):
        raise TypeError(f"flat_sequence must be a sequence of leaves, not {flat_sequence!r}.")
    leaves = list(flat_sequence)
    expected = len(flatten(structure, expand_composites))
    if len(leaves) != expected:
        raise ValueError(f"Could not pack sequence. Structure had {expected} elements, but got {len(leaves)}.")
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
        nest1, nest2 = (map_structure(_parts, each) for each in (nest1, nest2))
    if not is_sequence(nest1) and not is_sequence(nest2):
        return
    problem = "The two structures don't have the same nested structure: {!r} and {!r}"
    if not (is_sequence(nest1) and is_sequence(nest2)) or len(nest1) != len(nest2):
        raise ValueError(problem.format(nest1, nest2))
    if check_types and _kind(nest1) != _kind(nest2):
        raise TypeError(problem.format(nest1, nest2))
    if isinstance(nest1, Mapping) and isinstance(nest2, Mapping) and nest1.keys() != nest2.keys():
        raise ValueError(problem.format(nest1, nest2))
    for child1, child2 in zip(_children(nest1), _children(nest2), strict=True):
        assert_same_structure(child1, child2, check_types)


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
    for key, child in zip(keys, _children(nest), strict=True):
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
        return _parts(input_tree)
    if not is_sequence(shallow_tree):
        return [input_tree]
    problem = f"{input_tree!r:.200} is not nested as {shallow_tree!r:.200} is."
    if not is_sequence(input_tree) or (check_types and _kind(shallow_tree) != _kind(input_tree)):
        raise TypeError(problem)
    both_map = isinstance(shallow_tree, Mapping) and isinstance(input_tree, Mapping)
    if len(shallow_tree) != len(input_tree) or (both_map and shallow_tree.keys() != input_tree.keys()):
        raise ValueError(problem)
    pairs = zip(_children(shallow_tree), _children(input_tree), strict=True)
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
    if not is_sequence(choices) or not all(isinstance(each, bool) for each in _children(choices)):
        raise TypeError(f"traverse_fn must give a bool, or one for each child, not {choice!r}.")
    children = [
        is_entered and get_traverse_shallow_structure(traverse_fn, child)
        for is_entered, child in zip(_children(choices), _children(structure), strict=True)
    ]
    return _with_children(structure, children)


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


def same_container(template: Any, children: list[Any]) -> Any:
    """A container like `template` that holds `children`; for a mapping, under its keys in their own order."""
    if isinstance(template, Mapping):
        pairs = zip(template, children, strict=True)
        kind: Any = type(template)
        return defaultdict(template.default_factory, pairs) if isinstance(template, defaultdict) else kind(pairs)
    if isinstance(template, MappingView):
        return children
    return type(template)(*children) if hasattr(template, "_fields") else type(template)(children)


def _parts(leaf: Any) -> list[Any]:
    return leaf._components() if isinstance(leaf, CompositeValue) else [leaf]


def _from_parts(leaf: Any, parts: Iterator[Any]) -> Any:
    if not isinstance(leaf, CompositeValue):
        return next(parts)
    return leaf._with_components([next(parts) for _ in leaf._components()])


def _kind(container: Any) -> Any:
    return Mapping if isinstance(container, Mapping) else getattr(container, "_fields", isinstance(container, tuple))


def _children(container: Any) -> Iterable[Any]:
    return [container[key] for key in sorted(container)] if isinstance(container, Mapping) else container


def _rebuilt(structure: Any, leaves: Iterator[Any]) -> Any:
    if not is_sequence(structure):
        return next(leaves)
    return _with_children(structure, [_rebuilt(child, leaves) for child in _children(structure)])


def _with_children(structure: Any, children: list[Any]) -> Any:
    """A container like `structure`, from children in the order of `_children`."""
    if isinstance(structure, Mapping):
        by_key = dict(zip(sorted(structure), children, strict=True))
        children = [by_key[key] for key in structure]
    return same_container(structure, children)
