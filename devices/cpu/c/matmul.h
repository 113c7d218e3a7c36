/* Matrix products of the type REAL, with names made by NAMED. Included once for each type.
 *
 * These run on the same threads as the loops around them, which a BLAS's own spinning threads would compete with. A block
 * of B is packed to stay in the L2 cache, a few rows of A stay in L1, and a tile of C stays in registers. Every sum goes
 * in the same order however the work is shared out. */
#define LANES (VECTOR_BYTES / (int)sizeof(REAL))
#define TILE_COLUMNS (2 * LANES)
#define BLOCK_COLUMNS (PACKED_BYTES / DEPTH / (int)sizeof(REAL))

typedef REAL NAMED(Vector) __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(REAL))));
typedef REAL NAMED(Quad) __attribute__((vector_size(4 * sizeof(REAL)), aligned(sizeof(REAL))));
#define Vector NAMED(Vector)
#define Quad NAMED(Quad)

/* C = A B, or C += A B, for `rows` rows of A and one packed panel of B. */
static inline __attribute__((always_inline)) void NAMED(tile)(
    const int rows, i64 depth, const REAL *a, i64 a_down, i64 a_across, const REAL *b, REAL *c, i64 c_down, i64 columns,
    int accumulate) {
  Vector sums[TILE_ROWS][2];
  UNROLLED for (int row = 0; row < rows; row++) {
    sums[row][0] = sums[row][1] = (Vector){0};
    __builtin_prefetch(c + row * c_down + TILE_COLUMNS - 1, 1);
  }
  _Pragma("GCC unroll 4") for (i64 k = 0; k < depth; k++, a += a_across, b += TILE_COLUMNS) {
    const Vector left = *(const Vector *)b, right = *(const Vector *)(b + LANES);
    UNROLLED for (int row = 0; row < rows; row++) {
      sums[row][0] += a[row * a_down] * left;
      sums[row][1] += a[row * a_down] * right;
    }
  }
  UNROLLED for (int row = 0; row < rows; row++, c += c_down) {
    if (columns >= TILE_COLUMNS) {
      Vector *const out = (Vector *)c;
      out[0] = accumulate ? out[0] + sums[row][0] : sums[row][0];
      out[1] = accumulate ? out[1] + sums[row][1] : sums[row][1];
    } else {
      const Vector edge[2] = {sums[row][0], sums[row][1]};
      for (int column = 0; column < columns; column++)
        c[column] = (accumulate ? c[column] : 0) + ((const REAL *)edge)[column];
    }
  }
}

/* One strip of rows of C. */
static void NAMED(strip)(i64 rows, i64 depth, const REAL *a, i64 a_down, i64 a_across, const REAL *b, REAL *c, i64 c_down,
                         i64 columns, int accumulate) {
  for (; columns > 0; columns -= TILE_COLUMNS, b += depth * TILE_COLUMNS, c += TILE_COLUMNS) {
    switch (rows) {
#define CASE(count) case count: NAMED(tile)(count, depth, a, a_down, a_across, b, c, c_down, columns, accumulate); break;
      CASE(1) CASE(2) CASE(3) CASE(4) CASE(5) CASE(6)
#undef CASE
    }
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
          Vector *const to = (Vector *)(packed + left * depth + k * TILE_COLUMNS);
          to[0] = *(const Vector *)(b + k * down + left);
          to[1] = *(const Vector *)(b + k * down + left + LANES);
        }
  } else {
    for (i64 left = 0; left < whole; left += TILE_COLUMNS)
      for (i64 k = 0; k < quick_depth; k += 4)
        UNROLLED for (int column = 0; column < TILE_COLUMNS; column += 4)
          NAMED(transpose_quads)(packed + left * depth + k * TILE_COLUMNS + column, b + (left + column) * across + k, across);
  }
  for (i64 left = 0; left < columns; left += TILE_COLUMNS)
    for (i64 k = left < whole ? quick_depth : 0; k < depth; k++) {
      REAL *const to = packed + left * depth + k * TILE_COLUMNS;
      ((Vector *)to)[0] = ((Vector *)to)[1] = (Vector){0};
      for (i64 column = 0; column < MIN(TILE_COLUMNS, columns - left); column++) to[column] = b[k * down + (left + column) * across];
    }
}

/* One rectangle of one matrix of C. */
static void NAMED(product_chunk)(const void *job, i64 chunk) {
  const Product *const p = job;
  const i64 across = DIVIDE_UP(p->n, p->chunk_columns), per_matrix = across * DIVIDE_UP(p->m, p->chunk_rows);
  const i64 matrix = chunk / per_matrix, top = chunk % per_matrix / across * p->chunk_rows, left = chunk % across * p->chunk_columns;
  const i64 rows = MIN(p->chunk_rows, p->m - top), columns = MIN(p->chunk_columns, p->n - left);
  const i64 *const as = p->a_strides, *const bs = p->b_strides, step = DIVIDE_UP(p->k, DIVIDE_UP(p->k, DEPTH));
  const REAL *const a = (const REAL *)p->a + matrix * as[0] + top * as[1], *const b = (const REAL *)p->b + matrix * bs[0] + left * bs[2];
  REAL *const c = (REAL *)p->c + (matrix * p->m + top) * p->n + left, *const packed = packing_space();
  _Alignas(64) REAL gathered[DEPTH * GATHERED_ROWS];

  for (i64 k = 0; k < p->k; k += step) {
    const i64 depth = MIN(step, p->k - k);
    NAMED(pack)(packed, b + k * bs[1], bs[1], bs[2], depth, columns);
    for (i64 first = 0; first < rows; first += GATHERED_ROWS) {
      const i64 count = MIN(GATHERED_ROWS, rows - first);
      const REAL *band = a + first * as[1] + k * as[2];
      i64 down = as[1], along = as[2];
      if (along != 1) { /* columns of A lie far apart, and would evict each other from the cache */
        for (i64 at = 0; at < depth; at++) {
          __builtin_prefetch(band + at * along + 2 * GATHERED_ROWS - 1);
          if (count == GATHERED_ROWS) memcpy(gathered + at * GATHERED_ROWS, band + at * along, GATHERED_ROWS * sizeof(REAL));
          else memcpy(gathered + at * GATHERED_ROWS, band + at * along, count * sizeof(REAL));
        }
        band = gathered, down = 1, along = GATHERED_ROWS;
      }
      for (i64 row = 0; row < count; row += TILE_ROWS)
        NAMED(strip)(MIN(TILE_ROWS, count - row), depth, band + row * down, down, along, packed, c + (first + row) * p->n, p->n, columns, k > 0);
    }
  }
}

static void NAMED(product)(Product *p, i64 matrices, int threads) {
  const i64 work = matrices * p->m * p->k * MAX(p->n, TILE_COLUMNS);
  const i64 wanted = DIVIDE_UP(MAX(MIN(threads, work / PRODUCT_CHUNK_WORK), 1), matrices);
  /* Cutting columns repeats no packing, so it comes first, for as long as the strips stay wide. */
  i64 across = DIVIDE_UP(p->n, BLOCK_COLUMNS);
  if (p->n >= wanted * 4 * TILE_COLUMNS || p->n >= p->m) across = ROUND_UP(across, wanted);
  p->chunk_columns = ROUND_UP(DIVIDE_UP(p->n, across), TILE_COLUMNS);
  across = DIVIDE_UP(p->n, p->chunk_columns);
  p->chunk_rows = ROUND_UP(DIVIDE_UP(p->m, DIVIDE_UP(wanted, across)), TILE_ROWS);
  const i64 chunks = matrices * across * DIVIDE_UP(p->m, p->chunk_rows);
  in_parallel(NAMED(product_chunk), p, chunks, work < 2 * PRODUCT_CHUNK_WORK ? 1 : threads);
}

#undef LANES
#undef TILE_COLUMNS
#undef BLOCK_COLUMNS
#undef Vector
#undef Quad
#undef REAL
#undef INTEGER
#undef NAMED
