// The casts of 16-bit floats, which generated kernels hold as their bits. Narrowing rounds to even.

#include <cuda_fp16.h>

__device__ __forceinline__ float float16_to_float32(unsigned short bits) { return __half2float(__ushort_as_half(bits)); }
__device__ __forceinline__ unsigned short float32_to_float16(float x) { return __half_as_ushort(__float2half_rn(x)); }

__device__ __forceinline__ float bfloat16_to_float32(unsigned short bits) { return __uint_as_float((unsigned)bits << 16); }
__device__ __forceinline__ unsigned short float32_to_bfloat16(float x) {
  const unsigned bits = __float_as_uint(x);
  return (x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
