import math

import numpy as np
import pytest

from . import compile_with_nvrtc

pytestmark = pytest.mark.host_cuda

MODULE = r"""
struct Scale { float* data; int size; float factor; };

extern "C" __global__ void scale(Scale s) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < s.size) s.data[i] *= s.factor;
}

extern "C" __global__ void total(const float* x, float* out) {
  __shared__ float warps[4];
  float sum = x[blockIdx.x * blockDim.x + threadIdx.x];
  for (int offset = 16; offset; offset /= 2) sum += __shfl_down_sync(~0u, sum, offset);
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x < 4) atomicAdd(out, warps[threadIdx.x]);
}

extern "C" __global__ void lanes(unsigned* out) {
  unsigned lane = threadIdx.x;
  out[lane] = __shfl_sync(~0u, lane, 3, 8);
  out[32 + lane] = __shfl_up_sync(~0u, lane, 2, 16);
  out[64 + lane] = __shfl_xor_sync(~0u, lane, 5);
  out[96 + lane] = lane < 8 ? __ballot_sync(0xff, lane % 2) : __ballot_sync(~0xffu, lane == 9);
  out[128 + lane] = __syncthreads_count(lane < 5);
  out[160 + lane] = __umulhi(0xD2511F53u, lane << 27);
}

template <class T> __global__ void transpose(T* x) {
  extern __shared__ __align__(8) char bytes[];
  T* tile = reinterpret_cast<T*>(bytes);
  tile[threadIdx.x * SIDE + threadIdx.y] = x[threadIdx.y * SIDE + threadIdx.x];
  __syncthreads();
  x[threadIdx.y * SIDE + threadIdx.x] = tile[threadIdx.y * SIDE + threadIdx.x];
}
"""
MATH = {
    "rsqrt(x)": 0.3**-0.5,
    "sinpi(x)": math.sin(0.3 * math.pi),
    "cospi(x + 1)": -math.cos(0.3 * math.pi),
    "erf(erfinv(-3 * x))": -0.9,
    "erfc(erfcinv(x * 1e-20))": 0.3e-20,
    "normcdf(normcdfinv(x))": 0.3,
    "cyl_bessel_i0(-x)": np.i0(0.3),
    "__double2int_rd(-x)": -1,
    "__float2uint_rn(x * 1e20)": 2**32 - 1,
    "erfcx(x)": math.exp(0.09) * math.erfc(0.3),
    'max(x, nan(""))': 0.3,
    "sizeof(exp(float(x)))": 4,
    "__half2float(__float2half(x))": float(np.float16(0.3)),
}


@pytest.fixture
def module(cp):
    return cp.RawModule(code=MODULE, options=("-DSIDE=6",), name_expressions=["transpose<double>"])


def run(cp, body, *arguments, threads=1):
    source = f'#include <cuda_fp16.h>\nextern "C" __global__ void kernel(double* out) {{ {body}; }}'
    cp.RawKernel(source, "kernel")((1,), (threads,), arguments)


def test_struct_by_value(cp, module):
    x = cp.asarray(np.arange(5, dtype=np.float32))
    argument = np.array((x.data.ptr, 4, 2.0), dtype="u8, i4, f4")
    module.get_function("scale")((2,), (3,), (argument,))
    argument["f2"] = 100  # the launch has its own copy
    assert x.tolist() == [0, 2, 4, 6, 4]


def test_shared_memory_shuffles_and_atomics(cp, module):
    out = cp.zeros((), np.float32)
    module.get_function("total")((3,), (128,), (cp.asarray(np.arange(384, dtype=np.float32)), out))
    assert out.item() == sum(range(384))


def test_warp_functions(cp, module):
    out = cp.empty((6, 32), np.uint32)
    module.get_function("lanes")((1,), (32,), (out,))
    assert out.get().T.tolist() == [
        [i // 8 * 8 + 3, i if i % 16 < 2 else i - 2, i ^ 5, 0xAA if i < 8 else 1 << 9, 5, 0xD2511F53 * i >> 5]
        for i in range(32)
    ]


def test_template_with_dynamic_shared_memory(cp, module):
    x = np.arange(36.0).reshape(6, 6)
    on_device = cp.asarray(x)
    module.get_function("transpose<double>")((1,), (6, 6), (on_device,), shared_mem=x.nbytes)
    np.testing.assert_array_equal(on_device.get(), x.T)


def test_math_functions(cp):
    out = cp.empty(len(MATH))
    run(cp, "double x = 0.3;" + ";".join(f"out[{i}] = {text}" for i, text in enumerate(MATH)), out)
    np.testing.assert_allclose(out.get(), list(MATH.values()), rtol=1e-12)


@pytest.mark.parametrize(
    ("body", "failure"),
    [
        ("out[1ll << 33] = 1", "illegal memory access"),
        ("*(double2*)(out + 1) = make_double2(1, 2)", "misaligned"),
        ("__shared__ int few[4]; few[threadIdx.x] = 1; *out = few[0]", "outside a fixed-size array"),
        ("*out = int(blockDim.x) / int(blockIdx.x)", "division by zero"),
        ("if (threadIdx.x) __syncthreads(); else __syncwarp()", "deadlock"),
        ("__syncthreads(); assert(threadIdx.x < 7)", "threadIdx.x < 7"),
    ],
)
def test_a_fault_is_reported_and_later_kernels_run(cp, simulator, body, failure):
    out = cp.zeros(4)
    with simulator.expect_failure(f"kernel kernel: .*{failure}"):
        run(cp, body, out, threads=8)
    assert cp.ones(600).sum() == 600


def test_bad_launches(cp, simulator):
    with simulator.expect_failure("too large"):
        run(cp, "", cp.zeros(1), threads=1025)
    with simulator.expect_failure("not device memory"):
        run(cp, "", np.uintp(np.zeros(1).ctypes.data))


@pytest.mark.parametrize(
    ("source", "failure"),
    [
        ("__global__ void kernel() {}", "linkage"),
        ('__device__ int calls;\nextern "C" __global__ void kernel() { calls++; }', "__device__ variables"),
        ('extern "C" __global__ void kernel(long long* out) { *out = clock64(); }', "clock64"),
    ],
)
def test_what_cannot_be_built_fails(cp, simulator, source, failure):
    with simulator.expect_failure(failure):
        cp.RawKernel(source, "kernel").compile()


def test_nvrtc_checks_raw_kernels_unless_switched_off(cp, simulator):
    only_for_gcc = "*out = __builtin_parity(7)"
    out = cp.zeros(1)
    with simulator.expect_failure("NVRTC rejects"):
        run(cp, only_for_gcc, out)
    simulator.check_with_nvrtc = False
    run(cp, only_for_gcc, out)
    assert out.item() == 1


@pytest.mark.parametrize("architecture", [800, 900])
def test_nvrtc_compiles_for_both_architectures(cp, architecture):
    with pytest.raises(cp.cuda.compiler.CompileException, match="wrong card"):
        compile_with_nvrtc(f'static_assert(__CUDA_ARCH__ != {architecture}, "wrong card");')
