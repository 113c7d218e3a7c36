"""Trains with libraries that were written for TF 1.x, and compares the seeded results with TensorFlow 1.15.5's.

    gpugraph pip install --no-deps --target DIRECTORY -r tests/libraries/libraries.txt
    gpugraph pip install -r tests/libraries/dependencies.txt
    PYTHONPATH=DIRECTORY python tests/libraries/run.py [LIBRARY...]

With `--record`, under the Python of TensorFlow 1.15.5, it writes `recorded.json` instead.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
RECORDED = HERE / "recorded.json"
PROGRAMS = {path.stem[len("with_") :]: path for path in sorted((HERE / "programs").glob("with_*.py"))}
TIME_LIMIT = 300  # seconds for one program
TOLERANCE = {"rtol": 1e-3, "atol": 1e-5}


def results_of(program, launcher):
    """Run a program in an empty directory, which is also its home. Raises RuntimeError if it fails."""
    with tempfile.TemporaryDirectory() as directory:
        environment = dict(os.environ, HOME=directory, MPLBACKEND="Agg", PYTHONHASHSEED="0")
        environment.setdefault("MPLCONFIGDIR", str(Path.home() / ".cache" / "matplotlib"))
        command = [sys.executable, *launcher, str(program)]
        done = subprocess.run(command, cwd=directory, env=environment, capture_output=True, timeout=TIME_LIMIT)
        if done.returncode:
            raise RuntimeError("\n".join(done.stderr.decode(errors="replace").splitlines()[-30:]))
        return json.loads(Path(directory, "results.json").read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("libraries", nargs="*", metavar="LIBRARY", help=", ".join(PROGRAMS))
    parser.add_argument("--record", action="store_true")
    arguments = parser.parse_args()
    unknown = set(arguments.libraries) - set(PROGRAMS)
    if unknown:
        parser.error(f"There is no program for {', '.join(sorted(unknown))}.")
    recorded = json.loads(RECORDED.read_text())
    failed = []
    for name in arguments.libraries or PROGRAMS:
        started_at = time.monotonic()
        try:
            if arguments.record:
                recorded[name] = results_of(PROGRAMS[name], [])
            else:
                np.testing.assert_allclose(results_of(PROGRAMS[name], ["-m", "gpugraph"]), recorded[name], **TOLERANCE)
        except (AssertionError, RuntimeError, subprocess.TimeoutExpired) as error:
            failed.append(name)
            print(f"FAILED {name}\n{error}\n", flush=True)
        else:
            print(f"ok     {name} ({time.monotonic() - started_at:.0f} s)", flush=True)
    if arguments.record:
        lines = [f"{json.dumps(name)}: {json.dumps(recorded[name])}" for name in sorted(recorded)]
        RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(f"Failed: {', '.join(failed)}" if failed else "All passed.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
