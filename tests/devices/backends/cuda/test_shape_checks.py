"""Assertions about shapes do not cut a GPU's step in two."""

import pytest

from tests.devices.jit.test_shape_checks import check_shapes_cost_nothing, cropped, weighted_loss

pytestmark = [pytest.mark.host_cuda, pytest.mark.gpu]


@pytest.mark.parametrize("build", [weighted_loss, cropped])
def test_a_warm_run_interprets_no_check_of_shapes(build, monkeypatch):
    check_shapes_cost_nothing(build, monkeypatch)
