"""NaN, infinities, signed zeros, denormals and empty arrays in every numeric row, against TensorFlow's records."""

import numpy as np
import pytest

from gpugraph.devices.backends.cpu import arrays
from tests.op_table.checks import families, tier
from tests.op_table.special import checks

QUICK = ("activations", "elementwise", "reductions")


@pytest.mark.parametrize("family_name", families(QUICK))
def test_interpreter(family_name):
    with tier("off"):
        checks.check(family_name)


@pytest.mark.parametrize("family_name", families(["state"]))
def test_replay(family_name, monkeypatch):
    monkeypatch.setenv("CC", "/no/compiler")
    with tier("always"):
        checks.check(family_name)


@pytest.mark.parametrize("family_name", families(()))
def test_generated_c(family_name):
    with tier("always"):
        checks.check(family_name)


@pytest.mark.slow
@pytest.mark.parametrize("family_name", QUICK)
def test_interpreted_loops(family_name, installed, monkeypatch):
    monkeypatch.setenv("CC", "/no/compiler")
    with tier("always"):
        checks.check(family_name)


@pytest.mark.parametrize(
    ("name", "broken", "kind"),
    [
        ("largest", lambda x, axis, keepdims: x.max(axis, keepdims=keepdims, initial=-np.inf), "value"),
        ("flush", lambda x: x + 0, "sign of zero"),
        ("flush", lambda x: np.where(x == 0, np.copysign(np.finfo(x.dtype).smallest_subnormal, x), x), "denormal"),
    ],
    ids=["NaN", "zero", "denormal"],
)
def test_a_wrong_special_value_is_noticed(name, broken, kind, monkeypatch):
    monkeypatch.setattr(arrays, name, broken)
    subjects = [each for each in checks.subjects_of("reductions") if each.case.name == "reduce_max"]
    with tier("off"):
        found = checks.differences(subjects)
    assert kind in {each.kind for each in found if not checks.excluded("reductions", each, on_gpu=False)}
