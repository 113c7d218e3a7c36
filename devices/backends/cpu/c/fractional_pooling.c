/* Twins of fractional pooling, in float32. */
#include <float.h>
#include "twins.h"

/* `rows` and `columns` have the cells' starts, and then their ends. */
#define CELLS i64 batch, i64 height, i64 width, i64 depth, const i64 *rows, i64 row_count, const i64 *columns, i64 column_count
/* `cell` and `pixel` are the offsets of a first channel, in the pooled images and in the whole ones. */
#define EACH_CELL \
  for (i64 image = 0, cell = 0; image < batch; image++) \
    for (i64 row = 0; row < row_count; row++) \
      for (i64 column = 0; column < column_count; column++, cell += depth)
#define PIXEL(y, x) (((image * height + (y)) * width + (x)) * depth)
#define EACH_PIXEL \
  for (i64 y = rows[row], place = 0; y < rows[row_count + row]; y++) \
    for (i64 pixel = PIXEL(y, columns[column]); pixel < PIXEL(y, columns[column_count + column]); pixel += depth, place++)
#define EACH_CHANNEL SIMD for (i64 c = 0; c < depth; c++)
#define AREA (float)((rows[row_count + row] - rows[row]) * (columns[column_count + column] - columns[column]))

void cell_maxima(CELLS, float *to, const float *x) {
  static volatile const float unknown_one = 1; /* a product with it flushes a denormal */
  const float one = unknown_one;
  EACH_CELL EACH_PIXEL EACH_CHANNEL {
    const float before = to[cell + c], best = place ? before : -FLT_MAX, value = x[pixel + c] * one;
    to[cell + c] = value > best ? value : best;
  }
}

/* The other results start as zeros. Adding 0 turns -0 into 0. */
void cell_means(CELLS, float *to, const float *x) {
  EACH_CELL {
    const float area = AREA;
    EACH_PIXEL EACH_CHANNEL to[cell + c] += x[pixel + c];
    EACH_CHANNEL to[cell + c] = (to[cell + c] + 0) / area;
  }
}

/* `best` and `winners` are scratch, with an element for each channel. */
void cell_maxima_gradient(CELLS, float *to, const float *x, const float *grad, float *best, int *winners) {
  EACH_CELL {
    EACH_PIXEL EACH_CHANNEL {
      const float value = x[pixel + c], before = best[c];
      const int wins = !place | (value > before), winner = winners[c];
      best[c] = wins ? value : before;
      winners[c] = wins ? (int)place : winner;
    }
    EACH_PIXEL EACH_CHANNEL {
      const float share = grad[cell + c];
      to[pixel + c] = to[pixel + c] + (winners[c] == (int)place ? share : 0) + 0;
    }
  }
}

void cell_means_gradient(CELLS, float *to, const float *grad) {
  EACH_CELL {
    const float area = AREA;
    EACH_PIXEL EACH_CHANNEL to[pixel + c] = to[pixel + c] + grad[cell + c] / area + 0;
  }
}
