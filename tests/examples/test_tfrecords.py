import re

from tests.processes import ROOT, python


def test_it_learns_from_its_records_and_resumes(tmp_path):
    for first, last in ((0, 100), (100, 110)):
        done = python(
            "-m", "gpugraph", ROOT / "examples/tfrecords.py", "--steps", str(last), "--folder", "run", cwd=tmp_path
        )
        assert done.returncode == 0, done.stderr
        assert float(re.search(rf"steps {first} to {last}: accuracy (\S+)\n", done.stdout)[1]) > 0.8
