"""Pads sequences, and makes training examples of them."""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpugraph.addons.keras import utils
from gpugraph.networks.layers.arguments import one_word

_EULER_GAMMA = 0.577


def pad_sequences(
    sequences: Iterable[Any],
    maxlen: int | None = None,
    dtype: DTypeLike = "int32",
    padding: str = "pre",
    truncating: str = "pre",
    value: ArrayLike = 0.0,
) -> np.ndarray:
    """An array of sequences, each filled up with `value` or cut down to `maxlen`, at its start ("pre") or its end."""
    pads_start = one_word(padding, ("pre", "post"), "padding") == "pre"
    cuts_start = one_word(truncating, ("pre", "post"), "truncating") == "pre"
    rows = list(sequences)
    if not all(hasattr(row, "__len__") for row in rows):
        raise ValueError("pad_sequences takes a list of sequences. Put a single one in a list.")
    if isinstance(value, str) and np.dtype(dtype).kind not in "OSU":
        raise ValueError(f"The padding {value!r} is text, which the dtype {dtype} cannot hold. Use dtype=object.")
    maxlen = max(map(len, rows), default=0) if maxlen is None else maxlen
    step_shape = next((np.shape(row)[1:] for row in rows if len(row)), ())
    padded = np.full((len(rows), maxlen, *step_shape), value, dtype)
    for index, row in enumerate(rows):
        count = min(len(row), maxlen)
        if count:
            kept = np.asarray(row[-count:] if cuts_start else row[:count], dtype)
            if kept.shape[1:] != step_shape:
                raise ValueError(f"The steps of sequence {index} have the shape {kept.shape[1:]}, not {step_shape}.")
            padded[index, slice(-count, None) if pads_start else slice(count)] = kept
    return padded


def make_sampling_table(size: int, sampling_factor: float = 1e-5) -> np.ndarray:
    """word2vec's probability of keeping the word of each rank, if their frequencies follow Zipf's law."""
    ranks = np.maximum(np.arange(size), 1)
    rarity = ranks * (np.log(ranks) + _EULER_GAMMA) + 0.5 - 1 / (12 * ranks)
    return np.minimum(1.0, np.sqrt(sampling_factor * rarity))


def skipgrams(
    sequence: Sequence[int],
    vocabulary_size: int,
    window_size: int = 4,
    negative_samples: float = 1.0,
    shuffle: bool = True,
    categorical: bool = False,
    sampling_table: Sequence[float] | None = None,
    seed: int | None = None,
) -> tuple[list[list[int]], list[int] | list[list[int]]]:
    """Pairs of words, labelled 1 if they stand within a window and 0 if the second is random. Word 0 is skipped."""
    pairs = []
    for at, word in enumerate(sequence):
        if word and (sampling_table is None or sampling_table[word] >= random.random()):
            near = range(max(0, at - window_size), min(len(sequence), at + window_size + 1))
            pairs += [[word, sequence[other]] for other in near if other != at and sequence[other]]
    labels = [1] * len(pairs)
    if negative_samples > 0:
        words = [word for word, _ in pairs]
        random.shuffle(words)
        count = int(len(pairs) * negative_samples)
        pairs += [[words[index % len(words)], random.randint(1, vocabulary_size - 1)] for index in range(count)]
        labels += [0] * count
    if shuffle:
        seed = random.randint(0, 10**7) if seed is None else seed
        for each in (pairs, labels):
            random.Random(seed).shuffle(each)
    return pairs, [[1 - label, label] for label in labels] if categorical else labels


class TimeseriesGenerator(utils.Sequence):
    """Batches of windows of `length` steps of `data`, each with the target at the step that follows it."""

    def __init__(
        self,
        data: Sequence[ArrayLike] | np.ndarray,
        targets: Sequence[ArrayLike] | np.ndarray,
        length: int,
        sampling_rate: int = 1,
        stride: int = 1,
        start_index: int = 0,
        end_index: int | None = None,
        shuffle: bool = False,
        reverse: bool = False,
        batch_size: int = 128,
    ) -> None:
        if len(data) != len(targets):
            raise ValueError(f"There are {len(data)} steps of data, but {len(targets)} targets.")
        self.data = data
        self.targets = targets
        self.length = length
        self.sampling_rate = sampling_rate
        self.stride = stride
        self.start_index = start_index + length
        self.end_index = len(data) - 1 if end_index is None else end_index
        self.shuffle = shuffle
        self.reverse = reverse
        self.batch_size = batch_size
        if self.start_index > self.end_index:
            raise ValueError(f"No window of {length} steps and its target fit from {start_index} to {self.end_index}.")

    def _ends(self) -> range:
        return range(self.start_index, self.end_index + 1, self.stride)

    def __len__(self) -> int:
        return -(-len(self._ends()) // self.batch_size)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        ends: Iterable[int] = self._ends()[index * self.batch_size :][: self.batch_size]
        if self.shuffle:
            ends = np.random.randint(self.start_index, self.end_index + 1, self.batch_size)
        windows = np.array([self.data[end - self.length : end : self.sampling_rate] for end in ends])
        return windows[:, ::-1] if self.reverse else windows, np.array([self.targets[end] for end in ends])
