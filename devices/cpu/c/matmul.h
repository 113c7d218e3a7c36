/* Matrix products of the type REAL, with names made by NAMED. Included once for each type; see products.h. */
#define LANES (VECTOR_BYTES / (int)sizeof(REAL))
#define TILE_COLUMNS (2 * LANES)
#define BLOCK_COLUMNS (PACKED_BYTES / DEPTH / (int)sizeof(REAL))

typedef REAL NAMED(Vector) __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(REAL))));
typedef REAL NAMED(Quad) __attribute__((vector_size(4 * sizeof(REAL)), aligned(sizeof(REAL))));
#define Vector NAMED(Vector)
#define Quad NAMED(Quad)

/* C = A B, or C += A B, for a strip's rows of A and one packed panel of B. `rows` may exceed the strip's. */
static inline __attribute__((always_inline)) void NAMED(tile)(
    const int rows, const int vectors, const Strip *strip, const REAL *b, REAL *c, i64 columns) {
  const REAL *a[TILE_ROWS];
  Vector sums[TILE_ROWS][2];
  UNROLLED for (int row = 0; row < rows; row++) {
    a[row] = (const REAL *)strip->a + strip->down[MIN(row, strip->rows - 1)];
    sums[row][0] = sums[row][1] = (Vector){0};
    __builtin_prefetch(c + row * strip->c_down + vectors * LANES - 1, 1);
  }
  const i64 *along = strip->along;
#define STEP \
  UNROLLED for (int row = 0; row < rows; row++) \
    UNROLLED for (int half = 0; half < vectors; half++) sums[row][half] += a[row][*along] * ((const Vector *)b)[half]; \
  along++, b += TILE_COLUMNS;
  /* All at once, the prefetches would only queue up. */
  for (const char *const *line = strip->lines, *const *end = line + MIN(strip->line_count, strip->depth / 2); line < end; line++) {
    __builtin_prefetch(*line, 0, 2);
    STEP STEP
  }
  _Pragma("GCC unroll 2") for (const i64 *end = strip->along + strip->depth; along < end;) { STEP }
#undef STEP
  const i64 c_down = strip->c_down, accumulates = strip->accumulates;
  if (columns >= vectors * LANES && rows == strip->rows) {
    UNROLLED for (int row = 0; row < rows; row++)
      UNROLLED for (int half = 0; half < vectors; half++) {
        Vector *const out = (Vector *)(c + row * c_down) + half;
        *out = accumulates ? *out + sums[row][half] : sums[row][half];
      }
    return;
  }
  Vector edge[TILE_ROWS][2];
  UNROLLED for (int row = 0; row < rows; row++) edge[row][0] = sums[row][0], edge[row][1] = sums[row][1];
  for (int row = 0; row < strip->rows; row++, c += c_down) {
    const REAL *const from = (const REAL *)edge[row];
    if (!accumulates) memcpy(c, from, MIN(columns, TILE_COLUMNS) * sizeof(REAL));
    else for (int column = 0; column < MIN(columns, TILE_COLUMNS); column++) c[column] += from[column];
  }
}

static void NAMED(any_tile)(const Strip *strip, const REAL *b, REAL *c, i64 columns) {
  switch (ROUND_UP(strip->rows, 2)) {
#define CASE(rows) case rows: columns > LANES ? NAMED(tile)(rows, 2, strip, b, c, columns) : NAMED(tile)(rows, 1, strip, b, c, columns); break;
    CASE(2) CASE(4) CASE(6)
#if TILE_ROWS > 6
    CASE(8)
#endif
#undef CASE
  }
}

static inline void NAMED(transpose_quads)(REAL *to, const REAL *from, i64 apart) {
  const Quad p = *(const Quad *)from, q = *(const Quad *)(from + apart);
  const Quad r = *(const Quad *)(from + 2 * apart), s = *(const Quad *)(from + 3 * apart);
  const Quad pq_low = SHUFFLE(p, q, 0, 4, 1, 5), pq_high = SHUFFLE(p, q, 2, 6, 3, 7);
  const Quad rs_low = SHUFFLE(r, s, 0, 4, 1, 5), rs_high = SHUFFLE(r, s, 2, 6, 3, 7);
  *(Quad *)to = SHUFFLE(pq_low, rs_low, 0, 1, 4, 5);
  *(Quad *)(to + TILE_COLUMNS) = SHUFFLE(pq_low, rs_low, 2, 3, 6, 7);
  *(Quad *)(to + 2 * TILE_COLUMNS) = SHUFFLE(pq_high, rs_high, 0, 1, 4, 5);
  *(Quad *)(to + 3 * TILE_COLUMNS) = SHUFFLE(pq_high, rs_high, 2, 3, 6, 7);
}

/* Copies a block of B into panels of TILE_COLUMNS columns, the last one padded with zeros. */
static void NAMED(pack)(REAL *packed, const REAL *b, i64 down, i64 across, i64 depth, i64 columns) {
  const i64 whole = columns - columns % TILE_COLUMNS, quick_depth = across == 1 ? depth : depth - depth % 4;
  if (across == 1) {
    for (i64 top = 0; top < depth; top += 8)
      for (i64 left = 0; left < whole; left += TILE_COLUMNS)
        for (i64 k = top; k < MIN(top + 8, depth); k++) {
          __builtin_prefetch(b + (k + 8) * down + left);
          __builtin_prefetch(b + (k + 8) * down + left + LANES);
          Vector *const to = (Vector *)(packed + left * depth + k * TILE_COLUMNS);
          to[0] = *(const Vector *)(b + k * down + left);
          to[1] = *(const Vector *)(b + k * down + left + LANES);
        }
  } else {
    for (i64 left = 0; left < whole; left += TILE_COLUMNS)
      for (i64 column = 0; column < TILE_COLUMNS; column += 4)
        for (i64 k = 0; k < quick_depth; k += 4) {
          const REAL *const from = b + (left + column) * across + k;
          __builtin_prefetch(from + (4 + k / 4 % 4) * across);
          NAMED(transpose_quads)(packed + left * depth + k * TILE_COLUMNS + column, from, across);
        }
  }
  for (i64 left = 0; left < columns; left += TILE_COLUMNS)
    for (i64 k = left < whole ? quick_depth : 0; k < depth; k++) {
      REAL *const to = packed + left * depth + k * TILE_COLUMNS;
      const i64 count = MIN(TILE_COLUMNS, columns - left);
      ((Vector *)to)[0] = ((Vector *)to)[1] = (Vector){0};
      if (across == 1) memcpy(to, b + k * down + left, count * sizeof(REAL));
      else for (i64 column = 0; column < count; column++) to[column] = b[k * down + (left + column) * across];
    }
}

/* Some panels of a B that several products share. */
static void NAMED(pack_chunk)(const void *job, i64 chunk) {
  const Operand *const o = ((const Job *)job)->instruction;
  char *const *const slots = ((const Job *)job)->slots;
  const i64 left = chunk * PACK_CHUNK_COLUMNS, depth = o[1].shape[1], *const strides = o[1].strides;
  NAMED(pack)(DATA(REAL, o[0]) + left * depth, DATA(REAL, o[1]) + left * strides[2], strides[1], strides[2], depth,
              MIN(PACK_CHUNK_COLUMNS, o[1].shape[2] - left));
}

/* One rectangle of one matrix of C. */
static void NAMED(product_chunk)(const void *work, i64 chunk) {
  const ProductJob *const job = work;
  const Product *const p = job->product;
  char *const *const slots = job->slots;
  const i64 across = DIVIDE_UP(p->n, job->chunk_columns), per_matrix = across * DIVIDE_UP(p->m, job->chunk_rows);
  const i64 matrix = chunk / per_matrix, top = chunk % per_matrix / across * job->chunk_rows, left = chunk % across * job->chunk_columns;
  const i64 columns = MIN(job->chunk_columns, p->n - left), *const bs = p->b_strides;
  const i64 first_row = matrix * p->m + top, end_row = first_row + MIN(job->chunk_rows, p->m - top);
  const REAL *const a = DATA(REAL, p->a), *const b = DATA(REAL, p->b);
  _Alignas(64) REAL gathered[DEPTH * BAND_ROWS], passing[TILE_ROWS * BLOCK_COLUMNS];
  i64 down[BAND_ROWS], along[MAX_DEPTH], gathered_down[BAND_ROWS], gathered_along[DEPTH];
  const char *lines[MAX_LINES];
  const Walk in_band = {1, {BAND_ROWS}, {1}}, over_bands = {1, {DEPTH}, {BAND_ROWS}};
  if (job->gathers) list_offsets(&in_band, 0, BAND_ROWS, gathered_down), list_offsets(&over_bands, 0, job->depth_step, gathered_along);

  for (i64 k = 0; k < p->k; k += job->depth_step) {
    const i64 depth = MIN(job->depth_step, p->k - k), panel_rows = p->is_packed ? p->k : depth;
    const int finishes = k + depth == p->k && p->epilogue.body;
    const REAL *const packed = p->is_packed ? b + left * p->k + k * TILE_COLUMNS : packing_space();
    if (!p->is_packed) NAMED(pack)(packing_space(), b + matrix * bs[0] + k * bs[1] + left * bs[2], bs[1], bs[2], depth, columns);
    list_offsets(&p->depth, k, depth, along);
    for (i64 band = first_row; band < end_row; band += BAND_ROWS) {
      const i64 count = MIN(BAND_ROWS, end_row - band);
      list_offsets(&p->rows, band, count, down);
      if (job->gathers)
        for (i64 at = 0; at < depth; at++) {
          const REAL *const from = a + down[0] + along[at];
          UNROLLED for (int row = 0; row < BAND_ROWS; row += CACHE_LINE / sizeof(REAL)) __builtin_prefetch(from + BAND_ROWS + row, 0, 2);
          if (count == BAND_ROWS) memcpy(gathered + at * BAND_ROWS, from, BAND_ROWS * sizeof(REAL));
          else memcpy(gathered + at * BAND_ROWS, from, count * sizeof(REAL));
        }
      for (i64 row = band; row < band + count; row += TILE_ROWS) {
        REAL *const c = p->passing < 0 ? DATA(REAL, p->c) + row * p->n + left : passing;
        Strip strip = {
          job->gathers ? gathered : a, (job->gathers ? gathered_down : down) + row - band, job->gathers ? gathered_along : along,
          MIN(TILE_ROWS, band + count - row), depth, p->passing < 0 ? p->n : BLOCK_COLUMNS, k > 0, lines, 0,
        };
        for (i64 column = 0; column < columns; column += TILE_COLUMNS) {
          if (finishes && depth >= PREFETCH_DEPTH) strip.line_count = list_lines(job, row, strip.rows, left + column, lines);
          NAMED(any_tile)(&strip, packed + column * panel_rows, c + column, columns - column);
        }
        if (finishes) run_epilogue(job, row, strip.rows, left, columns, (char *)passing);
      }
    }
  }
}

#undef LANES
#undef TILE_COLUMNS
#undef BLOCK_COLUMNS
#undef Vector
#undef Quad
#undef REAL
#undef INTEGER
#undef NAMED
