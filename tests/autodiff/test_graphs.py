"""The nodes that differentiation adds decide the names and the seeds of all that is built later."""

import pytest

import gpugraph as tf
from tests.autodiff import graph_cases

RECORDS = graph_cases.read()


@pytest.mark.parametrize("name", graph_cases.CASES)
def test_graph_is_tensorflows(name):
    assert graph_cases.listing(tf, name) == RECORDS[name]
