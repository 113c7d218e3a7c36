/* Twins that factor matrices and solve with them. Arrays are dense, unless they come with steps. */
#include "twins.h"

#define PANEL 16 /* rows that are subtracted from another in one pass over it */
#define STRIP_BYTES 128 /* of a row, which stay in registers meanwhile */

#define DEFINE_FOR(dtype, Real) \
  INLINE void subtract_multiple_##dtype(Real *row, Real factor, const Real *other, i64 width) { \
    SIMD for (i64 i = 0; i < width; i++) row[i] -= factor * other[i]; \
  } \
  \
  /* Subtracts a multiple of each of `depth` other rows, in their order. */ \
  INLINE void subtract_multiples_##dtype(Real *row, i64 width, const Real *factors, i64 factor_step, \
                                         const Real *others, i64 other_step, i64 depth) { \
    enum { STRIP = STRIP_BYTES / sizeof(Real) }; \
    i64 done = 0; \
    for (; done + STRIP <= width; done += STRIP) { \
      Real strip[STRIP]; \
      SIMD for (int i = 0; i < STRIP; i++) strip[i] = row[done + i]; \
      for (i64 k = 0; k < depth; k++) \
        subtract_multiple_##dtype(strip, factors[k * factor_step], others + k * other_step + done, STRIP); \
      SIMD for (int i = 0; i < STRIP; i++) row[done + i] = strip[i]; \
    } \
    if (done + 1 == width) { \
      Real last = row[done]; \
      for (i64 k = 0; k < depth; k++) last -= factors[k * factor_step] * others[k * other_step + done]; \
      row[done] = last; \
    } else if (done < width) \
      for (i64 k = 0; k < depth; k++) \
        subtract_multiple_##dtype(row + done, factors[k * factor_step], others + k * other_step + done, width - done); \
  } \
  \
  /* In place, on `count` right-hand sides of `order` by `width`. The triangles are lower ones. */ \
  void substitute_##dtype(Real *xs, i64 x_step, const Real *triangles, i64 matrix_step, i64 row_step, i64 column_step, \
                          i64 count, i64 order, i64 width, i64 has_unit_diagonal) { \
    for (i64 matrix = 0; matrix < count; matrix++) \
      for (i64 first = 0; first < order; first += PANEL) \
        for (i64 row = first; row < order; row++) { \
          Real *const x = xs + matrix * order * width; \
          const Real *const factors = triangles + matrix * matrix_step + row * row_step + first * column_step; \
          const i64 depth = MIN(row - first, PANEL); \
          Real *const target = x + row * x_step; \
          subtract_multiples_##dtype(target, width, factors, column_step, x + first * x_step, x_step, depth); \
          if (depth == PANEL || has_unit_diagonal) continue; \
          const Real scale = 1 / factors[depth * column_step]; \
          SIMD for (i64 i = 0; i < width; i++) target[i] *= scale; \
        } \
  } \
  \
  /* In place, with room in `kept` for three coefficients of each row. Gives 0 if a pivot is 0, or else 1. */ \
  i64 solve_tridiagonal_##dtype(Real *x, const Real *diagonals, Real (*kept)[3], i64 count, i64 order, i64 width, \
                                i64 pivoting) { \
    for (; count--; x += order * width, diagonals += 3 * order) { \
      const Real *const above = diagonals, *const middle = above + order, *const below = middle + order; \
      Real a = middle[0], b = order > 1 ? above[0] : 0, c = 0; \
      for (i64 row = 1; row < order; row++) { \
        Real d = below[row], e = middle[row], f = row < order - 1 ? above[row] : 0, *const rhs = x + row * width; \
        if (pivoting && __builtin_fabs(a) < __builtin_fabs(d)) { \
          SWAP(a, d) SWAP(b, e) SWAP(c, f) \
          SIMD for (i64 i = 0; i < width; i++) SWAP(rhs[i - width], rhs[i]) \
        } \
        const Real factor = d / a; \
        subtract_multiple_##dtype(rhs, factor, rhs - width, width); \
        kept[row - 1][0] = a, kept[row - 1][1] = b, kept[row - 1][2] = c; \
        a = e - factor * b, b = f - factor * c, c = 0; \
      } \
      kept[order - 1][0] = a, kept[order - 1][1] = b, kept[order - 1][2] = c; \
      for (i64 row = order; row--;) { \
        Real *const rhs = x + row * width; \
        a = kept[row][0], b = kept[row][1], c = kept[row][2]; \
        if (a == 0) return 0; \
        if (row + 2 < order) { \
          SIMD for (i64 i = 0; i < width; i++) rhs[i] = (rhs[i] - (b * rhs[width + i] + c * rhs[2 * width + i])) / a; \
        } else \
          for (i64 i = 0; i < width; i++) \
            rhs[i] = (rhs[i] - (b * (row + 1 < order ? rhs[width + i] : 0) + c * 0)) / a; \
      } \
    } \
    return 1; \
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

enum { LANES = STRIP_BYTES / sizeof(double) };
typedef double Strip[LANES]; /* a row of some columns, whose other rows follow it */
#define AT(row, column) strips[(column) / LANES * height + (row)][(column) % LANES]
#define EACH_LANE SIMD for (int i = 0; i < LANES; i++)

/* Takes the pivot column out of some columns. Gives how many times each held it, and the squares of what is left. */
static void project(Strip *strip, const double *pivot, double square, i64 height, double *shares, double *squares) {
  Strip found = {0}, left = {0};
  for (i64 row = 0; row < height; row++) EACH_LANE found[i] += pivot[row] * strip[row][i];
  EACH_LANE found[i] /= square;
  for (i64 row = 0; row < height; row++) {
    const double factor = pivot[row];
    EACH_LANE {
      const double rest = strip[row][i] -= factor * found[i];
      left[i] += rest * rest;
    }
  }
  EACH_LANE shares[i] = found[i], squares[i] = left[i];
}

/* One system of `height` by `length`. `reduced` and `pivots` start as zeros, and `columns` as 0, 1, 2 ... */
static void reduce(const double *system, double *reduced, i64 *columns, double *pivots, Strip *strips, double cutoff,
                   i64 height, i64 width, i64 length) {
  const i64 padded = ROUND_UP(length, LANES);
  double *const squares = (double *)strips + height * padded, *const shares = squares + padded;
  double *const pivot = shares + padded;
  double least = 0;
  for (i64 i = 0; i < padded; i++) squares[i] = 0;
  for (i64 row = 0; row < height; row++)
    for (i64 i = 0; i < padded; i++) {
      const double value = AT(row, i) = i < length ? system[row * length + i] : 0;
      squares[i] += value * value;
    }
  for (i64 k = 0; k < MIN(height, width); k++) {
    i64 best = k;
    for (i64 i = k + 1; i < width; i++)
      if (squares[i] > squares[best]) best = i;
    const double square = squares[best];
    if (k == 0) least = square * (cutoff * cutoff);
    if (!(square > least)) break;
    pivots[k] = square;
    for (i64 row = 0; row < height; row++) pivot[row] = AT(row, best), AT(row, best) = AT(row, k);
    for (i64 row = 0; row < k; row++) SWAP(reduced[row * length + k], reduced[row * length + best])
    SWAP(columns[k], columns[best])
    for (i64 i = (k + 1) / LANES * LANES; i < length; i += LANES)
      project(strips + i / LANES * height, pivot, square, height, shares + i, squares + i);
    shares[k] = 1;
    for (i64 i = k; i < length; i++) reduced[k * length + i] = shares[i];
  }
}

/* `scratch` has room for (height + 3) by (length + LANES) numbers. */
void orthogonalize(const double *systems, double *reduced, i64 *columns, double *pivots, Byte *scratch,
                   const double *cutoff, i64 count, i64 height, i64 width, i64 length) {
  Strip *const strips = (Strip *)(scratch + -(size_t)scratch % sizeof(Strip));
  const i64 steps = MIN(height, width);
  for (; count--; systems += height * length, reduced += steps * length, columns += width, pivots += steps)
    reduce(systems, reduced, columns, pivots, strips, *cutoff, height, width, length);
}
