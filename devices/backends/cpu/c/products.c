/* The matrix products of products.py, for the type REAL, which is as wide as the type INTEGER.
 *
 * These run on the same threads as the loops around them, which a BLAS's own spinning threads would compete with. A block
 * of B is packed to stay in the L2 cache, a strip of rows of A stays in L1, and a tile of C stays in registers. A is read
 * through lists of offsets, so that a convolution's patches need no copy. Every sum goes in the same order however the work
 * is shared out. */
#include "table.h"
#include "tiles.h"

#define CACHE_LINE 64
#define BAND_ROWS (4 * TILE_ROWS)
#define DEPTH 256
#define MAX_DEPTH 1024 /* for a B so narrow that more of its rows fit */
#define PREFETCH_DEPTH 64 /* a tile this deep takes long enough for memory to answer */
#define MAX_LINES 96
#define PACKED_BYTES (256 << 10)
#define BLOCK_COLUMNS (PACKED_BYTES / DEPTH / (int)sizeof(REAL))
#define PACK_CHUNK_COLUMNS 128
#define MIN_CHUNK_COLUMNS 32 /* an epilogue may be built for rows of just this width, or less */
#define PRODUCT_CHUNK_WORK (1 << 18)

/* The axes that one index of a matrix stands for, outermost first. */
typedef struct {
  i64 axes, sizes[5], strides[5];
} Walk;

typedef struct {
  i64 matrices, m, k, n;
  struct { i64 slot, offset; } a, b, c;
  Walk rows, depth; /* of A; the rows of all its matrices count on */
  i64 b_strides[3], is_packed;
  i64 keeps_columns_whole; /* since the epilogue adds them up */
  i64 passing; /* the operand by which the epilogue reads a C that has no memory; or -1 */
  Loop epilogue; /* over all rows of C; there is none if it has no body */
} Product;

typedef struct {
  const Call *call;
  const Product *product;
  i64 chunk_rows, chunk_columns, depth_step, gathers;
} ProductJob;

static void list_offsets(const Walk *walk, i64 index, i64 count, i64 *offsets) {
  const i64 size = walk->sizes[walk->axes - 1], stride = walk->strides[walk->axes - 1];
  while (count) {
    i64 offset = 0, rest = index;
    for (i64 axis = walk->axes - 1; axis > 0; rest /= walk->sizes[axis--]) offset += rest % walk->sizes[axis] * walk->strides[axis];
    offset += rest * walk->strides[0];
    const i64 run = MIN(count, size - index % size);
    for (i64 at = 0; at < run; at++) offsets[at] = offset + at * stride;
    offsets += run, index += run, count -= run;
  }
}

static char *epilogue_operand(const ProductJob *job, i64 at, i64 row, i64 column) {
  const Loop *const loop = &job->product->epilogue;
  const i64 *const address = loop_addresses(loop) + 2 * at, *const strides = loop_strides(loop);
  return job->call->slots[address[0]] + address[1] + row * strides[at] + column * strides[loop->operands + at];
}

/* Lists the cache lines that the epilogue will pass over for one tile, and counts them. */
static i64 list_lines(const ProductJob *job, i64 row, i64 rows, i64 column, const char **lines) {
  i64 count = 0;
  const Loop *const loop = &job->product->epilogue;
  const i64 *const down = loop_strides(loop), *const across = down + loop->operands;
  for (i64 at = 0; at < loop->operands && count + 2 * rows <= MAX_LINES; at++) {
    if (!down[at] || !across[at] || at == job->product->passing) continue;
    const char *line = epilogue_operand(job, at, row, column);
    for (i64 left = rows; left; left--, line += down[at])
      UNROLLED for (int byte = 0; byte < 2 * VECTOR_BYTES; byte += CACHE_LINE) lines[count++] = line + byte;
  }
  return count;
}

static void run_epilogue(const ProductJob *job, i64 row, i64 rows, i64 column, i64 columns, char *passing) {
  const Product *const p = job->product;
  const i64 count = p->epilogue.operands, *const strides = loop_strides(&p->epilogue);
  char *base[count];
  i64 down[count];
  for (i64 at = 0; at < count; at++) {
    base[at] = at == p->passing ? passing : epilogue_operand(job, at, row, column);
    down[at] = at == p->passing ? PACKED_BYTES / DEPTH : strides[at];
  }
  p->epilogue.body(base, down, strides + count, rows, columns);
}

static _Thread_local _Alignas(64) REAL packing_space[DEPTH * BLOCK_COLUMNS];

/* Some panels of a B that several products share. */
static void pack_chunk(const void *job, i64 chunk) {
  const Call *const call = job;
  const Operand *const o = call->arguments;
  const i64 left = chunk * PACK_CHUNK_COLUMNS, depth = o[1].shape[1], *const strides = o[1].strides;
  pack_block(DATA(REAL, o[0]) + left * depth, DATA(REAL, o[1]) + left * strides[2], strides[1], strides[2], depth,
              MIN(PACK_CHUNK_COLUMNS, o[1].shape[2] - left));
}

int pack(const Call *call) {
  const Operand *const o = call->arguments;
  call->in_parallel(pack_chunk, call, DIVIDE_UP(o[1].shape[2], PACK_CHUNK_COLUMNS), call->threads);
  return 0;
}

/* One rectangle of one matrix of C. */
static void product_chunk(const void *work, i64 chunk) {
  const ProductJob *const job = work;
  const Call *const call = job->call;
  const Product *const p = job->product;
  const i64 across = DIVIDE_UP(p->n, job->chunk_columns), per_matrix = across * DIVIDE_UP(p->m, job->chunk_rows);
  const i64 matrix = chunk / per_matrix, top = chunk % per_matrix / across * job->chunk_rows, left = chunk % across * job->chunk_columns;
  const i64 columns = MIN(job->chunk_columns, p->n - left), *const bs = p->b_strides;
  const i64 first_row = matrix * p->m + top, end_row = first_row + MIN(job->chunk_rows, p->m - top);
  /* Rectangles side by side share a cache line in each row, so they start on different rows. */
  const i64 bands = DIVIDE_UP(end_row - first_row, BAND_ROWS);
  const i64 first_band = p->keeps_columns_whole ? 0 : chunk % across % call->threads * bands / call->threads;
  const REAL *const a = DATA(REAL, p->a), *const b = DATA(REAL, p->b);
  _Alignas(64) REAL gathered[DEPTH * BAND_ROWS], passing[TILE_ROWS * BLOCK_COLUMNS];
  i64 down[BAND_ROWS], along[MAX_DEPTH], gathered_down[BAND_ROWS], gathered_along[DEPTH];
  const char *lines[MAX_LINES];
  const Walk in_band = {1, {BAND_ROWS}, {1}}, over_bands = {1, {DEPTH}, {BAND_ROWS}};
  if (job->gathers) list_offsets(&in_band, 0, BAND_ROWS, gathered_down), list_offsets(&over_bands, 0, job->depth_step, gathered_along);

  for (i64 k = 0; k < p->k; k += job->depth_step) {
    const i64 depth = MIN(job->depth_step, p->k - k), panel_rows = p->is_packed ? p->k : depth;
    const int finishes = k + depth == p->k && p->epilogue.body;
    const REAL *const packed = p->is_packed ? b + left * p->k + k * TILE_COLUMNS : packing_space;
    if (!p->is_packed) pack_block(packing_space, b + matrix * bs[0] + k * bs[1] + left * bs[2], bs[1], bs[2], depth, columns);
    list_offsets(&p->depth, k, depth, along);
    for (i64 turn = 0; turn < bands; turn++) {
      const i64 band = first_row + (turn + first_band) % bands * BAND_ROWS, count = MIN(BAND_ROWS, end_row - band);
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
          any_tile(&strip, packed + column * panel_rows, c + column, columns - column);
        }
        if (finishes) run_epilogue(job, row, strip.rows, left, columns, (char *)passing);
      }
    }
  }
}

int product(const Call *call) {
  const Product *const p = call->arguments;
  const i64 row_bytes = ROUND_UP(p->n, TILE_COLUMNS) * sizeof(REAL);
  ProductJob job = {call, p};
  /* The columns of a transposed A lie far apart, and would evict each other from the cache. */
  job.gathers = p->depth.axes == 1 && p->depth.strides[0] != 1 && p->rows.strides[p->rows.axes - 1] == 1 &&
                p->rows.sizes[p->rows.axes - 1] % p->m == 0;
  const i64 most = job.gathers ? DEPTH : MAX(MIN(PACKED_BYTES / row_bytes, MAX_DEPTH), DEPTH);
  job.depth_step = DIVIDE_UP(p->k, DIVIDE_UP(p->k, most));

  const i64 work = p->matrices * p->m * p->k * MAX(p->n, TILE_COLUMNS);
  const i64 wanted = DIVIDE_UP(MAX(MIN(call->threads, work / PRODUCT_CHUNK_WORK), 1), p->matrices);
  /* Cutting columns repeats no packing, so it comes first, for as long as the strips stay wide. With a small B that is
   * packed already, cutting rows leaves each thread the examples that the loops before and after give it. */
  const int prefers_rows = p->is_packed && p->k * row_bytes <= 2 * PACKED_BYTES && p->m >= wanted * TILE_ROWS;
  i64 across = DIVIDE_UP(p->n, BLOCK_COLUMNS);
  if (p->keeps_columns_whole || (!prefers_rows && (p->n >= wanted * 4 * TILE_COLUMNS || p->n >= p->m))) across = ROUND_UP(across, wanted);
  job.chunk_columns = MAX(ROUND_UP(DIVIDE_UP(p->n, across), TILE_COLUMNS), MIN_CHUNK_COLUMNS);
  across = DIVIDE_UP(p->n, job.chunk_columns);
  const i64 parts = p->keeps_columns_whole ? 1 : prefers_rows ? wanted : DIVIDE_UP(wanted, across);
  job.chunk_rows = ROUND_UP(DIVIDE_UP(p->m, parts), FEW_ROWS);
  const i64 chunks = p->matrices * across * DIVIDE_UP(p->m, job.chunk_rows);
  call->in_parallel(product_chunk, &job, chunks, work < 2 * PRODUCT_CHUNK_WORK ? 1 : call->threads);
  return 0;
}
