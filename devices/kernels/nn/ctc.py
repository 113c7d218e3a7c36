"""Connectionist temporal classification. Logits are `[time, batch, classes]`, and the last class is the blank."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from ..ragged import ragged_indices
from ..registry import kernel, shape_text
from ..xp import Namespace

_CELLS_AT_ONCE = 1 << 18  # of the arrays that a loss is worked out in


def _check(logits: np.ndarray, lengths: np.ndarray) -> None:
    if logits.ndim != 3 or not logits.shape[2] or lengths.shape != logits.shape[1:2]:
        found = f"{shape_text(logits.shape)} and {shape_text(lengths.shape)}"
        raise ValueError(f"Expected inputs [time, batch, classes] and sequence_length [batch], got {found}")
    if ((lengths < 0) | (lengths > len(logits))).any():
        raise ValueError(f"sequence_length must lie between 0 and {len(logits)}")


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def _arrivals(emitted: np.ndarray, states: np.ndarray, blank: int, merge: bool) -> np.ndarray:
    """For each time, sequence and state, the log probability of all that comes before it, over every alignment."""
    stay = np.where(merge | (states == blank), 0, -math.inf)
    skip = np.where((states[:, 2:] != blank) & ((states[:, 2:] != states[:, :-2]) | (not merge)), 0, -math.inf)
    result = np.full(emitted.shape, -math.inf)
    result[0, :, :2] = 0
    for before, emission, now in zip(result, emitted, result[1:], strict=False):
        reached = before + emission
        np.add(reached, stay, out=now)
        np.logaddexp(now[:, 1:], reached[:, :-1], out=now[:, 1:])
        np.logaddexp(now[:, 3::2], reached[:, 1:-2:2] + skip[:, 1::2], out=now[:, 3::2])  # no blank is skipped to
    return result


def _losses_and_gradients(
    logits: np.ndarray, lengths: np.ndarray, labels: Sequence[Sequence[int]], merge: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The forward-backward algorithm of Graves et al. (2006), in log space, for some sequences at once."""
    steps, batch, classes = logits.shape
    blank = classes - 1
    counts = np.array([2 * len(each) + 1 for each in labels])[:, None]
    states = np.full((batch, counts.max()), blank)
    for row, each in zip(states, labels, strict=True):
        row[1 : 2 * len(each) : 2] = each
    times, rows, places = np.ogrid[:steps, :batch, : states.shape[1]]
    lengths = lengths[:, None]
    # Each sequence's own times and states are reversed, so that its padding stays at the end.
    backwards = (counts - 1 - places) % places.size
    mirror = ((lengths - 1 - times) % steps * batch + rows) * places.size + backwards
    cells = (times * batch + rows) * classes + states
    log_probabilities = _log_softmax(logits)
    emitted = np.where((times < lengths) & (places < counts), log_probabilities.take(cells), -math.inf)
    after = _arrivals(emitted.take(mirror), states[rows, backwards][0], blank, merge).take(mirror)
    through = _arrivals(emitted, states, blank, merge) + emitted + after
    totals = np.logaddexp.reduce(through[0], axis=1, keepdims=True)
    shares = np.where(totals == -math.inf, 0, np.exp(through - totals))
    gradient = np.exp(log_probabilities) - np.bincount(cells.ravel(), shares.ravel(), logits.size).reshape(logits.shape)
    gradient[:, np.isnan(totals[:, 0])] = math.nan
    return -totals[:, 0], np.where(times < lengths, gradient, 0)


def _labels_by_row(indices: np.ndarray, values: np.ndarray, rows: int, blank: int) -> list[list[int]]:
    if values.ndim != 1 or indices.shape != (len(values), 2) or ((indices[:, 0] < 0) | (indices[:, 0] >= rows)).any():
        raise ValueError(f"labels must be a sparse matrix of at most {rows} rows")
    labels: list[list[int]] = [[] for _ in range(rows)]
    for row, label in zip(indices[:, 0].tolist(), values.tolist(), strict=True):
        labels[row].append(label)
    for row, sequence in enumerate(labels):
        while sequence and sequence[-1] >= blank:  # TF takes these for padding
            sequence.pop()
        if not all(0 <= label < blank for label in sequence):
            raise ValueError(f"All labels must lie in [0, {blank}), below the blank. Batch {row} has {sequence}")
    return labels


@kernel("CTCLoss", host_only=True)
def ctc_loss(
    xp: Namespace,
    logits: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    lengths: np.ndarray,
    *,
    preprocess_collapse_repeated: bool,
    ctc_merge_repeated: bool,
    ignore_longer_outputs_than_inputs: bool,
) -> tuple[np.ndarray, np.ndarray]:
    if logits.shape[1:2] == (0,):
        raise ValueError("The batch of logits is empty")
    _check(logits, lengths)
    labels = _labels_by_row(indices, values, len(lengths), logits.shape[2] - 1)
    labels = list(map(_collapsed, labels)) if preprocess_collapse_repeated else labels
    counts = np.array(list(map(len, labels)))
    if not ignore_longer_outputs_than_inputs:
        for row in np.flatnonzero((lengths > 0) & (lengths < counts)):
            raise ValueError(
                f"Sequence {row} of the batch has {counts[row]} labels but only {lengths[row]} time steps. "
                "Set ignore_longer_outputs_than_inputs to give such sequences no loss"
            )
    loss = np.zeros(len(lengths), logits.dtype)
    gradient = np.zeros_like(logits)
    scored = np.flatnonzero((lengths > 0) & (lengths >= counts))
    at_once = _CELLS_AT_ONCE // max(len(logits) * max(2 * counts.max(), logits.shape[2]), 1) + 1
    for start in range(0, len(scored), at_once):
        rows = scored[start : start + at_once]
        steps = lengths[rows].max()
        loss[rows], gradient[:steps, rows] = _losses_and_gradients(
            logits[:steps, rows], lengths[rows], [labels[row] for row in rows], ctc_merge_repeated
        )
    return loss, gradient


def _collapsed(labels: Sequence[int]) -> list[int]:
    return [label for label, _ in itertools.groupby(labels)]


def _sparse(rows: Sequence[Sequence[int]]) -> tuple[np.ndarray, ...]:
    indices = [(row, place) for row, labels in enumerate(rows) for place in range(len(labels))]
    values = [label for labels in rows for label in labels]
    shape = [len(rows), max(map(len, rows), default=0)]
    return np.array(indices, np.int64).reshape(-1, 2), np.array(values, np.int64), np.array(shape, np.int64)


@kernel("CTCGreedyDecoder", host_only=True)
def ctc_greedy_decoder(
    xp: Namespace, logits: np.ndarray, lengths: np.ndarray, *, merge_repeated: bool
) -> tuple[np.ndarray, ...]:
    _check(logits, lengths)
    logits = logits[: lengths.max(initial=0)]
    paths = logits.argmax(axis=2)
    best = np.take_along_axis(logits, paths[..., None], 2)[..., 0]
    if (is_lost := np.isnan(best) & (paths > 0)).any():  # TF passes over NaN, but for one in the first class
        paths[is_lost] = np.fmax(logits[is_lost], -math.inf).argmax(axis=1)
        best = np.take_along_axis(logits, paths[..., None], 2)[..., 0]
    is_inside = np.arange(len(logits))[:, None] < lengths
    scores = -np.where(is_inside, best, 0).sum(axis=0, dtype=np.float64)
    is_kept = is_inside & (paths != logits.shape[2] - 1)
    if merge_repeated:
        is_kept[1:] &= paths[1:] != paths[:-1]
    counts = is_kept.sum(axis=0)
    shape = np.array([len(lengths), counts.max(initial=0)], np.int64)
    return ragged_indices(counts), paths.T[is_kept.T], shape, scores.astype(logits.dtype).reshape(-1, 1)


def _best_labellings(log_probabilities: np.ndarray, width: int) -> list[tuple[tuple[int, ...], float]]:
    """A prefix beam search. Each prefix has the log probability of its paths that end in a blank, and in a label."""
    prefixes: list[tuple[int, ...]] = [()]
    in_blank = np.zeros(1)
    in_label = np.full(1, -math.inf)
    for step in log_probabilities:
        totals = np.logaddexp(in_blank, in_label)
        blank = len(step) - 1
        last = np.array([prefix[-1] if prefix else blank for prefix in prefixes])
        extended = np.where(last[:, None] == np.arange(blank), in_blank[:, None], totals[:, None]) + step[:blank]
        in_blank = totals + step[blank]
        in_label = in_label + step[last]
        places = {prefix: place for place, prefix in enumerate(prefixes)}
        for place, prefix in enumerate(prefixes):
            if prefix and prefix[:-1] in places:  # the same labelling, reached by two ways
                source = places[prefix[:-1]], prefix[-1]
                in_label[place] = np.logaddexp(in_label[place], extended[source])
                extended[source] = -math.inf
        in_blank = np.concatenate([in_blank, np.full(extended.size, -math.inf)])
        in_label = np.concatenate([in_label, extended.ravel()])
        totals = np.logaddexp(in_blank, in_label)
        best = np.argsort(-totals, kind="stable")[: max(1, min(width, int((totals > -math.inf).sum())))]
        old = len(prefixes)
        prefixes = [
            prefixes[i] if i < old else (*prefixes[(i - old) // blank], (i - old) % blank) for i in best.tolist()
        ]
        in_blank = in_blank[best]
        in_label = in_label[best]
    return list(zip(prefixes, np.logaddexp(in_blank, in_label).tolist(), strict=True))


@kernel("CTCBeamSearchDecoder", host_only=True)
def ctc_beam_search_decoder(
    xp: Namespace, logits: np.ndarray, lengths: np.ndarray, *, beam_width: int, top_paths: int, merge_repeated: bool
) -> list[np.ndarray]:
    if top_paths > beam_width:
        raise ValueError(f"top_paths, {top_paths}, must not exceed beam_width, {beam_width}")
    _check(logits, lengths)
    sequences = (logits[:length, row] for row, length in enumerate(lengths))
    beams = [_best_labellings(_log_softmax(each), beam_width)[:top_paths] for each in sequences]
    if any(len(beam) < top_paths for beam in beams):
        raise ValueError("The beam search found fewer paths than top_paths asks for.")
    paths = [
        _sparse([_collapsed(beam[rank][0]) if merge_repeated else beam[rank][0] for beam in beams])
        for rank in range(top_paths)
    ]
    scores = np.array([[score for _, score in beam] for beam in beams], logits.dtype).reshape(-1, top_paths)
    return [*itertools.chain(*zip(*paths, strict=True)), scores]
