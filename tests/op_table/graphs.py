"""Each row's graph with its gradient, node for node. This file also runs under Python 3.7."""

import json
import lzma
from pathlib import Path

from tests.op_table.case import family
from tests.op_table.trial import Trial

RECORDS = Path(__file__).resolve().parents[1] / "golden" / "graphs"


def variants(case):
    """Whether dimensions are known, in each graph of a row that is compared."""
    if case.error or {"tf", "nodes", "graph"} & set(case.limits):
        return []
    has_unknown = case.inputs and not {"unknown", "unknown_nodes"} & set(case.limits)
    return [True, False] if has_unknown else [True]


def node_line(op):
    inputs = [each.name for each in op.inputs] + sorted(f"^{each.name}" for each in op.control_inputs)
    outputs = [f"{each.dtype.name}{each.shape}".replace(" ", "") for each in op.outputs]
    return f"{op.name} = {op.type}({', '.join(inputs)}) -> {' '.join(outputs)}"


def listing(tf, case, known):
    """A line for each node, in the order of building."""
    with tf.Graph().as_default() as graph:
        trial = Trial(tf, case, case.dtypes[0], known)
        ys = [y for y in trial.outputs if y.dtype.is_floating]
        if ys and trial.differentiable and not {"gradient", "tf_gradient"} & set(case.limits):
            forward = len(graph.get_operations())
            try:
                tf.gradients(ys, trial.differentiable)
            except LookupError:  # TensorFlow has no gradient here
                return [node_line(op) for op in graph.get_operations()[:forward]]
    return [node_line(op) for op in graph.get_operations()]


def record_family(tf, name):
    rows = {}
    for case in family(name).CASES:
        for known in variants(case):
            try:
                lines = listing(tf, case, known)
            except Exception:  # record.py reports it, or records it as the row's outcome
                lines = None
            rows.setdefault(case.name, []).append(lines)
    RECORDS.mkdir(exist_ok=True)
    (RECORDS / f"{name}.xz").write_bytes(lzma.compress(json.dumps(rows).encode()))


def read(name):
    """By row, TensorFlow's listing for each variant, or None where it could not build one."""
    return json.loads(lzma.decompress((RECORDS / f"{name}.xz").read_bytes()))
