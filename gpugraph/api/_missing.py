"""Explains the names of TensorFlow that gpugraph does not have."""

import re
from typing import NoReturn

from gpugraph.platform import modes

# Matched against the start of the dotted path; the first match wins.
_OUTSIDE = {
    r"estimator\.BoostedTrees\w+|contrib\.(tensor_forest|boosted_trees)": "Decision trees are",
    r"((python|contrib)\.)?keras\.(callbacks|estimator|wrappers|models\.(load|save)_model)": (
        "Standalone Keras runs here, but tf.keras's own training and saving are"
    ),
    r"(python|contrib)\.eager|function|(python\.|contrib\.)?autograph": modes.EAGER_MODE,
    r"enable_(control_flow_v2|tensor_equality|v2_tensorshape)": "TF2's behaviours are",
    r"sysconfig\.get_\w+|load_(op_|file_system_)?library": "Ops compiled against TensorFlow are",
    r"((python|contrib)\.)?tpu|contrib\.cluster_resolver": "TPUs are",
}

# The names of TensorFlow 0.x that 1.15 does not have either, and what they became.
_FORMER_NAMES = {
    "batch_matmul": "matmul",
    "complex_abs": "abs",
    "concat_v2": "concat",
    "histogram_summary": "summary.histogram",
    "image_summary": "summary.image",
    "inv": "reciprocal",
    "merge_all_summaries": "summary.merge_all",
    "merge_summary": "summary.merge",
    "mul": "multiply",
    "neg": "negative",
    "nn.bidirectional_rnn": "nn.static_bidirectional_rnn",
    "nn.rnn": "nn.static_rnn",
    "nn.seq2seq": "contrib.legacy_seq2seq",
    "pack": "stack",
    "scalar_summary": "summary.scalar",
    "select": "where",
    "sub": "subtract",
    "train.SummaryWriter": "summary.FileWriter",
    "unpack": "unstack",
}


def former_name(path: str) -> str:
    """A remark on a name from before TensorFlow 1.0; for any other, nothing."""
    old = next((old for old in _FORMER_NAMES if f"{path}.".startswith(f"{old}.")), None)
    return f"TensorFlow 1.15 has none either: it became {_FORMER_NAMES[old]} in 1.0" if old else ""


def subject_of(path: str) -> str | None:
    """The part of TensorFlow that a name is in, if that is left out on purpose, as in "TPUs are"."""
    path = path.removeprefix("compat.v2.")
    return next((subject for start, subject in _OUTSIDE.items() if re.match(rf"({start})(\.|$)", path)), None)


def raise_missing(namespace: str, name: str) -> NoReturn:
    """Raises the AttributeError for `name`. `namespace` is a path below `tf`."""
    raise AttributeError(_explain(f"{namespace}.{name}".lstrip(".")))


def _explain(path: str) -> str:
    if subject := subject_of(path):
        return modes.outside_scope(f"tf.{path}", subject)
    return ". ".join(filter(None, [f"gpugraph has no tf.{path}", former_name(path)]))
