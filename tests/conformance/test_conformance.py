import pytest

import gpugraph as tf
from tests.conformance import suite


@pytest.mark.parametrize("tier", ["off", "always"])
@pytest.mark.parametrize("case", suite.CASES)
def test_case_gives_tensorflows_result(case, tier, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", tier)
    suite.check(tf, case)


@pytest.mark.parametrize("got", [[1.001, 2], [1.0, 2.0], [1.0], [1.0, True], {"0": 1.0}, ["nan", 2]], ids=str)
def test_the_comparison_sees_differences(got):
    assert suite.difference([1.00001, 2], [1.0, 2]) is None
    assert suite.difference(got, [1.0, 2])


@pytest.mark.parametrize("case", [case for case in suite.CASES if case.startswith("nan-")])
def test_the_replay_treats_nan_alike(case, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_COMPILE", "always")
    monkeypatch.setenv("CC", "/no/compiler")
    suite.check(tf, case)
