"""The real CuPy wheel on host memory, so that GPU code is tested where there is no GPU.

CuPy's arrays, type rules, pools and generated kernels are its own. Beneath them, CUDA's API is simulated, g++ builds
the kernels, and NumPy stands in for cuBLAS, cuSOLVER and Thrust. It needs Linux, g++ 12 or later, and the extra
`host-cuda`.

In pytest, `-m host_cuda` installs two devices for the whole run. Mark the test, and import CuPy inside it or take the
`cp` fixture:

    @pytest.mark.host_cuda
    def test_one_upload(cp, simulator):
        with simulator.count() as counts:
            cp.asarray(np.ones(3)).sum()
        assert (counts.uploads, counts.kernel_launches, counts.synchronizations) == (1, 1, 0)

A test that needs a process of its own, to set CUDA_VISIBLE_DEVICES for instance, takes the `run_on_host_cuda`
fixture. That runs the command below, where `installed()` returns the simulator. Any other program calls `install()`.

    python -m tests.host_cuda [--devices N] [--memory BYTES] [--peer-access] [--no-nvrtc] [--nccl]
                              [--adverse] [--count-only] SCRIPT | -m MODULE | -c CODE

Failures
    Whatever is not emulated, and whatever real hardware would punish, is raised and also recorded, so that code which
    catches it and falls back still fails its test. `Simulator.check` raises the record after each test and script;
    `Simulator.expect_failure` forgives a failure caused on purpose. Errors that a correct program can meet, such as
    running out of memory, are only raised. These are caught:

    - freed memory, host pointers, and another device's memory or stream, in a kernel, copy or GEMM;
    - a replay after a buffer of the graph was freed, or given by its pool to another array;
    - waiting, or copying synchronously or with pageable memory, during capture;
    - in a kernel: a stray access beyond the pages of its allocation, a warp that deadlocks and, in raw kernels,
      misaligned access and overrun of a fixed-size array;
    - a RawKernel or RawModule that NVRTC rejects for sm_80 or sm_90 (see also `compile_with_nvrtc`).

    Work runs only when something waits for it, and fresh memory holds NaNs. So a missing wait between streams, or
    around pinned memory, gives a wrong result every time; it is the cause if `Simulator.eagerly` mends the result.

Modes
    Adverse: blocks and threads run from last to first, and kernels flush float32 denormals, as CuPy's -ftz=true makes a
    GPU do. float64 and GEMMs keep theirs. A race that passes in one order usually fails in the other. Choose it with
    `pytest -m host_cuda --adverse`, with `--adverse` above, or for one test with `with simulator.adversely():`.

    Counting only: tracing, fusion, capture and CuPy's pools are real, but no kernel is built or run, nothing is copied
    and device memory is never touched. Every download gives zeros. So a model of any size takes seconds, and `Counts`
    has its launches, GEMM work and peak memory. Choose it with `--count-only`, or `with simulator.counting_only():`.

Libraries
    `cuda.pathfinder.load_nvidia_dynamic_lib("cublas")` finds a library with the symbols of native/cublas.cpp, whose
    GEMMs can be captured once the handle has a workspace. A GEMM in TF32 rounds its inputs. pynvml answers for the same
    cards, in the opposite order. NCCL is absent unless asked for, and then works through mpi4py. cuFFT has its plans
    of one dimension only. cuRAND and cuSPARSE have no stand-in.

    "cudnn" finds native/cudnn.cpp, in front of the real cuDNN, which checks the descriptors, ranks its engines for an
    H100 or an A100 and makes the plans. NumPy then does what a plan describes, and spoils its workspace.

Not shown
    Speed; races that need threads to interleave between barriers; a GPU's rounding and saturating casts; its flushing
    of a denormal that is only negated; overruns that stay inside a pool's block; CUB's reductions; capture across
    streams; a launch with too few arguments.

Builds are cached in $HOST_CUDA_CACHE, by default ~/.cache/gpugraph-host-cuda, which processes may share.
"""

from .ledger import Counts, HostCudaError
from .nvrtc import compile_with_nvrtc
from .simulator import Simulator, install, installed

__all__ = ["Counts", "HostCudaError", "Simulator", "compile_with_nvrtc", "install", "installed"]
