import numpy as np
import pytest

from gpugraph.devices.kernels.host import HOST_XP
from gpugraph.devices.kernels.uncommon import expansions
from tests.devices.backends.cpu.twins.checks import assert_alike, with_specials


@pytest.fixture
def compared(monkeypatch):
    """Has each expansion compare the twin on the state that it starts from."""
    converged = expansions.converged

    def compare(*arguments):
        assert_alike(converged, *arguments)
        return converged(*arguments)

    monkeypatch.setattr(expansions, "converged", compare)
    with np.errstate(all="ignore"):
        yield


@pytest.mark.usefixtures("compared")
@pytest.mark.parametrize("size", [1, 16, 1003])
def test_expansions(size, random):
    a, b = (with_specials(random, 10 ** random.uniform(-3, 3, size)) for _ in range(2))
    a[::7] = np.ceil(a[::7])  # at which a fraction ends
    share = with_specials(random, random.rand(size))
    for with_slope in (False, True):
        expansions.gamma_series(HOST_XP, a, (a + 1) * share, with_slope)
        expansions.gamma_fraction(HOST_XP, a, a + 1 + b, with_slope, 1e-11)
    expansions.beta_fraction(HOST_XP, a, b, share * (a + 1) / (a + b + 2))


@pytest.mark.usefixtures("compared")
def test_both_give_up_after_as_many_terms():
    a = np.array([1e12, 2.0])
    total = expansions.gamma_series(HOST_XP, a, a, False)[0]
    assert total[0] == pytest.approx(expansions.MAX_TERMS, rel=1e-3)
