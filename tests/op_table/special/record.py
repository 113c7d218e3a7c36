"""Records what TensorFlow makes of the special inputs. tests/op_table/record.py calls it, under Python 3.7.

An outcome is one of:

- "signature" and "numbers": the results. With "alone", the gradients failed, and these are the values only.
- "error": the class that was raised.
- "crash": TensorFlow died or hung, so it has no answer.

Eigen runs other code on the vectorised body of an array than on its scalar tail. To find where that shows, each row is
also run on long and on one-element versions of its inputs. The outcome then holds the scalar code's answer, which is
IEEE's, with denormals flushed, and has "varies".

Grappler's rewrites, such as `x * 1` to `x`, can change a result too. The outcome then also has "unoptimized" numbers.
An element that TensorFlow leaves uninitialised, as it may an empty sum, is recorded as 0.
"""

import ctypes
import mmap
import os
import pickle
import re
import resource
import signal
import tempfile

import numpy as np

from tests.op_table.case import family
from tests.op_table.special import outcomes, probes

_SECONDS = 2  # of CPU time for one probe
_MAX_BYTES = 8 << 30
_MAX_ELEMENTS = 100_000
_COPIES = 16  # a multiple of every vector width, so that a long array has no tail
_M_PERTURB = -6  # glibc's option that fills new memory with a byte
_TOLERANCE = 1e-2  # between two layouts, which add in different orders


class _Runner:
    """A row in a Session of its own."""

    def __init__(self, tf, case, dtype, optimized=True):
        with tf.Graph().as_default():
            self.trial = probes.trial_of(tf, case, dtype, case.reference)
        config = tf.ConfigProto()
        if not optimized:
            config.graph_options.rewrite_options.disable_meta_optimizer = True
        self._session = tf.Session(graph=self.trial.graph, config=config)
        self.arrays = list(self.trial.feeds.values())
        self.is_random = any("seed" in op.node_def.attr for op in self.trial.graph.get_operations())

    def __call__(self, arrays, **options):
        return probes.run(self._session, [self.trial], [arrays], **options)[0]


class _Layout:
    """A row with one axis of its arrays indexed by each of `picks`, for the results that follow that indexing."""

    def __init__(self, tf, base, dtype, axis, size, picks):
        self._axis, self._size, self._picks = axis, size, picks
        case = base.trial.case
        inputs = [self._picked(array, picks[0]) for array in base.arrays[: len(case.inputs)]]
        self._runner = _Runner(tf, probes.with_inputs(case, inputs), dtype)
        self._labels = None
        random = np.random.RandomState(0)
        for zero in (0, 0, 2, 2):  # several ordinary inputs, so that no result follows by chance
            arrays = [_shaken(array, zero, random) for array in base.arrays]
            results = base(arrays)
            others = self.results(arrays, results)
            self._labels = [label for label, other in others.items() if not _differs(other, results[label]).any()]
        self.is_useful = any(label.startswith("values") for label in self._labels)

    def _has_axis(self, array):
        return array.ndim and array.shape[self._axis] == self._size

    def _picked(self, array, pick):
        return array.take(pick, self._axis) if self._has_axis(array) else array

    def results(self, arrays, like):
        """The results in this layout, put back into the shapes of `like`."""
        runs = [self._runner([self._picked(array, pick) for array in arrays]) for pick in self._picks]
        restored = {}
        for label in like if self._labels is None else self._labels:
            parts, shape = [each[label] for each in runs], self._picked(like[label], self._picks[0]).shape
            if like[label].dtype.kind in "fc" and all(part.shape == shape for part in parts):
                if self._has_axis(like[label]):
                    restored[label] = np.concatenate(parts, self._axis).take(range(self._size), self._axis)
                elif len(parts) == 1:
                    restored[label] = parts[0]
        return restored


def _shaken(array, zero, random):
    if array.dtype.kind not in "fc":
        return array
    return np.asarray(np.where(array == 0, zero, array) * random.uniform(0.5, 1, array.shape), array.dtype)


def _differs(a, b):
    return outcomes.differs(outcomes.numbers(a), outcomes.numbers(b), _TOLERANCE)


def _layouts(tf, base, dtype, step):
    """The long layouts of a row, and the short ones with the shortest last."""
    shape = max((array.shape for array in base.arrays[: len(base.trial.case.inputs)]), key=np.prod)
    long, short = [], []
    for axis in sorted([0, -1][: len(shape)], key=lambda axis: shape[axis]):
        every = list(range(shape[axis]))
        for kind, found, picks in (("long", long, [every * _COPIES]), ("short", short, [[at] for at in every])):
            if every and picks != [every] and step(f"{kind} axis {axis}"):
                try:
                    layout = _Layout(tf, base, dtype, axis, len(every), picks)
                except Exception:
                    continue  # the row has no meaning in that layout
                found.extend([layout] if layout.is_useful else [])
    return long, short


def _outcome(results, unoptimized, **notes):
    if sum(array.size for array in results.values()) > _MAX_ELEMENTS:
        return {"crash": True}
    outcome = {"signature": outcomes.signature(results), "numbers": outcomes.joined(results), **notes}
    if outcomes.signature(unoptimized) == outcome["signature"]:
        other = outcomes.joined(unoptimized)
        if outcomes.differs(other, outcome["numbers"], _TOLERANCE).any():
            outcome["unoptimized"] = other
    return outcome


def _attempt(tf, runner, arrays):
    """The results, and their outcome's notes."""
    try:
        return runner(arrays), {}
    except tf.errors.OpError:
        try:
            return runner(arrays, keys=["values"]), {"alone": True}
        except tf.errors.OpError as error:
            return {}, {"error": type(error).__name__}


def _probed(tf, base, unoptimized, long, short, arrays):
    (results, notes), (plain, _) = _attempt(tf, base, arrays), _attempt(tf, unoptimized, arrays)
    if notes:
        return notes if "error" in notes else _outcome(results, plain, **notes)
    scalar, varying = dict(results), {}
    for layout in long + short:
        try:
            others = layout.results(arrays, results)
        except tf.errors.OpError:
            continue
        for label, other in others.items():
            varying[label] = varying.get(label, False) | _differs(other, results[label])
            if layout in short:
                scalar[label] = other
    outcome, start = _outcome(results, plain), 0
    for label, array in scalar.items() if "numbers" in outcome else ():
        numbers = outcomes.numbers(array)
        if np.any(varying.get(label)):
            outcome["varies"] = True
            for key in {"numbers", "unoptimized"} & set(outcome):
                part = outcome[key][start : start + numbers.size]
                np.copyto(part, outcomes.flushed(numbers, array.dtype), where=varying[label])
        start += numbers.size
    return outcome


def _on_empty(tf, case, dtype):
    runs = []
    try:
        for optimized in (True, False):
            runner, tries = _Runner(tf, case, dtype, optimized), []
            for byte in (0xBD, 0xBA):
                ctypes.CDLL(None).mallopt(_M_PERTURB, byte)
                tries.append(runner(runner.arrays))
            # A random row's second run draws other numbers.
            runs.append(tries[0] if runner.is_random else {key: _defined(*(t[key] for t in tries)) for key in tries[0]})
    except Exception as error:
        return {"error": type(error).__name__}
    return _outcome(*runs)


def _defined(a, b):
    return np.where((a == b) | (a != a), a, 0).astype(a.dtype) if a.dtype.kind == "f" else a


def _observed(tf, case, dtype, step):
    """A row's record. `step(name)` comes before each thing that may crash, and says whether to try it."""
    base, unoptimized, found = _Runner(tf, case, dtype), _Runner(tf, case, dtype, optimized=False), {}
    special = probes.probes_of(base.trial)
    long, short = _layouts(tf, base, dtype, step) if special and not base.is_random else ([], [])
    for name, arrays in special.items():
        found[name] = _probed(tf, base, unoptimized, long, short, arrays) if step(name) else {"crash": True}
    for name, row in probes.emptied(case, dtype).items() if dtype == case.dtypes[0] else ():
        found[name] = _on_empty(tf, row, dtype) if step(name) else {"crash": True}
    return {"digest": probes.digest(case, dtype), "random": base.is_random, "outcomes": found}


def _in_child(function):
    """`function(step)` in a forked process, tried again without each step that kills it."""
    fatal, current = set(), mmap.mmap(-1, 256)

    def step(name):
        current[:] = name.encode().ljust(len(current))
        signal.setitimer(signal.ITIMER_PROF, _SECONDS)
        return name not in fatal

    while True:
        current[:] = b" " * len(current)
        with tempfile.TemporaryFile() as file:
            child = os.fork()
            if not child:
                try:
                    resource.setrlimit(resource.RLIMIT_AS, (_MAX_BYTES, _MAX_BYTES))
                    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                    try:
                        result = function(step)
                    except Exception as error:
                        result = RuntimeError(f"{type(error).__name__}: {error}")
                    pickle.dump(result, file)
                    file.flush()
                finally:
                    os._exit(0)
            if not os.waitpid(child, 0)[1]:
                file.seek(0)
                result = pickle.load(file)
                if isinstance(result, Exception):
                    raise result
                return result
        name = current[:].decode().strip()
        if not name or name in fatal:
            raise RuntimeError("TensorFlow crashes on the row's own inputs")
        fatal.add(name)


def record_family(tf, name, anew):
    """Rewrite a family's file. It forks, so the process must not have opened a Session.

    Probing is slow, so a row whose name and inputs are unchanged keeps its record, unless the pattern `anew` matches.
    """
    earlier = outcomes.read(name) if (outcomes.RECORDS / f"{name}.xz").exists() else {}
    rows = {}
    for case in family(name).CASES:
        for dtype in probes.dtypes_of(case):
            record = earlier.get(case.name, {}).get(dtype)
            if not record or record["digest"] != probes.digest(case, dtype) or re.fullmatch(anew, case.name):
                record = _in_child(lambda step, case=case, dtype=dtype: _observed(tf, case, dtype, step))
            rows.setdefault(case.name, {})[dtype] = record
    outcomes.write(name, rows)
