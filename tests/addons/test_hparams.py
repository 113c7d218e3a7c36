"""HParams, where the conformance cases do not reach."""

import pytest

import gpugraph as tf


def test_a_refused_override_changes_no_hyperparameter():
    hparams = tf.contrib.training.HParams(rate=0.1, layers=2)
    with pytest.raises(ValueError, match="layers"):
        hparams.override_from_dict({"rate": 1, "layers": 2.5})
    assert hparams.values() == {"rate": 0.1, "layers": 2}
