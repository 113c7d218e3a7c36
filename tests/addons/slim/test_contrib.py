"""contrib's rarer layers, losses and metrics, against TensorFlow's records."""

import json
import re

import numpy as np
import pytest

import gpugraph as tf
from tests.addons.slim import contrib_cases
from tests.networks import layer_cases

RECORDS = json.loads(contrib_cases.RECORD.read_text())
# These give TensorFlow's results, variables and collections through other nodes.
OTHER_NODES = re.compile(
    r"scaled gradient|reversible|recomputed|orthogonal \dd|learning"
    r"|metric (equal thresholds|histogram|seen|top)"
)


def test_every_case_is_recorded():
    assert list(RECORDS) == list(contrib_cases.CASES)


@pytest.mark.parametrize("name", contrib_cases.CASES)
def test_case_is_as_in_tensorflow(name):
    seen, recorded = layer_cases.observe(tf, name, contrib_cases.CASES), dict(RECORDS[name])
    np.testing.assert_allclose(seen.pop("values"), recorded.pop("values"), rtol=2e-4, atol=1e-4)
    if OTHER_NODES.match(name):
        del seen["nodes"], recorded["nodes"]
    assert seen == recorded


def test_an_arg_scope_sends_losses_to_another_collection():
    with tf.contrib.slim.arg_scope([tf.contrib.losses.add_loss], loss_collection="mine"):
        loss = tf.contrib.losses.mean_squared_error(tf.ones([2]), tf.zeros([2]))
    assert (tf.get_collection("mine"), tf.losses.get_losses()) == ([loss], [])


def test_the_sizes_of_a_model(capsys):
    variable = tf.Variable(tf.zeros([2, 3]), name="v")
    tf.placeholder(tf.float32, [None, 2])
    assert tf.contrib.slim.model_analyzer.analyze_vars([variable], print_info=True) == (6, 24)
    assert "v:0 (float32_ref 2x3) [6, bytes: 24]" in capsys.readouterr().out
    assert tf.contrib.slim.model_analyzer.analyze_ops(tf.get_default_graph()) == 24


def test_mode_keys():
    assert tf.contrib.learn.ModeKeys.INFER == "infer"
    with pytest.raises(ValueError, match="Invalid mode"):
        tf.contrib.learn.ModeKeys.validate("predict")
