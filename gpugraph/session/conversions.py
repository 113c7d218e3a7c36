"""Lets libraries' own objects be fetched and fed."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple


class Conversion(NamedTuple):
    """What `register_session_run_conversion_functions` was given for a type."""

    fetch: Callable[[Any], tuple[Sequence[Any], Callable[[list[Any]], Any]]]
    feed: Callable[[Any, Any], Iterable[tuple[Hashable, Any]]] | None
    feed_for_partial_run: Callable[[Any], Iterable[Hashable]] | None


_CONVERSIONS: dict[type, Conversion] = {}


def register_session_run_conversion_functions(
    tensor_type: type,
    fetch_function: Callable[[Any], tuple[Sequence[Any], Callable[[list[Any]], Any]]],
    feed_function: Callable[[Any, Any], Iterable[tuple[Hashable, Any]]] | None = None,
    feed_function_for_partial_run: Callable[[Any], Iterable[Hashable]] | None = None,
) -> None:
    """Let Sessions take instances of `tensor_type`.

    `fetch_function(obj)` gives the tensors to fetch and a function that makes the result from their values.
    `feed_function(obj, value)` gives pairs of a tensor and its value; the last gives those tensors alone.
    """
    if issubclass(tensor_type, tuple(_CONVERSIONS)):
        raise ValueError(f"{tensor_type} has conversion functions already.")
    _CONVERSIONS[tensor_type] = Conversion(fetch_function, feed_function, feed_function_for_partial_run)


def conversion_for(obj: object) -> Conversion | None:
    """The functions that were registered for an object's type."""
    return next((each for kind, each in _CONVERSIONS.items() if isinstance(obj, kind)), None) if _CONVERSIONS else None
