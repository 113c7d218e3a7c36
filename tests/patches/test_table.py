"""Each entry of the table gives what the old library gave."""

import functools
import importlib.util
import json

import pytest

from gpugraph.patches.table import TABLE
from tests.processes import ROOT, python

RECORDED = json.loads((ROOT / "tests" / "golden" / "old_libraries.json").read_text(encoding="utf-8"))


def package_of(entry):
    return entry.module.partition(".")[0]


@functools.cache
def results(is_slow):
    packages = {package_of(entry) for entry in TABLE if is_heavy(entry) == is_slow}
    process = python("-m", "gpugraph", "tests/patches/table_cases.py", *packages, cwd=ROOT)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def is_heavy(entry):
    return entry.patch in ("keyword-only", "libraries", "versions")


@pytest.mark.parametrize(
    "entry",
    [pytest.param(entry, marks=[pytest.mark.slow] * is_heavy(entry)) for entry in TABLE],
    ids=lambda entry: f"{entry.module}:{entry.name}",
)
def test_an_entry_gives_the_recorded_result(entry):
    if is_heavy(entry) and importlib.util.find_spec(package_of(entry)) is None:
        pytest.skip(f"needs {package_of(entry)}")
    key = f"{entry.module}:{entry.name}"
    assert not str(RECORDED[key]).startswith("raised")
    assert results(is_heavy(entry))[key] == RECORDED[key]
