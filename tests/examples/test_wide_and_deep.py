import re

import numpy as np
import pytest

from tests.processes import ROOT, python


def run(tmp_path, *options):
    return python(ROOT / "examples/wide_and_deep.py", "--data", "districts.csv", *options, cwd=tmp_path)


@pytest.mark.slow
def test_it_learns_a_price_and_serves_it(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "off")  # so short a run would be mostly compilation
    rng = np.random.RandomState(0)
    places = np.array([[-122.2, 37.9], [-118.3, 34.1]])[rng.randint(2, size=200)]
    income = rng.uniform(1, 8, 200)
    value = 40_000 * income + 100_000 * (places[:, 1] > 36)
    others = np.tile([30, 2000, 400, 1200, 400], (200, 1))
    np.savetxt(tmp_path / "districts.csv", np.column_stack([places, others, income, value]), "%.4f", ",")
    done = run(tmp_path, "--steps", "60")
    assert done.returncode == 0, done.stderr
    error, spread = map(int, re.search(r"step 60: RMSE (\d+) .* mean (\d+)", done.stdout).groups())
    assert error < spread / 3
    predicted, actual = np.array(re.findall(r"predicted (\d+), actual (\d+)", done.stdout), float).T
    np.testing.assert_allclose(actual, value[:15:5], atol=1)
    np.testing.assert_allclose(predicted, actual, atol=spread / 2)


def test_it_refuses_a_table_of_another_layout(tmp_path):
    (tmp_path / "districts.csv").write_text("1,2,3\n" * 9)
    done = run(tmp_path)
    assert done.returncode == 1
    assert "needs 5 or more lines of longitude" in done.stderr
    assert not (tmp_path / "wide_and_deep").exists()
