import re
import runpy
import sys

import pytest

from tests.processes import ROOT


def test_lenet_learns_from_the_sample_and_fails_below_the_required_accuracy(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["lenet.py", "--steps", "40", "--min-accuracy", "0.999"])
    with pytest.raises(SystemExit, match=r"below the required 99\.90%"):
        runpy.run_path(str(ROOT / "examples" / "lenet.py"), run_name="__main__")
    assert float(re.search(r"Test accuracy: ([\d.]+)%", capsys.readouterr().out)[1]) > 90
