"""Derives special inputs from a row, and runs them in either library. This file also runs under Python 3.7."""

import dataclasses
import zlib

import numpy as np

from tests.op_table.case import Input
from tests.op_table.trial import Trial, drawn, seeded

SPECIALS = ("nan", "inf", "-inf", "0", "-0", "denormal", "-denormal")
MIXTURES = 6
# Which elements of one input take the value. A maximum treats a NaN that comes first unlike one that comes later.
_PLACES = {"nan": ("first", "last", "half", "all"), "inf": ("one", "all"), "-inf": ("one", "all"), "0": ("half", "all")}


def dtypes_of(case):
    """The dtypes in which a row is probed: none if it has no numeric input, or TensorFlow has no result for it."""
    if case.error or "tf" in case.limits or all(each.dtype in ("string", "bool") for each in case.inputs):
        return []
    dtypes = [dtype for dtype, known in case.variants if known]
    return [dtype for dtype in dtypes if dtype == dtypes[0] or np.dtype(dtype).kind in "fc"]


def inputs_of(case, dtype):
    random = seeded(case.name)
    return [drawn(source, dtype, random) for source in case.inputs]


def with_inputs(case, arrays):
    """The row, on other arrays."""
    inputs = [
        Input(lambda random, array=array: array, source.dtype, source.differentiable)
        for source, array in zip(case.inputs, arrays)
    ]
    return dataclasses.replace(case, inputs=inputs)


def trial_of(tf, case, dtype, build=None):
    """A row and its first derivatives, in the default graph."""
    trial = Trial(tf, case, dtype, build=build)
    return trial if "tf_gradient" in case.limits else trial.differentiate(twice=False)


def emptied(case, dtype):
    """By name, the row with some dimensions cut to 0: the leading ones, the last ones, or all of one size."""
    arrays = inputs_of(case, dtype)
    shapes = [array.shape for array in arrays]
    choices = {}
    for name, axis in (("leading", 0), ("last", -1)):
        size = next((shape[axis] for shape in shapes if shape), None)
        choices[name] = [[axis % len(shape)] if shape and shape[axis] == size else [] for shape in shapes]
    for size in sorted({size for shape in shapes for size in shape}):
        choices[f"size {size}"] = [[axis for axis, each in enumerate(shape) if each == size] for shape in shapes]
    rows, seen = {}, [shapes]
    for name, axes in choices.items():
        cut = [
            array[(*(slice(0 if axis in which else None) for axis in range(array.ndim)), ...)]
            for array, which in zip(arrays, axes)
        ]
        if [array.shape for array in cut] not in seen:
            seen.append([array.shape for array in cut])
            rows[f"empty {name}"] = with_inputs(case, cut)
    return rows


def _number(special, dtype):
    if special.endswith("denormal"):
        return float(np.finfo(dtype).tiny) / (-4 if special[0] == "-" else 4)
    return float(special)


def _replaced(array, special, place, random):
    flat, size = array.flatten(), array.size
    if place == "half":
        flat[random.permutation(size)[: (size + 1) // 2]] = _number(special, array.dtype)
    else:
        where = {"first": 0, "last": -1, "all": slice(None), "one": random.randint(size)}[place]
        flat[where] = _number(special, array.dtype)
    return flat.reshape(array.shape)


def _mixed(array, random):
    numbers = np.array([_number(special, array.dtype) for special in SPECIALS], array.dtype)
    chosen = numbers[random.randint(len(numbers), size=array.shape)]
    return np.where(random.uniform(size=array.shape) < 0.6, chosen, array)


def probes_of(trial):
    """By name, a list of arrays to feed in place of the trial's own.

    A special value goes into each input in turn, into the incoming gradients, and into all the inputs at once. In a
    mixture, different ones meet.
    """
    arrays, count = list(trial.feeds.values()), len(trial.case.inputs)
    floats = [at for at, array in enumerate(arrays) if array.dtype.kind in "fc" and array.size]
    inputs = [at for at in floats if at < count]
    groups = {f"input {at}": [at] for at in inputs}
    groups["gradients"] = [at for at in floats if at >= count]
    random, probes = seeded(trial.case.name, "special"), {}

    def add(name, group, change):
        if group:
            probes[name] = [change(array) if at in group else array for at, array in enumerate(arrays)]

    for special in SPECIALS:
        for name, group in groups.items():
            places = _PLACES.get(special, ("all",)) if any(arrays[at].size > 1 for at in group) else ("all",)
            for place in places if name != "gradients" else places[:1]:
                add(f"{special} in {place} of {name}", group, lambda x: _replaced(x, special, place, random))  # noqa: B023
        if len(inputs) > 1:
            add(f"{special} in all inputs", inputs, lambda x: _replaced(x, special, "all", random))  # noqa: B023
    for number in range(MIXTURES):
        add(f"mixture {number}", inputs if number else floats, lambda x: _mixed(x, random))
    return probes


def digest(case, dtype):
    """Changes with a row's inputs, so that a stale record is noticed."""
    return zlib.crc32(repr([array.tolist() for array in inputs_of(case, dtype)]).encode())


def run(session, trials, feeds, keys=("values", "first")):
    """For each trial, its results by label, given a list of arrays for each. The trials have as many `runs`."""
    fed = {name: array for trial, arrays in zip(trials, feeds) for name, array in zip(trial.feeds, arrays)}
    wanted = [
        (index, f"{key}[{position}]", name)
        for index, trial in enumerate(trials)
        for key in keys
        for position, name in enumerate(trial.fetches.get(key, ()))
        if name
    ]
    initializers = [name for trial in trials for name in trial.initializers]
    # Twice, since TensorFlow may start a variable from the value that another had after the last probe.
    for _ in range(2 if initializers else 0):
        session.run(initializers, fed)
    results = [{} for _ in trials]
    for number in range(trials[0].case.runs):
        for turn in range(max(len(trial.operations) for trial in trials)):
            session.run([name for trial in trials for name in trial.operations[turn : turn + 1]], fed)
        for (index, label, _), value in zip(wanted, session.run([name for _, _, name in wanted], fed)):
            results[index][f"{label} of run {number}" if number else label] = _as_array(value)
    return results


def _as_array(value):
    return np.array(value, object) if isinstance(value, bytes) else np.asarray(value)
