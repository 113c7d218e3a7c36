/* The matrix products of products.py.
 *
 * These run on the same threads as the loops around them, which a BLAS's own spinning threads would compete with. A block
 * of B is packed to stay in the L2 cache, a strip of rows of A stays in L1, and a tile of C stays in registers. A is read
 * through lists of offsets, so that a convolution's patches need no copy. Every sum goes in the same order however the work
 * is shared out. */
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
#define CACHE_LINE 64
#define BAND_ROWS (4 * TILE_ROWS)
#define DEPTH 256
#define MAX_DEPTH 1024 /* for a B so narrow that more of its rows fit */
#define PREFETCH_DEPTH 64 /* a tile this deep takes long enough for memory to answer */
#define MAX_LINES 96
#define PACKED_BYTES (256 << 10)
#define PACK_CHUNK_COLUMNS 128
#define MIN_CHUNK_COLUMNS 32 /* an epilogue may be built for rows of just this width, or less */
#define PRODUCT_CHUNK_WORK (1 << 18)
#define UNROLLED _Pragma("GCC unroll 8")

/* The axes that one index of a matrix stands for, outermost first. */
typedef struct {
  i64 axes, sizes[5], strides[5];
} Walk;

typedef struct {
  i64 item_size, matrices, m, k, n;
  struct { i64 slot, offset; } a, b, c;
  Walk rows, depth; /* of A; the rows of all its matrices count on */
  i64 b_strides[3], is_packed;
  i64 keeps_columns_whole; /* since the epilogue adds them up */
  i64 passing; /* the operand by which the epilogue reads a C that has no memory; or -1 */
  Loop epilogue; /* over all rows of C; there is none if it has no body */
} Product;

typedef struct {
  const Product *product;
  char *const *slots;
  i64 chunk_rows, chunk_columns, depth_step, gathers;
} ProductJob;

typedef struct {
  const void *a;
  const i64 *down, *along;
  i64 rows, depth, c_down, accumulates;
  const char *const *lines; /* to fetch while a tile is computed */
  i64 line_count;
} Strip;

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
  return job->slots[address[0]] + address[1] + row * strides[at] + column * strides[loop->operands + at];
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

static void *packing_space(void) {
  static _Thread_local _Alignas(64) char space[PACKED_BYTES];
  return space;
}

#ifdef __clang__
#define SHUFFLE __builtin_shufflevector
#pragma clang fp contract(fast)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (INTEGER __attribute__((vector_size(sizeof a)))){__VA_ARGS__})
#pragma GCC optimize("fp-contract=fast")
#endif

#define REAL float
#define INTEGER int
#define NAMED(name) name##_float
#include "matmul.h"
#define REAL double
#define INTEGER i64
#define NAMED(name) name##_double
#include "matmul.h"

static void pack(const Operand *o, char *const *slots, int threads) {
  const Job job = {o, slots};
  const Chunk run = o->item_size == sizeof(float) ? pack_chunk_float : pack_chunk_double;
  in_parallel(run, &job, DIVIDE_UP(o[1].shape[2], PACK_CHUNK_COLUMNS), threads);
}

static void multiply(const Product *p, char *const *slots, int threads) {
  const i64 tile_columns = 2 * VECTOR_BYTES / p->item_size, row_bytes = ROUND_UP(p->n, tile_columns) * p->item_size;
  ProductJob job = {p, slots};
  /* The columns of a transposed A lie far apart, and would evict each other from the cache. */
  job.gathers = p->depth.axes == 1 && p->depth.strides[0] != 1 && p->rows.strides[p->rows.axes - 1] == 1 &&
                p->rows.sizes[p->rows.axes - 1] % p->m == 0;
  const i64 most = job.gathers ? DEPTH : MAX(MIN(PACKED_BYTES / row_bytes, MAX_DEPTH), DEPTH);
  job.depth_step = DIVIDE_UP(p->k, DIVIDE_UP(p->k, most));

  const i64 work = p->matrices * p->m * p->k * MAX(p->n, tile_columns);
  const i64 wanted = DIVIDE_UP(MAX(MIN(threads, work / PRODUCT_CHUNK_WORK), 1), p->matrices);
  /* Cutting columns repeats no packing, so it comes first, for as long as the strips stay wide. With a small B that is
   * packed already, cutting rows leaves each thread the examples that the loops before and after give it. */
  const int prefers_rows = p->is_packed && p->k * row_bytes <= 2 * PACKED_BYTES && p->m >= wanted * TILE_ROWS;
  i64 across = DIVIDE_UP(row_bytes, PACKED_BYTES / DEPTH);
  if (p->keeps_columns_whole || (!prefers_rows && (p->n >= wanted * 4 * tile_columns || p->n >= p->m))) across = ROUND_UP(across, wanted);
  job.chunk_columns = MAX(ROUND_UP(DIVIDE_UP(p->n, across), tile_columns), MIN_CHUNK_COLUMNS);
  across = DIVIDE_UP(p->n, job.chunk_columns);
  const i64 parts = p->keeps_columns_whole ? 1 : prefers_rows ? wanted : DIVIDE_UP(wanted, across);
  job.chunk_rows = ROUND_UP(DIVIDE_UP(p->m, parts), 2);
  const i64 chunks = p->matrices * across * DIVIDE_UP(p->m, job.chunk_rows);
  const Chunk run = p->item_size == sizeof(float) ? product_chunk_float : product_chunk_double;
  in_parallel(run, &job, chunks, work < 2 * PRODUCT_CHUNK_WORK ? 1 : threads);
}
