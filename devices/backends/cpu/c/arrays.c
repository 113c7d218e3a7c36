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

/* `inverse` starts as -1. Gives 0 unless `order` is a permutation. */
#define DEFINE_INVERSE(dtype, Index) \
  i64 inverse_permutation_##dtype(Index *inverse, const Index *order, i64 count) { \
    Index signs = 0; \
    for (i64 at = 0; at < count; at++) { \
      if (order[at] < 0 || order[at] >= count) return 0; \
      inverse[order[at]] = at; \
    } \
    _Pragma("omp simd reduction(|:signs)") for (i64 at = 0; at < count; at++) signs |= inverse[at]; \
    return signs >= 0; \
  }

DEFINE_INVERSE(int32, int)
DEFINE_INVERSE(int64, i64)

/* `found` starts as the end token, and `beams` has room for one step of an example. Gives 0 for a wrong parent. */
i64 traced_beams(int *found, const int *ids, const int *parents, const int *lengths, i64 end_token, i64 steps, i64 batch,
                 i64 width, int *beams) {
  for (i64 example = 0; example < batch; example++) {
    const i64 length = MIN(lengths[example], steps);
    for (i64 i = 0; i < width; i++) beams[i] = i;
    for (i64 time = length - 1; time >= 0; time--) {
      const i64 row = (time * batch + example) * width;
      for (i64 i = 0; i < width; i++) {
        if (beams[i] < 0 || beams[i] >= width) return 0;
        found[row + i] = ids[row + beams[i]];
        beams[i] = parents[row + beams[i]];
      }
    }
    for (i64 time = 1; time < length; time++) {
      int *const now = found + (time * batch + example) * width;
      const int *const before = now - batch * width;
      for (i64 i = 0; i < width; i++) now[i] = before[i] == end_token ? end_token : now[i];
    }
  }
  return 1;
}

enum { LARGER, SMALLER, PRODUCT };

#define EACH_UPDATE(Real, ...) \
  for (i64 pick = 0; pick < count; pick++) { \
    Real *const old = target + rows[pick] * width; \
    const Real *const new = updates + pick * width; \
    SIMD for (i64 i = 0; i < width; i++) old[i] = __VA_ARGS__; \
  }

#define ODD_ZERO(Bits, array, i) (((const Bits *)(array))[i] & -(Bits)((array)[i] == 0))

/* `to` and `from` point at the first step, and `step` is the distance to the next. */
#define SCAN(Real, operator, identity) { \
  const volatile Real start = identity; /* or `1 * x` would become `x`, and keep a denormal */ \
  Real total = start; \
  if (inner == 1) { \
    for (i64 at = 0; at < length; at++) { \
      const Real next = total operator from[at * step]; \
      to[at * step] = is_exclusive ? total : next; \
      total = next; \
    } \
    continue; \
  } \
  for (i64 i = 0; i < inner; i++) to[i] = is_exclusive ? total : total operator from[i]; \
  for (i64 at = 1; at < length; at++) { \
    Real *const now = to + at * step; \
    const Real *const before = now - step, *const terms = from + (at - is_exclusive) * step; \
    SIMD for (i64 i = 0; i < inner; i++) now[i] = before[i] operator terms[i]; \
  } \
}

#define DEFINE_FOR(dtype, Real, Bits) \
  /* Along the middle one of three axes, none of which is empty. */ \
  void scanned_##dtype(Real *result, const Real *x, i64 outer, i64 length, i64 inner, i64 is_product, i64 is_exclusive, \
                       i64 is_reverse) { \
    const i64 step = is_reverse ? -inner : inner; \
    for (i64 block = 0; block < outer; block++) { \
      const i64 first = (block * length + (is_reverse ? length - 1 : 0)) * inner; \
      Real *const to = result + first; \
      const Real *const from = x + first; \
      if (is_product) SCAN(Real, *, 1) \
      else SCAN(Real, +, 0) \
    } \
  } \
  \
  /* `result` starts as zeros. Gives 0 for the same elements as the next function. */ \
  i64 sorted_extremes_##dtype(Real *result, const i64 *ids, const Real *x, i64 count, i64 width, i64 is_max) { \
    const Real far = is_max ? -__builtin_inf() : __builtin_inf(); \
    Bits odd_zeros = 0; \
    for (i64 pick = 0; pick < count; pick++, x += width) { \
      Real *const best = result + ids[pick] * width; \
      const int is_first = !pick || ids[pick - 1] != ids[pick]; \
      if (is_first && (pick + 1 == count || ids[pick + 1] != ids[pick])) { \
        memcpy(best, x, width * sizeof *x); \
        continue; \
      } \
      if (is_first) SIMD for (i64 i = 0; i < width; i++) best[i] = far; \
      _Pragma("omp simd reduction(|:odd_zeros)") for (i64 i = 0; i < width; i++) odd_zeros |= ODD_ZERO(Bits, x, i); \
      if (is_max) SIMD for (i64 i = 0; i < width; i++) best[i] = x[i] > best[i] ? x[i] : best[i]; \
      else SIMD for (i64 i = 0; i < width; i++) best[i] = x[i] < best[i] ? x[i] : best[i]; \
    } \
    return !odd_zeros; \
  } \
  \
  /* Gives 0, and changes nothing, if a -0 or a denormal could tie with 0: NumPy's choice then depends on the CPU. */ \
  i64 combine_rows_##dtype(Real *target, const i64 *rows, const Real *updates, i64 count, i64 width, i64 how) { \
    Bits odd_zeros = 0; \
    const i64 checked = how == PRODUCT ? 0 : count * width; \
    _Pragma("omp simd reduction(|:odd_zeros)") \
    for (i64 i = 0; i < checked; i++) odd_zeros |= ODD_ZERO(Bits, updates, i); \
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
