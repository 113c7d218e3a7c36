/* Twins for sparse and ragged tensors. Arrays are dense, and indices have `rank` columns. */
#include "twins.h"

typedef unsigned long long Unsigned;

/* Negative, zero or positive as `a` comes before, with or after `b` in row-major order. */
INLINE int compare(const i64 *a, const i64 *b, i64 rank) {
  if (rank == 2) return 2 * ((a[0] > b[0]) - (a[0] < b[0])) + (a[1] > b[1]) - (a[1] < b[1]);
  for (i64 axis = 0; axis < rank; axis++)
    if (a[axis] != b[axis]) return a[axis] < b[axis] ? -1 : 1;
  return 0;
}

INLINE void copy_index(i64 *to, const i64 *from, i64 rank) {
  if (rank == 2) memcpy(to, from, 2 * sizeof *to);
  else memcpy(to, from, rank * sizeof *to);
}

i64 ascends(const i64 *indices, i64 count, i64 rank) {
  for (i64 at = 1; at < count; at++)
    if (compare(indices + (at - 1) * rank, indices + at * rank, rank) >= 0) return 0;
  return 1;
}

/* Gives 0 if an index is out of range. */
i64 flat_positions(i64 *positions, const i64 *indices, i64 count, i64 rank, const i64 *sizes) {
  for (i64 at = 0; at < count; at++, indices += rank) {
    i64 position = 0;
    for (i64 axis = 0; axis < rank; axis++) {
      if ((Unsigned)indices[axis] >= (Unsigned)sizes[axis]) return 0;
      position = position * sizes[axis] + indices[axis];
    }
    positions[at] = position;
  }
  return 1;
}

/* Gives the number of indices in the box. Each is written before it is known to count, which spares a branch. */
i64 rows_in_box(i64 *moved, i64 *kept, const i64 *indices, i64 count, i64 rank, const i64 *start, const i64 *sizes) {
  i64 found = 0;
  for (i64 at = 0; at < count; at++, indices += rank) {
    int is_inside = 1;
    for (i64 axis = 0; axis < rank; axis++) {
      const i64 index = moved[found * rank + axis] = indices[axis] - start[axis];
      is_inside &= (Unsigned)index < (Unsigned)sizes[axis];
    }
    kept[found] = at;
    found += is_inside;
  }
  return found;
}

/* The next two merge lists of indices that ascend. This one gives the size of the union. */
i64 united_rows(i64 *indices, i64 *groups, const i64 *a, i64 a_count, const i64 *b, i64 b_count, i64 rank) {
  i64 found = 0;
  for (i64 i = 0, j = 0; i < a_count || j < b_count; found++) {
    const int order = i == a_count ? 1 : j == b_count ? -1 : compare(a + i * rank, b + j * rank, rank);
    copy_index(indices + found * rank, order > 0 ? b + j * rank : a + i * rank, rank);
    if (order <= 0) groups[i++] = found;
    if (order >= 0) groups[a_count + j++] = found;
  }
  return found;
}

/* `found` starts as zeros. */
void values_at(Byte *found, const i64 *wanted, i64 wanted_count, const i64 *indices, const Byte *values, i64 count, i64 rank,
               i64 bytes) {
  for (i64 i = 0, j = 0; i < wanted_count && j < count;) {
    const int order = compare(wanted + i * rank, indices + j * rank, rank);
    if (order < 0) i++;
    else if (order > 0) j++;
    else if (bytes == 4) memcpy(found + 4 * i++, values + 4 * j++, 4);
    else memcpy(found + bytes * i++, values + bytes * j++, bytes);
  }
}

/* Gives the number of sums that are kept. */
#define DEFINE_SUM(dtype, Real) \
  i64 sparse_sum_##dtype(i64 *indices, Real *sums, const i64 *a, const Real *a_values, i64 a_count, const i64 *b, \
                         const Real *b_values, i64 b_count, i64 rank, const Real *threshold) { \
    i64 found = 0; \
    for (i64 i = 0, j = 0; i < a_count || j < b_count;) { \
      const int order = i == a_count ? 1 : j == b_count ? -1 : compare(a + i * rank, b + j * rank, rank); \
      copy_index(indices + found * rank, order > 0 ? b + j * rank : a + i * rank, rank); \
      if (order) { \
        sums[found++] = order < 0 ? a_values[i++] : b_values[j++]; \
      } else { \
        const Real sum = sums[found] = 0 + a_values[i++] + b_values[j++]; \
        found += __builtin_fabs(sum) >= *threshold; \
      } \
    } \
    return found; \
  }

DEFINE_SUM(float32, float)
DEFINE_SUM(float64, double)

void ragged_indices(i64 *indices, const i64 *lengths, i64 rows) {
  for (i64 row = 0; row < rows; row++)
    for (i64 column = 0, length = lengths[row]; column < length; column++) *indices++ = row, *indices++ = column;
}

#define DEFINE_RANGES(dtype, Number) \
  void joined_ranges_##dtype(Number *values, const Number *starts, const Number *deltas, const i64 *splits, i64 rows) { \
    for (i64 row = 0; row < rows; row++) { \
      Number *const range = values + splits[row]; \
      const Number start = starts[row], delta = deltas[row]; \
      const i64 length = splits[row + 1] - splits[row]; \
      SIMD for (i64 i = 0; i < length; i++) range[i] = start + (Number)i * delta; \
    } \
  }

DEFINE_RANGES(int32, int)
DEFINE_RANGES(int64, i64)
DEFINE_RANGES(float32, float)
DEFINE_RANGES(float64, double)
