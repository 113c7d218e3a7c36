"""Convolutions through cuDNN, and through im2col where that is not to be had."""

import ctypes
import logging
import re

import numpy as np
import pytest

import gpugraph as tf
from gpugraph.devices.ir.errors import DeviceFailure
from gpugraph.devices.support.fallbacks import Cause
from tests.devices.convolutions import CASES, with_gradients
from tests.host_cuda import installed
from tests.op_table.checks import tier

pytestmark = [pytest.mark.host_cuda, pytest.mark.usefixtures("no_open_sessions")]
on_real_gpus_too = pytest.mark.gpu
FALLBACKS = {Cause.NO_CUDNN, Cause.NO_ENGINE, Cause.CUDNN_FAILED}


@pytest.fixture
def cudnn():
    from gpugraph.devices.backends.cuda import cudnn

    try:
        cudnn.Library()
    except cudnn.NotInstalled as error:
        (pytest.fail if installed() else pytest.skip)(str(error))
    return cudnn


def on_cpu(fetches, feeds):
    with tier("off"), tf.Session(config=tf.ConfigProto(device_count={"GPU": 0})) as sess:
        return sess.run(fetches, feeds)


def assert_close(actual, expected, tolerance=1e-5):
    for ours, theirs in zip(actual, expected, strict=True):
        ours, theirs = ours.astype(np.float64), theirs.astype(np.float64)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * abs(theirs).max())


def causes(fallbacks):
    return [each.cause for each in fallbacks if each.cause in FALLBACKS]


def warnings(caplog):
    return [each.getMessage() for each in caplog.records if each.levelno >= logging.WARNING]


def wide_layer(dtype=tf.float32, batch=2):
    """A convolution with enough channels for tensor cores, its gradients, and feeds."""
    x, filters, grad = (
        tf.placeholder(dtype, shape) for shape in [(batch, 8, 8, 32), (3, 3, 32, 32), (batch, 8, 8, 32)]
    )
    output = tf.nn.conv2d(x, filters, 1, "SAME")
    random = np.random.default_rng(0)
    feeds = {each: random.uniform(-1, 1, each.shape.as_list()) for each in (x, filters, grad)}
    return [output, *tf.gradients(output, [x, filters], grad)], feeds


def test_the_binding_agrees_with_the_header(cudnn, simulator):
    from tests.host_cuda.libraries.cudnn import constants, header

    assert {name: constants()[name] for name in cudnn.CONSTANTS} == cudnn.CONSTANTS
    types = {
        **dict.fromkeys(["cudnnHandle_t", "cudaStream_t", "cudnnBackendDescriptor_t", "void*"], ctypes.c_void_p),
        **dict.fromkeys(["cudnnHandle_t*", "cudnnBackendDescriptor_t*"], ctypes.POINTER(ctypes.c_void_p)),
        **{f"cudnnBackend{enum}_t": ctypes.c_int for enum in ("DescriptorType", "AttributeName", "AttributeType")},
        "int64_t": ctypes.c_int64,
        "int64_t*": ctypes.POINTER(ctypes.c_int64),
        "char*": ctypes.c_char_p,
        "size_t": ctypes.c_size_t,
    }
    for name, parameters in cudnn.SIGNATURES.items():
        declared = re.search(rf"CUDNNWINAPI\s+{name}\(([^)]*)\)", header())[1].split(",")
        assert [types[re.sub(r"const|\w+$|\s", "", each)] for each in declared] == parameters, name


@on_real_gpus_too
@pytest.mark.parametrize("tf32", ["0", "1"])
@pytest.mark.parametrize("case", CASES)
def test_every_geometry_gives_the_cpus_results(case, tf32, cudnn, each_tier, fallbacks, monkeypatch):
    fetches, feeds = with_gradients(case)
    monkeypatch.setenv("GPUGRAPH_TF32", tf32)
    with tf.Session() as sess:
        assert_close(sess.run(fetches, feeds), on_cpu(fetches, feeds), 3e-3 if tf32 == "1" else 1e-5)
    assert set(causes(fallbacks)) <= {Cause.NO_ENGINE} and len(causes(fallbacks)) < 3


@on_real_gpus_too
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(tf.float32, 1e-5), (tf.float64, 1e-13), (tf.float16, 2e-3), (tf.bfloat16, 1e-2)]
)
def test_each_dtype_keeps_its_precision_and_repeats(dtype, tolerance, cudnn, each_tier, fallbacks):
    fetches, feeds = wide_layer(dtype)
    with tf.Session() as sess:
        results = sess.run(fetches, feeds)
        assert_close(sess.run(fetches, feeds), results, 0)
    assert_close(results, on_cpu(fetches, feeds), tolerance)
    assert not causes(fallbacks)


@pytest.mark.parametrize(
    ("dtype", "tf32", "notes"),
    [
        (tf.float32, "0", ()),
        (tf.float32, "1", ("TENSOR_CORE",)),
        (tf.float16, "0", ("TENSOR_CORE",)),
        (tf.bfloat16, "0", ("TENSOR_CORE",)),
    ],
)
def test_tensor_cores_serve_halves_and_tf32_only(dtype, tf32, notes, simulator, each_tier, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_TF32", tf32)
    with simulator.counting_only(), simulator.count() as counts, tf.Session() as sess:
        sess.run(*wide_layer(dtype, batch=64))
    assert set(counts.convolution_engines) == {(dtype.name, "FLOAT", *notes)}


@pytest.mark.parametrize("tf32", ["0", "1"])
def test_tf32_holds_in_im2col_and_in_pointwise_convolutions(tf32, simulator, each_tier, monkeypatch):
    monkeypatch.setenv("GPUGRAPH_CUDNN", "0")
    monkeypatch.setenv("GPUGRAPH_TF32", tf32)
    fetches, feeds = wide_layer()
    fetches.append(tf.nn.conv2d(fetches[0], tf.ones([1, 1, 32, 8]), 1, "SAME"))
    with simulator.counting_only(), simulator.count() as counts, tf.Session() as sess:
        sess.run(fetches, feeds)
    assert len(counts.compute_types) >= 4
    assert {each.endswith("TF32") for each in counts.compute_types} == {tf32 == "1"}


def test_a_warm_step_is_one_graph_and_transposes_its_filter_once(simulator):
    fetches, feeds = wide_layer()
    with tier("always"), tf.Session() as sess:
        sess.run(fetches, feeds)
        with simulator.count() as counts:
            sess.run(fetches, feeds)
    assert (counts.graph_launches, counts.graph_convolutions, counts.graph_gemms) == (1, 3, 0)
    assert counts.graph_nodes == 5  # the other two transpose the filter and its gradient
    assert (counts.convolutions, counts.kernel_launches, counts.allocations, counts.synchronizations) == (0, 0, 0, 1)
    assert counts.convolution_flops == 3 * 2 * (2 * 8 * 8 * 32) * (3 * 3 * 32)


@on_real_gpus_too
@pytest.mark.parametrize("shape", [(2, 5, 4, 3, 6), (1, 1, 1, 3, 4), (2, 3, 3, 1, 1)])
def test_a_pointwise_convolution_is_one_gemm(shape, each_tier):
    x, filters = tf.placeholder(tf.float32, shape[:4]), tf.placeholder(tf.float32, (1, 1, *shape[3:]))
    output = tf.nn.conv2d(x, filters, 1, "SAME")
    fetches = [output, *tf.gradients(output, [x, filters], output)]
    feeds = {each: np.random.default_rng(0).random(each.shape.as_list()) for each in (x, filters)}
    with tf.Session() as sess:
        assert_close(sess.run(fetches, feeds), on_cpu(fetches, feeds))
        if installed() and shape[-1] == 6:
            with installed().count() as counts:
                sess.run(fetches, feeds)
            assert (counts.gemms + counts.graph_gemms, counts.graph_nodes - counts.graph_gemms) == (3, 0)


@on_real_gpus_too
def test_unaligned_operands_and_a_filter_that_changes_within_the_step(cudnn, each_tier, fallbacks):
    images = tf.placeholder(tf.float32, [2, 5, 5, 3])
    filters = tf.Variable(np.random.default_rng(0).random((3, 3, 3, 4), np.float32))
    before = tf.nn.conv2d(images[1:], filters, 1, "VALID")
    with tf.control_dependencies([before]):
        after = tf.nn.conv2d(images[1:], filters.assign_add(filters), 1, "VALID")
    with tf.Session() as sess:
        sess.run(filters.initializer)
        first, second = sess.run([before, after], {images: np.arange(150).reshape(2, 5, 5, 3)})
        expected = np.tensordot(np.arange(75, 150).reshape(5, 5, 3)[:3, :3], sess.run(filters), 3)
    assert_close([2 * first, second[0, 0, 0]], [second, expected])
    assert not causes(fallbacks)


def test_a_workspace_takes_at_most_an_eighth_of_the_cap(simulator, each_tier, monkeypatch):
    from gpugraph.devices.backends.cuda.convolutions import Convolutions

    sizes, launch = [], Convolutions.launch
    monkeypatch.setattr(Convolutions, "launch", lambda *both: (sizes.append(both[1].workspace_bytes), launch(*both)))
    largest = []
    for cap in (512 << 20, 32 << 20):
        options = {"per_process_gpu_memory_fraction": cap / simulator.cards[0].memory}
        with simulator.counting_only(), tf.Session(config=tf.ConfigProto(gpu_options=options)) as sess:
            sess.run(*wide_layer(batch=512))
        largest.append(max(sizes))
        sizes.clear()
    assert largest[0] > 4 << 20 >= largest[1]


def test_without_cudnn_one_message_says_what_to_install(simulator, each_tier, monkeypatch, caplog, fallbacks):
    from cuda import pathfinder

    def load(name, load_other=pathfinder.load_nvidia_dynamic_lib):
        if name == "cudnn":
            raise pathfinder.DynamicLibNotFoundError(name)
        return load_other(name)

    monkeypatch.setattr(pathfinder, "load_nvidia_dynamic_lib", load)
    fetches, feeds = with_gradients("plain")
    for _ in range(2):
        with tf.Session() as sess:
            assert_close(sess.run(fetches, feeds), on_cpu(fetches, feeds))
    (message,) = warnings(caplog)
    assert "pip install 'nvidia-cudnn-cu13" in message and set(causes(fallbacks)) == {Cause.NO_CUDNN}


@on_real_gpus_too
@pytest.mark.parametrize("case", ["uneven", "nchw", "grouped", "3d"])
def test_cudnn_can_be_switched_off(case, each_tier, monkeypatch, caplog):
    monkeypatch.setenv("GPUGRAPH_CUDNN", "0")
    monkeypatch.setattr("gpugraph.devices.backends.cuda.gpu.Convolutions", None)
    fetches, feeds = with_gradients(case)
    with tf.Session() as sess:
        assert_close(sess.run(fetches, feeds), on_cpu(fetches, feeds))
    assert not warnings(caplog)


@pytest.mark.parametrize("fault", ["no handle", "an error", "no result", "a wrong result"])
def test_a_fault_in_cudnn_leaves_the_work_to_im2col(fault, cudnn, each_tier, monkeypatch, caplog, fallbacks):
    from gpugraph.devices.backends.cuda import cudnn_plans

    def fail(*arguments):
        raise DeviceFailure("status 5000")

    if fault == "a wrong result":
        monkeypatch.setattr(cudnn_plans, "dense_strides", lambda shape: np.empty(shape, bool, "F").strides)
        monkeypatch.setattr(cudnn_plans, "_GENERIC_ENGINE", -1)  # no other takes such strides
    else:
        method = "__init__" if fault == "no handle" else "execute"
        monkeypatch.setattr(cudnn.Handle, method, (lambda *arguments: None) if fault == "no result" else fail)
    fetches, feeds = with_gradients("plain")
    with tf.Session() as sess:
        for _ in range(2):
            assert_close(sess.run(fetches, feeds), on_cpu(fetches, feeds))
    (message,) = warnings(caplog)
    assert ("different results" if "result" in fault else "status 5000") in message
    assert causes(fallbacks) == [Cause.CUDNN_FAILED] * (1 if fault == "no handle" else 3)


def test_each_gpu_has_its_own_plans(two_gpus, simulator, each_tier):
    with tf.device("/gpu:0"):
        first, feeds = wide_layer()
    with tf.device("/gpu:1"):
        second, more_feeds = wide_layer()
    with tf.Session() as sess:
        assert_close(*sess.run([first, second], feeds | more_feeds))
