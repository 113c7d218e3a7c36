/* What generated loops call. The functions defined here have no branches or tables, so that loops over them vectorise.
 * Each is within 3 units in the last place (erf within 5), and treats NaN, infinities and overflow as libm does.
 * No system header is included: parsing math.h would take longer than compiling most loops. */
typedef long long i64;
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define INLINE static inline __attribute__((always_inline))

#define UNARY(name) __attribute__((const)) double name(double); __attribute__((const)) float name##f(float);
#define BINARY(name) __attribute__((const)) double name(double, double); __attribute__((const)) float name##f(float, float);
UNARY(exp) UNARY(expm1) UNARY(log) UNARY(log1p) UNARY(log2) UNARY(erf) UNARY(sqrt) UNARY(fabs)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(sinh) UNARY(cosh) UNARY(tanh)
UNARY(asin) UNARY(acos) UNARY(atan) UNARY(asinh) UNARY(acosh) UNARY(atanh)
UNARY(floor) UNARY(ceil) UNARY(rint) UNARY(trunc)
BINARY(pow) BINARY(atan2) BINARY(fmod) BINARY(copysign)

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define MUL_ADD __builtin_fmaf
#define WIDE_MUL_ADD __builtin_fma
#else
#define MUL_ADD(a, b, c) ((a) * (b) + (c))
#define WIDE_MUL_ADD MUL_ADD
#endif

INLINE float from_bits(int bits) { union { int i; float f; } u = {.i = bits}; return u.f; }
INLINE int to_bits(float x) { union { float f; int i; } u = {.f = x}; return u.i; }

/* 16-bit floats, as their bits. Narrowing rounds to even. */
INLINE float float16_to_float32(unsigned short half) {
  const int size = half & 0x7fff, bias = size >= 0x7c00 ? 224 : 112;
  return from_bits((half & 0x8000u) << 16 | (size < 0x400 ? to_bits(size * 0x1p-24f) : (size << 13) + (bias << 23)));
}

INLINE unsigned short float32_to_float16(float x) {
  const int size = to_bits(x) & 0x7fffffff;
  const int normal = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  const int denormal = to_bits(from_bits(size) + 0.5f) - to_bits(0.5f); /* the sum's last place is 2^-24 */
  const int half = size > 0x7f800000 ? 0x7e00 : size >= 143 << 23 ? 0x7c00 : size >= 113 << 23 ? normal : denormal;
  return (to_bits(x) >> 16 & 0x8000) | half;
}

INLINE float bfloat16_to_float32(unsigned short half) { return from_bits((unsigned)half << 16); }

INLINE unsigned short float32_to_bfloat16(float x) {
  const unsigned bits = to_bits(x);
  return (x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

#define LN2_HIGH 0x1.62e4p-1f /* short, so that its product with an exponent is exact */
#define LN2_LOW 0x1.7f7d1cp-20f
#define ROUNDER 0x1.8p23f /* adding it leaves the nearest integer in the low bits */

/* Splits x into n ln 2 + r, and returns exp(r) - 1 by its Taylor series. */
INLINE float reduced_expm1(float x, int *n) {
  const float rounded = MUL_ADD(x, 0x1.715476p0f, ROUNDER), whole = rounded - ROUNDER;
  const float r = MUL_ADD(whole, -LN2_LOW, MUL_ADD(whole, -LN2_HIGH, x));
  float series = MUL_ADD(r, 1.f / 5040, 1.f / 720);
  series = MUL_ADD(r, series, 1.f / 120);
  series = MUL_ADD(r, series, 1.f / 24);
  series = MUL_ADD(r, series, 1.f / 6);
  series = MUL_ADD(r, series, 1.f / 2);
  *n = to_bits(rounded) - to_bits(ROUNDER);
  return MUL_ADD(r * r, series, r);
}

INLINE float power_of_two(int n) { return from_bits((n + 127) << 23); }

INLINE float vector_exp(float x) {
  int n;
  x = x > 89 ? 89 : x; /* both comparisons let NaN through */
  x = x < -104 ? -104 : x;
  const float fraction = reduced_expm1(x, &n) + 1;
  return fraction * power_of_two(n >> 1) * power_of_two(n - (n >> 1)); /* in two steps, to reach both ends of the range */
}

/* tanh x = m / (m + 2) with m = exp(2x) - 1, which keeps its digits near 0. */
INLINE float vector_tanh(float x) {
  int n;
  const float size = fabsf(x), fraction = reduced_expm1(2 * (size > 10 ? 10 : size), &n);
  const float scale = power_of_two(n), m = MUL_ADD(fraction, scale, scale - 1);
  return copysignf(m / (m + 2), x);
}

/* With x = 2^n (1 + f) and s = f / (2 + f), log(1 + f) = 2 atanh s = f - s (f - 2s^2/3 - 2s^4/5 ...). */
INLINE float vector_log(float x) {
  const int n = (to_bits(x) - to_bits(0x1.6a09e6p-1f)) >> 23;
  const float f = from_bits(to_bits(x) - n * (1 << 23)) - 1, s = f / (2 + f), z = s * s;
  const float series = z * MUL_ADD(z, MUL_ADD(z, MUL_ADD(z, 2.f / 9, 2.f / 7), 2.f / 5), 2.f / 3);
  const float result = MUL_ADD(n, LN2_HIGH, MUL_ADD(n, LN2_LOW, MUL_ADD(s, series - f, f)));
  const float special = x == 0 ? -INFINITY : x < 0 ? NAN : x;
  return (x > 0) & (x < INFINITY) ? result : special;
}

/* 1 + x rounds, and the quotient makes up for that. */
INLINE float vector_log1p(float x) {
  const float sum = 1 + x, corrected = vector_log(sum) * (x / (sum - 1));
  return (sum == 1) | (x == INFINITY) ? x : corrected;
}

INLINE float vector_expm1(float x) {
  int n;
  x = x > 89 ? 89 : x;
  x = x < -20 ? -20 : x;
  const float fraction = reduced_expm1(x, &n), half = power_of_two(n - 1);
  return n ? 2 * MUL_ADD(fraction, half, half - 0.5f) : copysignf(fraction, x);
}

/* The polynomial is a minimax fit to atanh(erf x) / x, as in kernels/host/arrays.py. From 4 on, the result rounds to 1. */
INLINE float vector_erf(float x) {
  x = x > 5 ? 5 : x;
  x = x < -5 ? -5 : x;
  const float z = x * x;
  float slope = MUL_ADD(z, 1.41999346e-7f, -5.67045256e-6f);
  slope = MUL_ADD(z, slope, 8.76464537e-5f);
  slope = MUL_ADD(z, slope, -6.19802256e-4f);
  slope = MUL_ADD(z, slope, -1.91817109e-4f);
  slope = MUL_ADD(z, slope, 0.102769052f);
  return vector_tanh(x * MUL_ADD(z, slope, 1.12837927f));
}

INLINE double fraction_of(double x) { return x - rint(x); }

/* |x| / 2 pi, less the nearest whole number, for any float (Payne and Hanek's reduction). The first four parts of 1 / 2 pi
 * have 29 bits each, so that their products with x are exact. */
INLINE double turns_of(float x) {
  const double size = fabsf(x);
  double turns = fraction_of(size * 0x1.45f306dp-3) + fraction_of(size * 0x1.9391054p-32);
  turns += fraction_of(size * 0x1.4fe13abp-61);
  turns += fraction_of(size * 0x1.d1f534dp-90);
  return fraction_of(WIDE_MUL_ADD(size, 0x1.b81b6c52b3279p-119, turns));
}

/* The sine of at most a quarter of a turn, by its Taylor series. */
INLINE double reduced_sin(double turns) {
  const double r = turns * 0x1.921fb54442d18p2, z = r * r;
  double series = WIDE_MUL_ADD(z, 1. / 6227020800, -1. / 39916800);
  series = WIDE_MUL_ADD(z, series, 1. / 362880);
  series = WIDE_MUL_ADD(z, series, -1. / 5040);
  series = WIDE_MUL_ADD(z, series, 1. / 120);
  series = WIDE_MUL_ADD(z, series, -1. / 6);
  return WIDE_MUL_ADD(r * z, series, r);
}

INLINE double sin_of_turns(double turns) {
  const double size = fabs(turns), rest = 0.5 - size;
  return reduced_sin(copysign(rest < size ? rest : size, turns));
}

INLINE double cos_of_turns(double turns) { return reduced_sin(0.25 - fabs(turns)); }

INLINE float vector_sin(float x) { return (float)sin_of_turns(turns_of(x)) * copysignf(1, x); }
INLINE float vector_cos(float x) { return cos_of_turns(turns_of(x)); }

INLINE float vector_tan(float x) {
  const double turns = turns_of(x);
  const float ratio = sin_of_turns(turns) / cos_of_turns(turns);
  return fabsf(x) < 0x1p-12f ? x : ratio * copysignf(1, x); /* a denormal stays, as in TensorFlow */
}

/* float64 exp and log, by the methods of the float32 ones. Exponents stay doubles: AVX2 cannot convert 64-bit integers. */
typedef unsigned long long u64;
INLINE double from_wide_bits(u64 bits) { union { u64 i; double f; } u = {.i = bits}; return u.f; }
INLINE u64 to_wide_bits(double x) { union { double f; u64 i; } u = {.f = x}; return u.i; }

#define WIDE_LN2_HIGH 0x1.62e42feep-1
#define WIDE_LN2_LOW 0x1.a39ef35793c76p-33
#define WIDE_ROUNDER 0x1.8p52

INLINE double wide_power_of_two(double n) { return from_wide_bits(to_wide_bits(n + (WIDE_ROUNDER + 1023)) << 52); }

INLINE double vector_wide_exp(double x) {
  x = x > 710 ? 710 : x;
  x = x < -746 ? -746 : x;
  const double n = WIDE_MUL_ADD(x, 0x1.71547652b82fep0, WIDE_ROUNDER) - WIDE_ROUNDER, half = n / 2 + WIDE_ROUNDER - WIDE_ROUNDER;
  const double r = WIDE_MUL_ADD(n, -WIDE_LN2_LOW, WIDE_MUL_ADD(n, -WIDE_LN2_HIGH, x));
  double factorial = 6227020800, series = 1 / factorial;
  _Pragma("GCC unroll 13") for (int power = 13; power > 0; power--) series = WIDE_MUL_ADD(r, series, 1 / (factorial /= power));
  return series * wide_power_of_two(half) * wide_power_of_two(n - half);
}

INLINE double vector_wide_log(double x) {
  const u64 biased = (to_wide_bits(x) + to_wide_bits(1) - to_wide_bits(0x1.6a09e667f3bcdp-1)) >> 52;
  const double n = from_wide_bits(to_wide_bits(WIDE_ROUNDER) + biased) - (WIDE_ROUNDER + 1023);
  const double f = from_wide_bits(to_wide_bits(x) - ((biased - 1023) << 52)) - 1, s = f / (2 + f), z = s * s;
  double series = 2. / 21;
  _Pragma("GCC unroll 9") for (int power = 19; power > 1; power -= 2) series = WIDE_MUL_ADD(z, series, 2. / power);
  const double result = WIDE_MUL_ADD(n, WIDE_LN2_HIGH, WIDE_MUL_ADD(n, WIDE_LN2_LOW, WIDE_MUL_ADD(s, z * series - f, f)));
  const double special = x == 0 ? -INFINITY : x < 0 ? NAN : x;
  return (x > 0) & (x < INFINITY) ? result : special;
}

/* In float64, the square cannot overflow and the sum keeps the digits of a small x. */
INLINE float vector_asinh(float x) {
  const double size = fabsf(x);
  const float result = vector_wide_log(size + sqrt(WIDE_MUL_ADD(size, size, 1)));
  return size < 0x1p-12 ? x : copysignf(result, x);
}

/* A multiplication by 1 flushes a denormal, if the compiler cannot see the 1 and drop it. Each loop defines `one`. */
INLINE float opaque_one(void) { volatile float one = 1; return one; }
#define FLUSHED(x) ((x) * one)

#define exp vector_wide_exp
#define log vector_wide_log
#define sinf vector_sin
#define cosf vector_cos
#define tanf vector_tan
#define asinhf vector_asinh
#define erff vector_erf
#define expf vector_exp
#define expm1f vector_expm1
#define logf vector_log
#define log1pf vector_log1p
#define tanhf vector_tanh

/* Defines name(terms, count), which reduces a block of a row; see totals.py. The order depends on the count alone, and not
 * on the compiler or the width of its vectors: sixteen lanes, then eight, then four, then one. */
#define EACH_LANE(lanes) _Pragma("omp simd") for (int lane = 0; lane < lanes; lane++)
#define TAKE_TERMS(name, width) { EACH_LANE(width) lanes[lane] = name##_step(lanes[lane], terms[at + lane]); at += width; }
#define HALVE_LANES(name, width) EACH_LANE(width) lanes[lane] = name##_step(lanes[lane], lanes[width + lane])
#define FOLD(name, Term, Total, identity, keeps_nan, ...) \
  INLINE Total name##_step(Total a, Total b) { \
    const Total joined = __VA_ARGS__; \
    return keeps_nan && b != b ? b : joined; /* the instructions for a maximum would drop it */ \
  } \
  INLINE Total name##_inline(const Term *terms, i64 count) { \
    Total lanes[16]; \
    EACH_LANE(16) lanes[lane] = identity; \
    i64 at = 0; \
    while (at + 16 <= count) TAKE_TERMS(name, 16) \
    HALVE_LANES(name, 8); \
    if (count & 8) TAKE_TERMS(name, 8) \
    HALVE_LANES(name, 4); \
    if (count & 4) TAKE_TERMS(name, 4) \
    Total total = name##_step(name##_step(lanes[0], lanes[2]), name##_step(lanes[1], lanes[3])); \
    for (; at < count; at++) total = name##_step(total, terms[at]); \
    return total; \
  } \
  static __attribute__((noinline, unused)) Total name(const Term *terms, i64 count) { return name##_inline(terms, count); }
