import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from . import Counts

pytestmark = pytest.mark.host_cuda


@pytest.fixture
def stream(cp):
    with cp.cuda.Stream(non_blocking=True) as stream:
        yield stream
        stream.synchronize()


def pinned(size):
    import cupyx

    return cupyx.zeros_pinned(size)


def capture(stream, function):
    stream.begin_capture()
    result = function()
    return stream.end_capture(), result


def test_counts(cp, simulator):
    x, y = cp.zeros(4), cp.zeros(4)
    with simulator.count() as counts:
        x.set(np.ones(4))
        y.data.copy_from_device_async(x.data, 32)
        with simulator.count() as inner:
            y += x
        y.get()
    assert inner == Counts(kernel_launches=1)
    assert inner.kernel_names == ["cupy_add__float64_float64_float64"]
    transfers = {"uploads": 1, "uploaded_bytes": 32, "downloads": 1, "downloaded_bytes": 32, "pageable_downloads": 1}
    assert counts == Counts(**transfers, device_copies=1, kernel_launches=1, synchronizations=1)


def test_pinned_memory_is_used_when_the_stream_gets_there(cp, stream):
    x, host = cp.zeros(2), pinned(2)
    x.set(host)
    host[:] = 5  # too early
    x += 1
    x.get(out=host, blocking=False)
    assert host.tolist() == [5, 5]
    stream.record().synchronize()
    assert host.tolist() == [6, 6]


def test_pageable_memory_is_read_at_once(cp, stream):
    x, host = cp.zeros(2), np.ones(2)
    x.set(host)
    host[:] = 5
    assert x.tolist() == [1, 1]


def test_a_missing_wait_shows(cp, stream):
    x = cp.asarray([1.0])
    x += 1
    with cp.cuda.Stream(non_blocking=True) as other:
        assert x.item() == 1
        other.wait_event(stream.record())
        assert x.item() == 2


def test_eagerly_hides_a_missing_wait(cp, simulator, stream):
    x = cp.asarray([1.0])
    with simulator.eagerly():
        x += 1
    assert x.get(cp.cuda.Stream.null) == 2


def test_blocking_streams_and_the_default_stream_wait_for_each_other(cp):
    x = cp.ones(1)
    with cp.cuda.Stream() as stream:
        x += 1
    x *= 3
    assert x.get(stream) == 6


def test_threads_share_the_device(cp):
    def work(number):
        with cp.cuda.Stream(non_blocking=True), cp.cuda.using_allocator(None):
            return [cp.full(600, float(number)).sum().item() for _ in range(20)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [[600 * number] * 20 for number in range(4)]


def test_memory_freed_in_the_middle_of_queued_work(cp, simulator, stream, monkeypatch):
    owners = [cp.cuda.Memory(8)]
    x = cp.ndarray((1,), np.float64, cp.cuda.MemoryPointer(cp.cuda.UnownedMemory(owners[0].ptr, 8, None), 0))
    total = cp.zeros(1)
    x.fill(3)
    total += x
    memset = ctypes.memset
    monkeypatch.setattr(ctypes, "memset", lambda *arguments: (owners.clear(), memset(*arguments)))
    assert total.item() == 3
    assert not owners


def test_capture_and_replay(cp, simulator, stream):
    runtime = cp.cuda.runtime
    feed, fetch, x, scratch, total = pinned(2), pinned(2), cp.zeros(2), cp.ones(2), cp.zeros(2)

    def step():
        runtime.memcpyAsync(x.data.ptr, feed.ctypes.data, 16, runtime.memcpyHostToDevice, stream.ptr)
        scratch.data.memset_async(0, 16)
        cp.add(scratch, x, scratch)
        cp.add(total, scratch, total)
        runtime.memcpyAsync(fetch.ctypes.data, total.data.ptr, 16, runtime.memcpyDeviceToHost, stream.ptr)

    with simulator.count() as counts:
        graph, _ = capture(stream, step)
        assert counts == Counts()
        for feed[:] in ([1, 2], [10, 20]):
            graph.launch()
            stream.synchronize()
    assert fetch.tolist() == [11, 22]
    assert counts == Counts(2, 32, 2, 32, synchronizations=2, graph_launches=2)


def test_replay_after_a_shared_pool_reuses_a_temporary(cp, simulator, stream):
    x = cp.ones(2)
    with cp.cuda.using_allocator(cp.cuda.MemoryPool().malloc):
        graph, _result = capture(stream, lambda: x + x + x)
        graph.launch()
        _unrelated = cp.zeros(2)
    with simulator.expect_failure("given one of its buffers to another array"):
        graph.launch()


def test_a_private_pool_is_safe_until_it_is_flushed(cp, simulator, stream):
    x = cp.ones(2)
    private = cp.cuda.MemoryPool(cp.get_default_memory_pool().malloc)
    with cp.cuda.using_allocator(private.malloc):
        graph, result = capture(stream, lambda: x + x + x)
    unrelated = [cp.zeros(2)]
    graph.launch()
    assert result.tolist() == [3, 3]
    private.free_all_blocks()
    unrelated += [cp.zeros(2)]
    with simulator.expect_failure("graph replay after"):
        graph.launch()


@pytest.mark.parametrize(("pooled", "failure"), [(True, "captured with has been freed"), (False, "freed memory")])
def test_replay_after_an_input_is_freed(cp, simulator, stream, pooled, failure):
    with cp.cuda.using_allocator(cp.get_default_memory_pool().malloc if pooled else None):
        inputs = [cp.ones(2)]
    graph, _result = capture(stream, lambda: inputs[0] + inputs[0])
    inputs.clear()
    with simulator.expect_failure(failure):
        graph.launch()


@pytest.mark.parametrize(
    "action",
    [
        lambda cp, stream, x: stream.synchronize(),
        lambda cp, stream, x: cp.cuda.Device().synchronize(),
        lambda cp, stream, x: cp.cuda.runtime.memcpy(x.data.ptr, x.data.ptr + 8, 8, 3),
        lambda cp, stream, x: cp.cuda.runtime.memcpyAsync(x.data.ptr, np.ones(1).ctypes.data, 8, 1, stream.ptr),
    ],
    ids=["stream", "device", "synchronous copy", "pageable copy"],
)
def test_what_invalidates_a_capture(cp, simulator, stream, action):
    x = cp.zeros(2)
    stream.begin_capture()
    with simulator.expect_failure("during capture"):
        action(cp, stream, x)
    with pytest.raises(cp.cuda.runtime.CUDARuntimeError, match="CaptureInvalidated"):
        stream.end_capture()
    assert not stream.is_capturing()


def test_a_strict_capture_cannot_allocate(cp, simulator, stream):
    stream.begin_capture(cp.cuda.runtime.streamCaptureModeGlobal)
    with simulator.expect_failure("cudaMalloc during capture"):
        cp.cuda.Memory(8)
    with pytest.raises(cp.cuda.runtime.CUDARuntimeError, match="CaptureInvalidated"):
        stream.end_capture()


def test_cupys_own_guards_leave_the_capture_valid(cp, stream):
    x = cp.asarray(np.eye(2))
    stream.begin_capture()
    with pytest.raises(RuntimeError, match="capturing"):
        x.get()
    with pytest.raises(NotImplementedError, match="cuBLAS"):
        x @ x
    with pytest.raises(NotImplementedError, match="cuSOLVER"):
        cp.linalg.cholesky(x)
    stream.end_capture()
