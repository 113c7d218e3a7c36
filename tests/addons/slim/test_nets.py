"""slim's networks against TensorFlow's records, and their options."""

import json

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.api.contrib.slim import nets
from tests.addons.slim import net_cases

RECORDS = json.loads(net_cases.RECORD.read_text())
LARGE = {"inception v1", "inception v2", "resnet v1 50", "resnet v2 50", "vgg 19"}


@pytest.mark.parametrize("name", [pytest.param(each, marks=[pytest.mark.slow] * (each in LARGE)) for each in RECORDS])
def test_nodes_names_and_values_are_tensorflows(name):
    seen, recorded = net_cases.observe(tf, nets, name), dict(RECORDS[name])
    np.testing.assert_allclose(seen.pop("values"), recorded.pop("values"), rtol=2e-4)
    assert seen == recorded


def test_every_case_is_recorded():
    assert list(RECORDS) == list(net_cases.CASES)


def test_the_base_ends_where_it_is_told():
    features, ends = nets.inception.inception_v3_base(tf.zeros([1, 299, 299, 3]), "Mixed_5b")
    assert (features.shape, len(ends), len(tf.global_variables())) == ([1, 35, 35, 256], 8, 24)


@pytest.mark.parametrize("option", [{"final_endpoint": "Mixed_9"}, {"depth_multiplier": 0}])
def test_bad_options_are_refused(option):
    with pytest.raises(ValueError, match=r"Unknown final endpoint|depth_multiplier"):
        nets.inception.inception_v3_base(tf.zeros([1, 299, 299, 3]), **option)


@pytest.mark.parametrize(("stride", "message"), [(6, "multiple of 4"), (16, "cannot be reached")])
def test_an_impossible_output_stride_is_refused(stride, message):
    blocks = [nets.resnet_v1.resnet_v1_block("one", 1, 1, 2)]
    with pytest.raises(ValueError, match=message):
        nets.resnet_v1.resnet_v1(tf.zeros([1, 32, 32, 3]), blocks, output_stride=stride)
