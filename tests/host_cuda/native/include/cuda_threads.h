// Barriers, warp functions and atomics. Threads only switch at barriers, so an atomic is a plain update.
#pragma once

inline void __syncthreads() { host_cuda::meet_block(false); }
inline int __syncthreads_count(int vote) { return host_cuda::meet_block(vote); }
inline int __syncthreads_or(int vote) { return host_cuda::meet_block(vote) != 0; }
inline int __syncthreads_and(int vote) { return host_cuda::meet_block(!vote) == 0; }
inline void __syncwarp(unsigned mask = ~0u) { host_cuda::meet_warp(mask, 0); }
inline void __threadfence() {}
inline void __threadfence_block() {}

template <class T>
T __ldg(const T* address) {
  return *address;
}

inline unsigned __ballot_sync(unsigned mask, int vote) {
  const host_cuda::WarpMeeting& meeting = host_cuda::meet_warp(mask, vote != 0);
  unsigned ballot = 0;
  for (int lane = 0; lane < 32; lane++) ballot |= unsigned(meeting.values[lane] & 1) << lane;
  return ballot & mask & meeting.present;
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

namespace host_cuda {

// `source` counts from the start of the caller's group of `width` lanes; outside the group a lane keeps its value.
template <class T>
T shuffle(unsigned mask, T value, int source, int width) {
  static_assert(sizeof value <= 8, "a shuffle moves at most 8 bytes");
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  const WarpMeeting& meeting = meet_warp(mask, bits);
  source += lane & -width;
  if (source < 0 || source >= int(lane & -width) + width) return value;
  bits = (meeting.present & mask) >> source & 1 ? meeting.values[source] : ~0ull;  // an absent lane gives garbage
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

}  // namespace host_cuda

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int width = 32) {
  return host_cuda::shuffle(mask, value, source & (width - 1), width);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {
  int source = int(host_cuda::lane % width) - int(delta);
  return host_cuda::shuffle(mask, value, source < 0 ? source + delta : source, width);
}
template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32) {
  return host_cuda::shuffle(mask, value, host_cuda::lane % width + delta, width);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flip, int width = 32) {
  return host_cuda::shuffle(mask, value, (host_cuda::lane ^ flip) - (host_cuda::lane & -width), width);
}

// Only the types that CUDA has, since CuPy defines the others in terms of these.
#define HOST_CUDA_ATOMIC(name, T, update) \
  inline T name(T* address, T value) {    \
    T old = *address;                     \
    *address = update;                    \
    return old;                           \
  }
#define HOST_CUDA_COMPARE_AND_SWAP(T)                   \
  inline T atomicCAS(T* address, T expected, T value) { \
    T old = *address;                                   \
    if (old == expected) *address = value;              \
    return old;                                         \
  }
#define HOST_CUDA_ORDER_AND_BIT_ATOMICS(T)        \
  HOST_CUDA_ATOMIC(atomicMin, T, min(old, value)) \
  HOST_CUDA_ATOMIC(atomicMax, T, max(old, value)) \
  HOST_CUDA_ATOMIC(atomicAnd, T, old & value)     \
  HOST_CUDA_ATOMIC(atomicOr, T, old | value)      \
  HOST_CUDA_ATOMIC(atomicXor, T, old ^ value)
#define HOST_CUDA_INTEGER_ATOMICS(T)          \
  HOST_CUDA_ATOMIC(atomicAdd, T, old + value) \
  HOST_CUDA_ATOMIC(atomicExch, T, value)      \
  HOST_CUDA_ORDER_AND_BIT_ATOMICS(T)          \
  HOST_CUDA_COMPARE_AND_SWAP(T)

HOST_CUDA_INTEGER_ATOMICS(int)
HOST_CUDA_INTEGER_ATOMICS(unsigned)
HOST_CUDA_INTEGER_ATOMICS(unsigned long long)
HOST_CUDA_ORDER_AND_BIT_ATOMICS(long long)
HOST_CUDA_COMPARE_AND_SWAP(unsigned short)
HOST_CUDA_ATOMIC(atomicAdd, float, old + value)
HOST_CUDA_ATOMIC(atomicAdd, double, old + value)
HOST_CUDA_ATOMIC(atomicExch, float, value)
HOST_CUDA_ATOMIC(atomicSub, int, old - value)
HOST_CUDA_ATOMIC(atomicSub, unsigned, old - value)
HOST_CUDA_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
HOST_CUDA_ATOMIC(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)
