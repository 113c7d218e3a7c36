"""Kernels that choose a quicker way for some inputs must agree with plain Python on either way."""

import operator

import numpy as np
import pytest

from gpugraph.devices.kernels.control_flow import debugging
from gpugraph.devices.kernels.host import HOST_XP
from gpugraph.devices.kernels.sparse import sets
from gpugraph.devices.kernels.strings import patterns, text
from gpugraph.devices.kernels.uncommon import arrays

OPERATIONS = {"a-b": operator.sub, "b-a": lambda a, b: b - a, "intersection": operator.and_, "union": operator.or_}


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize(("extent", "step"), [(5, 1), (150, 1), (5, 2**60)], ids=["table", "sort", "ranks"])
def test_set_operations(operation, extent, step):
    a, b = np.random.RandomState(0).randint(-extent, extent, (2, 90, 4)) * step
    indices, values, shape = sets.dense_to_dense(HOST_XP, a, b, set_operation=operation)
    rows = [sorted(OPERATIONS[operation](set(x), set(y))) for x, y in zip(a, b, strict=True)]
    assert values.tolist() == [value for row in rows for value in row]
    assert indices.tolist() == [[at, column] for at, row in enumerate(rows) for column in range(len(row))]
    assert shape.tolist() == [90, max(map(len, rows))]


def test_objects_that_are_not_strings_can_be_shown():
    assert debugging.first_elements(np.array(range(3), object), 2) == "0 1..."


def test_distinct_rows_are_told_by_value_and_not_by_bits():
    x = np.array([[0, 1], [np.nan, 1], [-0.0, 1], [np.nan, 1]], np.float32)
    _, ranks, counts = arrays.unique_slices_with_counts(HOST_XP, x, np.array([0]), out_idx=np.int32)
    assert (ranks.tolist(), counts.tolist()) == ([0, 1, 0, 2], [2, 1, 1])


@pytest.mark.parametrize("skip_empty", [False, True])
def test_lines_that_are_split_together_keep_their_own_tokens(skip_empty):
    lines = [b"", b"a,b c", b",", b"", b" a", b"b,", b""]
    indices, tokens, _ = text.string_split(
        HOST_XP, np.array(lines, object), np.array(b", ", object), skip_empty=skip_empty
    )
    for at, line in enumerate(lines):
        expected = [each for each in line.replace(b",", b" ").split(b" ") if each or (line and not skip_empty)]
        assert tokens[indices[:, 0] == at].tolist() == expected


@pytest.mark.parametrize("pattern", [r"\s+", r"\W", "[^a-c]+", r"[]\\-]", "[[:punct:]]", " +", "a b", "#"])
@pytest.mark.parametrize("replace_global", [False, True])
def test_simple_patterns_replace_as_any_other(pattern, replace_global):
    assert patterns._for_ascii(pattern)
    x = np.array([bytes(range(128)), b"a b  a b##", b""], object)
    found, expected = (
        patterns.static_regex_replace(HOST_XP, x, pattern=each, rewrite="<é>", replace_global=replace_global)
        for each in (pattern, f"(?:{pattern})")
    )
    assert found.tolist() == expected.tolist() != x.tolist()
