/* The Gemms of gemm.py, for the type REAL, which is as wide as the type INTEGER.
 *
 * The blocking follows Goto and van de Geijn, "Anatomy of High-Performance Matrix Multiplication" (2008), with A and B in
 * each other's roles: a block of B is packed to stay in the L2 cache, a strip of rows of A stays in L1, and the microkernel
 * keeps a tile of C in registers. A is not packed but read through lists of offsets, so a convolution's im2col is implicit.
 *
 * It runs on the same threads as the loops around it, which a BLAS's own spinning threads would compete with. Every sum
 * goes in the same order however the work is shared out. */
#include "table.h"
#include "microkernel.h"

#define CACHE_LINE 64
#define BAND_ROWS (4 * TILE_ROWS)
#define DEPTH 256
#define MAX_AXES 5
#define MAX_PANEL_BYTES 128
#define MAX_DEPTH 1024 /* for a B so narrow that more of its rows fit */
#define PREFETCH_DEPTH 64 /* a tile this deep takes long enough for memory to answer */
#define MAX_LINES 96
#define PACKED_BYTES (256 << 10)
#define BLOCK_COLUMNS (PACKED_BYTES / DEPTH / (int)sizeof(REAL))
#define PACK_CHUNK_COLUMNS 128
#define MIN_CHUNK_COLUMNS 32 /* an epilogue may be built for rows of just this width, or less */
#define GEMM_CHUNK_WORK (1 << 18)

_Static_assert(MAX_PANEL_BYTES % (TILE_COLUMNS * sizeof(REAL)) == 0, "a shared B must have room for whole panels");

/* The axes that one index of a matrix stands for, outermost first. */
typedef struct {
  i64 axes, sizes[MAX_AXES], strides[MAX_AXES];
} IndexMap;

typedef struct {
  i64 matrices, m, k, n;
  Address a, b, c;
  IndexMap rows, depth; /* of A; the rows of all its matrices count on */
  i64 b_strides[3], is_packed;
  i64 keeps_columns_whole; /* since the epilogue adds them up */
  i64 unmaterialized; /* the operand by which the epilogue reads a C that has no memory; or -1 */
  Loop epilogue; /* over all rows of C; there is none if it has no body */
} Gemm;

typedef struct {
  const Call *call;
  const Gemm *gemm;
  i64 chunk_rows, chunk_columns, depth_step, gathers;
} GemmJob;

static void list_offsets(const IndexMap *map, i64 index, i64 count, i64 *offsets) {
  const i64 size = map->sizes[map->axes - 1], stride = map->strides[map->axes - 1];
  while (count) {
    i64 offset = 0, rest = index;
    for (i64 axis = map->axes - 1; axis > 0; rest /= map->sizes[axis--]) offset += rest % map->sizes[axis] * map->strides[axis];
    offset += rest * map->strides[0];
    const i64 run = MIN(count, size - index % size);
    for (i64 at = 0; at < run; at++) offsets[at] = offset + at * stride;
    offsets += run;
    index += run;
    count -= run;
  }
}

static char *epilogue_operand(const GemmJob *job, i64 at, i64 row, i64 column) {
  const Loop *const loop = &job->gemm->epilogue;
  const Address address = loop_addresses(loop)[at];
  const i64 *const strides = loop_strides(loop);
  return job->call->slots[address.slot] + address.offset + row * strides[at] + column * strides[loop->operands + at];
}

/* Lists the cache lines that the epilogue will pass over for one tile, and counts them. */
static i64 list_lines(const GemmJob *job, i64 row, i64 rows, i64 column, const char **lines) {
  i64 count = 0;
  const Loop *const loop = &job->gemm->epilogue;
  const i64 *const row_strides = loop_strides(loop), *const column_strides = row_strides + loop->operands;
  for (i64 at = 0; at < loop->operands && count + 2 * rows <= MAX_LINES; at++) {
    if (!row_strides[at] || !column_strides[at] || at == job->gemm->unmaterialized) continue;
    const char *line = epilogue_operand(job, at, row, column);
    for (i64 left = rows; left; left--, line += row_strides[at])
      UNROLLED for (int byte = 0; byte < 2 * VECTOR_BYTES; byte += CACHE_LINE) lines[count++] = line + byte;
  }
  return count;
}

static void run_epilogue(const GemmJob *job, i64 row, i64 rows, i64 column, i64 columns, char *unmaterialized) {
  const Gemm *const p = job->gemm;
  const i64 count = p->epilogue.operands, *const strides = loop_strides(&p->epilogue);
  char *base[count];
  i64 row_strides[count];
  for (i64 at = 0; at < count; at++) {
    base[at] = at == p->unmaterialized ? unmaterialized : epilogue_operand(job, at, row, column);
    row_strides[at] = at == p->unmaterialized ? PACKED_BYTES / DEPTH : strides[at];
  }
  p->epilogue.body(base, row_strides, strides + count, rows, columns);
}

static _Thread_local _Alignas(64) REAL packing_space[DEPTH * BLOCK_COLUMNS];

/* Some panels of a B that several Gemms share. */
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
static void gemm_chunk(const void *work, i64 chunk) {
  const GemmJob *const job = work;
  const Call *const call = job->call;
  const Gemm *const p = job->gemm;
  const i64 column_chunks = DIVIDE_UP(p->n, job->chunk_columns);
  const i64 per_matrix = column_chunks * DIVIDE_UP(p->m, job->chunk_rows);
  const i64 matrix = chunk / per_matrix;
  const i64 top = chunk % per_matrix / column_chunks * job->chunk_rows;
  const i64 left = chunk % column_chunks * job->chunk_columns;
  const i64 columns = MIN(job->chunk_columns, p->n - left);
  const i64 batch_stride = p->b_strides[0], row_stride = p->b_strides[1], column_stride = p->b_strides[2];
  const i64 first_row = matrix * p->m + top;
  const i64 end_row = first_row + MIN(job->chunk_rows, p->m - top);
  /* Rectangles side by side share a cache line in each row, so they start on different rows. */
  const i64 bands = DIVIDE_UP(end_row - first_row, BAND_ROWS);
  const i64 first_band = p->keeps_columns_whole ? 0 : chunk % column_chunks % call->threads * bands / call->threads;
  const REAL *const a = DATA(REAL, p->a), *const b = DATA(REAL, p->b);
  _Alignas(64) REAL gathered[DEPTH * BAND_ROWS], unmaterialized[TILE_ROWS * BLOCK_COLUMNS];
  i64 row_offsets[BAND_ROWS], depth_offsets[MAX_DEPTH], gathered_rows[BAND_ROWS], gathered_depths[DEPTH];
  const char *lines[MAX_LINES];
  const IndexMap in_band = {1, {BAND_ROWS}, {1}}, over_bands = {1, {DEPTH}, {BAND_ROWS}};
  if (job->gathers) {
    list_offsets(&in_band, 0, BAND_ROWS, gathered_rows);
    list_offsets(&over_bands, 0, job->depth_step, gathered_depths);
  }

  for (i64 k = 0; k < p->k; k += job->depth_step) {
    const i64 depth = MIN(job->depth_step, p->k - k);
    const i64 panel_rows = p->is_packed ? p->k : depth;
    const int finishes = k + depth == p->k && p->epilogue.body;
    const REAL *const packed = p->is_packed ? b + left * p->k + k * TILE_COLUMNS : packing_space;
    if (!p->is_packed) {
      const REAL *const block = b + matrix * batch_stride + k * row_stride + left * column_stride;
      pack_block(packing_space, block, row_stride, column_stride, depth, columns);
    }
    list_offsets(&p->depth, k, depth, depth_offsets);
    for (i64 iteration = 0; iteration < bands; iteration++) {
      const i64 band = first_row + (iteration + first_band) % bands * BAND_ROWS;
      const i64 count = MIN(BAND_ROWS, end_row - band);
      list_offsets(&p->rows, band, count, row_offsets);
      if (job->gathers)
        for (i64 at = 0; at < depth; at++) {
          const REAL *const from = a + row_offsets[0] + depth_offsets[at];
          UNROLLED for (int row = 0; row < BAND_ROWS; row += CACHE_LINE / sizeof(REAL)) __builtin_prefetch(from + BAND_ROWS + row, 0, 2);
          if (count == BAND_ROWS) memcpy(gathered + at * BAND_ROWS, from, BAND_ROWS * sizeof(REAL));
          else memcpy(gathered + at * BAND_ROWS, from, count * sizeof(REAL));
        }
      for (i64 row = band; row < band + count; row += TILE_ROWS) {
        REAL *const c = p->unmaterialized < 0 ? DATA(REAL, p->c) + row * p->n + left : unmaterialized;
        Strip strip = {
          .a = job->gathers ? gathered : a,
          .row_offsets = (job->gathers ? gathered_rows : row_offsets) + row - band,
          .depth_offsets = job->gathers ? gathered_depths : depth_offsets,
          .rows = MIN(TILE_ROWS, band + count - row),
          .depth = depth,
          .c_row_stride = p->unmaterialized < 0 ? p->n : BLOCK_COLUMNS,
          .accumulates = k > 0,
          .lines = lines,
        };
        for (i64 column = 0; column < columns; column += TILE_COLUMNS) {
          if (finishes && depth >= PREFETCH_DEPTH) strip.line_count = list_lines(job, row, strip.rows, left + column, lines);
          any_microkernel(&strip, packed + column * panel_rows, c + column, columns - column);
        }
        if (finishes) run_epilogue(job, row, strip.rows, left, columns, (char *)unmaterialized);
      }
    }
  }
}

int gemm(const Call *call) {
  const Gemm *const p = call->arguments;
  const i64 row_bytes = ROUND_UP(p->n, TILE_COLUMNS) * sizeof(REAL);
  GemmJob job = {call, p};
  /* The columns of a transposed A lie far apart, and would evict each other from the cache. */
  job.gathers = p->depth.axes == 1 && p->depth.strides[0] != 1 && p->rows.strides[p->rows.axes - 1] == 1 &&
                p->rows.sizes[p->rows.axes - 1] % p->m == 0;
  const i64 most = job.gathers ? DEPTH : MAX(MIN(PACKED_BYTES / row_bytes, MAX_DEPTH), DEPTH);
  job.depth_step = DIVIDE_UP(p->k, DIVIDE_UP(p->k, most));

  const i64 work = p->matrices * p->m * p->k * MAX(p->n, TILE_COLUMNS);
  const i64 wanted = DIVIDE_UP(MAX(MIN(call->threads, work / GEMM_CHUNK_WORK), 1), p->matrices);
  /* Cutting columns repeats no packing, so it comes first, for as long as the strips stay wide. With a small B that is
   * packed already, cutting rows leaves each thread the examples that the loops before and after give it. */
  const int prefers_rows = p->is_packed && p->k * row_bytes <= 2 * PACKED_BYTES && p->m >= wanted * TILE_ROWS;
  i64 column_chunks = DIVIDE_UP(p->n, BLOCK_COLUMNS);
  if (p->keeps_columns_whole || (!prefers_rows && (p->n >= wanted * 4 * TILE_COLUMNS || p->n >= p->m))) column_chunks = ROUND_UP(column_chunks, wanted);
  job.chunk_columns = MAX(ROUND_UP(DIVIDE_UP(p->n, column_chunks), TILE_COLUMNS), MIN_CHUNK_COLUMNS);
  column_chunks = DIVIDE_UP(p->n, job.chunk_columns);
  const i64 parts = p->keeps_columns_whole ? 1 : prefers_rows ? wanted : DIVIDE_UP(wanted, column_chunks);
  job.chunk_rows = ROUND_UP(DIVIDE_UP(p->m, parts), FEW_ROWS);
  const i64 chunks = p->matrices * column_chunks * DIVIDE_UP(p->m, job.chunk_rows);
  call->in_parallel(gemm_chunk, &job, chunks, work < 2 * GEMM_CHUNK_WORK ? 1 : call->threads);
  return 0;
}
