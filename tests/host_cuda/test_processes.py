import os
import subprocess
import sys
from pathlib import Path

import pytest

from . import HostCudaError, install

pytestmark = pytest.mark.host_cuda

ROOT = Path(__file__).parents[2]
SWALLOW = """
import contextlib, cupy
def test_swallowing():
    with contextlib.suppress(Exception):
        cupy.cuda.malloc_managed(8)
"""


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], cwd=ROOT, capture_output=True, text=True)


def test_a_script_exits_cleanly_with_its_own_status(run_on_host_cuda, tmp_path):
    (tmp_path / "script.py").write_text("""
import sys, cupy, cupyx
sys.kept = stream, x, _ = cupy.cuda.Stream(), cupy.ones((2, 2)), cupyx.empty_pinned(4)
print(sys.argv[1:], (x @ x).sum(), cupy.cuda.runtime.memGetInfo()[1])
stream.begin_capture()
sys.graph = stream.end_capture()
sys.exit(3)
""")
    done = run_on_host_cuda("--memory", 1 << 20, tmp_path / "script.py", "--flag", "-m")
    assert (done.returncode, done.stdout, done.stderr) == (3, "['--flag', '-m'] 8.0 1048576\n", "")


def test_a_swallowed_failure_fails_a_module(run_on_host_cuda, tmp_path):
    (tmp_path / "swallow.py").write_text(SWALLOW + "test_swallowing()")
    done = run_on_host_cuda("-m", "swallow", PYTHONPATH=str(tmp_path))
    assert done.returncode == 1
    assert "mallocManaged is not emulated" in done.stderr


def test_a_swallowed_failure_fails_a_test(tmp_path):
    (tmp_path / "test_swallow.py").write_text(SWALLOW + "import pytest\npytestmark = pytest.mark.host_cuda")
    done = python(
        "-m",
        "pytest",
        "-c",
        os.devnull,
        "--rootdir",
        tmp_path,
        "-p",
        "tests.host_cuda.plugin",
        "-m",
        "host_cuda",
        tmp_path,
    )
    assert (done.returncode, done.stderr) == (1, "")
    assert "1 error" in done.stdout.splitlines()[-1]


def test_importing_needs_no_cuda_package():
    code = "import sys; sys.modules.update(cupy=None, cupy_backends=None, cuda=None); import tests.host_cuda.plugin"
    assert python("-c", code).returncode == 0


def test_installing_after_cupy_is_refused(cp):
    with pytest.raises(HostCudaError, match="before CuPy is imported"):
        install()
