"""Records the results of rows. Run it with TensorFlow 1.15.5: `python tests/op_table/record.py [FAMILY ...]`."""

import argparse
import json
import os
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
RECORDS = ROOT / "tests" / "golden" / "ops"


def variant_name(dtype, known):
    return dtype if known else "unknown"


def encoded(array, exact=False):
    """An array as `[dtype, shape, items]`."""
    if array is None:
        return None
    flat = array.reshape(-1)
    if array.dtype.kind == "c":
        flat = np.stack([flat.real, flat.imag], -1).reshape(-1)
    if array.dtype == object:
        items = [item.decode("latin-1") for item in flat]
    elif flat.dtype.kind == "f":
        digits = 17 if exact else 12 if flat.dtype == np.float64 else 7
        items = [float(f"{item:.{digits}g}") for item in flat.tolist()]
        items = [int(item) if item.is_integer() and 0 < abs(item) < 1e7 else item for item in items]
    else:
        items = flat.tolist()
    return [array.dtype.name, list(array.shape), items]


def decoded(entry):
    if entry is None:
        return None
    dtype, shape, items = entry
    if dtype == "object":
        return np.array([item.encode("latin-1") for item in items], object).reshape(shape)
    if dtype.startswith("complex"):
        return np.array(items, float).view(complex).astype(dtype).reshape(shape)
    return np.array(items, dtype).reshape(shape)


def read_records(family_name):
    """By row, then by variant: what TensorFlow did."""
    rows = json.loads((RECORDS / f"{family_name}.json").read_text())
    # A variant holds only what differs from the row's first.
    return {
        name: {key: {**next(iter(variants.values())), **each} for key, each in variants.items()}
        for name, variants in rows.items()
    }


def _observed(tf, case, dtype, known):
    from tests.op_table.trial import Trial

    try:
        with tf.Graph().as_default():
            trial = Trial(tf, case, dtype, known)
        with tf.Graph().as_default() if case.reference else trial.graph.as_default():
            runnable = Trial(tf, case, dtype, known, case.reference) if case.reference else trial
            # Other dtypes' gradients are checked against numeric differences.
            if dtype == case.dtypes[0] and "tf_gradient" not in case.limits:
                runnable.differentiate()
            runs = runnable.run()
    except Exception as error:
        if known and type(error).__name__ != case.error:
            raise
        return {"error": type(error).__name__}
    if known and case.error:
        raise AssertionError(f"TensorFlow raised no {case.error}")
    record = {"error": None, "nodes": " ".join(trial.nodes), "shapes": trial.shapes, "first": None, "second": None}
    for key in runs[0]:
        record[key] = [[encoded(array, case.tolerance == 0 and key == "values") for array in run[key]] for run in runs]
    return record


def _line(tf, case):
    variants = {variant_name(*variant): _observed(tf, case, *variant) for variant in case.variants}
    first, *others = variants.values()
    for record in others:
        for key in [key for key in record if key in first and json.dumps(record[key]) == json.dumps(first[key])]:
            del record[key]
    return f"{json.dumps(case.name)}:{json.dumps(variants, separators=(',', ':'))}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*")
    parser.add_argument("--anew", default="", help="a pattern for the rows whose special values are probed again")
    parser.add_argument("--graphs", action="store_true", help="record the graphs alone")
    options = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.path[0] = str(ROOT)
    import tensorflow as tf

    from tests.op_table import graphs
    from tests.op_table.case import family, family_names
    from tests.op_table.special.record import record_family

    tf.get_logger().setLevel("ERROR")
    failures = 0
    names = options.families or family_names()
    for name in names:
        graphs.record_family(tf, name)
    if options.graphs:
        return False
    for name in names:  # before any Session, since it forks
        record_family(tf, name, options.anew)
    for name in names:
        lines = []
        for case in family(name).CASES:
            try:
                if "tf" not in case.limits:
                    lines.append(_line(tf, case))
            except Exception as error:
                failures += 1
                print(f"{name}: {case.name}: {type(error).__name__}: {str(error)[:300]}", file=sys.stderr)
        (RECORDS / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
