/* The Gemms of gemm.py.
 *
 * The blocking follows Goto and van de Geijn, "Anatomy of High-Performance Matrix Multiplication" (2008), with A and B in
 * each other's roles: a block of B is packed to stay in the L2 cache, a strip of rows of A stays in L1, and the microkernel
 * keeps a tile of C in registers. A is not packed but read through lists of offsets, so a convolution's im2col is implicit.
 * While one band of rows is multiplied, the next one and a share of B's next block are fetched.
 *
 * It runs on the same threads as the loops around it, which a BLAS's own spinning threads would compete with. Every sum
 * goes in the same order however the work is shared out. */
#include "microkernel.h"

#define BAND_ROWS 48
#define MAX_BAND_ROWS (BAND_ROWS + TILE_ROWS) /* the last band takes in what would not make a strip */
#define DEPTH 256
#define MAX_AXES 5
#define MAX_PANEL_BYTES 128
#define MAX_DEPTH 512 /* for a B so narrow that more of its rows fit */
#define SHALLOW_DEPTH 128 /* for a transposed A that is read in place, which must stay in L1 for a whole band */
#define PACKED_BYTES (256 << 10)
#define BLOCK_COLUMNS (PACKED_BYTES / DEPTH / (int)sizeof(REAL))
#define UNCACHED_BYTES (512 << 10) /* an operand this large is worth fetching ahead */
#define PREFETCH_DEPTH 64 /* a tile this deep takes long enough for memory to answer */
#define PACK_CHUNK_COLUMNS 128
#define MIN_CHUNK_COLUMNS 32 /* an epilogue may be built for rows of just this width, or less */
#define TALL_CHUNK_ROWS 768 /* enough to hide the packing of B */
#define GEMM_CHUNK_WORK (1 << 18)

_Static_assert(MAX_PANEL_BYTES % (TILE_COLUMNS * sizeof(REAL)) == 0, "a shared B must have room for whole panels");

/* The axes that one index of a matrix stands for, outermost first. */
typedef struct {
  i64 axes, sizes[MAX_AXES], strides[MAX_AXES];
} IndexMap;

typedef struct {
  i64 matrices, m, k, n;
  i64 parts; /* of the depth, each with a C of its own; there are several only for a single matrix */
  Address a, b, c;
  IndexMap rows, depth; /* of A; the rows of all its matrices count on */
  i64 b_strides[3], is_packed;
  i64 unmaterialized; /* the operand by which the epilogue reads a C that has no memory; or -1 */
  Loop epilogue; /* over all rows of C, if it has a body. It has chunks if it sums columns, and threads do not cut those. */
} Gemm;

typedef struct {
  const Call *call;
  const Gemm *gemm;
  i64 chunk_rows, chunk_columns, row_chunks, column_chunks, chunks, part_depth, depth_step;
  int gathers, fetches_a, fetches_b, fetches_c; /* the last is about the operands of the epilogue */
} GemmJob;

/* What one thread does at a time: a rectangle of C, and the depths that it sums. */
typedef struct {
  i64 matrix, part, top, bottom, left, columns, first_k, end_k;
} Rectangle;

/* Some rows of A, at some depths. */
typedef struct {
  i64 top, rows, depth, row_offsets[MAX_BAND_ROWS + TILE_ROWS];
  const i64 *depth_offsets;
} Band;

OUTLINED void list_offsets(const IndexMap *map, i64 index, i64 count, i64 *offsets) {
  const i64 size = map->sizes[map->axes - 1], stride = map->strides[map->axes - 1];
  while (count) {
    i64 offset = 0, rest = index;
    for (i64 axis = map->axes - 1; axis > 0; rest /= map->sizes[axis--]) offset += rest % map->sizes[axis] * map->strides[axis];
    offset += rest * map->strides[0];
    const i64 run = map->axes == 1 ? count : MIN(count, size - index % size);
#pragma omp simd linear(offset : stride)
    for (i64 at = 0; at < run; at++) offsets[at] = offset, offset += stride;
    offsets += run;
    index += run;
    count -= run;
  }
}

static void find_band(Band *band, const Gemm *p, i64 top, i64 bottom, i64 depth, const i64 *depth_offsets) {
  band->top = top;
  band->rows = bottom - top < MAX_BAND_ROWS ? bottom - top : BAND_ROWS;
  band->depth = depth;
  band->depth_offsets = depth_offsets;
  list_offsets(&p->rows, top, band->rows, band->row_offsets);
  for (i64 row = 0; row < TILE_ROWS; row++) band->row_offsets[band->rows + row] = band->row_offsets[band->rows - 1];
}

/* Copies a band of a transposed A, whose columns lie far apart and would evict each other from the cache. */
OUTLINED void gather(REAL *strips, const REAL *a, const Band *band) {
  for (i64 first = 0; first < band->depth; first += 8)
    for (i64 top = 0; top < band->rows; top += TILE_ROWS) {
      const i64 *const rows = band->row_offsets + top, end = MIN(first + 8, band->depth);
      const int is_one_run = top + TILE_ROWS <= band->rows && rows[TILE_ROWS - 1] - rows[0] == TILE_ROWS - 1;
      const REAL *const from = a + rows[0];
      REAL *const strip = strips + top * DEPTH;
      if (is_one_run)
        for (i64 k = first; k < end; k++)
          memcpy(strip + k * TILE_ROWS, from + band->depth_offsets[k], TILE_ROWS * sizeof(REAL));
      else
        for (i64 k = first; k < end; k++)
          for (i64 row = 0; row < TILE_ROWS; row++) strip[k * TILE_ROWS + row] = a[rows[row] + band->depth_offsets[k]];
    }
}

static Stream stream_of_a(const GemmJob *job, const REAL *a, const Band *band, i64 strips) {
  if (job->gathers)
    return (Stream){a + band->row_offsets[0], band->depth_offsets, 0, band->rows, band->depth, DIVIDE_UP(band->depth, strips)};
  return (Stream){a + band->depth_offsets[0], band->row_offsets, 0, band->depth, band->rows, DIVIDE_UP(band->rows, strips)};
}

static i64 panel_width(i64 n) { return n > TILE_COLUMNS && n <= WIDE_COLUMNS ? WIDE_COLUMNS : TILE_COLUMNS; }

/* Some panels of a B that several Gemms share. */
static void pack_chunk(const void *job, i64 chunk) {
  const Call *const call = job;
  const Operand *const o = call->arguments;
  const i64 left = chunk * PACK_CHUNK_COLUMNS, depth = o[1].shape[1], n = o[1].shape[2], *const strides = o[1].strides;
  const Matrix b = {DATA(REAL, o[1]) + left * strides[2], depth, MIN(PACK_CHUNK_COLUMNS, n - left), strides[1], strides[2]};
  pack_panels(DATA(REAL, o[0]) + left * depth, panel_width(n), b);
}

int pack(const Call *call) {
  const Operand *const o = call->arguments;
  call->in_parallel(pack_chunk, call, DIVIDE_UP(o[1].shape[2], PACK_CHUNK_COLUMNS), call->threads);
  return 0;
}

static Rectangle rectangle_of(const GemmJob *job, i64 chunk) {
  const Gemm *const p = job->gemm;
  if (job->chunks == 1) return (Rectangle){.bottom = p->m, .columns = p->n, .end_k = p->k};
  const i64 left = chunk % job->column_chunks * job->chunk_columns;
  const i64 top = chunk / job->column_chunks % job->row_chunks * job->chunk_rows;
  const i64 outer = chunk / job->column_chunks / job->row_chunks;
  const i64 matrix = p->parts > 1 ? 0 : outer, part = outer - matrix;
  return (Rectangle){
    matrix, part, matrix * p->m + top, matrix * p->m + MIN(top + job->chunk_rows, p->m),
    left, MIN(job->chunk_columns, p->n - left), part * job->part_depth, MIN((part + 1) * job->part_depth, p->k),
  };
}

static Matrix block_of_b(const GemmJob *job, const Rectangle *r, i64 k) {
  const Call *const call = job->call;
  const i64 *const strides = job->gemm->b_strides;
  const REAL *const start = DATA(REAL, job->gemm->b) + r->matrix * strides[0] + k * strides[1] + r->left * strides[2];
  return (Matrix){start, MIN(job->depth_step, r->end_k - k), r->columns, strides[1], strides[2]};
}

/* The block of B after the one at `k`. It may be in the next chunk, unless another thread is to have that. */
static Stream stream_of_b(const GemmJob *job, i64 chunk, Rectangle r, i64 k, i64 strips) {
  k += job->depth_step;
  if (k >= r.end_k) {
    if (ends_share(chunk, job->chunks, job->call->threads)) return (Stream){0};
    r = rectangle_of(job, chunk + 1);
    k = r.first_k;
  }
  const Matrix b = block_of_b(job, &r, k);
  if (b.column_stride == 1) return (Stream){b.start, 0, b.row_stride, b.columns, b.rows, DIVIDE_UP(b.rows, strips)};
  return (Stream){b.start, 0, b.column_stride, b.rows, b.columns, DIVIDE_UP(b.columns, strips)};
}

static _Thread_local _Alignas(64) REAL packing_space[DEPTH * BLOCK_COLUMNS];

/* Gives `product` the block of B at `k`. */
static void prepare_b(Product *product, const GemmJob *job, const Rectangle *r, i64 k) {
  const Call *const call = job->call;
  const Gemm *const p = job->gemm;
  const Matrix b = block_of_b(job, r, k);
  product->panel_width = panel_width(p->n);
  product->panel_stride = (p->is_packed ? p->k : b.rows) * product->panel_width;
  product->b = p->is_packed ? DATA(REAL, p->b) + r->left * p->k + k * product->panel_width : packing_space;
  if (!p->is_packed) pack_panels(packing_space, product->panel_width, b);
}

static char *epilogue_operand(const GemmJob *job, i64 at, i64 row, i64 column) {
  const Loop *const loop = &job->gemm->epilogue;
  const Address address = loop_addresses(loop)[at];
  const i64 *const strides = loop_strides(loop);
  return job->call->slots[address.slot] + address.offset + row * strides[at] + column * strides[loop->operands + at];
}

/* Column by column: along a row, the hardware would follow on and take lines from the rectangle beside this one. */
static void list_epilogue_lines(Lines *lines, const GemmJob *job, const Rectangle *r, i64 top, i64 rows) {
  const Loop *const loop = &job->gemm->epilogue;
  const i64 *const row_strides = loop_strides(loop), *const column_strides = row_strides + loop->operands;
  for (i64 at = 0; at < loop->operands; at++) {
    const int has_dense_rows = column_strides[at] > 0 && column_strides[at] <= (i64)sizeof(double);
    if (!row_strides[at] || !has_dense_rows || at == job->gemm->unmaterialized) continue;
    const char *const start = epilogue_operand(job, at, top, r->left);
    const i64 stride = row_strides[at], bytes = r->columns * column_strides[at];
    i64 count = lines->count;
    for (i64 byte = 0; byte < bytes && count + rows <= MAX_LINES; byte += CACHE_LINE)
      for (i64 row = 0; row < rows; row++) lines->addresses[count++] = start + row * stride + byte;
    lines->count = count;
  }
}

OUTLINED void run_epilogue(const GemmJob *job, const Rectangle *r, i64 top, const Product *product) {
  const Gemm *const p = job->gemm;
  const Loop *const loop = &p->epilogue;
  const i64 count = loop->operands, *const strides = loop_strides(loop);
  char *base[count];
  i64 row_strides[count];
  for (i64 row = top, end; row < top + product->rows; row = end) {
    const i64 chunk = loop->chunk_size ? row / loop->chunk_size : 0;
    end = MIN(top + product->rows, loop->chunk_size ? (chunk + 1) * loop->chunk_size : r->bottom);
    for (i64 at = 0; at < count; at++) {
      base[at] = epilogue_operand(job, at, row, r->left) + chunk * loop_chunk_strides(loop)[at];
      row_strides[at] = strides[at];
    }
    if (p->unmaterialized >= 0) {
      base[p->unmaterialized] = (char *)(product->c + (row - top) * product->c_row_stride);
      row_strides[p->unmaterialized] = product->c_row_stride * sizeof(REAL);
    }
    run_body(loop, base, row_strides, strides + count, end - row, r->columns);
  }
}

static void gemm_chunk(const void *work, i64 chunk) {
  const GemmJob *const job = work;
  const Call *const call = job->call;
  const Gemm *const p = job->gemm;
  const Rectangle r = rectangle_of(job, chunk);
  const REAL *const a = DATA(REAL, p->a);
  _Alignas(64) REAL gathered[MAX_BAND_ROWS * DEPTH], unmaterialized[TILE_ROWS * BLOCK_COLUMNS];
  i64 depth_offsets[2 * MAX_DEPTH], gathered_rows[MAX_BAND_ROWS + TILE_ROWS], gathered_depths[DEPTH];
  if (job->gathers) {
    list_offsets(&(IndexMap){2, {BAND_ROWS, TILE_ROWS}, {TILE_ROWS * DEPTH, 1}}, 0, MAX_BAND_ROWS, gathered_rows);
    memset(gathered_rows + MAX_BAND_ROWS, 0, TILE_ROWS * sizeof(i64));
    list_offsets(&(IndexMap){1, {DEPTH}, {TILE_ROWS}}, 0, job->depth_step, gathered_depths);
  }
  /* Narrow strips are short work, and so go several at a time. */
  const i64 step = r.columns <= BLOCK_COLUMNS / 8 ? BAND_ROWS : r.columns <= BLOCK_COLUMNS / 4 ? BAND_ROWS / 2 : TILE_ROWS;
  Lines lines;
  Product product = {.columns = r.columns, .a = job->gathers ? gathered : a, .lines = &lines};
  product.c_row_stride = p->unmaterialized < 0 ? p->n : r.columns;
  Band bands[2], *band = bands, *next = bands + 1;
  /* Rectangles side by side share a cache line in each row, so they start on different bands. Sums keep their order. */
  const i64 share = r.left && !p->epilogue.chunk_size ? chunk % job->column_chunks % call->threads : 0;
  const i64 first_top = r.top + (share ? (r.bottom - r.top) / BAND_ROWS * share / call->threads * BAND_ROWS : 0);

  for (i64 k = r.first_k; k < r.end_k; k += job->depth_step) {
    const i64 depth = MIN(job->depth_step, r.end_k - k), next_depth = MIN(job->depth_step, r.end_k - k - depth);
    const int finishes = !next_depth && p->epilogue.body;
    product.depth = depth;
    product.depth_offsets = job->gathers ? gathered_depths : depth_offsets;
    product.accumulates = k > r.first_k;
    prepare_b(&product, job, &r, k);
    Stream next_b = job->fetches_b ? stream_of_b(job, chunk, r, k, DIVIDE_UP(r.bottom - r.top, step)) : (Stream){0};
    list_offsets(&p->depth, k, depth + (job->fetches_a ? next_depth : 0), depth_offsets);
    find_band(next, p, first_top, r.bottom, depth, depth_offsets);
    do {
      Band *const spare = band;
      band = next;
      next = spare;
      const i64 top = band->top;
      next->top = top + band->rows < r.bottom ? top + band->rows : r.top;
      if (next->top != first_top) find_band(next, p, next->top, r.bottom, depth, depth_offsets);
      else if (job->fetches_a) find_band(next, p, first_top, r.bottom, next_depth, depth_offsets + depth);
      Stream next_a = job->fetches_a && next->depth ? stream_of_a(job, a, next, DIVIDE_UP(band->rows, step)) : (Stream){0};
      if (job->gathers) gather(gathered, a, band);
      for (i64 row = 0; row < band->rows; row += product.rows) {
        product.rows = step == TILE_ROWS ? strip_rows(band->rows - row) : MIN(step, band->rows - row);
        product.row_offsets = (job->gathers ? gathered_rows : band->row_offsets) + row;
        product.c = p->unmaterialized < 0 ? DATA(REAL, p->c) + (r.part * p->m + top + row) * p->n + r.left : unmaterialized;
        lines.count = 0;
        if (finishes && job->fetches_c) list_epilogue_lines(&lines, job, &r, top + row, product.rows);
        lines.written = lines.count;
        list_share(&lines, &next_a);
        list_share(&lines, &next_b);
        multiply(&product);
        if (finishes) run_epilogue(job, &r, top + row, &product);
      }
    } while (next->top != first_top);
  }
}

/* Chooses how A is read, and the depth of a block. The order of the sums follows from these alone. */
static void choose_blocks(GemmJob *job) {
  const Gemm *const p = job->gemm;
  const i64 row_axis = p->rows.axes - 1, depth_stride = p->depth.strides[p->depth.axes - 1];
  const int is_transposed = depth_stride != 1 && p->rows.strides[row_axis] == 1;
  job->gathers = is_transposed && p->rows.sizes[row_axis] >= TILE_ROWS && depth_stride > TILE_COLUMNS * 2;
  const i64 fitting = MIN(PACKED_BYTES / (ROUND_UP(p->n, TILE_COLUMNS) * (i64)sizeof(REAL)), MAX_DEPTH);
  const int is_shallow = is_transposed && !job->gathers && p->unmaterialized < 0;
  const i64 most = is_shallow ? SHALLOW_DEPTH : job->gathers ? DEPTH : MAX(fitting, DEPTH);
  job->part_depth = DIVIDE_UP(p->k, p->parts);
  job->depth_step = DIVIDE_UP(job->part_depth, DIVIDE_UP(job->part_depth, most));

  const i64 uncached = UNCACHED_BYTES / sizeof(REAL);
  const int has_long_rows = p->depth.axes == 1 && depth_stride == 1 && p->k >= PREFETCH_DEPTH;
  job->fetches_a = p->matrices * p->m * p->k >= uncached && (job->gathers || has_long_rows);
  job->fetches_b = p->matrices * p->k * p->n >= uncached && !p->is_packed && p->n > WIDE_COLUMNS;
  job->fetches_c = job->depth_step >= PREFETCH_DEPTH && p->matrices * p->m * p->n >= uncached / 8;
}

/* Cuts C into rectangles. Those side by side each read the rows of A, and those above each other each pack B. */
static void choose_chunks(GemmJob *job, i64 threads) {
  const Gemm *const p = job->gemm;
  job->chunks = 1;
  if (threads * p->matrices * p->parts == 1 && p->n <= BLOCK_COLUMNS) return; /* a small product would notice the divisions */
  const i64 outer = p->matrices * p->parts, wanted = DIVIDE_UP(threads, outer);
  const i64 row_unit = p->epilogue.chunk_size ? p->epilogue.chunk_size : FEW_ROWS;
  const i64 most_rows = DIVIDE_UP(p->m, row_unit), most_columns = p->n <= WIDE_COLUMNS ? 1 : DIVIDE_UP(p->n, MIN_CHUNK_COLUMNS);
  i64 rows = 1, columns = DIVIDE_UP(p->n, BLOCK_COLUMNS);
  /* With a small B that is packed already, cutting rows leaves each thread the examples that it has in the loops. */
  const int is_b_at_hand = p->is_packed && p->k * p->n * (i64)sizeof(REAL) <= 2 * PACKED_BYTES && p->m >= wanted * TILE_ROWS;
  if (is_b_at_hand) rows = MIN(wanted, most_rows);
  while (rows * columns % wanted && rows * columns < 8 * wanted) {
    const int can_cut_rows = rows < most_rows, can_cut_columns = columns < most_columns;
    if (can_cut_rows && (!can_cut_columns || p->m / rows > 2 * p->n / columns)) rows++;
    else if (can_cut_columns) columns++;
    else break;
  }
  /* More chunks let a thread that is ahead take over from one that is behind. */
  while (threads > 1 && outer * rows * columns < 8 * threads && p->m / rows >= 2 * TALL_CHUNK_ROWS) rows *= 2;
  job->chunk_columns = p->n <= WIDE_COLUMNS ? p->n : MAX(ROUND_UP(DIVIDE_UP(p->n, columns), TILE_COLUMNS), MIN_CHUNK_COLUMNS);
  job->chunk_rows = ROUND_UP(DIVIDE_UP(p->m, rows), row_unit);
  job->column_chunks = DIVIDE_UP(p->n, job->chunk_columns);
  job->row_chunks = DIVIDE_UP(p->m, job->chunk_rows);
  job->chunks = outer * job->row_chunks * job->column_chunks;
}

int gemm(const Call *call) {
  const Gemm *const p = call->arguments;
  const i64 work = p->matrices * p->m * p->k * MAX(p->n, TILE_COLUMNS);
  const i64 threads = MAX(MIN(call->threads, work / GEMM_CHUNK_WORK), 1);
  GemmJob job = {call, p};
  choose_blocks(&job);
  choose_chunks(&job, threads);
  call->in_parallel(gemm_chunk, &job, job.chunks, threads > 1 ? call->threads : 1);
  return 0;
}
