import pytest

import gpugraph as tf
from tests.conformance import suite

pytestmark = [pytest.mark.host_cuda, pytest.mark.gpu]


@pytest.mark.parametrize("case", suite.CASES)
def test_case_gives_tensorflows_result(case, each_tier):
    suite.check(tf, case)
