/* Twins that order, pick and combine elements. Arrays are dense. */
#include "twins.h"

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
  }

DEFINE_FOR(float32, float, unsigned)
DEFINE_FOR(float64, double, unsigned long long)
