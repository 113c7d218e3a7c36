"""`gpugraph selftest`: checks each device against the CPU's interpreter, and prints a table for a bug report."""

from __future__ import annotations

import argparse
import os
import platform
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from importlib import metadata
from typing import Any
from unittest import mock

import numpy as np

import gpugraph as tf
from gpugraph.cli.devices import report
from gpugraph.cli.output import table
from gpugraph.devices import Options, discovery, fallbacks
from gpugraph.platform.version import GPUGRAPH_VERSION

_Model = tuple[list[tf.Tensor | tf.Operation], dict[tf.Tensor, np.ndarray]]  # fetches and feeds
_Builder = Callable[[np.random.Generator], _Model]

_PACKAGES = ("numpy", "cupy", "nvidia-ml-py", "nvidia-cublas", "nvidia-cudnn", "nvidia-cuda-nvrtc")
_MIB = 1 << 20
_CUDNN_CAUSES = {fallbacks.Cause.NO_CUDNN, fallbacks.Cause.CUDNN_FAILED}
_TOLERANCE = 1e-4
_SHORT_TOLERANCE = 0.03  # with a mantissa of 10 bits
_TEST_CAP = 128 * _MIB


class _Mismatch(Exception):
    pass


class _Skipped(Exception):
    pass


def _expect(condition: object, problem: str) -> None:
    if not condition:
        raise _Mismatch(problem)


def _network(random: np.random.Generator) -> _Model:
    """Convolution, pooling, matmul, softmax and Adam."""
    images = tf.placeholder(tf.float32, [None, 8, 8, 2])
    labels = tf.placeholder(tf.int64, [None])
    filters, weights = (tf.Variable(random.normal(0, 0.2, size).astype("float32")) for size in ((3, 3, 2, 4), (64, 10)))
    pooled = tf.nn.max_pool(tf.tanh(tf.nn.conv2d(images, filters, [1] * 4, "SAME")), 2, 2, "SAME")
    logits = tf.matmul(tf.reshape(pooled, [-1, 64]), weights)
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))
    feeds = {images: random.random((32, 8, 8, 2)), labels: random.integers(10, size=32)}
    return [loss, tf.train.AdamOptimizer(0.01).minimize(loss)], feeds


def _reductions(random: np.random.Generator) -> _Model:
    """Rows, columns and wholes, long enough to span blocks, and batched matmuls in float64."""
    x = tf.placeholder(tf.float32, [1500, 70])
    y = tf.placeholder(tf.float64, [3, 5, 7])
    fetches = [reduce(x, axis) for reduce in (tf.reduce_sum, tf.reduce_max) for axis in (0, 1, None)]
    return [*fetches, tf.matmul(y, y, transpose_b=True)], {x: random.random((1500, 70)), y: random.random((3, 5, 7))}


def _embedding(random: np.random.Generator) -> _Model:
    """Gathers and scatters with repeated rows, and seeded random numbers."""
    rows = tf.placeholder(tf.int32, [None])
    vectors = tf.Variable(tf.random_uniform([50, 40], seed=1))
    loss = tf.reduce_mean(tf.square(tf.gather(vectors, rows) - tf.random_normal([40], seed=2)))
    return [loss, tf.train.GradientDescentOptimizer(10.0).minimize(loss)], {rows: random.integers(50, size=200)}


def _convolutions(random: np.random.Generator, dtype: tf.DType = tf.float32) -> _Model:
    """Even, unevenly padded, pointwise and depthwise ones, wide enough for tensor cores, with their gradients."""
    fetches: list[tf.Tensor | tf.Operation] = []
    feeds = {}
    for taps, channels, stride in ((3, 32, 1), (3, 32, 2), (1, 32, 1), (3, 1, 1)):
        x = tf.placeholder(dtype, [4, 8, 8, 32])
        filters = tf.placeholder(dtype, [taps, taps, channels, 32])
        output = tf.nn.conv2d(x, filters, stride, "SAME")
        grad = tf.placeholder(dtype, output.shape)
        fetches += [output, *(each for each in tf.gradients(output, [x, filters], grad) if isinstance(each, tf.Tensor))]
        feeds.update({each: random.uniform(-1, 1, each.shape.as_list()) for each in (x, filters, grad)})
    return fetches, feeds


def _half_convolutions(random: np.random.Generator) -> _Model:
    return _convolutions(random, tf.float16)


def _half_products(random: np.random.Generator) -> _Model:
    """Plain and batched matmuls in float16 and in bfloat16, with casts on either side."""
    x = tf.placeholder(tf.float32, [2, 32, 64])
    stacks = [tf.cast(x, dtype) for dtype in (tf.float16, tf.bfloat16)]
    products = [tf.matmul(each, each, transpose_b=True) for stack in stacks for each in (stack, stack[0])]
    return [tf.cast(each, tf.float32) for each in products], {x: random.uniform(-1, 1, (2, 32, 64))}


def _session(mode: str, gpu: discovery.GpuInfo | None, tf32: bool = False, **gpu_options: float | str) -> tf.Session:
    gpu_options = {"allow_growth": True, "visible_device_list": str(gpu.ordinal) if gpu else "", **gpu_options}
    settings = {"GPUGRAPH_COMPILE": mode, "GPUGRAPH_TF32": str(int(tf32)), "TF_FORCE_GPU_ALLOW_GROWTH": ""}
    with mock.patch.dict(os.environ, settings):
        return tf.Session(config=tf.ConfigProto(device_count={"GPU": int(bool(gpu))}, gpu_options=gpu_options))


def _backend(session: tf.Session) -> Any:
    """The CUDA backend, which this layer may not import."""
    return session._runtime.accelerators[0]


@cache
def _results(build: _Builder, mode: str, gpu: discovery.GpuInfo | None, tf32: bool = False) -> np.ndarray:
    with tf.Graph().as_default():
        fetches, feeds = build(np.random.default_rng(0))
        with _session(mode, gpu, tf32) as session:
            session.run(tf.global_variables_initializer())
            values = [value for _ in range(3) for value in session.run(fetches, feeds) if value is not None]
            if gpu and mode == "always":
                shared = _backend(session).gpu
                _expect(shared.capturer and shared.warned_of <= _CUDNN_CAUSES, "it ran op by op")
    return np.concatenate([np.ravel(value) for value in values])


def _check_results(
    build: _Builder, mode: str, gpu: discovery.GpuInfo | None, tolerance: float = _TOLERANCE, tf32: bool = False
) -> str:
    ours = _results(build, mode, gpu, tf32)
    expected = _results(build, "off", None)
    error = np.max(np.abs(ours - expected) / np.maximum(np.abs(expected), 1))
    _expect(error < tolerance, f"differs by {error:.1e}")
    return f"differs by {error:.1e}"


def _check_cudnn(gpu: discovery.GpuInfo) -> str:
    """Whether the convolutions so far were cuDNN's."""
    with tf.Graph().as_default(), _session("off", gpu) as session:
        backend = _backend(session)
        if not backend.options.cudnn:
            raise _Skipped("GPUGRAPH_CUDNN is off")
        if fallbacks.Cause.NO_CUDNN in backend.gpu.warned_of:
            raise _Skipped("it is not installed")
        _expect(fallbacks.Cause.CUDNN_FAILED not in backend.gpu.warned_of, "it failed; the warning above says how")
    return ""


def _check_bad_index(gpu: discovery.GpuInfo) -> str:
    for mode in ("off", "always"):
        with tf.Graph().as_default(), _session(mode, gpu) as session:
            variable = tf.Variable([1.0, 2.0])
            rows = tf.placeholder(tf.int32, [2])
            session.run(variable.initializer)
            try:
                session.run(tf.assign_add(variable, tf.gather(variable, rows)), {rows: [0, 2]})
            except tf.errors.InvalidArgumentError:
                _expect(session.run(variable).tolist() == [1, 2], "a variable changed")
            else:
                raise _Mismatch("no error was raised")
    return ""


def _check_memory(gpu: discovery.GpuInfo) -> str:
    fraction = _TEST_CAP / gpu.total_memory
    before = discovery.free_memory(gpu)
    with (
        tf.Graph().as_default(),
        _session("off", gpu, per_process_gpu_memory_fraction=fraction, allow_growth=False) as session,
    ):
        reserved = before - discovery.free_memory(gpu)
        size = tf.placeholder(tf.int32, [])
        _expect(reserved > 0.9 * _TEST_CAP, f"{reserved // _MIB} MiB were reserved, not {_TEST_CAP // _MIB}")
        total = tf.reduce_sum(tf.random_uniform([size]))
        try:
            session.run(total, {size: _TEST_CAP})
        except tf.errors.ResourceExhaustedError:
            _expect(0 < session.run(total, {size: 100}) < 100, "the Session did not survive running out of memory")
        else:
            raise _Mismatch("the cap was passed")
    kept = before - discovery.free_memory(gpu)
    _expect(kept < _TEST_CAP / 2, f"{kept // _MIB} MiB were not returned; is another process using the GPU?")
    return f"reserved {reserved // _MIB} MiB, then kept {max(kept, 0) // _MIB} MiB"


def _check_nvml(gpu: discovery.GpuInfo) -> str:
    if gpu.free_memory is None:  # as for a MIG slice, or a GPU that shares the host's memory
        raise _Skipped(f"NVML gives no memory figures for {gpu.bus_id}")
    before = discovery.free_memory_by_nvml(gpu)
    with _session("off", gpu, per_process_gpu_memory_fraction=_TEST_CAP / gpu.total_memory, allow_growth=False):
        seen = before - discovery.free_memory_by_nvml(gpu)
    _expect(seen > _TEST_CAP / 2, f"NVML saw {seen // _MIB} MiB of a reservation of {_TEST_CAP // _MIB}")
    return f"CUDA's {gpu.ordinal} is NVML's {gpu.nvml_index}"


def _checks() -> Iterator[tuple[str, str, Callable[[], str]]]:
    builds = (_network, _reductions, _embedding)
    for build in builds:
        yield "CPU:0", f"{build.__name__[1:]}, compiled", partial(_check_results, build, "always", None)
    for index, gpu in enumerate(discovery.choose_gpus(Options())):
        device = f"GPU:{index}"
        for mode, label in (("off", "op by op"), ("always", "as a graph")):
            for build in builds:
                yield device, f"{build.__name__[1:]}, {label}", partial(_check_results, build, mode, gpu)
            convolve = partial(_check_results, mode=mode, gpu=gpu)
            yield device, f"convolutions, {label}", partial(convolve, _convolutions)
            yield device, "the same in TF32", partial(convolve, _convolutions, tolerance=_SHORT_TOLERANCE, tf32=True)
            yield device, "the same in float16", partial(convolve, _half_convolutions, tolerance=_SHORT_TOLERANCE)
            yield (
                device,
                f"16-bit matmuls, {label}",
                partial(_check_results, _half_products, mode, gpu, _SHORT_TOLERANCE),
            )
        yield device, "cuDNN", partial(_check_cudnn, gpu)
        yield device, "index out of range", partial(_check_bad_index, gpu)
        yield device, "memory cap", partial(_check_memory, gpu)
        yield device, "NVML mapping", partial(_check_nvml, gpu)


def _versions() -> str:
    installed = sorted({f"{each.name} {each.version}" for each in metadata.distributions()})
    packages = [each for each in installed if each.startswith(_PACKAGES)]
    return ", ".join(
        [f"gpugraph {GPUGRAPH_VERSION}", f"Python {platform.python_version()}", *packages, platform.platform()]
    )


def main(argv: Sequence[str]) -> int:
    """Run the checks. The exit status is 1 if any fails."""
    parser = argparse.ArgumentParser(prog="gpugraph selftest", description=__doc__)
    parser.add_argument("--require-gpu", action="store_true", help="also fail if there is no usable GPU")
    arguments = parser.parse_args(argv)
    print(_versions(), report(), "", sep="\n", flush=True)
    rows = [["device", "check", "result", "seconds", "notes"]]
    for device, name, check in _checks():
        start = time.perf_counter()
        try:
            result = "ok"
            notes = check()
        except _Skipped as reason:
            result = "skipped"
            notes = str(reason)
        except Exception as error:
            result = "FAILED"
            notes = " ".join(str(error if isinstance(error, _Mismatch) else repr(error)).split())
        rows.append([device, name, result, f"{time.perf_counter() - start:.1f}", notes])
    print(table(rows))
    has_gpu = any(row[0].startswith("GPU") for row in rows)
    if not has_gpu:
        print("No GPU was tested.")
    return int(any(row[2] == "FAILED" for row in rows) or (arguments.require_gpu and not has_gpu))
