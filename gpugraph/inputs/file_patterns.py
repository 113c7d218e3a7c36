"""The names of the files that match patterns."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Sequence

import numpy as np

from gpugraph.devices import Namespace, host_kernel
from gpugraph.framework.apply import apply_op
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.tensor import Tensor
from gpugraph.framework.types import Operand


def names_matching(patterns: Sequence[bytes]) -> list[bytes]:
    """The sorted names of the files that match any of the patterns."""
    for pattern in patterns:
        directory = os.path.dirname(re.split(rb"[*?[]", pattern)[0])
        os.stat(os.fsdecode(directory) or os.curdir)  # a missing directory is an error
    # As in TF, `**` is no more than `*`, and a wildcard matches hidden files too.
    names = [name for pattern in patterns for name in glob.glob(pattern, include_hidden=True)]
    return sorted(name if os.path.dirname(name) else b"./" + name for name in names)


@host_kernel("MatchingFiles")
def _matches(xp: Namespace, patterns: np.ndarray) -> np.ndarray:
    return np.array(names_matching(patterns.reshape(-1).tolist()), object)


define(
    "MatchingFiles",
    "pattern: string",
    "filenames: string",
    shape=lambda op: [None],
    grad=NOT_DIFFERENTIABLE,
)


def matching_files(pattern: Operand, name: str | None = None) -> Tensor:
    """The sorted names of the files that match a pattern, or any of several."""
    return apply_op("MatchingFiles", pattern, name=name)
