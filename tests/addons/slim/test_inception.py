import json

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.api.contrib.slim.nets import inception
from tests.addons.slim import inception_record


def test_names_and_values_are_tensorflows():
    seen, recorded = inception_record.observe(tf, inception), json.loads(inception_record.RECORD.read_text())
    np.testing.assert_allclose(seen.pop("values"), recorded.pop("values"), rtol=2e-4)
    assert seen == recorded


def test_the_base_ends_where_it_is_told():
    features, ends = inception.inception_v3_base(tf.zeros([1, 299, 299, 3]), "Mixed_5b")
    assert (features.shape, len(ends), len(tf.global_variables())) == ([1, 35, 35, 256], 8, 24)


@pytest.mark.parametrize("option", [{"final_endpoint": "Mixed_9"}, {"depth_multiplier": 0}])
def test_bad_options_are_refused(option):
    with pytest.raises(ValueError, match=r"Unknown final endpoint|depth_multiplier"):
        inception.inception_v3_base(tf.zeros([1, 299, 299, 3]), **option)
