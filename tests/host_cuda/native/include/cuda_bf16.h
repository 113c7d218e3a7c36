// bfloat16: the upper half of a float, rounded to even.
#pragma once

struct __nv_bfloat16 {
  unsigned short bits;

  __nv_bfloat16() = default;
  __nv_bfloat16(float number) {
    const unsigned word = __builtin_bit_cast(unsigned, number);
    bits = number != number ? 0x7fff : (word + 0x7fff + (word >> 16 & 1)) >> 16;
  }

  operator float() const { return __builtin_bit_cast(float, unsigned(bits) << 16); }
};

inline unsigned short __bfloat16_as_ushort(__nv_bfloat16 x) { return x.bits; }
inline __nv_bfloat16 __ushort_as_bfloat16(unsigned short bits) { return __builtin_bit_cast(__nv_bfloat16, bits); }
inline bool __hisnan(__nv_bfloat16 x) { return isnan(float(x)); }
inline bool __hisinf(__nv_bfloat16 x) { return isinf(float(x)); }
