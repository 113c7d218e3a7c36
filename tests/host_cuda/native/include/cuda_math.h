// CUDA's math functions and intrinsics, on the C library.
#pragma once

// An overload that is a template costs nothing until it is used, and gives way to one that a kernel or header declares.
#define HOST_CUDA_OVERLOAD template <class = void>

#define HOST_CUDA_LIBM(name, Result, parameters, ...) \
  Result libm_##name parameters asm(#name);           \
  inline Result name parameters { return host_cuda::call_unflushed(libm_##name, __VA_ARGS__); }
#define HOST_CUDA_LIBM_1(name)                 \
  HOST_CUDA_LIBM(name, double, (double x), x)  \
  HOST_CUDA_LIBM(name##f, float, (float x), x) \
  HOST_CUDA_OVERLOAD float name(float x) { return name##f(x); }
#define HOST_CUDA_LIBM_2(name, Double, Float)              \
  HOST_CUDA_LIBM(name, double, (double x, Double y), x, y) \
  HOST_CUDA_LIBM(name##f, float, (float x, Float y), x, y) \
  HOST_CUDA_OVERLOAD float name(float x, Float y) { return name##f(x, y); }
#define HOST_CUDA_LIBM_TO_INTEGER(name, T) \
  extern "C" T name(double) noexcept;      \
  extern "C" T name##f(float) noexcept;

HOST_CUDA_LIBM_1(acos) HOST_CUDA_LIBM_1(acosh) HOST_CUDA_LIBM_1(asin) HOST_CUDA_LIBM_1(asinh)
HOST_CUDA_LIBM_1(atan) HOST_CUDA_LIBM_1(atanh) HOST_CUDA_LIBM_1(cbrt) HOST_CUDA_LIBM_1(ceil)
HOST_CUDA_LIBM_1(cos) HOST_CUDA_LIBM_1(cosh) HOST_CUDA_LIBM_1(erf) HOST_CUDA_LIBM_1(erfc)
HOST_CUDA_LIBM_1(exp) HOST_CUDA_LIBM_1(exp10) HOST_CUDA_LIBM_1(exp2) HOST_CUDA_LIBM_1(expm1)
HOST_CUDA_LIBM_1(fabs) HOST_CUDA_LIBM_1(floor) HOST_CUDA_LIBM_1(j0) HOST_CUDA_LIBM_1(j1)
HOST_CUDA_LIBM_1(lgamma) HOST_CUDA_LIBM_1(log) HOST_CUDA_LIBM_1(log10) HOST_CUDA_LIBM_1(log1p)
HOST_CUDA_LIBM_1(log2) HOST_CUDA_LIBM_1(logb) HOST_CUDA_LIBM_1(nearbyint) HOST_CUDA_LIBM_1(rint)
HOST_CUDA_LIBM_1(round) HOST_CUDA_LIBM_1(sin) HOST_CUDA_LIBM_1(sinh) HOST_CUDA_LIBM_1(sqrt)
HOST_CUDA_LIBM_1(tan) HOST_CUDA_LIBM_1(tanh) HOST_CUDA_LIBM_1(tgamma) HOST_CUDA_LIBM_1(trunc)
HOST_CUDA_LIBM_1(y0) HOST_CUDA_LIBM_1(y1)
HOST_CUDA_LIBM_2(atan2, double, float) HOST_CUDA_LIBM_2(copysign, double, float)
HOST_CUDA_LIBM_2(fdim, double, float) HOST_CUDA_LIBM_2(fmax, double, float)
HOST_CUDA_LIBM_2(fmin, double, float) HOST_CUDA_LIBM_2(fmod, double, float)
HOST_CUDA_LIBM_2(hypot, double, float) HOST_CUDA_LIBM_2(nextafter, double, float)
HOST_CUDA_LIBM_2(pow, double, float) HOST_CUDA_LIBM_2(remainder, double, float)
HOST_CUDA_LIBM_2(ldexp, int, int) HOST_CUDA_LIBM_2(scalbn, int, int)
HOST_CUDA_LIBM_2(frexp, int*, int*) HOST_CUDA_LIBM_2(modf, double*, float*)
HOST_CUDA_LIBM_TO_INTEGER(ilogb, int) HOST_CUDA_LIBM_TO_INTEGER(lrint, long) HOST_CUDA_LIBM_TO_INTEGER(lround, long)
HOST_CUDA_LIBM_TO_INTEGER(llrint, long long) HOST_CUDA_LIBM_TO_INTEGER(llround, long long)

HOST_CUDA_LIBM(fma, double, (double x, double y, double z), x, y, z)
HOST_CUDA_LIBM(fmaf, float, (float x, float y, float z), x, y, z)

extern "C" {
void sincos(double, double*, double*) noexcept;
void sincosf(float, float*, float*) noexcept;
double nan(const char*) noexcept;
float nanf(const char*) noexcept;
int abs(int) noexcept;
long labs(long) noexcept;
long long llabs(long long) noexcept;
}
HOST_CUDA_OVERLOAD float fma(float x, float y, float z) { return fmaf(x, y, z); }
HOST_CUDA_OVERLOAD void sincos(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }
HOST_CUDA_OVERLOAD float pow(float x, int n) { return powf(x, n); }
HOST_CUDA_OVERLOAD double pow(double x, int n) { return pow(x, double(n)); }
HOST_CUDA_OVERLOAD long abs(long x) { return labs(x); }
HOST_CUDA_OVERLOAD long long abs(long long x) { return llabs(x); }

#define HOST_CUDA_FLOAT_OVERLOADS(T)                                      \
  HOST_CUDA_OVERLOAD T abs(T x) { return fabs(x); }                       \
  HOST_CUDA_OVERLOAD bool isnan(T x) { return __builtin_isnan(x); }       \
  HOST_CUDA_OVERLOAD bool isinf(T x) { return __builtin_isinf(x); }       \
  HOST_CUDA_OVERLOAD bool isfinite(T x) { return __builtin_isfinite(x); } \
  HOST_CUDA_OVERLOAD bool signbit(T x) { return __builtin_signbit(x); }
HOST_CUDA_FLOAT_OVERLOADS(float)
HOST_CUDA_FLOAT_OVERLOADS(double)

#define HOST_CUDA_FLOAT_MIN_MAX(T, A, B)                          \
  HOST_CUDA_OVERLOAD T min(A a, B b) { return fmin(T(a), T(b)); } \
  HOST_CUDA_OVERLOAD T max(A a, B b) { return fmax(T(a), T(b)); }
#define HOST_CUDA_MIN_MAX(T, A, B)                                   \
  HOST_CUDA_OVERLOAD T min(A a, B b) { return (T)a < (T)b ? a : b; } \
  HOST_CUDA_OVERLOAD T max(A a, B b) { return (T)a > (T)b ? a : b; }
#define HOST_CUDA_INTEGER_MIN_MAX(T)                    \
  HOST_CUDA_MIN_MAX(T, T, T)                            \
  HOST_CUDA_MIN_MAX(unsigned T, unsigned T, unsigned T) \
  HOST_CUDA_MIN_MAX(unsigned T, T, unsigned T)          \
  HOST_CUDA_MIN_MAX(unsigned T, unsigned T, T)
HOST_CUDA_INTEGER_MIN_MAX(int)
HOST_CUDA_INTEGER_MIN_MAX(long)
HOST_CUDA_INTEGER_MIN_MAX(long long)
HOST_CUDA_FLOAT_MIN_MAX(float, float, float)
HOST_CUDA_FLOAT_MIN_MAX(double, double, double)
HOST_CUDA_FLOAT_MIN_MAX(double, float, double)
HOST_CUDA_FLOAT_MIN_MAX(double, double, float)

// Functions that the C library lacks, computed in double precision. The long ones are in special_functions.cpp.
namespace host_cuda {
double inverse_erf(double y);
double inverse_erfc(double y);
double scaled_erfc(double x);
double bessel_i(int order, double x);
double sin_pi(double x);
double cos_pi(double x);
}  // namespace host_cuda

#define HOST_CUDA_DERIVED(name, value)                               \
  HOST_CUDA_OVERLOAD double name(double x) { return value; }         \
  HOST_CUDA_OVERLOAD float name(float x) { return name(double(x)); } \
  HOST_CUDA_OVERLOAD float name##f(float x) { return name(double(x)); }
HOST_CUDA_DERIVED(rsqrt, 1 / sqrt(x))
HOST_CUDA_DERIVED(rcbrt, 1 / cbrt(x))
HOST_CUDA_DERIVED(sinpi, host_cuda::call_unflushed(host_cuda::sin_pi, x))
HOST_CUDA_DERIVED(cospi, host_cuda::cos_pi(x))
HOST_CUDA_DERIVED(erfinv, host_cuda::call_unflushed(host_cuda::inverse_erf, x))
HOST_CUDA_DERIVED(erfcinv, host_cuda::call_unflushed(host_cuda::inverse_erfc, x))
HOST_CUDA_DERIVED(erfcx, host_cuda::call_unflushed(host_cuda::scaled_erfc, x))
HOST_CUDA_DERIVED(cyl_bessel_i0, host_cuda::bessel_i(0, x))
HOST_CUDA_DERIVED(cyl_bessel_i1, host_cuda::call_unflushed(host_cuda::bessel_i, 1, x))
HOST_CUDA_DERIVED(normcdf, erfc(-x / sqrt(2.0)) / 2)
HOST_CUDA_DERIVED(normcdfinv, -sqrt(2.0) * erfcinv(2 * x))
inline void sincospi(double x, double* sine, double* cosine) { *sine = sinpi(x), *cosine = cospi(x); }
inline void sincospif(float x, float* sine, float* cosine) { *sine = sinpi(x), *cosine = cospi(x); }

// The fast intrinsics are as exact as the plain functions here. They are macros because glibc declares these names.
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __sincosf sincosf
inline float __fdividef(float x, float y) { return x / y; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline float __frsqrt_rn(float x) { return rsqrt(x); }
inline float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
inline double __fma_rn(double x, double y, double z) { return fma(x, y, z); }

#define HOST_CUDA_ROUNDED_ARITHMETIC(prefix, T)       \
  inline T prefix##add_rn(T x, T y) { return x + y; } \
  inline T prefix##sub_rn(T x, T y) { return x - y; } \
  inline T prefix##mul_rn(T x, T y) { return x * y; } \
  inline T prefix##div_rn(T x, T y) { return x / y; } \
  inline T prefix##rcp_rn(T x) { return 1 / x; }      \
  inline T prefix##sqrt_rn(T x) { return sqrt(x); }
HOST_CUDA_ROUNDED_ARITHMETIC(__f, float)
HOST_CUDA_ROUNDED_ARITHMETIC(__d, double)

// Conversions to integers saturate, and give 0 for a NaN.
#define HOST_CUDA_TO_INTEGER(name, From, To, round, low, high) \
  HOST_CUDA_OVERLOAD To name(From x) { return x != x ? 0 : x <= low ? low : x >= high ? high : To(round(x)); }
#define HOST_CUDA_CONVERSIONS(Real, name, Integer, low, high)                   \
  HOST_CUDA_OVERLOAD Real __##name##2##Real##_rn(Integer x) { return x; }       \
  HOST_CUDA_TO_INTEGER(__##Real##2##name##_rn, Real, Integer, rint, low, high)  \
  HOST_CUDA_TO_INTEGER(__##Real##2##name##_rz, Real, Integer, trunc, low, high) \
  HOST_CUDA_TO_INTEGER(__##Real##2##name##_rd, Real, Integer, floor, low, high) \
  HOST_CUDA_TO_INTEGER(__##Real##2##name##_ru, Real, Integer, ceil, low, high)
HOST_CUDA_CONVERSIONS(float, int, int, ~__INT_MAX__, __INT_MAX__)
HOST_CUDA_CONVERSIONS(double, int, int, ~__INT_MAX__, __INT_MAX__)
HOST_CUDA_CONVERSIONS(float, uint, unsigned, 0u, ~0u)
HOST_CUDA_CONVERSIONS(double, uint, unsigned, 0u, ~0u)
inline float __double2float_rn(double x) { return x; }

#define HOST_CUDA_REINTERPRET(name, To, From) \
  constexpr To name(From x) { return __builtin_bit_cast(To, x); }
HOST_CUDA_REINTERPRET(__int_as_float, float, int)
HOST_CUDA_REINTERPRET(__uint_as_float, float, unsigned)
HOST_CUDA_REINTERPRET(__float_as_int, int, float)
HOST_CUDA_REINTERPRET(__float_as_uint, unsigned, float)
HOST_CUDA_REINTERPRET(__longlong_as_double, double, long long)
HOST_CUDA_REINTERPRET(__double_as_longlong, long long, double)
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, int low) { return __longlong_as_double(high * (1ll << 32) | unsigned(low)); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __mulhi(int x, int y) { return static_cast<long long>(x) * y >> 32; }
inline unsigned __umulhi(unsigned x, unsigned y) { return static_cast<unsigned long long>(x) * y >> 32; }
inline long long __mul64hi(long long x, long long y) { return static_cast<__int128>(x) * y >> 64; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  return static_cast<unsigned __int128>(x) * y >> 64;
}
