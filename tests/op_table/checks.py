"""What is asked of every row. The checks take a device and a ConfigProto, so that they serve any backend."""

import functools
import os
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest

import gpugraph as tf
from tests.op_table.case import family, family_names
from tests.op_table.interpreted import must_compile
from tests.op_table.record import decoded, read_records, variant_name
from tests.op_table.trial import Trial, run_together, seeded

TOLERANCES = {"float16": 4e-3, "float32": 1e-5, "complex64": 1e-5, "float64": 1e-10, "complex128": 1e-10}
STEP = 1e-6
NUMERIC_TOLERANCE = 1e-5

records = functools.cache(read_records)


def rows(without=None):
    """The parameters `family_name, case` of a test, for the rows that have no limit named `without`."""
    return [
        pytest.param(name, case, id=f"{name}-{case.name}")
        for name in family_names()
        for case in family(name).CASES
        if without not in case.limits
    ]


def families(quick):
    """The parameter `family_name` of a test, which is slow for all but some."""
    return [pytest.param(name, marks=[] if name in quick else [pytest.mark.slow]) for name in family_names()]


def tier(mode):
    """Make the block's Sessions with this GPUGRAPH_COMPILE."""
    return mock.patch.dict(os.environ, GPUGRAPH_COMPILE=mode)


@contextmanager
def noted(note):
    try:
        yield
    except BaseException as error:
        error.add_note(note)
        raise


def built(case, dtype, known=True, device=None):
    """A variant of a row with its gradients, in a graph of its own."""
    with tf.Graph().as_default(), tf.device(device):
        return Trial(tf, case, dtype, known).differentiate()


def assert_close(actual, expected, tolerance=None):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if expected.dtype.name not in TOLERANCES or tolerance == 0:
        np.testing.assert_array_equal(actual, expected)
    else:
        tolerance = tolerance or TOLERANCES[expected.dtype.name]
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def assert_same_results(case, actual, expected):
    """Compare the runs of two trials, in whatever `expected` holds."""
    for run, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        for key in theirs:
            assert key in ours, f"the {key} derivative is missing"
            for index, (a, b) in enumerate(zip(ours[key], theirs[key], strict=True)):
                with noted(f"{case.name}: run {run}, {key}[{index}]"):
                    _assert_same_result(case, key, a, b)


def _assert_same_result(case, key, actual, expected):
    if actual is None or expected is None:
        # Whether a second derivative is absent or zero depends on how the first was built.
        present = actual if expected is None else expected
        assert present is None or (key == "second" and not present.any()), "only one gradient is None"
    elif key == "values":
        assert_close(actual, expected, case.tolerance)
    else:
        assert_same_derivative(case, actual, expected)


def assert_same_derivative(case, actual, expected):
    """Derivatives are sums of terms that may cancel, so their error goes with the largest of them."""
    if expected.dtype.name in TOLERANCES:
        scale = expected.dtype.type(np.abs(expected[np.isfinite(expected)]).max(initial=1))
        actual, expected = actual / scale, expected / scale
    assert_close(actual, expected, case.tolerance or None)


def check_error(case, error, dtype, known=True, device=None, config=None):
    with pytest.raises(Exception) as raised:
        built(case, dtype, known, device).run(config=config)
    if raised.type.__name__ != error:
        raise AssertionError(f"expected {error}") from raised.value


def check_row(family_name, case, device=None, config=None):
    """Check each variant against TensorFlow's record, and return the trials that ran with their results."""
    ran = {}
    for dtype, known in case.variants:
        if "tf" in case.limits:
            record = {"error": case.error if known else None}
            if case.error and not known:
                continue
        else:
            assert case.name in records(family_name), "not recorded yet: run tests/op_table/record.py"
            record = records(family_name)[case.name][variant_name(dtype, known)]
        with noted(f"{case.name} in {dtype}, with {'known' if known else 'unknown'} dimensions"):
            if record["error"] is None:
                trial = built(case, dtype, known, device)
                ran[dtype, known] = trial, _checked_results(trial, record, config)
            elif case.error:
                check_error(case, record["error"], dtype, known, device, config)
    return ran


def _checked_results(trial, record, config):
    case = trial.case
    originals = {name: array.copy() for name, array in trial.feeds.items()}
    results = trial.run(config=config)
    for name, original in originals.items():
        np.testing.assert_array_equal(trial.feeds[name], original, "a fed array was written")
    if "values" in record:
        keys = [key for key in ("values", "first", "second") if record[key] and f"tf_{key}" not in case.limits]
        expected = [{key: list(map(decoded, record[key][run])) for key in keys} for run in range(case.runs)]
        assert_same_results(case, results, expected)
        if "shapes" not in case.limits:
            assert trial.shapes == record["shapes"]
        if "nodes" not in case.limits and (trial.known or "unknown_nodes" not in case.limits):
            assert trial.nodes == record["nodes"].split(), f"\nours: {' '.join(trial.nodes)}\nTF's: {record['nodes']}"
    return results


def check_numeric_gradients(trial, results):
    """Compare each order of derivative, along one random direction, with central differences of the order below."""
    random = seeded(trial.case.name, "direction")
    moved = dict.fromkeys(name for names in trial.sources.values() for name in names)
    if not moved or any(trial.feeds[name].dtype != np.float64 for name in moved):
        return
    direction = {name: random.uniform(0.5, 1.5, trial.feeds[name].shape) for name in moved}
    ahead, behind = (
        trial.run(feeds={**trial.feeds, **{name: trial.feeds[name] + step * d for name, d in direction.items()}})[0]
        for step in (STEP, -STEP)
    )
    for order, below in (("first", "values"), ("second", "first")):
        if order in trial.sources:
            numeric = sum(
                np.sum((ahead[below][index] - behind[below][index]) * trial.feeds[weight]) / (2 * STEP)
                for index, weight in trial.weights[order].items()
            )
            pairs = zip(results[0][order], trial.sources[order], strict=True)
            exact = sum(np.sum(gradient * direction[name]) for gradient, name in pairs if gradient is not None)
            assert exact == pytest.approx(numeric, rel=NUMERIC_TOLERANCE, abs=NUMERIC_TOLERANCE), f"{order} derivative"


def check_round_trip(trial, results):
    graph_def = tf.GraphDef.FromString(trial.graph.as_graph_def().SerializeToString())
    with tf.Graph().as_default() as copy:
        tf.import_graph_def(graph_def, name="")
    with noted("after export and import"):
        assert_same_results(trial.case, trial.run(copy), results)


def check_compiled(cases, device=None, config=None):
    """Compare the tiers' values and first derivatives, on all the rows in one graph, since compiling is slow."""
    trials = []
    with tier("off"), tf.Graph().as_default(), tf.device(device):
        for case in cases:
            for dtype, known in case.variants:
                if known and not case.error and (dtype != "float64" or dtype == case.dtypes[0]):
                    with tf.variable_scope(f"row{len(trials)}"):
                        trials.append(Trial(tf, case, dtype).differentiate(twice=False))
        plain = run_together(trials, config=config) if trials else []
    failures = []
    with tier("always"):
        with must_compile():
            compiled = run_together(trials, config=config) if trials else []
        for case in cases:
            if case.error:
                with noted(case.name):
                    check_error(case, case.error, case.dtypes[0], device=device, config=config)
    for trial, ours, expected in zip(trials, compiled, plain, strict=True):
        try:
            assert_same_results(trial.case, ours, expected)
        except AssertionError as error:
            failures.append("\n".join([*error.__notes__, str(error)]))
    assert not failures, "\n\n".join(failures)
