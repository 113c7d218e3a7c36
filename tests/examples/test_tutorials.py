import re
import runpy
import sys

import numpy as np
import pytest

from tests.processes import ROOT

EXAMPLES = ROOT / "examples"
HEADER = "longitude,latitude,housing_median_age,total_rooms,total_bedrooms,population,households,median_income,value"


@pytest.fixture
def run(monkeypatch, capsys):
    def run_example(name, *args):
        monkeypatch.setattr(sys, "argv", [name, *map(str, args)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run_example


def test_first_steps(run):
    assert run("first_steps.py").splitlines()[1:] == [
        "perimeter: 14",
        "once widened: 20",
        "in a new Session: 14",
        "y: [-1.0, 4.0, 21.0]",
        "slope: [1.0, 10.0, 25.0]",
        "curvature: [6.0, 12.0, 18.0]",
    ]


def test_variable_sharing(run):
    output = run("variable_sharing.py")
    assert "Without reuse: Variable encoder/hidden/weights already exists" in output
    assert "same variable: True" in output
    assert len(re.findall(r"'encoder/", output)) == 4
    assert re.findall(r": (\d+\.\d+)$", output, re.MULTILINE) == ["0.000", "7.339", "0.000"]  # as in TF


def test_mnist_learns_from_the_sample(run):
    output = run("mnist.py", "--epochs", 3, "--min-accuracy", 0.85)
    assert "Device: /job:localhost" in output
    assert 85 < float(re.search(r"Test accuracy: ([\d.]+)%", output)[1]) < 100
    assert sum(path.stat().st_size for path in (EXAMPLES / "data").rglob("*")) < 1_000_000


def test_mnist_fails_below_the_required_accuracy(run):
    with pytest.raises(SystemExit, match="below the required 50"):
        run("mnist.py", "--epochs", 0, "--min-accuracy", 0.5)


def districts():
    rng = np.random.RandomState(0)
    table = rng.uniform(1, 2, (500, 9))
    table[:, 8] = 100_000 * (2 * table[:, 7] - table[:, 2] + rng.normal(0, 0.1, 500))
    return table.round(4)


def as_text(table, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in table)


def test_housing_reaches_the_noise_in_five_ways(run, tmp_path):
    (tmp_path / "table").write_text(as_text(districts()))
    output = run("housing.py", "--data", tmp_path / "table")
    exact, by_hand, by_autodiff, by_optimizer, in_batches = map(float, re.findall(r"final +MSE (\S+)", output))
    assert exact == pytest.approx(0.1**2, rel=0.15)
    assert [by_autodiff, by_optimizer] == pytest.approx([by_hand] * 2, abs=2e-6)
    assert exact <= by_hand < 1.1 * exact
    assert in_batches < float(re.search(r"step +0 +MSE (\S+)", output)[1]) / 4


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + as_text(districts()).replace("\n", "\r\n"),
        f"California, 1990\n\n{HEADER}\n" + as_text(districts()) + ",,,\n\n",
        as_text(districts(), ";"),
        as_text(districts(), ";").replace(".", ","),
        as_text(districts(), "\t"),
        as_text(districts(), "   "),
        as_text([[f'"{cell}"' for cell in row] for row in districts()], ", "),
    ],
    ids=["windows", "headings", "semicolons", "decimal commas", "tabs", "spaces", "quotes"],
)
def test_housing_reads_tables_as_they_are_saved(text, tmp_path):
    (tmp_path / "table").write_bytes(text.encode())
    read_table = runpy.run_path(str(EXAMPLES / "housing.py"))["read_table"]
    np.testing.assert_array_equal(read_table(tmp_path / "table"), districts())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "0 rows"),
        (as_text(districts()).encode("utf-16"), "not UTF-8"),
        (as_text([[1.5] * 8 + ["452,600"]], ";").encode(), "line 1: value is '452,600'"),
        (as_text(districts()[:, 1:]).encode(), "line 1 has 8 columns"),
        (as_text([HEADER.split(",")[::-1], *districts()]).encode(), "line 1 names other columns"),
        (as_text([*districts(), [1, 1, 1, 1, "", 1, 1, 1, 1]]).encode(), "line 501: bedrooms is ''"),
    ],
    ids=["empty", "utf-16", "thousands", "a column short", "another order", "a gap"],
)
def test_housing_explains_a_bad_table(run, tmp_path, content, message):
    (tmp_path / "table").write_bytes(content)
    with pytest.raises(SystemExit, match=message):
        run("housing.py", "--data", tmp_path / "table")
