"""Finds the cases, runs them, and compares their results with the records."""

import importlib
import json
import math
import tempfile
from pathlib import Path

DIRECTORY = Path(__file__).parent
RELATIVE, ABSOLUTE = 2e-4, 2e-6


def cases_of(group):
    module = importlib.import_module(f"tests.conformance.{group}_cases")
    return {name[len("case_") :]: case for name, case in vars(module).items() if name.startswith("case_")}


def record_path(group):
    return DIRECTORY / "records" / f"{group}.json"


GROUPS = sorted(path.name[: -len("_cases.py")] for path in DIRECTORY.glob("*_cases.py"))
CASES = [f"{group}-{name}" for group in GROUPS for name in cases_of(group)]


def plain(value):
    """A result as JSON can hold it."""
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        return "bytes:" + value.decode("latin-1")
    if isinstance(value, float) and not math.isfinite(value):
        return repr(value)
    return value


def difference(got, want, where="result"):
    """The first place where two plain values differ, or None."""
    if isinstance(got, dict) and isinstance(want, dict) and got.keys() == want.keys():
        keys = list(want)
    elif isinstance(got, list) and isinstance(want, list) and len(got) == len(want):
        keys = range(len(want))
    else:
        if isinstance(got, float) and isinstance(want, float):
            same = math.isclose(got, want, rel_tol=RELATIVE, abs_tol=ABSOLUTE)
        else:
            same = type(got) is type(want) and got == want
        return None if same else f"{where} is {got!r:.300}, expected {want!r:.300}"
    return next(filter(None, (difference(got[key], want[key], f"{where}[{key!r}]") for key in keys)), None)


def result(tf, case):
    tf.reset_default_graph()
    with tempfile.TemporaryDirectory() as tmp:
        return plain(case(tf, tmp))


def check(tf, case_id):
    """Runs one of `CASES` on the default device and tier, and asserts that it gives TensorFlow's result."""
    group, name = case_id.split("-")
    problem = difference(result(tf, cases_of(group)[name]), json.loads(record_path(group).read_text())[name])
    assert problem is None, problem
