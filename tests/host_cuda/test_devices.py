from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from . import HostCudaError
from .cards import make_cards, select_visible

pytestmark = pytest.mark.host_cuda


@pytest.mark.parametrize(
    ("setting", "expected"),
    [
        (None, [0, 1]),
        ("", []),
        ("-1", []),
        ("1, 0", [1, 0]),
        ("1,-1,0", [1]),
        ("0,2,1", [0]),
        ("0,0", []),
        ("GPU-5b,GPU-5a1c", [1, 0]),
        ("GPU-5", []),
    ],
)
def test_visible_devices(setting, expected):
    cards = make_cards(2, 1)
    assert select_visible(cards, setting) == [cards[i] for i in expected]


def test_the_environment_is_read_at_the_first_query(run_on_host_cuda):
    code = """
import os, cupy
for os.environ["CUDA_VISIBLE_DEVICES"] in ("1", "0,1"):
    print(cupy.cuda.runtime.getDeviceCount(), cupy.cuda.Device(0).pci_bus_id)
"""
    assert run_on_host_cuda("--devices", 2, "-c", code).stdout == "1 0000:3B:00.0\n" * 2


def test_no_visible_device_is_status_100(run_on_host_cuda):
    code = "import cupy; print(cupy.cuda.is_available()); cupy.zeros(1)"
    done = run_on_host_cuda("-c", code, CUDA_VISIBLE_DEVICES="")
    assert done.stdout == "False\n"
    assert "CUDARuntimeError: cudaErrorNoDevice" in done.stderr


def test_properties(cp):
    assert [cp.cuda.Device(i).compute_capability for i in range(2)] == ["90", "80"]
    assert cp.cuda.Device().attributes["MaxThreadsPerBlock"] == 1024
    with pytest.raises(cp.cuda.runtime.CUDARuntimeError, match="InvalidDevice"):
        cp.cuda.Device(2).use()


def test_each_thread_has_its_own_device(cp):
    with cp.cuda.Device(1), ThreadPoolExecutor(1) as pool:
        assert (cp.cuda.runtime.getDevice(), pool.submit(cp.cuda.runtime.getDevice).result()) == (1, 0)


def test_nvml_numbers_the_cards_differently(cp, simulator):
    import pynvml

    with pytest.raises(pynvml.NVMLError_Uninitialized):
        pynvml.nvmlDeviceGetCount()
    pynvml.nvmlInit()
    handle = pynvml.nvmlDeviceGetHandleByPciBusId(cp.cuda.runtime.deviceGetPCIBusId(0))
    assert pynvml.nvmlDeviceGetIndex(handle) == 1
    assert pynvml.nvmlDeviceGetName(handle).encode() == cp.cuda.runtime.getDeviceProperties(0)["name"]
    assert cp.cuda.Device.from_pci_bus_id(pynvml.nvmlDeviceGetPciInfo(handle).busId).id == 0
    memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
    assert (memory.free, memory.total) == cp.cuda.runtime.memGetInfo()
    with simulator.expect_failure("nvmlDeviceGetPowerUsage is not emulated"):
        pynvml.nvmlDeviceGetPowerUsage(handle)
    pynvml.nvmlShutdown()


def test_running_out_of_memory(cp, simulator):
    first, second = simulator.cards
    before = first.allocated, second.allocated
    second.memory = second.allocated + (3 << 20)
    pool = cp.cuda.MemoryPool()
    with cp.cuda.Device(1):
        held = pool.malloc(2 << 20)
        assert (first.allocated, second.allocated) == (before[0], before[1] + (2 << 20))
        with pytest.raises(cp.cuda.memory.OutOfMemoryError):
            pool.malloc(2 << 20)
        del held
        pool.malloc(3 << 20)  # fits once the pool has dropped its cached block
        pool.free_all_blocks()
    assert second.allocated == before[1]


def test_fresh_memory_holds_nans(cp):
    with cp.cuda.using_allocator(None):
        assert np.isnan(cp.empty(3).get()).all()


def test_peer_copies(cp, simulator):
    x = cp.asarray([1.0, 2.0])
    with cp.cuda.Device(1), simulator.count() as counts:
        y, z = x.copy(), cp.empty(2)
        cp.cuda.runtime.memcpyPeer(z.data.ptr, 1, x.data.ptr, 0, x.nbytes)
        assert (y + z).tolist() == [2, 4]
        with pytest.raises(ValueError, match="Peer access is unavailable"):
            x + y
    assert (counts.peer_copies, counts.device_copies, counts.uploads) == (2, 0, 0)


def test_peer_access_can_be_had(run_on_host_cuda):
    code = "import cupy; x = cupy.ones(2); x.device.synchronize(); cupy.cuda.Device(1).use(); print(x + x)"
    assert run_on_host_cuda("--devices", 2, "--peer-access", "-c", code).stdout == "[2. 2.]\n"


def test_another_devices_memory_and_stream_are_refused(cp, simulator):
    kernel = cp.RawKernel('extern "C" __global__ void touch(float* x) { *x = 1; }', "touch")
    x = cp.zeros(1, np.float32)
    with cp.cuda.Device(1):
        far_stream = cp.cuda.Stream()
        with simulator.expect_failure("memory of another device"):
            kernel((1,), (1,), (x,))
    with simulator.expect_failure("kernel touch was put on another device's stream"):
        kernel((1,), (1,), (x,), stream=far_stream)
    with simulator.expect_failure("copy was put on another device's stream"):
        x.data.copy_from_device_async(cp.zeros(1).data, 4, far_stream)


def test_freed_memory_and_overruns_are_refused(cp, simulator):
    address = cp.cuda.runtime.malloc(16)
    x = cp.ndarray((2,), np.float64, cp.cuda.MemoryPointer(cp.cuda.UnownedMemory(address, 16, None), 0))
    with simulator.expect_failure("out of bounds"):
        x.data.memset_async(0, 17)
    cp.cuda.runtime.free(address)
    for use in (x.get, x.sum, lambda: cp.cuda.runtime.free(address)):
        with simulator.expect_failure("freed memory"):
            use()


def test_a_swallowed_failure_is_still_reported(cp, simulator):
    with pytest.raises(HostCudaError):
        cp.cuda.malloc_managed(8)
    with pytest.raises(HostCudaError, match="mallocManaged is not emulated"):
        simulator.check()


def test_an_expected_failure_must_happen(simulator):
    with pytest.raises(AssertionError, match="no failure matched"), simulator.expect_failure("anything"):
        pass
