"""Runs Python in a process of its own, with this checkout importable."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def python(*args, cwd, path=()):
    """Returns the CompletedProcess, with its output as text. `path` adds directories to PYTHONPATH."""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, [ROOT, *path]))}
    command = [sys.executable, *map(str, args)]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=120)


def mpiexec(ranks, *arguments, **environment):
    """The CompletedProcess of `ranks` Pythons. MPIEXEC_TIMEOUT ends them all, should they hang."""
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "PYTHONPATH": str(ROOT), "MPIEXEC_TIMEOUT": "120", **environment}
    command = ["mpiexec", "-n", str(ranks), sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert "TIMED OUT" not in done.stdout + done.stderr
    return done
