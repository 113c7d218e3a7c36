"""The results of evaluations, in the event files that TensorBoard shows."""

from __future__ import annotations

import glob
import logging
import os
from collections.abc import Iterator

import numpy as np

from gpugraph.addons.estimator.types import EvalResult
from gpugraph.formats import protos
from gpugraph.framework.graph_io.tensor_protos import make_tensor_proto
from gpugraph.summaries.events import FileWriterCache, summary_iterator

_log = logging.getLogger("tensorflow")


def write_results(directory: str, results: EvalResult, checkpoint: str | None) -> None:
    """Log an evaluation's results, and add them to the directory's event file with the checkpoint's path."""
    step = results["global_step"]
    shown = {key: results[key] for key in sorted(results, key=str) if not isinstance(results[key], bytes)}
    _log.info("Saving dict for global step %d: %s", step, ", ".join(f"{k} = {v!s}" for k, v in shown.items()))
    values = [
        each for key, value in results.items() if key != "global_step" for each in _summary_values(str(key), value)
    ]
    writer = FileWriterCache.get(directory)
    writer.add_summary(protos.Summary(value=values), step)
    if checkpoint:
        path = {"tag": "checkpoint_path", "tensor": make_tensor_proto(checkpoint)}
        writer.add_summary(protos.Summary(value=[path]), step)
    writer.flush()


def _summary_values(tag: str, value: object) -> Iterator[dict[str, object] | protos.Summary.Value]:
    from google.protobuf.message import DecodeError

    if isinstance(value, np.number | float | int):
        yield {"tag": tag, "simple_value": float(value)}
    elif isinstance(value, np.ndarray):
        yield {"tag": tag, "tensor": make_tensor_proto(value)}
    elif isinstance(value, bytes):
        try:
            parts = protos.Summary.FromString(value).value
        except DecodeError:
            _log.warning("The metric %s is not written to the event file: it is a string, but no Summary.", tag)
            return
        for index, part in enumerate(parts):
            part.tag = f"{tag}/{index}"
            yield part
    else:
        _log.warning("The metric %s is not written to the event file: it is a %s.", tag, type(value).__name__)


def results_in(pattern: str) -> dict[int, dict[str, float]]:
    """The scalar metrics in the event files that match a pattern, by step in ascending order."""
    found: dict[int, dict[str, float]] = {}
    for path in sorted(glob.glob(pattern)):
        for event in summary_iterator(path):
            for value in event.summary.value:
                if value.HasField("simple_value"):
                    found.setdefault(event.step, {})[value.tag] = value.simple_value
    return dict(sorted(found.items()))


def read_eval_metrics(eval_dir: str) -> dict[int, dict[str, float]]:
    """The scalar metrics of each evaluation that a directory records, by step in ascending order."""
    return results_in(os.path.join(glob.escape(eval_dir), "events.out.tfevents.*"))
