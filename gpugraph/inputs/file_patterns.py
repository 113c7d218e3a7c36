"""The names of the files that match patterns."""

from __future__ import annotations

import glob
import os
import re
from typing import Any

import numpy as np

from gpugraph.framework.apply import apply_op
from gpugraph.framework.op_def import NOT_DIFFERENTIABLE, define
from gpugraph.framework.tensor import Tensor


def _matches(patterns: np.ndarray) -> np.ndarray:
    for pattern in patterns.flat:
        os.stat(
            os.fsdecode(os.path.dirname(re.split(rb"[*?[]", pattern)[0])) or os.curdir
        )  # a missing folder is an error
    # As in TF, `**` is no more than `*`, and a wildcard matches hidden files too.
    names = [name for pattern in patterns.flat for name in glob.glob(pattern, include_hidden=True)]
    return np.array(sorted(name if os.path.dirname(name) else b"./" + name for name in names), object)


define(
    "MatchingFiles",
    "pattern: string",
    "filenames: string",
    shape=lambda op: [None],
    grad=NOT_DIFFERENTIABLE,
    host=lambda op, resources: _matches,
)


def matching_files(pattern: Any, name: str | None = None) -> Tensor:
    """The sorted names of the files that match a pattern, or any of several."""
    return apply_op("MatchingFiles", pattern, name=name)
