"""The n-grams of rows of tokens."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from ..ragged import check_splits
from ..registry import kernel
from ..xp import Namespace
from .text import encoded


@kernel("StringNGrams", host_only=True)
def string_ngrams(
    xp: Namespace,
    data: np.ndarray,
    splits: np.ndarray,
    *,
    separator: str,
    ngram_widths: tuple[int, ...],
    left_pad: str,
    right_pad: str,
    pad_width: int,
    preserve_short_sequences: bool,
) -> tuple[np.ndarray, np.ndarray]:
    if data.ndim != 1 or min(ngram_widths, default=1) < 1:
        raise ValueError("The tokens must be a vector, and each n-gram width at least 1")
    check_splits(splits, data.size)
    glue, left, right = map(encoded, (separator, left_pad, right_pad))
    tokens = data.tolist()
    ngrams: list[bytes] = []
    bounds = [0]
    for start, end in pairwise(splits.tolist()):
        for width in ngram_widths:
            padding = width - 1 if pad_width < 0 else min(pad_width, width - 1)
            row = [left] * padding + tokens[start:end] + [right] * padding
            ngrams += (glue.join(row[at : at + width]) for at in range(len(row) - width + 1))
        if preserve_short_sequences and start < end and len(ngrams) == bounds[-1]:
            ngrams.append(glue.join([left] * pad_width + tokens[start:end] + [right] * pad_width))
        bounds.append(len(ngrams))
    return np.array(ngrams, object), np.array(bounds, splits.dtype)
