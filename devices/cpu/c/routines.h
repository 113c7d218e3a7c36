/* The routines of specialize/instructions.py. Each takes its operands, the written one first. */
typedef struct {
  i64 slot, offset, item_size, is_float, shape[3], strides[3];
} Operand;

#define DATA(type, operand) ((type *)(slots[(operand).slot] + (operand).offset))

static void take(const Operand *o, char *const *slots) {
  const i64 picks = o[0].shape[1], rows = o[1].shape[1], bytes = o[0].shape[2] * o->item_size, *const picked = DATA(i64, o[2]);
  char *to = DATA(char, o[0]);
  for (i64 outer = 0; outer < o[0].shape[0]; outer++)
    for (i64 pick = 0; pick < picks; pick++, to += bytes) {
      const char *const from = DATA(char, o[1]) + (outer * rows + MAX(MIN(picked[pick], rows - 1), 0)) * bytes;
      if (bytes == 4) memcpy(to, from, 4); /* a constant size needs no call */
      else memcpy(to, from, bytes);
    }
}

#define ADD_ROW(type) \
  _Pragma("omp simd") for (i64 i = 0; i < width; i++) ((type *)to)[i] += ((const type *)from)[i]

static void scatter(const Operand *o, char *const *slots, int adds) {
  const i64 width = o[0].shape[1], bytes = width * o->item_size, *const picked = DATA(i64, o[1]);
  for (i64 pick = 0; pick < o[1].shape[0]; pick++) {
    if (picked[pick] < 0 || picked[pick] >= o[0].shape[0]) continue;
    char *const to = DATA(char, o[0]) + picked[pick] * bytes;
    const char *const from = DATA(char, o[2]) + pick * bytes;
    if (!adds) memcpy(to, from, bytes);
    else if (o->is_float && o->item_size == 4) { ADD_ROW(float); }
    else if (o->is_float) { ADD_ROW(double); }
    else if (o->item_size == 4) { ADD_ROW(int); }
    else { ADD_ROW(i64); }
  }
}

#define PHILOX_CHUNK 2048

typedef struct {
  unsigned *words;
  const unsigned long long *blocks, *seeds;
  i64 count;
} Philox;

static void philox_chunk(const void *job, i64 chunk) {
  const Philox p = *(const Philox *)job;
  const unsigned long long key = p.seeds[0], stream = p.seeds[1];
  const i64 stop = MIN((chunk + 1) * PHILOX_CHUNK, p.count);
#pragma omp simd
  for (i64 i = chunk * PHILOX_CHUNK; i < stop; i++) {
    unsigned c0 = p.blocks[i], c1 = p.blocks[i] >> 32, c2 = stream, c3 = stream >> 32, k0 = key, k1 = key >> 32;
    _Pragma("GCC unroll 10") for (int round = 0; round < 10; round++, k0 += 0x9E3779B9, k1 += 0xBB67AE85) {
      const unsigned long long first = 0xD2511F53ULL * c0, second = 0xCD9E8D57ULL * c2;
      c0 = second >> 32 ^ c1 ^ k0, c1 = second, c2 = first >> 32 ^ c3 ^ k1, c3 = first;
    }
    p.words[4 * i] = c0, p.words[4 * i + 1] = c1, p.words[4 * i + 2] = c2, p.words[4 * i + 3] = c3;
  }
}

static void philox(const Operand *o, char *const *slots, int threads) {
  const Philox p = {DATA(unsigned, o[0]), DATA(unsigned long long, o[1]), DATA(unsigned long long, o[2]), o[1].shape[0]};
  in_parallel(philox_chunk, &p, DIVIDE_UP(p.count, PHILOX_CHUNK), threads);
}

static _Thread_local i64 failure[2]; /* where a requirement did not hold, and the value there */

static int holds(const Operand *o, char *const *slots) {
  const char *const ok = DATA(char, o[0]), *const bad = memchr(ok, 0, o[0].shape[0]);
  if (!bad) return 1;
  failure[0] = bad - ok;
  memcpy(&failure[1], DATA(char, o[1]) + failure[0] * o[1].item_size, o[1].item_size);
  return 0;
}

void last_failure(i64 *report) { memcpy(report, failure, sizeof failure); }
