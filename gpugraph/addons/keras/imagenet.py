"""The names of ImageNet's classes, which model zoos take from Keras."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np

from gpugraph.addons.keras.utils import get_file

_INDEX_URL = "https://storage.googleapis.com/download.tensorflow.org/data/imagenet_class_index.json"
_INDEX_MD5 = "c2c37ea517e94d9795004a39431a14cb"
_CLASSES = 1000


def decode_predictions(preds: np.ndarray, top: int = 5) -> list[list[tuple[str, str, float]]]:
    """For each row of scores, the WordNet id, name and score of its best classes. The names are downloaded once."""
    if preds.ndim != 2 or preds.shape[1] != _CLASSES:
        raise ValueError(f"preds must have a row of {_CLASSES} scores for each image, but its shape is {preds.shape}.")
    path = get_file("imagenet_class_index.json", _INDEX_URL, file_hash=_INDEX_MD5, cache_subdir="models")
    names = json.loads(Path(path).read_text(encoding="utf-8"))
    return [[(*names[str(index)], row[index]) for index in row.argsort()[::-1][:top]] for row in preds]
