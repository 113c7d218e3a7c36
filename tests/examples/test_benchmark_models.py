"""ResNet-50 and BERT-base of examples/benchmarks/models.py."""

import numpy as np
import pytest

import gpugraph as tf
from tests.benchmarks import benchmark_module
from tests.devices.backends.cuda.count_steps import count_warm_step
from tests.op_table.checks import tier

MODELS = benchmark_module("models").MODELS
ModelTrainer = benchmark_module("harness").ModelTrainer


def losses(name, device, mode, *, dropout=False):
    """The loss at the start, and after each of three steps."""
    with tier(mode), tf.Graph().as_default():
        tf.set_random_seed(1)
        trainer = ModelTrainer(tf, name, device)
        with trainer.sess:
            if not dropout:
                trainer.reset()
            result = [trainer.loss()]
            for _ in range(3):
                trainer.step()
                result.append(trainer.loss())
    return np.array(result)


# PyTorch 2.13 and JAX 0.10 both print these, from `gpu.py --cpu NAME`.
@pytest.mark.parametrize(
    ("name", "expected"), [("tiny_resnet", 2.254096), ("tiny_nchw", 2.254096), ("tiny_bert", 0.637294)]
)
def test_three_steps_reach_the_peers_loss(name, expected):
    first, *_, last = losses(name, "/cpu:0", "off")
    assert last == pytest.approx(expected, abs=5e-6)
    assert first - last > 1e-2


@pytest.mark.host_cuda
@pytest.mark.gpu
@pytest.mark.parametrize("name", ["tiny_resnet", "tiny_nchw", "tiny_bert"])
def test_a_gpu_follows_the_cpu(name):
    if not tf.test.is_gpu_available():
        pytest.skip("needs a GPU")
    expected = losses(name, "/cpu:0", "off", dropout=True)
    np.testing.assert_allclose(losses(name, "/gpu:0", "always", dropout=True), expected, rtol=1e-5)


@pytest.mark.host_cuda
@pytest.mark.parametrize(
    ("name", "weights", "teraflops", "nodes", "gigabytes", "peak_gigabytes"),
    [
        ("resnet50", 25_557_032, 1.56, 700, 33, 5.7),
        ("resnet50_nchw", 25_557_032, 1.56, 700, 33, 5.7),
        ("bert_base", 109_483_778, 2.15, 660, 15, 4.6),  # op by op it takes 6.6 GB
    ],
)
def test_the_full_models_keep_their_counts(simulator, name, weights, teraflops, nodes, gigabytes, peak_gigabytes):
    def build(tf, rng):
        step = MODELS[name](tf, rng)
        assert sum(each.shape.num_elements() for each in tf.trainable_variables()) == weights
        return step

    def all_bytes(counts, kernel_bytes):
        return kernel_bytes + counts.gemm_bytes + counts.convolution_bytes

    simulator.cards[0].memory, simulator.check_with_nvrtc = 16 << 30, False
    counts, kernel_bytes = count_warm_step(simulator, build, "always")
    assert (counts.gemm_flops + counts.convolution_flops) / 1e12 == pytest.approx(teraflops, abs=0.01)
    assert (counts.graph_launches, counts.synchronizations) == (1, 1)
    assert counts.gemms == counts.convolutions == counts.kernel_launches == counts.device_copies == 0
    assert counts.graph_nodes <= nodes
    assert kernel_bytes <= gigabytes * 1e9
    assert counts.peak_bytes <= peak_gigabytes * 1e9
    if name != "resnet50_nchw":
        mixed = tf.ConfigProto()
        mixed.graph_options.rewrite_options.auto_mixed_precision = 1
        assert all_bytes(*count_warm_step(simulator, build, "always", mixed)) <= 0.6 * all_bytes(counts, kernel_bytes)
