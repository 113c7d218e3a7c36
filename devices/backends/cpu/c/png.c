/* Undoes the filters of a PNG image's rows (section 9 of the PNG specification), for samples of one byte. */
#include "twins.h"

enum { NONE, SUB, UP, AVERAGE, PAETH };

/* Whichever of the three is nearest to left + above - corner. Masks choose, as no branch could be predicted. */
INLINE int paeth(int left, int above, int corner) {
  const int to_left = __builtin_abs(above - corner), to_above = __builtin_abs(left - corner);
  const int to_corner = __builtin_abs(left + above - 2 * corner);
  const int other = above ^ ((above ^ corner) & -(to_corner < to_above));
  return left ^ ((left ^ other) & -(MIN(to_above, to_corner) < to_left));
}

#define EACH_SAMPLE(prediction) \
  for (i64 x = 0; x < size; x += depth) _Pragma("GCC unroll 4") for (int c = 0; c < depth; c++) { \
    const int above = previous[x + c]; \
    row[x + c] = left[c] = (Byte)(from[x + c] + (prediction)); \
    corner[c] = above; \
  }

INLINE void unfilter_row(Byte *row, const Byte *previous, const Byte *from, i64 size, int filter, int depth) {
  int left[4] = {0}, corner[4] = {0};
  if (filter == SUB) EACH_SAMPLE(left[c])
  else if (filter == AVERAGE) EACH_SAMPLE((left[c] + above) >> 1)
  else EACH_SAMPLE(paeth(left[c], above, corner[c]))
}

INLINE void add_rows(Byte *row, const Byte *previous, const Byte *from, i64 size) {
  SIMD for (i64 x = 0; x < size; x++) row[x] = from[x] + previous[x];
}

/* `depth` is 1, 3 or 4, and `zeros` is a row. Gives 0 if a row names no filter. */
i64 unfilter(Byte *row, const Byte *from, i64 height, i64 width, i64 depth, const Byte *zeros) {
  const i64 size = width * depth;
  for (const Byte *previous = zeros; height--; previous = row, row += size, from += size) {
    const int filter = *from++;
    if (filter > PAETH) return 0;
    if (filter == NONE) memcpy(row, from, size);
    else if (filter == UP) add_rows(row, previous, from, size);
    else if (depth == 1) unfilter_row(row, previous, from, size, filter, 1);
    else if (depth == 3) unfilter_row(row, previous, from, size, filter, 3);
    else unfilter_row(row, previous, from, size, filter, 4);
  }
  return 1;
}
