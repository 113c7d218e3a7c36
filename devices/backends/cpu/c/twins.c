/* Loops that NumPy runs slowly. twins.py names the function whose bits each one gives. Arrays are dense. */
#include "table.h"

#define INLINE static inline __attribute__((always_inline))
#define SIMD _Pragma("omp simd")
#define SWAP(a, b) { const __typeof__(a) kept = a; a = b; b = kept; }
typedef unsigned char Byte;

/* `order` starts as 0, 1, 2 ... */
void shuffled_order(i64 *order, const unsigned *words, i64 count) {
  for (i64 at = 0; at < count - 1; at++) {
    const i64 other = at + words[at] % (count - at);
    SWAP(order[at], order[other])
  }
}

/* `row` has room for the longest of the second sequences, and one more. */
void edit_distances(i64 *distances, i64 count, const i64 *first, const i64 *first_edges, const i64 *second,
                    const i64 *second_edges, i64 *row) {
  for (i64 pair = 0; pair < count; pair++) {
    const i64 *const elements = second + second_edges[pair], length = second_edges[pair + 1] - second_edges[pair];
    for (i64 i = 0; i <= length; i++) row[i] = i;
    for (i64 at = first_edges[pair]; at < first_edges[pair + 1]; at++) {
      const i64 element = first[at];
      i64 diagonal = row[0]++, left = row[0];
      for (i64 i = 0; i < length; i++) {
        const i64 above = row[i + 1], best = MIN(above + 1, diagonal + (elements[i] != element));
        row[i + 1] = left = MIN(best, left + 1);
        diagonal = above;
      }
    }
    distances[pair] = row[length];
  }
}

/* A row of chroma at the luma's width. `samples` has room for the stored ones, and one more at each end. */
static void chroma_row(short *to, short *samples, const Byte *near, const Byte *far, i64 width, i64 rows, i64 columns, int is_odd) {
  if (columns == 1) {
    for (i64 x = 0; x < width; x++) to[x] = (3 * near[3 * x] + far[3 * x] + 1 + is_odd) >> 2;
    return;
  }
  const i64 count = DIVIDE_UP(width, 2);
  const int even_bias = rows == 2 ? 8 : 4, odd_bias = rows == 2 ? 7 : 8; /* with one row, `far` is `near` */
  for (i64 x = 0; x < count; x++) samples[x + 1] = 3 * near[6 * x] + far[6 * x];
  samples[0] = samples[1];
  samples[count + 1] = samples[count];
  SIMD for (i64 x = 0; x < count; x++) {
    to[2 * x] = (3 * samples[x + 1] + samples[x] + even_bias) >> 4;
    to[2 * x + 1] = (3 * samples[x + 1] + samples[x + 2] + odd_bias) >> 4;
  }
}

INLINE Byte saturated(int level) { return MIN(MAX(level, 0), 255); }

/* `scratch` is three rows of `width + 2`. */
void interpolated_rgb(Byte *rgb, const Byte *ycc, i64 height, i64 width, i64 rows, i64 columns, short *scratch) {
  short *const blue = scratch, *const red = blue + width + 2, *const samples = red + width + 2;
  for (i64 y = 0; y < height; y++, rgb += 3 * width) {
    const i64 stored = y / rows * rows, next = rows == 1 ? y : y % 2 ? stored + 2 : stored - 2;
    const Byte *const near = ycc + 3 * width * stored, *const far = next >= 0 && next < height ? ycc + 3 * width * next : near;
    const Byte *const luma = ycc + 3 * width * y;
    chroma_row(blue, samples, near + 1, far + 1, width, rows, columns, y % 2);
    chroma_row(red, samples, near + 2, far + 2, width, rows, columns, y % 2);
    SIMD for (i64 x = 0; x < width; x++) {
      const int b = blue[x] - 128, r = red[x] - 128;
      rgb[3 * x] = saturated(luma[3 * x] + ((91881 * r + 32768) >> 16));
      rgb[3 * x + 1] = saturated(luma[3 * x] + ((32768 - 22554 * b - 46802 * r) >> 16));
      rgb[3 * x + 2] = saturated(luma[3 * x] + ((116130 * b + 32768) >> 16));
    }
  }
}

INLINE float lerp(float before, float after, float fraction) { return before + (after - before) * fraction; }

#define ACROSS(Pixel, depth) \
  for (i64 x = 0; x < width; x++) { \
    const Pixel *const left = (const Pixel *)from + columns[2 * x] * depth, *const right = (const Pixel *)from + columns[2 * x + 1] * depth; \
    SIMD for (i64 c = 0; c < depth; c++) to[x * depth + c] = lerp(left[c], right[c], fractions[x]); \
  }

static void resize_row(float *to, const char *from, i64 is_float, i64 width, i64 depth, const i64 *columns, const float *fractions) {
  if (is_float && depth == 3) ACROSS(float, 3)
  else if (is_float) ACROSS(float, depth)
  else if (depth == 3) ACROSS(Byte, 3)
  else ACROSS(Byte, depth)
}

/* The images are float32 or uint8, and only their rows need be dense. `scratch` is two rows of the result. */
void bilinear(float *to, i64 count, i64 height, i64 width, i64 depth, const char *images, i64 is_float, i64 image_stride,
              i64 row_stride, const i64 *rows, const float *down, const i64 *columns, const float *across, float *scratch) {
  for (i64 image = 0; image < count; image++, images += image_stride) {
    float *top = scratch, *bottom = scratch + width * depth;
    for (i64 y = 0, top_row = -1, bottom_row = -1; y < height; y++, to += width * depth) {
      if (rows[2 * y] != top_row && rows[2 * y] == bottom_row) {
        SWAP(top, bottom)
        SWAP(top_row, bottom_row)
      }
      if (rows[2 * y] != top_row) resize_row(top, images + (top_row = rows[2 * y]) * row_stride, is_float, width, depth, columns, across);
      if (rows[2 * y + 1] != bottom_row)
        resize_row(bottom, images + (bottom_row = rows[2 * y + 1]) * row_stride, is_float, width, depth, columns, across);
      SIMD for (i64 i = 0; i < width * depth; i++) to[i] = lerp(top[i], bottom[i], down[y]);
    }
  }
}

enum { LARGER, SMALLER, PRODUCT };

#define EACH_UPDATE(Real, ...) \
  for (i64 pick = 0; pick < count; pick++) { \
    Real *const old = target + rows[pick] * width; \
    const Real *const new = updates + pick * width; \
    SIMD for (i64 i = 0; i < width; i++) old[i] = __VA_ARGS__; \
  }

#define DEFINE_FOR(dtype, Real, Bits) \
  /* Gives 0, and changes nothing, if a -0 or a denormal could tie with 0: NumPy's choice then depends on the CPU. */ \
  i64 combine_rows_##dtype(Real *target, const i64 *rows, const Real *updates, i64 count, i64 width, i64 how) { \
    Bits odd_zeros = 0; \
    const i64 checked = how == PRODUCT ? 0 : count * width; \
    _Pragma("omp simd reduction(|:odd_zeros)") \
    for (i64 i = 0; i < checked; i++) odd_zeros |= ((const Bits *)updates)[i] & -(Bits)(updates[i] == 0); \
    if (odd_zeros) return 0; \
    if (how == LARGER) EACH_UPDATE(Real, new[i] > old[i] ? new[i] : old[i]) \
    else if (how == SMALLER) EACH_UPDATE(Real, new[i] < old[i] ? new[i] : old[i]) \
    else EACH_UPDATE(Real, old[i] * new[i]) \
    return 1; \
  } \
  \
  /* Insertion into a sorted list, which most elements miss. No element is NaN. */ \
  void top_columns_##dtype(i64 *best, const Real *x, i64 count, i64 width, i64 k) { \
    for (; count--; x += width, best += k) { \
      Real least = 0; \
      for (i64 column = 0; column < width; column++) { \
        if (x[column] <= least && column >= k) continue; \
        i64 at = MIN(column, k - 1); \
        for (; at && x[best[at - 1]] < x[column]; at--) best[at] = best[at - 1]; \
        best[at] = column; \
        least = x[best[MIN(column, k - 1)]]; \
      } \
    } \
  } \
  \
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

DEFINE_FOR(float32, float, unsigned)
DEFINE_FOR(float64, double, unsigned long long)
