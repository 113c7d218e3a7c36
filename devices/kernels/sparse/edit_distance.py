"""The edit distance between the sequences of two sparse tensors."""

from __future__ import annotations

from itertools import count, pairwise

import numpy as np

from ..array.shapes import size_vector
from ..host.twins import twinned
from ..registry import kernel
from ..xp import Namespace
from .positions import dense_positions


def _levenshtein(first: np.ndarray, second: np.ndarray) -> int:
    """Wagner and Fischer's dynamic program, a row at a time."""
    steps = np.arange(len(second) + 1)
    row = steps
    for done, element in enumerate(first, 1):
        best = np.concatenate([[done], np.minimum(row[1:] + 1, row[:-1] + (second != element))])
        row = np.minimum.accumulate(best - steps) + steps  # insertions, which cost 1 a step
    return int(row[-1])


@twinned
def edit_distances(first: np.ndarray, first_edges: np.ndarray, second: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The distance between each pair of sequences of integers. Each sequence lies between two edges."""
    spans = zip(pairwise(first_edges), pairwise(edges), strict=True)
    return np.array([_levenshtein(first[slice(*one)], second[slice(*other)]) for one, other in spans], np.int64)


def _as_integers(*vectors: np.ndarray) -> list[np.ndarray]:
    """Integers that are equal where the elements are."""
    if vectors[0].dtype.kind in "iu":
        return list(vectors)
    codes: dict[object, int] = {}
    unused = count()
    return [np.fromiter(map(codes.setdefault, each.tolist(), unused), np.int64, each.size) for each in vectors]


@kernel("EditDistance", host_only=True)
def edit_distance(xp: Namespace, *inputs: np.ndarray, normalize: bool) -> np.ndarray:
    hypothesis = inputs[:3]
    truth = inputs[3:]
    if not hypothesis[2].size == truth[2].size >= 2:
        raise ValueError("Input SparseTensors must have the same rank, of at least 2")
    sizes = size_vector(np.maximum(hypothesis[2], truth[2]), "shape")[:-1]
    owners = [
        np.asarray(dense_positions(xp, xp.asarray(indices[..., :-1]), sizes, xp.asarray(values)))
        for indices, values, _ in (hypothesis, truth)
    ]
    orders = [np.argsort(each, kind="stable") for each in owners]
    owners = [each[order] for each, order in zip(owners, orders, strict=True)]
    present = np.union1d(*(each[np.diff(each, prepend=-1) > 0] for each in owners))
    guess_edges, answer_edges = (np.append(np.searchsorted(each, present), each.size) for each in owners)
    guesses, answers = _as_integers(hypothesis[1][orders[0]], truth[1][orders[1]])
    found = edit_distances(guesses, guess_edges, answers, answer_edges)
    distances = np.zeros(sizes, np.float32)
    distances.reshape(-1)[present] = found / np.diff(answer_edges) if normalize else found
    return distances
