/* What generated loops call. float32 exp, log and tanh have no branches or tables, so that loops over them vectorise.
 * Each is within 3 units in the last place, and treats NaN, infinities and overflow as libm does.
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
#else
#define MUL_ADD(a, b, c) ((a) * (b) + (c))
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

/* A multiplication by 1 flushes a denormal, if the compiler cannot see the 1 and drop it. Each loop defines `one`. */
INLINE float opaque_one(void) { volatile float one = 1; return one; }
#define FLUSHED(x) ((x) * one)

/* libm tells a denormal by its bits, so these would not take it for zero. */
#define log(x) log(FLUSHED(x))
#define sinf(x) sinf(FLUSHED(x))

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
