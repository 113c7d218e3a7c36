/* The innermost parts of a matmul: the microkernel, which keeps a tile of C in registers, and packing B for it. */
#pragma once
#include "vectors.h"

/* By two vectors. Twelve sums, two vectors of B and one of A fit sixteen registers; AVX-512 has twice as many. */
#define TILE_ROWS (VECTOR_BYTES == 64 ? 8 : 6)
#define TILE_COLUMNS (2 * LANES)
#define FEW_ROWS 4
#define WIDE_COLUMNS (3 * LANES) /* of a tile for a B that is just too wide for one of the others */
#define WIDE_ROWS (VECTOR_BYTES == 64 ? 8 : 4)
#define MAX_LINES 1024

/* Cache lines that will be needed soon. The microkernel asks for one now and then: all at once, they would queue up. */
typedef struct {
  i64 count, written; /* so many come first that may be written, which a copy that other cores share does not allow */
  const char *addresses[MAX_LINES];
} Lines;

static inline void list_lines(Lines *lines, const void *start, i64 bytes) {
  const size_t skew = (size_t)start % CACHE_LINE;
  const i64 count = MIN((i64)DIVIDE_UP(skew + bytes, CACHE_LINE), MAX_LINES - lines->count);
  const char **const addresses = lines->addresses + lines->count;
  for (i64 at = 0; at < count; at++) addresses[at] = (const char *)start + at * CACHE_LINE;
  lines->count += count;
}

/* Runs of memory, which are fetched a share at a time. */
typedef struct {
  const REAL *start;
  const i64 *offsets; /* of the runs, unless they are `stride` apart */
  i64 stride, length, runs, runs_per_share, done;
} Stream;

static inline void list_share(Lines *lines, Stream *stream) {
  for (const i64 end = MIN(stream->done + stream->runs_per_share, stream->runs); stream->done < end; stream->done++) {
    const i64 offset = stream->offsets ? stream->offsets[stream->done] : stream->done * stream->stride;
    list_lines(lines, stream->start + offset, stream->length * sizeof(REAL));
  }
}

/* C = A B, or C += A B. An element of A lies at the sum of two offsets. Those of the rows go on for a whole tile. */
typedef struct {
  i64 rows, depth, columns, accumulates;
  const REAL *a;
  const i64 *row_offsets, *depth_offsets;
  const REAL *b;
  i64 panel_width, panel_stride; /* as pack_panels made them */
  REAL *c;
  i64 c_row_stride;
  const Lines *lines;
} Product;

/* A rectangle of C. Its last vector ends with its last column, and so may overlap the one before. */
typedef struct {
  i64 rows, columns;
  const i64 *row_offsets;
  const REAL *b;
  REAL *c;
  const char *const *line, *const *last_line;
} Tile;

OUTLINED void store_edge(const Product *p, const Vector *sums, REAL *c, i64 rows, i64 columns) {
  for (i64 row = 0; row < rows; row++, c += p->c_row_stride)
    if (!p->accumulates) memcpy(c, &sums[row], columns * sizeof(REAL));
    else for (i64 column = 0; column < columns; column++) c[column] += sums[row][column];
}

INLINED void microkernel(const int rows, const int vectors, const Product *p, const Tile *tile) {
  const REAL *a[TILE_ROWS];
  Vector sums[TILE_ROWS][3], b_row[3];
#define EACH_ROW UNROLLED for (int row = 0; row < rows; row++)
#define EACH_VECTOR UNROLLED for (int at = 0; at < vectors; at++)
#define COLUMN (at == vectors - 1 ? last : at * LANES)
  EACH_ROW {
    a[row] = p->a + tile->row_offsets[row];
    EACH_VECTOR sums[row][at] = (Vector){0};
    __builtin_prefetch(tile->c + row * p->c_row_stride + tile->columns - 1, 1);
  }
  const REAL *b = tile->b;
  const char *const *line = tile->line, *const *const last_line = tile->last_line;
  const char *const *const first_read = p->lines->addresses + p->lines->written;
  const i64 *depth_offset = p->depth_offsets, *const end = depth_offset + p->depth;
#define STEP \
  EACH_VECTOR b_row[at] = VECTOR_AT(b + at * LANES); \
  EACH_ROW EACH_VECTOR ADD_PRODUCT(sums[row][at], a[row][*depth_offset], b_row[at]); \
  depth_offset++, b += MAX(vectors, 2) * LANES;
  if (p->depth % 2) { STEP }
  while (depth_offset < end) {
    if (line < last_line) {
      if (line < first_read) __builtin_prefetch(*line++, 1, 2);
      else __builtin_prefetch(*line++, 0, 2);
    }
    STEP STEP
  }
  if (vectors == 1 && tile->columns < LANES) {
    Vector edge[TILE_ROWS];
    EACH_ROW edge[row] = sums[row][0];
    store_edge(p, edge, tile->c, tile->rows, tile->columns);
    return;
  }
  const i64 last = tile->columns - LANES, c_row_stride = p->c_row_stride, accumulates = p->accumulates;
  const i64 kept_rows = tile->rows;
  REAL *c = tile->c;
  EACH_ROW {
    if (row == kept_rows) return;
    if (accumulates) EACH_VECTOR sums[row][at] += VECTOR_AT(c + COLUMN);
    EACH_VECTOR VECTOR_AT(c + COLUMN) = sums[row][at];
    c += c_row_stride;
  }
#undef EACH_ROW
#undef EACH_VECTOR
#undef COLUMN
#undef STEP
}

/* The height of the next strip of tiles. A few lower ones waste less than a stub at the end. */
static inline i64 strip_rows(i64 rows_left) {
  const i64 stub = rows_left % TILE_ROWS;
  if (rows_left <= TILE_ROWS || !stub || stub == FEW_ROWS) return MIN(TILE_ROWS, rows_left);
  if (rows_left <= 2 * FEW_ROWS) return FEW_ROWS;
  return rows_left / TILE_ROWS + 1 == TILE_ROWS - stub ? TILE_ROWS - 1 : TILE_ROWS;
}

/* Each is a function of its own, so that its loop has all the registers. */
OUTLINED void wide_tile(const Product *p, const Tile *tile) { microkernel(WIDE_ROWS, 3, p, tile); }
OUTLINED void thin_tile(const Product *p, const Tile *tile) { microkernel(TILE_ROWS, 1, p, tile); }
OUTLINED void short_tile(const Product *p, const Tile *tile) { microkernel(FEW_ROWS, 2, p, tile); }
OUTLINED void lower_tile(const Product *p, const Tile *tile) { microkernel(TILE_ROWS - 1, 2, p, tile); }
OUTLINED void full_tile(const Product *p, const Tile *tile) { microkernel(TILE_ROWS, 2, p, tile); }

OUTLINED void multiply(const Product *p) {
  const int is_wide = p->panel_width == WIDE_COLUMNS, line_count = p->lines->count;
  const int tiles = is_wide ? DIVIDE_UP(p->rows, WIDE_ROWS)
                            : DIVIDE_UP(p->rows, TILE_ROWS) * DIVIDE_UP(p->columns, TILE_COLUMNS);
  const int lines_per_tile = line_count ? DIVIDE_UP(line_count, tiles) : 0;
  const char *const *const last_line = p->lines->addresses + line_count;
  Tile tile = {.last_line = p->lines->addresses};
  for (i64 row = 0; row < p->rows; row += tile.rows) {
    tile.rows = is_wide ? MIN(WIDE_ROWS, p->rows - row) : strip_rows(p->rows - row);
    tile.row_offsets = p->row_offsets + row;
    tile.b = p->b;
    for (i64 column = 0; column < p->columns; column += p->panel_width, tile.b += p->panel_stride) {
      tile.c = p->c + row * p->c_row_stride + column;
      tile.columns = MIN(p->panel_width, p->columns - column);
      tile.line = tile.last_line;
      tile.last_line += MIN(lines_per_tile, last_line - tile.line);
      if (is_wide) wide_tile(p, &tile);
      else if (tile.columns <= LANES) thin_tile(p, &tile);
      else if (tile.rows <= FEW_ROWS) short_tile(p, &tile);
      else if (tile.rows < TILE_ROWS) lower_tile(p, &tile);
      else full_tile(p, &tile);
    }
  }
}

static inline void transpose_quads(REAL *to, i64 to_stride, const REAL *from, i64 stride) {
  const Quad p = *(const Quad *)from, q = *(const Quad *)(from + stride);
  const Quad r = *(const Quad *)(from + 2 * stride), s = *(const Quad *)(from + 3 * stride);
  const Quad pq_low = SHUFFLE(p, q, 0, 4, 1, 5), pq_high = SHUFFLE(p, q, 2, 6, 3, 7);
  const Quad rs_low = SHUFFLE(r, s, 0, 4, 1, 5), rs_high = SHUFFLE(r, s, 2, 6, 3, 7);
  *(Quad *)to = SHUFFLE(pq_low, rs_low, 0, 1, 4, 5);
  *(Quad *)(to + to_stride) = SHUFFLE(pq_low, rs_low, 2, 3, 6, 7);
  *(Quad *)(to + 2 * to_stride) = SHUFFLE(pq_high, rs_high, 0, 1, 4, 5);
  *(Quad *)(to + 3 * to_stride) = SHUFFLE(pq_high, rs_high, 2, 3, 6, 7);
}

/* A matrix in memory. One of its strides is 1. */
typedef struct {
  const REAL *start;
  i64 rows, columns, row_stride, column_stride;
} Matrix;

static inline Matrix columns_of(Matrix b, i64 left, i64 columns) {
  return (Matrix){b.start + left * b.column_stride, b.rows, columns, b.row_stride, b.column_stride};
}

/* Copies `b` into the start of rows that are `width` long. */
OUTLINED void copy_columns(REAL *panel, i64 width, Matrix b) {
  if (b.column_stride == 1) {
    for (i64 k = 0; k < b.rows; k++)
      if (b.columns == LANES) VECTOR_AT(panel + k * width) = VECTOR_AT(b.start + k * b.row_stride);
      else memcpy(panel + k * width, b.start + k * b.row_stride, b.columns * sizeof(REAL));
    return;
  }
  const i64 quick_rows = b.rows - b.rows % 4, quick_columns = b.columns - b.columns % 4;
  for (i64 column = 0; column < quick_columns; column += 4)
    for (i64 k = 0; k < quick_rows; k += 4) {
      const REAL *const from = b.start + column * b.column_stride + k;
      __builtin_prefetch(from + (4 + k / 4 % 4) * b.column_stride);
      transpose_quads(panel + k * width + column, width, from, b.column_stride);
    }
  for (i64 column = 0; column < b.columns; column++)
    for (i64 k = column < quick_columns ? quick_rows : 0; k < b.rows; k++)
      panel[k * width + column] = b.start[column * b.column_stride + k];
}

/* Copies `b` into panels. The last vector of a row ends with the last column, unless it has to be padded with zeros. */
OUTLINED void pack_panels(REAL *packed, i64 width, Matrix b) {
  const i64 whole = b.column_stride == 1 && width == TILE_COLUMNS ? b.columns - b.columns % TILE_COLUMNS : 0;
  for (i64 top = 0; top < b.rows; top += 8)
    for (i64 left = 0; left < whole; left += TILE_COLUMNS)
      for (i64 k = top; k < MIN(top + 8, b.rows); k++) {
        const REAL *const from = b.start + k * b.row_stride + left;
        REAL *const to = packed + left * b.rows + k * TILE_COLUMNS;
        __builtin_prefetch(from + 8 * b.row_stride);
        __builtin_prefetch(from + 8 * b.row_stride + LANES);
        VECTOR_AT(to) = VECTOR_AT(from);
        VECTOR_AT(to + LANES) = VECTOR_AT(from + LANES);
      }
  for (i64 left = whole; left < b.columns; left += width) {
    REAL *const panel = packed + left * b.rows;
    const i64 columns = MIN(width, b.columns - left);
    if (columns >= LANES) {
      for (i64 at = 0; at < width; at += LANES)
        copy_columns(panel + at, width, columns_of(b, left + MIN(at, columns - LANES), LANES));
    } else {
      memset(panel, 0, b.rows * width * sizeof(REAL));
      copy_columns(panel, width, columns_of(b, left, columns));
    }
  }
}
