import re
import runpy
import sys

import numpy as np
import pytest

import gpugraph as tf
from tests.host_cuda import installed
from tests.op_table.checks import tier
from tests.processes import ROOT

EXAMPLE = runpy.run_path(str(ROOT / "examples" / "resnet.py"))
NARROW = ["--width", "4", "--batch-size", "16", "--steps", "12", "--test-images", "50"]


@pytest.fixture(scope="module")
def mnist():
    return EXAMPLE["input_data"].read_data_sets(EXAMPLE["SAMPLE"], reshape=False, validation_size=0)


def train(mnist, device, mode, *arguments):
    """The losses of the narrow network."""
    args = EXAMPLE["make_parser"]().parse_args([*NARROW, *map(str, arguments)])
    with tier(mode), tf.Graph().as_default(), tf.device(device):
        return EXAMPLE["train"](mnist, args)[0]


def test_it_learns_from_the_sample_and_fails_below_the_required_accuracy(monkeypatch, capsys):
    arguments = ["--width", "4", "--batch-size", "20", "--steps", "150", "--min-accuracy", "0.999"]
    monkeypatch.setattr(sys, "argv", ["resnet.py", *arguments])
    with tier("off"), pytest.raises(SystemExit, match=r"below the required 99\.90%"):
        EXAMPLE["main"]()
    assert float(re.search(r"Test accuracy: ([\d.]+)%", capsys.readouterr().out)[1]) > 60


@pytest.mark.host_cuda
@pytest.mark.gpu
def test_it_trains_as_a_cuda_graph_and_resumes_on_the_cpu(mnist, tmp_path, monkeypatch):
    if not tf.test.is_gpu_available():
        assert not installed()
        pytest.skip("needs a GPU")
    expected = train(mnist, "/cpu:0", "off")
    saved, resumed = tmp_path / "gpu", tmp_path / "cpu"
    train(mnist, "/cpu:0", "off", "--checkpoint", resumed, "--stop-at", 8)

    step_counts, run = [], tf.Session.run

    def counted_run(sess, fetches, feeds=None, **options):
        with installed().count() as counts:
            values = run(sess, fetches, feeds, **options)
        if feeds and isinstance(fetches, list):
            step_counts.append(counts)
        return values

    with monkeypatch.context() as patch:
        if installed():
            patch.setattr(tf.Session, "run", counted_run)
        on_gpu = train(mnist, None, "always", "--checkpoint", saved, "--stop-at", 8)
    if installed():
        warm = [(each.graph_launches, each.captures, each.kernel_launches, each.gemms) for each in step_counts[1:]]
        assert warm == [(1, 0, 0, 0)] * 7
        assert (
            step_counts[-1].graph_gemms + step_counts[-1].graph_convolutions >= 3 * 9
        )  # three products for each convolution

    # The losses do not depend on the moving averages, so the checkpoints are compared too.
    ours, theirs = (tf.train.load_checkpoint(str(each)) for each in (saved, resumed))
    for name in theirs.get_variable_to_shape_map():
        np.testing.assert_allclose(ours.get_tensor(name), theirs.get_tensor(name), rtol=1e-3, atol=1e-4, err_msg=name)
    on_cpu = train(mnist, "/cpu:0", "off", "--checkpoint", saved)
    np.testing.assert_allclose(on_gpu + on_cpu, expected, rtol=1e-4)
