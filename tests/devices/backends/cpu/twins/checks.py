"""A twin must give the bits of the NumPy code that it stands in for."""

import numpy as np

from gpugraph.devices.kernels.host.twins import TWINS

SPECIALS = [np.nan, np.inf, -np.inf, 0, -0.0]


def assert_alike(function, *arguments):
    with np.errstate(all="ignore"):
        found = TWINS[function.__name__](*arguments)
        expected = function.__wrapped__(*arguments)
    assert found is not NotImplemented
    for ours, theirs in zip(found, expected, strict=True) if isinstance(found, tuple) else [(found, expected)]:
        np.testing.assert_array_equal(ours, theirs, strict=True)
        assert ours is None or (np.signbit(ours) == np.signbit(theirs))[ours == 0].all()


def with_specials(random, x):
    return np.where(random.rand(*x.shape) < 0.02, random.choice(SPECIALS, x.shape), x).astype(x.dtype)
