import pytest

import gpugraph as tf


@pytest.fixture(autouse=True)
def fresh_default_graph():
    tf.reset_default_graph()
