"""The edit distance between the sequences of two sparse tensors."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from ..array.shapes import size_vector
from ..registry import kernel
from ..xp import Namespace
from .positions import dense_positions


def _sequences(indices: np.ndarray, values: np.ndarray) -> dict[tuple[int, ...], list[Hashable]]:
    sequences = defaultdict(list)
    for index, value in zip(indices.tolist(), values.tolist(), strict=True):
        sequences[tuple(index[:-1])].append(value)
    return sequences


def _levenshtein(first: list[Hashable], second: list[Hashable]) -> int:
    """Wagner and Fischer's dynamic program, a row at a time."""
    elements = np.array(second, object)
    steps = np.arange(len(second) + 1)
    row = steps
    for count, element in enumerate(first, 1):
        best = np.concatenate([[count], np.minimum(row[1:] + 1, row[:-1] + (elements != np.array(element, object)))])
        row = np.minimum.accumulate(best - steps) + steps  # insertions, which cost 1 a step
    return int(row[-1])


@kernel("EditDistance", host_only=True)
def edit_distance(xp: Namespace, *inputs: np.ndarray, normalize: bool) -> np.ndarray:
    hypothesis = inputs[:3]
    truth = inputs[3:]
    if not hypothesis[2].size == truth[2].size >= 2:
        raise ValueError("Input SparseTensors must have the same rank, of at least 2")
    sizes = size_vector(np.maximum(hypothesis[2], truth[2]), "shape")[:-1]
    for indices, values, _ in (hypothesis, truth):
        dense_positions(xp, xp.asarray(indices[..., :-1]), sizes, xp.asarray(values))
    guesses = _sequences(*hypothesis[:2])
    answers = _sequences(*truth[:2])
    distances = np.zeros(sizes, np.float32)
    for at in guesses.keys() | answers.keys():
        distance = _levenshtein(guesses[at], answers[at])
        distances[at] = distance if not normalize else distance / len(answers[at]) if answers[at] else np.inf
    return distances
