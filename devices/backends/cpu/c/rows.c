/* The library calls that pick, scatter and scan rows. No result depends on the number of threads. */
#include "table.h"

#define CHUNK_BYTES (128 << 10) /* about what pays for handing work to another core */
#define LINE 64                 /* bytes; a picked row costs at least a cache line */
#define AHEAD 16                /* picks, between asking for a row and using it */
#define INLINE static inline __attribute__((always_inline))

/* Rows lie anywhere in a large table, so the CPU cannot guess them. It does follow a long row once that has begun. */
INLINE void prefetch_row(const char *row, i64 bytes) {
  for (i64 at = 0; at < MIN(bytes, 4 * LINE); at += LINE) __builtin_prefetch(row + at);
  __builtin_prefetch(row + MIN(bytes, 4 * LINE) - 1);
}

/* A constant size needs no call. */
INLINE void copy_row(char *to, const char *from, i64 bytes) {
  if (bytes == 4) memcpy(to, from, 4);
  else if (bytes == 8) memcpy(to, from, 8);
  else if (bytes == 12) memcpy(to, from, 12); /* a pixel, as is the next */
  else if (bytes == 3) memcpy(to, from, 3);
  else if (bytes % 32 || bytes > 128) memcpy(to, from, bytes);
  else for (i64 at = 0; at < bytes; at += 32) memcpy(to + at, from + at, 32);
}

INLINE i64 clamped(i64 row, i64 rows) { return MAX(MIN(row, rows - 1), 0); }
INLINE int is_within(i64 row, i64 first, i64 count) { return (unsigned long long)row - first < (unsigned long long)count; }
INLINE i64 picks_per_chunk(i64 bytes) { return DIVIDE_UP(CHUNK_BYTES, MAX(bytes, LINE / 4)); }

static void take_chunk(const void *job, i64 chunk) {
  const Call *const call = job;
  const Operand *const o = call->arguments;
  const i64 picks = o[0].shape[1], rows = o[1].shape[1], bytes = o[0].shape[2] * o->element_size;
  const i64 *const picked = DATA(i64, o[2]), size = picks_per_chunk(bytes);
  const i64 last = MIN((chunk + 1) * size, o[0].shape[0] * picks);
  for (i64 at = chunk * size; at < last;) {
    const i64 outer = at / picks, stop = MIN(last - outer * picks, picks);
    const char *const table = DATA(char, o[1]) + outer * rows * bytes;
    char *to = DATA(char, o[0]) + at * bytes;
    for (i64 pick = at - outer * picks; pick < stop; pick++, at++, to += bytes) {
      if (bytes > 8 && pick + AHEAD < stop) prefetch_row(table + clamped(picked[pick + AHEAD], rows) * bytes, bytes);
      copy_row(to, table + clamped(picked[pick], rows) * bytes, bytes);
    }
  }
}

int take(const Call *call) {
  const Operand *const o = call->arguments;
  const i64 size = picks_per_chunk(o[0].shape[2] * o->element_size);
  call->in_parallel(take_chunk, call, DIVIDE_UP(o[0].shape[0] * o[0].shape[1], size), call->threads);
  return 0;
}

static void distinct_chunk(const void *job, i64 chunk) {
  const Call *const call = job;
  const Operand *const o = call->arguments;
  const i64 rows = o[0].shape[0], bytes = o[0].shape[1] * o->element_size, size = picks_per_chunk(bytes);
  const i64 *const picked = DATA(i64, o[1]), stop = MIN((chunk + 1) * size, o[1].shape[0]);
  char *const table = DATA(char, o[0]);
  const char *const updates = DATA(char, o[2]);
  for (i64 pick = chunk * size; pick < stop; pick++) {
    if (pick + AHEAD < stop) prefetch_row(table + clamped(picked[pick + AHEAD], rows) * bytes, bytes);
    if (is_within(picked[pick], 0, rows)) copy_row(table + picked[pick] * bytes, updates + pick * bytes, bytes);
  }
}

int scatter_distinct(const Call *call) {
  const Operand *const o = call->arguments;
  const i64 size = picks_per_chunk(o[0].shape[1] * o->element_size);
  call->in_parallel(distinct_chunk, call, DIVIDE_UP(o[1].shape[0], size), call->threads);
  return 0;
}

/* A loop on one row at a time; see row_updates.py. */
typedef struct {
  Address rows;
  i64 table_rows, picked;
  Loop loop;
} RowUpdate;

static void update_chunk(const void *job, i64 chunk) {
  const Call *const call = job;
  const RowUpdate *const update = call->arguments;
  const Loop *const loop = &update->loop;
  const i64 count = loop->operands, *const rows = DATA(i64, update->rows), *const strides = loop_strides(loop);
  const i64 start = chunk * loop->chunk_size, stop = MIN(start + loop->chunk_size, loop->shape[0]);
  char *first[count], *base[count];
  for (i64 at = 0; at < count; at++) first[at] = DATA(char, loop_addresses(loop)[at]);
  for (i64 pick = start - AHEAD; pick < stop; pick++) {
    if (pick + AHEAD < stop && is_within(rows[pick + AHEAD], 0, update->table_rows))
      for (i64 tables = update->picked; tables; tables &= tables - 1) {
        const int at = __builtin_ctzll(tables);
        prefetch_row(first[at] + rows[pick + AHEAD] * strides[at], strides[at]);
      }
    if (pick < start || !is_within(rows[pick], 0, update->table_rows)) continue;
    for (i64 at = 0; at < count; at++) base[at] = first[at] + (update->picked >> at & 1 ? rows[pick] : pick) * strides[at];
    run_body(loop, base, strides, strides + count, 1, loop->shape[1]);
  }
}

#define SHORT_ROW 128       /* elements */
#define STAGED_ELEMENTS 512 /* of each table */

/* The same for an interpreted loop and short rows, which are copied side by side so that one call does many. */
static void staged_update_chunk(const void *job, i64 chunk) {
  const Call *const call = job;
  const RowUpdate *const update = call->arguments;
  const Loop *const loop = &update->loop;
  const i64 count = loop->operands, *const rows = DATA(i64, update->rows), *const strides = loop_strides(loop);
  const i64 stop = MIN((chunk + 1) * loop->chunk_size, loop->shape[0]), most = STAGED_ELEMENTS / loop->shape[1];
  i64 staged[count][STAGED_ELEMENTS];
  char *first[count], *base[count];
  for (i64 at = 0; at < count; at++) first[at] = DATA(char, loop_addresses(loop)[at]);
#define EACH_ROW_OF_EACH_TABLE \
  for (i64 at = 0; at < count; at++) \
    for (i64 pick = top; update->picked >> at & 1 && pick < bottom; pick++) \
      if (is_within(rows[pick], 0, update->table_rows))
#define STAGED_ROW (base[at] + (pick - top) * strides[at])
#define TABLE_ROW (first[at] + rows[pick] * strides[at])
  for (i64 top = chunk * loop->chunk_size; top < stop; top += most) {
    const i64 bottom = MIN(top + most, stop);
    for (i64 at = 0; at < count; at++) base[at] = update->picked >> at & 1 ? (char *)staged[at] : first[at] + top * strides[at];
    EACH_ROW_OF_EACH_TABLE prefetch_row(TABLE_ROW, strides[at]);
    EACH_ROW_OF_EACH_TABLE copy_row(STAGED_ROW, TABLE_ROW, strides[at]);
    run_body(loop, base, strides, strides + count, bottom - top, loop->shape[1]);
    EACH_ROW_OF_EACH_TABLE copy_row(TABLE_ROW, STAGED_ROW, strides[at]);
  }
#undef EACH_ROW_OF_EACH_TABLE
#undef STAGED_ROW
#undef TABLE_ROW
}

int update_rows(const Call *call) {
  const Loop *const loop = &((const RowUpdate *)call->arguments)->loop;
  const Chunk run = loop->body->is_interpreted && loop->shape[1] <= SHORT_ROW ? staged_update_chunk : update_chunk;
  call->in_parallel(run, call, DIVIDE_UP(loop->shape[0], loop->chunk_size), call->threads);
  return 0;
}

/* A hash table with linear probing, in which an id's slot holds the first position of that id. */
int first_occurrences(const Call *call) {
  const Operand *const o = call->arguments;
  const i64 count = o[0].shape[0], size = o[1].shape[0], *const ids = DATA(i64, o[2]);
  const int shift = 64 - __builtin_ctzll(size);
  i64 *const firsts = DATA(i64, o[0]);
  int *const slots = DATA(int, o[1]);
  memset(slots, -1, size * sizeof *slots);
  for (i64 at = 0; at < count; at++) firsts[at] = ids[at] * 0x9E3779B97F4A7C15ULL >> shift;
  for (i64 at = 0; at < count; at++) {
    if (at + AHEAD < count) __builtin_prefetch(slots + firsts[at + AHEAD]);
    i64 slot = firsts[at];
    while (slots[slot] >= 0 && ids[slots[slot]] != ids[at]) slot = (slot + 1) & (size - 1);
    if (slots[slot] < 0) slots[slot] = at;
    firsts[at] = slots[slot];
  }
  return 0;
}

#define SCAN(type) { \
  type *const sums = (type *)to; \
  const type *const terms = (const type *)from; \
  type total = terms[0]; \
  memcpy(sums, terms, inner * sizeof total); \
  if (inner == 1) for (i64 at = 1; at < length; at++) sums[at] = total += terms[at]; \
  else for (i64 at = inner; at < length * inner; at += inner) \
    _Pragma("omp simd") for (i64 i = at; i < at + inner; i++) sums[i] = sums[i - inner] + terms[i]; \
}

static void cumsum_chunk(const void *job, i64 chunk) {
  const Call *const call = job;
  const Operand *const o = call->arguments;
  const i64 length = o->shape[1], inner = o->shape[2], bytes = length * inner * o->element_size, size = picks_per_chunk(bytes);
  for (i64 outer = chunk * size; outer < MIN((chunk + 1) * size, o->shape[0]); outer++) {
    char *const to = DATA(char, o[0]) + outer * bytes;
    const char *const from = DATA(char, o[1]) + outer * bytes;
    if (o->is_float && o->element_size == 4) SCAN(float)
    else if (o->is_float) SCAN(double)
    else if (o->element_size == 4) SCAN(int)
    else SCAN(i64)
  }
}

int cumsum(const Call *call) {
  const Operand *const o = call->arguments;
  const i64 size = picks_per_chunk(o->shape[1] * o->shape[2] * o->element_size);
  call->in_parallel(cumsum_chunk, call, DIVIDE_UP(o->shape[0], size), call->threads);
  return 0;
}

/* A scatter whose rows may repeat. Each thread owns a range of the target's rows, and goes through all the picks in
 * order for those that fall in it. So a row's updates come in NumPy's order, wherever the ranges end. */
#define MAX_PARTS 32
#define SAMPLES_PER_PART 16
#define SHORT_WIDTH 4
#define BATCH 512 /* picks that are sifted at once */

typedef enum { SET, ADD_FLOAT, ADD_DOUBLE, ADD_INT, ADD_LONG } Action;

typedef struct {
  Action action;
  char *target;
  const char *source, *weights;  /* there may be no weights */
  const i64 *targets, *sources;  /* without `sources`, each pick has its own row of `source` */
  i64 picks, width, bytes, source_rows, weight_stride;
  i64 edges[MAX_PARTS + 1];
} Scatter;

INLINE const char *source_row(const Scatter *s, i64 pick) {
  return s->source + (s->sources ? clamped(s->sources[pick], s->source_rows) : pick) * s->bytes;
}

#define ADD_ROW(type) { \
  type *const sums = (type *)to; \
  const type *const terms = (const type *)from, weight = s.weights ? ((const type *)s.weights)[pick * s.weight_stride] : 1; \
  _Pragma("omp simd") for (i64 i = 0; i < width; i++) sums[i] += weight * terms[i]; \
}

INLINE void scatter_batch(const Scatter *job, const i64 *picks, i64 count, Action action, i64 width) {
  const Scatter s = *job;
  for (i64 at = 0; at < count; at++) {
    if (s.bytes >= LINE / 2 && at + AHEAD / 2 < count) {
      prefetch_row(s.target + s.targets[picks[at + AHEAD / 2]] * s.bytes, s.bytes);
      prefetch_row(source_row(&s, picks[at + AHEAD / 2]), s.bytes);
    }
    const i64 pick = picks[at];
    char *const to = s.target + s.targets[pick] * s.bytes;
    const char *const from = source_row(&s, pick);
    if (action == SET) copy_row(to, from, s.bytes);
    else if (action == ADD_FLOAT) ADD_ROW(float)
    else if (action == ADD_DOUBLE) ADD_ROW(double)
    else if (action == ADD_INT) ADD_ROW(int)
    else ADD_ROW(i64)
  }
}

static void scatter_part(const void *job, i64 part) {
  const Scatter *const s = job;
  const i64 first = s->edges[part], rows = s->edges[part + 1] - first, *const targets = s->targets;
  for (i64 start = 0; rows && start < s->picks; start += BATCH) {
    const i64 stop = MIN(start + BATCH, s->picks);
    i64 own[BATCH], count = 0;
    for (i64 pick = start; pick < stop; pick++) { /* without a branch, which could not be predicted */
      own[count] = pick;
      count += is_within(targets[pick], first, rows);
    }
    if (s->action != ADD_FLOAT) scatter_batch(s, own, count, s->action, s->width);
    else if (s->width == 1) scatter_batch(s, own, count, ADD_FLOAT, 1);
    else scatter_batch(s, own, count, ADD_FLOAT, s->width);
  }
}

#define ADD_ALL(type, width) \
  for (i64 pick = 0; pick < s.picks; pick++) { \
    if (!is_within(s.targets[pick], 0, rows)) continue; \
    for (i64 i = 0; i < width; i++) ((type *)s.target)[s.targets[pick] * width + i] += ((const type *)s.source)[pick * width + i]; \
  }

/* Short rows of a small target, as a histogram has. Threads would fight for its cache lines, and sifting would cost more
 * than adding. */
static void add_short_rows(Scatter s, i64 rows) {
  if (s.action == ADD_FLOAT && s.width == 1) ADD_ALL(float, 1)
  else if (s.action == ADD_INT && s.width == 1) ADD_ALL(int, 1)
  else if (s.action == ADD_FLOAT) ADD_ALL(float, s.width)
  else if (s.action == ADD_DOUBLE) ADD_ALL(double, s.width)
  else if (s.action == ADD_INT) ADD_ALL(int, s.width)
  else ADD_ALL(i64, s.width)
}

/* Cuts the rows at the quantiles of a sample of the picks, since low ids are often the frequent ones. */
static void choose_edges(Scatter *s, i64 rows, i64 parts) {
  i64 sample[MAX_PARTS * SAMPLES_PER_PART];
  const i64 count = parts > 1 ? parts * SAMPLES_PER_PART : 0;
  for (i64 taken = 0; taken < count; taken++) {
    const i64 row = clamped(s->targets[(2 * taken + 1) * s->picks / (2 * count)], rows);
    i64 at = taken;
    for (; at && sample[at - 1] > row; at--) sample[at] = sample[at - 1];
    sample[at] = row;
  }
  s->edges[0] = 0;
  for (i64 part = 1; part < parts; part++) s->edges[part] = sample[part * SAMPLES_PER_PART];
  s->edges[parts] = rows;
}

/* The operands are the target, its rows, the source, and perhaps the source's rows and then the weights. */
static int scatter(const Call *call, int adds, int operands) {
  const Operand *const o = call->arguments;
  const int is_wide = o->element_size == 8;
  Scatter s = {
    .action = !adds ? SET : o->is_float ? (is_wide ? ADD_DOUBLE : ADD_FLOAT) : is_wide ? ADD_LONG : ADD_INT,
    .target = DATA(char, o[0]), .targets = DATA(i64, o[1]), .source = DATA(char, o[2]),
    .picks = o[1].shape[0], .width = o[0].shape[1], .bytes = o[0].shape[1] * o->element_size,
  };
  if (operands > 3) s.sources = DATA(i64, o[3]), s.source_rows = o[2].shape[1];
  if (operands > 4) s.weights = DATA(char, o[4]), s.weight_stride = o[4].strides[0];
  if (adds && !s.sources && s.width <= SHORT_WIDTH && o[0].shape[0] * s.bytes <= 2 * CHUNK_BYTES) {
    add_short_rows(s, o[0].shape[0]);
    return 0;
  }
  const i64 parts = MAX(MIN(MIN(call->threads, MAX_PARTS), s.picks / picks_per_chunk(s.bytes)), 1);
  choose_edges(&s, o[0].shape[0], parts);
  call->in_parallel(scatter_part, &s, parts, call->threads);
  return 0;
}

int scatter_set(const Call *call) { return scatter(call, 0, 3); }
int scatter_add(const Call *call) { return scatter(call, 1, 3); }

/* A take and a scatter_add in one; see rows.py. */
int add_rows(const Call *call) { return scatter(call, 1, 4); }
int add_weighted_rows(const Call *call) { return scatter(call, 1, 5); }
