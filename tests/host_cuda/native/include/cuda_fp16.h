// Half precision. The toolkit's own header needs parts of nvcc that the wheels do not carry.
#pragma once

struct __half_raw {
  unsigned short x;
};

struct __half {
  _Float16 value;

  __half() = default;
  __half(__half_raw raw) : value(__builtin_bit_cast(_Float16, raw.x)) {}
  template <class T>
    requires(!__is_class(T))
  __half(T number) : value(number) {}

  operator float() const { return value; }
  operator __half_raw() const { return {__builtin_bit_cast(unsigned short, value)}; }
  __half& operator+=(__half other) { return *this = float(*this) + float(other); }
  __half& operator-=(__half other) { return *this = float(*this) - float(other); }
  __half& operator*=(__half other) { return *this = float(*this) * float(other); }
  __half& operator/=(__half other) { return *this = float(*this) / float(other); }
};
typedef __half half;

inline __half operator+(__half a, __half b) { return a += b; }
inline __half operator-(__half a, __half b) { return a -= b; }
inline __half operator*(__half a, __half b) { return a *= b; }
inline __half operator/(__half a, __half b) { return a /= b; }

inline float __half2float(__half x) { return x; }
inline __half __float2half(float x) { return x; }
inline __half __float2half_rn(float x) { return x; }
inline __half __double2half(double x) { return x; }
inline unsigned short __half_as_ushort(__half x) { return __half_raw(x).x; }
inline __half __ushort_as_half(unsigned short bits) { return __half_raw{bits}; }
inline bool __hisnan(__half x) { return isnan(float(x)); }
HOST_CUDA_ATOMIC(atomicAdd, __half, old + value)
