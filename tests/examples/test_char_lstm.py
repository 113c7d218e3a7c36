import re
import runpy
import sys

import pytest

from tests.processes import ROOT

SMALL = ["--units", "16", "--batch-size", "4", "--length", "10"]
LINE = "naïve café, 日本語\n"


@pytest.fixture
def run(monkeypatch, capsys):
    def run_example(*args):
        monkeypatch.setattr(sys, "argv", ["char_lstm.py", *SMALL, *map(str, args)])
        runpy.run_path(str(ROOT / "examples" / "char_lstm.py"), run_name="__main__")
        return capsys.readouterr().out

    return run_example


def test_it_learns_a_repeated_line_and_writes_it(run, tmp_path):
    (tmp_path / "text").write_text(LINE * 30, encoding="utf-8-sig")
    output = run(tmp_path / "text", "--steps", 80, "--prompt", "naïve", "--temperature", 0.05, "--sample", 43)
    held_out = [float(bits) for bits in re.findall(r"held out (\S+)", output)]
    assert len(held_out) == 10 and held_out[-1] < held_out[0] / 4
    assert output.endswith(f"\n{LINE * 3}\n")


def test_the_default_text_is_pythons_help(run):
    assert re.match(r"Training on \d{3},\d{3} characters", run("--steps", 1, "--batch-size", 500, "--sample", 1))


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"short", "has 5 characters"), (b"\xff" * 99, "as UTF-8"), (b"abc" * 99, "the text lacks: 'z'")],
)
def test_it_explains_bad_input(run, tmp_path, content, message):
    (tmp_path / "text").write_bytes(content)
    with pytest.raises(SystemExit, match=message):
        run(tmp_path / "text", "--prompt", "abz")
