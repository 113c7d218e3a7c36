"""Explains the names of TensorFlow that gpugraph does not have."""

import re
from typing import NoReturn

from gpugraph.platform import modes

# Matched against the start of the dotted path; the first match wins. None is a name that could yet be added.
_OUTSIDE: dict[str, str | None] = {
    r"((python|contrib)\.)?keras\.(datasets|utils|preprocessing)|contrib\.learn\.(python\.learn\.)?datasets": None,
    r"((python|contrib)\.)?(estimator|feature_column)|contrib\.(learn|tensor_forest|boosted_trees)": "Estimators are",
    r"((python|contrib)\.)?keras": "Keras models are",
    r"(python|contrib)\.eager|function|autograph|compat\.v2": modes.EAGER_MODE,
    r"enable_(control_flow_v2|tensor_equality|v2_tensorshape)": "TF2's behaviours are",
    r"sysconfig\.get_\w+|load_(op_|file_system_)?library": "Ops compiled against TensorFlow are",
    r"((python|contrib)\.)?tpu|contrib\.cluster_resolver": "TPUs are",
}


def raise_missing(namespace: str, name: str) -> NoReturn:
    """Raises the AttributeError for `name`. `namespace` is a path below `tf`."""
    raise AttributeError(_explain(f"{namespace}.{name}".lstrip(".")))


def _explain(path: str) -> str:
    subject = next((subject for start, subject in _OUTSIDE.items() if re.match(rf"({start})(\.|$)", path)), None)
    return modes.outside_scope(f"tf.{path}", subject) if subject else f"gpugraph has no tf.{path}"
