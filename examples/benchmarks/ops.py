"""Times the op table's numeric rows at realistic sizes beside TensorFlow 1.15, and prints the ratios, worst first.

A row is enlarged by the first rule of op_scaling.py under which it runs. op_cases.py has rows at full size for ops
whose sizes or indices no rule can enlarge. Inputs are in variables, so that nothing is folded, and results are fetched.
A gradient that has kernels of its own is timed too, with its forward pass.

Each time is the best run of 30 ms. "Op by op" is the interpreter's, as in a step's first runs. A row that is then over
1.5 times as slow as TensorFlow is run again under default settings, until it is within that or 2 s have passed. That
gives its "warm" time.

Sizes and times are kept in the file given to --times, and only what that lacks is measured.
"""

import argparse
import json
import math
import os
import re
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import op_cases
import op_scaling

from tests.op_table.case import family, family_names
from tests.op_table.trial import leaves

ELEMENTS = 1 << 20
FEWER_ELEMENTS = {"linalg": 1 << 16, "matrices": 1 << 16}  # as their work grows faster than their size
PROBES = (1 << 10, 1 << 15)  # the sizes at which a rule is tried
MAX_RUN_SECONDS = 0.1  # a row that would take longer is enlarged less
TIMED_SECONDS = 0.03
MAX_WARMING_SECONDS = 2
MAX_ROW_SECONDS = 10  # after which its process ends, and another goes on
RETIMED, MAX_RATIO = 1.5, 2
FULL_SIZE = "full size"
STAGES = ("sizes", "tensorflow", "op by op", "compiled")


def all_rows():
    """The numeric rows that TensorFlow can run, by family and name."""
    cases = {FULL_SIZE: op_cases.CASES}
    for name in family_names():
        cases[name] = [
            case
            for case in family(name).CASES
            if not (case.error or case.reference or "tf" in case.limits)
            and all(each.dtype != "string" for each in case.inputs)
        ]
    return {f"{name}: {case.name}": case for name in cases for case in cases[name]}


class Bench:
    """A row in a graph and a Session of its own. `fetches` has its forward pass, and perhaps its gradient."""

    def __init__(self, tf, case, repeats):
        self.arrays = op_scaling.enlarged(case, repeats)
        with tf.Graph().as_default() as graph:
            feeds = {}
            inputs = [self._held(tf, array, feeds) for array in self.arrays]
            variables = tf.global_variables()
            results = leaves(case.build(tf, *inputs))
            self.fetches = {"forward": results}
            if "gradient" not in case.limits:
                sources = [x for at, x in enumerate(inputs) if x.dtype.is_floating and case.inputs[at].differentiable]
                self._add_gradient(tf, results, sources)
            self.op_types = sorted({op.type for op in graph.get_operations()})
            self.session = tf.Session()
            self.session.run(tf.variables_initializer(variables), feeds)
            for variable in tf.global_variables()[len(variables) :] + tf.local_variables():
                self.session.run(variable.initializer, feeds)
            self.session.run(tf.tables_initializer())

    @staticmethod
    def _held(tf, array, feeds):
        if array.size < 16:  # an axis, a shape or a rate, as a program would give it
            return tf.constant(array)
        placeholder = tf.placeholder(tf.as_dtype(array.dtype), array.shape)
        feeds[placeholder] = array
        return tf.convert_to_tensor(tf.Variable(placeholder, trainable=False))

    def _add_gradient(self, tf, results, sources):
        graph = tf.get_default_graph()
        first_node = len(graph.get_operations())
        ys = [y for y in results if isinstance(y, tf.Tensor) and y.dtype.is_floating]
        try:
            gradients = tf.gradients(ys, sources, ys) if ys and sources else []
        except (LookupError, NotImplementedError, TypeError, ValueError):  # it has none
            return
        if any(re.search("(Grad|Backprop)(?!ientArgs)", op.type) for op in graph.get_operations()[first_node:]):
            self.fetches["gradient"] = [each for each in gradients if each is not None]

    def seconds(self, part, goal):
        """The time of the best run, after one that plans it. The runs go on for longer while that is over `goal`."""
        self.session.run(self.fetches[part])
        best, total, runs = math.inf, 0, 0
        while total < (MAX_WARMING_SECONDS if best > goal else MAX_RUN_SECONDS if runs < 3 else TIMED_SECONDS):
            start = time.perf_counter()
            self.session.run(self.fetches[part])
            seconds = time.perf_counter() - start
            best, total, runs = min(best, seconds), total + seconds, runs + 1
        return best

    def room_to_grow(self, elements):
        """How many times larger the row may be, for its arrays to have so many elements and its runs to stay short."""
        self.session.run(self.fetches)
        start = time.process_time()
        results = leaves(self.session.run(self.fetches["forward"]))
        seconds = time.process_time() - start
        return min(elements / max(map(np.size, results + self.arrays)), MAX_RUN_SECONDS / seconds)


def sized(tf, name, case):
    """The repeats of a row's inputs and its op types, or nothing if no rule enlarges it."""
    family_name = name.split(":")[0]
    if family_name == FULL_SIZE:
        return {"repeats": [], "ops": Bench(tf, case, []).op_types}
    inputs = op_scaling.small_inputs(case)
    for rule in op_scaling.rules_for(family_name) if inputs else ():
        if op_scaling.repeats_for(rule, inputs, ELEMENTS) is None:
            continue
        try:
            elements = ELEMENTS
            for probe in PROBES:
                bench = Bench(tf, case, op_scaling.repeats_for(rule, inputs, min(probe, elements)))
                room = bench.room_to_grow(FEWER_ELEMENTS.get(family_name, ELEMENTS))
                elements = room * max(array.size for array in bench.arrays)
                if room < 2:
                    break
        except (tf.errors.OpError, ValueError, TypeError, IndexError):  # the row's constants do not fit these shapes
            continue
        return {"repeats": op_scaling.repeats_for(rule, inputs, elements), "ops": bench.op_types}
    return {}


def timed(tf, case, repeats, rivals):
    """The seconds of each part of a row that this library can run."""
    seconds = {}
    try:
        bench = Bench(tf, case, repeats)
        with bench.session:
            for part in bench.fetches:
                seconds[part] = bench.seconds(part, RETIMED * rivals.get(part, math.inf))
    except (tf.errors.OpError, ValueError, TypeError) as error:
        print(f"{case.name}: {str(error)[:200]}", file=sys.stderr)
    return seconds


class Records:
    """What each stage has found for each row. A line of the file replaces earlier ones."""

    def __init__(self, path):
        self.path = path
        self.stages = {stage: {} for stage in STAGES}
        for line in path.read_text().splitlines() if path.exists() else ():
            stage, name, found = json.loads(line)
            self.stages[stage][name] = found

    def add(self, stage, name, found):
        self.stages[stage][name] = found
        with self.path.open("a") as file:
            print(json.dumps([stage, name, found]), file=file)

    def get(self, stage, name):
        return self.stages[stage].get(name)

    def ratios(self, stage, name):
        theirs = self.get("tensorflow", name) or {}
        return {part: ours / theirs[part] for part, ours in (self.get(stage, name) or {}).items() if part in theirs}

    def pending(self, stage, names):
        names = [name for name in names if self.get(stage, name) is None]
        if stage == "compiled":
            return [name for name in names if max(self.ratios("op by op", name).values(), default=0) > RETIMED]
        return names if stage == "sizes" else [name for name in names if self.get("sizes", name)]


def work(stage, records, rows, deadline):
    if stage == "tensorflow":
        import tensorflow as tf
    else:
        import gpugraph as tf
    tf.compat.v1.logging.set_verbosity("ERROR")
    for name in records.pending(stage, rows):
        if time.time() > deadline:
            return
        records.add(stage, name, {})  # which stands if the row ends the process
        signal.alarm(MAX_ROW_SECONDS)
        if stage == "sizes":
            records.add(stage, name, sized(tf, name, rows[name]))
        else:
            rivals = records.get("tensorflow", name) if stage == "compiled" else {}
            records.add(stage, name, timed(tf, rows[name], records.get("sizes", name)["repeats"], rivals))


def measure(stage, args, rows, deadline):
    """Take a stage in a process of its own, and go on in another if a row ends that."""
    python = args.tf1 if stage == "tensorflow" else sys.executable
    mode = "auto" if stage == "compiled" else "off"
    settings = {"GPUGRAPH_COMPILE": mode, "TF_CPP_MIN_LOG_LEVEL": "3", "CUDA_VISIBLE_DEVICES": ""}
    command = [python, "-W", "ignore", __file__, "--times", args.times, "-k", args.k, "--work", stage, str(deadline)]
    pending = Records(args.times).pending(stage, rows)
    while pending and time.time() < deadline:
        if not python:
            sys.exit(f"{args.times} lacks TensorFlow's times for {len(pending)} rows: give --tf1.")
        status = subprocess.run(command, env={**os.environ, **settings}).returncode
        before, pending = pending, Records(args.times).pending(stage, rows)
        if status and pending == before:
            sys.exit(f"The stage '{stage}' failed.")


def report(records, rows):
    """Print the table, and give the number of lines that are too slow."""
    lines = []
    for name in rows:
        compiled = records.ratios("compiled", name)
        for part, op_by_op in records.ratios("op by op", name).items():
            label = name if part == "forward" else f"{name} ({part})"
            lines.append((compiled.get(part, op_by_op), op_by_op, records.get("tensorflow", name)[part], label))
    print(f"Times as long as TensorFlow:\n{'warm':>7}{'op by op':>10}{'TF, ms':>9}  row")
    for warm, op_by_op, seconds, label in sorted(lines, reverse=True):
        print(f"{warm:7.2f}{op_by_op:10.2f}{1000 * seconds:9.2f}  {label}")
    unscaled = [name for name in rows if records.get("sizes", name) == {}]
    failed = [name for name in rows if records.get("sizes", name) and not records.ratios("op by op", name)]
    print(f"\nNo rule enlarges these {len(unscaled)} rows: {'; '.join(unscaled)}")
    print(f"\nOne side has not run these {len(failed)} rows: {'; '.join(failed)}\n")
    slow = [sum(line[column] > MAX_RATIO for line in lines) for column in (0, 1)]
    for column, when in enumerate(("Warm", "Op by op") if lines else ()):
        median = statistics.median(line[column] for line in lines)
        print(f"{when}: the median is {median:.2f}, and {slow[column]} of {len(lines)} are over {MAX_RATIO}.")
    return slow[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tf1", metavar="PYTHON", help="an interpreter that has TensorFlow 1.15")
    parser.add_argument("--times", metavar="FILE", type=Path, required=True)
    parser.add_argument("-k", metavar="PATTERN", default="", help="only the rows whose 'family: name' matches")
    parser.add_argument("--again", action="store_true", help="discard gpugraph's times for these rows")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop measuring after so long")
    parser.add_argument("--work", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    rows = {name: case for name, case in all_rows().items() if re.search(args.k, name)}
    records = Records(args.times)
    if args.work:
        return work(args.work[0], records, rows, float(args.work[1]))
    for name in rows if args.again else ():
        records.add("op by op", name, None)
        records.add("compiled", name, None)
    deadline = time.time() + args.seconds
    for stage in STAGES:
        measure(stage, args, rows, deadline)
    sys.exit(1 if report(Records(args.times), rows) else None)


if __name__ == "__main__":
    main()
