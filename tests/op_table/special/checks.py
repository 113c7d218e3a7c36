"""Compares the special inputs' results with TensorFlow's. It takes a ConfigProto, so that it serves any backend."""

import functools
import itertools
import re
from typing import NamedTuple

import numpy as np

import gpugraph as tf
from tests.op_table.case import Case, family
from tests.op_table.checks import TOLERANCES
from tests.op_table.special import outcomes, probes
from tests.op_table.special.exclusions import WITH_DENORMALS, excluded

records = functools.cache(outcomes.read)
_SKIPPED = {"crash": True}  # an outcome that has nothing to compare
_SHOWN = 6  # elements of a result, in a report


class Subject(NamedTuple):
    """A row in one dtype, or an empty version of it, with what TensorFlow gave for each probe."""

    case: Case
    dtype: str
    expected: dict
    is_empty: bool
    is_random: bool

    @property
    def runs_alone(self):
        """A failure would end the other rows' run too, and a random stream depends on its graph and its runs."""
        return self.is_random or any("error" in each or "alone" in each for each in self.expected.values())


class Difference(NamedTuple):
    row: str
    dtype: str
    probe: str
    result: str  # its label, or "error"
    kind: str  # "error", "shape", or one of `outcomes.kinds`
    text: str


def subjects_of(family_name, on_gpu=False):
    """Everything that is probed in a family."""
    for case in family(family_name).CASES:
        for dtype in () if on_gpu and "gpu" in case.limits else probes.dtypes_of(case):
            record = records(family_name).get(case.name, {}).get(dtype, {})
            assert record.get("digest") == probes.digest(case, dtype), f"{case.name}: run tests/op_table/record.py"
            expected = dict(record["outcomes"])
            for name, row in probes.emptied(case, dtype).items():
                # Where TensorFlow refuses an empty array or crashes on it, there is no result to match.
                if "numbers" in (outcome := expected.pop(name, {})):
                    yield Subject(row, dtype, {name: outcome}, True, record["random"])
            if on_gpu and dtype in ("float64", "complex128"):  # no GPU can flush these
                expected = {
                    name: _SKIPPED if re.fullmatch(WITH_DENORMALS, name) else each for name, each in expected.items()
                }
            if expected:
                yield Subject(case, dtype, expected, False, record["random"])


def differences(subjects, config=None):
    """Where the results differ from TensorFlow's. Many rows share a graph, since compiling is slow."""
    batches = {}
    for index, subject in enumerate(subjects):
        key = index if subject.runs_alone else (subject.case.runs, subject.is_empty)
        batches.setdefault(key, []).append(subject)
    return [each for batch in batches.values() for each in _batch_differences(batch, config)]


def check(family_name, config=None, on_gpu=False):
    """Fail on any difference that exclusions.py does not declare."""
    subjects = subjects_of(family_name, on_gpu)
    found = [each for each in differences(subjects, config) if not excluded(family_name, each, on_gpu)]
    by_row = itertools.groupby(sorted(found), lambda each: each.row)
    report = [f"{row} in {each.dtype}, {each.probe}: {each.result} {each.text}" for row, (each, *_) in by_row]
    assert not found, f"{len(found)} differences; the first of each row:\n" + "\n".join(report)


def _batch_differences(batch, config):
    try:
        return list(_compared(batch, config))
    except Exception as error:
        if len(batch) == 1:
            return [
                Difference(
                    batch[0].case.name, batch[0].dtype, next(iter(batch[0].expected)), "error", "error", repr(error)
                )
            ]
        # Bisect, to name the rows. If none fails without the others, the failure stands as it is.
        halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
        found = [each for half in halves for each in _batch_differences(half, config)]
        if not any(each.result == "error" for each in found):
            raise
        return found


def _compared(batch, config):
    trials, work = [], []
    with tf.Graph().as_default() as graph:
        for index, subject in enumerate(batch):
            with tf.variable_scope(f"row{index}"):
                trials.append(trial := probes.trial_of(tf, subject.case, subject.dtype))
            if subject.is_empty:
                work.append([(name, list(trial.feeds.values())) for name in subject.expected])
            else:
                special = probes.probes_of(trial)
                assert list(special) == list(subject.expected), "the probes changed: run tests/op_table/record.py"
                work.append([each for each in special.items() if "crash" not in subject.expected[each[0]]])
    with tf.Session(graph=graph, config=config) as session:
        for turn in itertools.zip_longest(*work):
            feeds = [each[1] if each else trial.feeds.values() for each, trial in zip(turn, trials, strict=True)]
            if len(batch) == 1:
                results = [_results_or_error(session, trials, feeds, batch[0].expected[turn[0][0]])]
            else:
                results = probes.run(session, trials, feeds)
            for subject, probe, actual in zip(batch, turn, results, strict=True):
                for mismatch in _mismatches(subject, probe[0], actual) if probe else ():
                    yield Difference(subject.case.name, subject.dtype, probe[0], *mismatch)


def _results_or_error(session, trials, feeds, expected):
    try:
        return probes.run(session, trials, feeds, ("values", "first") if _has_gradients(expected) else ("values",))[0]
    except tf.errors.OpError as error:
        return error


def _has_gradients(outcome):
    return "numbers" in outcome and "alone" not in outcome


def _mismatches(subject, name, actual):
    expected = subject.expected[name]
    if isinstance(actual, Exception) or "error" in expected:
        if type(actual).__name__ != expected.get("error"):
            yield "error", "error", f"is {actual!r:.200}, not {expected.get('error')}"
        return
    start = 0
    for label, char, shape in expected["signature"]:
        array, dtype = actual.get(label), np.dtype(char)
        size = int(np.prod(shape)) * (2 if dtype.kind == "c" else 1)
        part = slice(start, start := start + size)
        theirs = expected["numbers"][part]
        if array is None or (array.dtype, list(array.shape)) != (dtype, shape):
            yield label, "shape", f"is {array!r:.100}, not {dtype}{shape}"
            continue
        ours = outcomes.numbers(array)
        if outcomes.rounded(ours).tobytes() == theirs.tobytes():
            continue
        tolerance = subject.case.tolerance or TOLERANCES.get(dtype.name, TOLERANCES["float64"])
        # Derivatives are sums of terms that may cancel, so their error goes with the largest of them.
        scale = 1 if label.startswith("values") else abs(theirs[np.isfinite(theirs)]).max(initial=1)
        is_wrong = outcomes.differs(ours, theirs, tolerance, scale)
        if "unoptimized" in expected:
            is_wrong &= outcomes.differs(ours, expected["unoptimized"][part], tolerance, scale)
        kinds = outcomes.kinds(ours, theirs, dtype)
        for kind in sorted(set(kinds[is_wrong].tolist())):
            at = np.flatnonzero(is_wrong & (kinds == kind))[:_SHOWN]
            yield label, kind, f"at {at.tolist()} is {ours[at].tolist()}, not {theirs[at].tolist()}"
