/* Twins that factor matrices and solve with them. Arrays are dense. */
#include "twins.h"

#define DEFINE_FOR(dtype, Real) \
  INLINE void subtract_multiple_##dtype(Real *row, Real factor, const Real *other, i64 width) { \
    SIMD for (i64 i = 0; i < width; i++) row[i] -= factor * other[i]; \
  } \
  \
  /* In place, on `count` right-hand sides of `order` by `width`. */ \
  void substitute_##dtype(Real *x, const Real *a, i64 count, i64 order, i64 width, i64 lower, i64 has_unit_diagonal) { \
    for (; count--; x += order * width, a += order * order) \
      for (i64 step = 0; step < order; step++) { \
        const i64 k = lower ? step : order - 1 - step; \
        const Real scale = has_unit_diagonal ? 1 : 1 / a[k * order + k]; \
        for (i64 i = 0; i < width && !has_unit_diagonal; i++) x[k * width + i] *= scale; \
        for (i64 row = lower ? k + 1 : 0; row < (lower ? order : k); row++) \
          if (width == 1) x[row] -= a[row * order + k] * x[k]; \
          else subtract_multiple_##dtype(x + row * width, a[row * order + k], x + k * width, width); \
      } \
  } \
  \
  /* In place. Each matrix's `rows` start as 0, 1, 2 ..., and its sign as 1. */ \
  void factor_##dtype(Real *a, i64 *rows, Real *signs, i64 count, i64 order) { \
    for (; count--; a += order * order, rows += order, signs++) \
      for (i64 k = 0; k < order; k++) { \
        i64 best = k; \
        for (i64 row = k + 1; row < order; row++) \
          if (__builtin_fabs(a[row * order + k]) > __builtin_fabs(a[best * order + k])) best = row; \
        if (best != k) { \
          for (i64 i = 0; i < order; i++) SWAP(a[k * order + i], a[best * order + i]) \
          SWAP(rows[k], rows[best]) \
          *signs = -*signs; \
        } \
        const Real *const pivot = a + k * order + k, divisor = *pivot == 0 ? 1 : *pivot; \
        for (i64 row = k + 1; row < order; row++) { \
          Real *const rest = a + row * order + k; \
          subtract_multiple_##dtype(rest + 1, *rest /= divisor, pivot + 1, order - k - 1); \
        } \
      } \
  }

DEFINE_FOR(float32, float)
DEFINE_FOR(float64, double)
