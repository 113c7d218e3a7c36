"""What .ci/gpu does when things go wrong. .ci/run rehearses the rest."""

import os
import runpy
import sys
import textwrap
import time

import pytest

from tests.processes import ROOT, python

SCRIPT = ROOT / ".ci" / "gpu"
CHECK = runpy.run_path(str(SCRIPT))


def step(name, code, **settings):
    return CHECK["Step"](name, [sys.executable, "-c", code], **settings)


def summary(report):
    """The verdict and the note of each step."""
    rows = report.read_text().partition("== Summary")[2].splitlines()[1:]
    return [(row[36:44].strip(), row[53:]) for row in rows]


def test_every_step_runs_whatever_became_of_the_others(tmp_path):
    parts = {
        "one": [step("fails", "raise SystemExit(3)"), step("passes", "print('GPU:0')", required="GPU")],
        "two": [step("cpu", "print('CPU:0')", required="GPU"), step("slow", "print('op by op')", forbidden="op by op")],
    }
    assert not CHECK["run_parts"](parts, 600, report := tmp_path / "report.txt")
    assert summary(report) == [
        ("FAILED", "exit status 3"),
        ("ok", ""),
        ("FAILED", "its output lacks 'GPU'"),
        ("FAILED", "its output has 'op by op'"),
    ]
    assert CHECK["run_parts"]({"one": parts["one"][1:]}, 600, report)


def test_a_step_that_hangs_is_ended(tmp_path, ctrl_c_raises):
    hangs = step("hangs", "import time; time.sleep(600)")
    result = CHECK["run_step"](hangs, time.monotonic() + 0.2, tmp_path / "report.txt")
    assert (result.verdict, result.note) == ("FAILED", "out of time")


@pytest.mark.slow
def test_a_machine_without_a_gpu_fails(tmp_path):
    done = python(SCRIPT, "run", tmp_path, "models", "fused", "--kit", tmp_path, cwd=tmp_path)
    assert done.returncode == 1
    assert [verdict for verdict, _ in summary(tmp_path / "report.txt")] == ["FAILED"] * 4
    assert "There is no usable GPU" in (tmp_path / "report.txt").read_text()


@pytest.mark.host_cuda
def test_the_tests_after_a_crash_get_a_new_process(simulator, tmp_path, monkeypatch):
    program = """
        import os
        def test_before(): print("ran before")
        def test_crash(): os._exit(9)
        def test_after(): print("ran after")
    """
    (tmp_path / "test_crashing.py").write_text(textwrap.dedent(program))
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    command = [sys.executable, "-m", "tests.host_cuda", "-m", "pytest", "-s", "-p", "tests.gpu_check", str(tmp_path)]
    tests, report = CHECK["Step"]("tests", command, is_pytest=True), tmp_path / "report.txt"
    assert not CHECK["run_parts"]({"part": [tests]}, 600, report)
    assert [report.read_text().count(text) for text in ("ran before", "pytest ended in", "ran after")] == [1, 1, 1]
