/* Twins of kernels/random/rejection.py. `origin` is a stream's key, and the high and low halves of its first counter. */
#include "philox.h"
#include "twins.h"

typedef unsigned long long u64;
double exp(double), log(double), lgamma_r(double, int *);

INLINE double uniform(unsigned high, unsigned low) {
  const union { u64 bits; double value; } from_one = {1023ULL << 52 | (u64)(high & 0xFFFFF) << 32 | low};
  return from_one.value - 1;
}

void uniform_pairs(double *pairs, const u64 *origin, const u64 *offsets, i64 count) {
  enum { CHUNK = 256 };
  const u64 key = origin[0], stream = origin[1], start = origin[2];
  for (i64 done = 0; done < count; done += CHUNK) {
    unsigned words[4 * CHUNK];
    const i64 size = MIN(count - done, CHUNK);
    SIMD for (i64 i = 0; i < size; i++) philox_block(words + 4 * i, start + offsets[done + i], key, stream);
    SIMD for (i64 i = 0; i < 2 * size; i++) pairs[2 * done + i] = uniform(words[2 * i], words[2 * i + 1]);
  }
}

/* NumPy's exp and log may differ from the C library's in the last bits. A draw only compares them, so it is the same
 * if the two sides are this far apart, relative to the terms in them. Otherwise it is left to NumPy. */
#define IS_DECIDED(a, b, scale) (__builtin_fabs((a) - (b)) > 1e-13 * (scale))
#define UNDECIDED (-1)

static void next_pair(const u64 *origin, u64 *offset, double *first, double *second) {
  unsigned words[4];
  philox_block(words, origin[2] + (*offset)++, origin[0], origin[1]);
  *first = uniform(words[2], words[3]), *second = uniform(words[0], words[1]);
}

static double few_events(const u64 *origin, u64 offset, double rate) {
  if (rate < 0) return 0;
  const double limit = exp(-rate);
  double product = 1, factors[2];
  for (int events = 0;; events++) {
    if (events % 2 == 0) next_pair(origin, &offset, factors, factors + 1);
    product *= factors[events % 2];
    if (!IS_DECIDED(product, limit, limit)) return UNDECIDED;
    if (product < limit) return events;
  }
}

static double many_events(const u64 *origin, u64 offset, double mean) {
  const double b = 0.931 + 2.53 * __builtin_sqrt(mean), a = -0.059 + 0.02483 * b;
  for (;;) {
    double u, v;
    next_pair(origin, &offset, &u, &v);
    u -= 0.5;
    const double margin = 0.5 - __builtin_fabs(u), k = __builtin_floor((2 * a / margin + b) * u + mean + 0.43);
    if (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return k;
    if (k < 0 || (margin < 0.013 && v > margin)) continue;
    int sign;
    const double height = log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b));
    const double power = k * log(mean), log_factorial = lgamma_r(k + 1, &sign), log_chance = power - mean - log_factorial;
    if (!IS_DECIDED(height, log_chance, power + mean + log_factorial + 100)) return UNDECIDED;
    if (height < log_chance) return k;
  }
}

/* Gives 0 if a draw is undecided. Rates are finite. */
i64 poisson_values(double *values, const u64 *origin, const double *rates, const u64 *offsets, i64 count) {
  for (i64 i = 0; i < count; i++) {
    values[i] = (rates[i] < 10 ? few_events : many_events)(origin, offsets[i], rates[i]);
    if (values[i] == UNDECIDED) return 0;
  }
  return 1;
}
