/* The innermost parts of gemm.c: the microkernel, which keeps a tile of C in registers, and packing B for it. */
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define TILE_ROWS 8
#else
#define TILE_ROWS 6 /* by two vectors: twelve sums, two of B and one of A fit sixteen registers */
#if defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif
#endif
#define FEW_ROWS 4
#define UNROLLED _Pragma("GCC unroll 8")

#ifdef __clang__
#define SHUFFLE __builtin_shufflevector
#pragma clang fp contract(fast)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (INTEGER __attribute__((vector_size(sizeof a)))){__VA_ARGS__})
#pragma GCC optimize("fp-contract=fast")
#endif

#define LANES (VECTOR_BYTES / (int)sizeof(REAL))
#define TILE_COLUMNS (2 * LANES)

typedef REAL Vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(REAL))));
typedef REAL Quad __attribute__((vector_size(4 * sizeof(REAL)), aligned(sizeof(REAL))));

/* Tuned for AMD, GCC would load the vector again for each use, and the loads would set the pace. */
static inline __attribute__((always_inline)) Vector in_register(Vector vector) {
#if defined(__x86_64__)
  __asm__("" : "+v"(vector));
#endif
  return vector;
}

typedef struct {
  const REAL *a;
  const i64 *row_offsets, *depth_offsets;
  i64 rows, depth, c_row_stride, accumulates;
  const char *const *lines; /* to fetch for writing while a tile is computed */
  i64 line_count;
} Strip;

static __attribute__((noinline)) void store_edge(const Strip *strip, const REAL *sums, REAL *c, i64 columns) {
  for (i64 row = 0; row < strip->rows; row++, c += strip->c_row_stride, sums += TILE_COLUMNS)
    if (!strip->accumulates) memcpy(c, sums, columns * sizeof(REAL));
    else for (i64 column = 0; column < columns; column++) c[column] += sums[column];
}

/* C = A B, or C += A B, for a strip's rows of A and one packed panel of B. `rows` may exceed the strip's. */
static inline __attribute__((always_inline)) void microkernel(
    const int rows, const int vectors, const Strip *strip, const REAL *b, REAL *c, i64 columns) {
  const REAL *a[TILE_ROWS];
  Vector sums[TILE_ROWS][2];
  UNROLLED for (int row = 0; row < rows; row++) {
    a[row] = strip->a + strip->row_offsets[MIN(row, strip->rows - 1)];
    sums[row][0] = sums[row][1] = (Vector){0};
    __builtin_prefetch(c + row * strip->c_row_stride + vectors * LANES - 1, 1);
  }
  const i64 *depth_offset = strip->depth_offsets;
  Vector b_row[2];
#define STEP \
  UNROLLED for (int half = 0; half < vectors; half++) b_row[half] = in_register(((const Vector *)b)[half]); \
  UNROLLED for (int row = 0; row < rows; row++) \
    UNROLLED for (int half = 0; half < vectors; half++) sums[row][half] += a[row][*depth_offset] * b_row[half]; \
  depth_offset++, b += TILE_COLUMNS;
  const char *const *line = strip->lines, *const *const last_line = line + strip->line_count;
  if (strip->depth % 2) { STEP }
  for (const i64 *const end = strip->depth_offsets + strip->depth; depth_offset < end;) {
    if (line < last_line) __builtin_prefetch(*line++, 1, 2); /* all at once, they would only queue up */
    STEP STEP
  }
#undef STEP
  const i64 c_row_stride = strip->c_row_stride, accumulates = strip->accumulates;
  if (columns >= vectors * LANES && rows == strip->rows) {
    UNROLLED for (int row = 0; row < rows; row++)
      UNROLLED for (int half = 0; half < vectors; half++) {
        Vector *const out = (Vector *)(c + row * c_row_stride) + half;
        *out = accumulates ? *out + sums[row][half] : sums[row][half];
      }
    return;
  }
  Vector edge[TILE_ROWS][2];
  UNROLLED for (int row = 0; row < rows; row++) edge[row][0] = sums[row][0], edge[row][1] = sums[row][1];
  store_edge(strip, (const REAL *)edge, c, MIN(columns, TILE_COLUMNS));
}

static __attribute__((noinline)) void any_microkernel(const Strip *strip, const REAL *b, REAL *c, i64 columns) {
  if (strip->rows > FEW_ROWS) {
    if (columns > LANES) microkernel(TILE_ROWS, 2, strip, b, c, columns);
    else microkernel(TILE_ROWS, 1, strip, b, c, columns);
  } else {
    if (columns > LANES) microkernel(FEW_ROWS, 2, strip, b, c, columns);
    else microkernel(FEW_ROWS, 1, strip, b, c, columns);
  }
}

static inline void transpose_quads(REAL *to, const REAL *from, i64 stride) {
  const Quad p = *(const Quad *)from, q = *(const Quad *)(from + stride);
  const Quad r = *(const Quad *)(from + 2 * stride), s = *(const Quad *)(from + 3 * stride);
  const Quad pq_low = SHUFFLE(p, q, 0, 4, 1, 5), pq_high = SHUFFLE(p, q, 2, 6, 3, 7);
  const Quad rs_low = SHUFFLE(r, s, 0, 4, 1, 5), rs_high = SHUFFLE(r, s, 2, 6, 3, 7);
  *(Quad *)to = SHUFFLE(pq_low, rs_low, 0, 1, 4, 5);
  *(Quad *)(to + TILE_COLUMNS) = SHUFFLE(pq_low, rs_low, 2, 3, 6, 7);
  *(Quad *)(to + 2 * TILE_COLUMNS) = SHUFFLE(pq_high, rs_high, 0, 1, 4, 5);
  *(Quad *)(to + 3 * TILE_COLUMNS) = SHUFFLE(pq_high, rs_high, 2, 3, 6, 7);
}

/* Copies a block of B into panels of TILE_COLUMNS columns, the last one padded with zeros. */
static void pack_block(REAL *packed, const REAL *b, i64 row_stride, i64 column_stride, i64 depth, i64 columns) {
  const i64 whole = columns - columns % TILE_COLUMNS;
  const i64 quick_depth = column_stride == 1 ? depth : depth - depth % 4;
  if (column_stride == 1) {
    for (i64 top = 0; top < depth; top += 8)
      for (i64 left = 0; left < whole; left += TILE_COLUMNS)
        for (i64 k = top; k < MIN(top + 8, depth); k++) {
          __builtin_prefetch(b + (k + 8) * row_stride + left);
          __builtin_prefetch(b + (k + 8) * row_stride + left + LANES);
          Vector *const to = (Vector *)(packed + left * depth + k * TILE_COLUMNS);
          to[0] = *(const Vector *)(b + k * row_stride + left);
          to[1] = *(const Vector *)(b + k * row_stride + left + LANES);
        }
  } else {
    for (i64 left = 0; left < whole; left += TILE_COLUMNS)
      for (i64 column = 0; column < TILE_COLUMNS; column += 4)
        for (i64 k = 0; k < quick_depth; k += 4) {
          const REAL *const from = b + (left + column) * column_stride + k;
          __builtin_prefetch(from + (4 + k / 4 % 4) * column_stride);
          transpose_quads(packed + left * depth + k * TILE_COLUMNS + column, from, column_stride);
        }
  }
  for (i64 left = 0; left < columns; left += TILE_COLUMNS)
    for (i64 k = left < whole ? quick_depth : 0; k < depth; k++) {
      REAL *const to = packed + left * depth + k * TILE_COLUMNS;
      const i64 count = MIN(TILE_COLUMNS, columns - left);
      ((Vector *)to)[0] = ((Vector *)to)[1] = (Vector){0};
      if (column_stride == 1) memcpy(to, b + k * row_stride + left, count * sizeof(REAL));
      else for (i64 column = 0; column < count; column++) to[column] = b[k * row_stride + (left + column) * column_stride];
    }
}
