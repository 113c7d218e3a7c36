// What NVRTC gives a kernel without any #include. No system header is used: NVRTC has none, and they are slow to load.
#pragma once

#include "denormals.h"
#include "launcher.h"

#define __CUDA_ARCH__ 900
#define __CUDACC_VER_MAJOR__ 13
#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __shared__ static  // blocks run one at a time
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define NULL __null
#define assert(condition) ((condition) ? void() : host_cuda::fault("assertion failed: " #condition))

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
constexpr int warpSize = 32;

extern "C" {
void* memcpy(void*, const void*, size_t) noexcept;
void* memset(void*, int, size_t) noexcept;
int printf(const char*, ...);
}

inline void __trap() { host_cuda::fault("__trap() was called"); }

#define HOST_CUDA_VECTORS(name, T)                                              \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                            \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                    \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
HOST_CUDA_VECTORS(char, signed char)
HOST_CUDA_VECTORS(uchar, unsigned char)
HOST_CUDA_VECTORS(short, short)
HOST_CUDA_VECTORS(ushort, unsigned short)
HOST_CUDA_VECTORS(int, int)
HOST_CUDA_VECTORS(uint, unsigned)
HOST_CUDA_VECTORS(longlong, long long)
HOST_CUDA_VECTORS(ulonglong, unsigned long long)
HOST_CUDA_VECTORS(float, float)
HOST_CUDA_VECTORS(double, double)

#include "cuda_math.h"
#include "cuda_threads.h"

namespace host_cuda {

template <class T>
constexpr Addresses addresses_in() {
  if (requires { T::c_contiguous; }) return first_word;  // CuPy's CArray
  if (requires { T::ndim; }) return none;                // CuPy's CIndexer, part of which is uninitialised
  if (requires(T value) { static_cast<const volatile void*>(value); }) return first_word;
  return __is_class(T) ? any_word : none;
}

template <size_t... I>
struct Indices {};

template <auto kernel, class Sequence, class... A>
struct Entry;

template <auto kernel, size_t... I, class... A>
struct Entry<kernel, Indices<I...>, A...> {
  static void run_thread(void** arguments) { kernel(*static_cast<A*>(arguments[I])...); }
};

template <auto kernel, class... A>
constexpr Kernel describe(void (*)(A...)) {
  using Sequence = Indices<__integer_pack(sizeof...(A))...>;
  return {Entry<kernel, Sequence, A...>::run_thread, sizeof...(A), {{sizeof(A), addresses_in<A>()}...}};
}

}  // namespace host_cuda

#define HOST_CUDA_EXPORT(symbol, ...)                                         \
  extern "C" [[gnu::externally_visible]] constexpr host_cuda::Kernel symbol = \
      host_cuda::describe<&__VA_ARGS__>(&__VA_ARGS__);
