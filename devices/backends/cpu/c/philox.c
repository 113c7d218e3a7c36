/* The words of many Philox blocks. */
#include "philox.h"
#include "table.h"

#define PHILOX_CHUNK 2048

typedef struct {
  unsigned *words;
  const unsigned long long *blocks, *seeds;
  i64 count;
} Philox;

#ifdef __AVX2__
/* A word in the low half of each lane, where AVX2 multiplies. The loop below spends most of its time moving words there. */
typedef unsigned long long Lanes __attribute__((vector_size(32)));
typedef int Halves __attribute__((vector_size(32)));
#define TIMES(lanes, factor) ((Lanes)__builtin_ia32_pmuludq256((Halves)(lanes), (Halves)((Lanes){0} + (factor))))
#define GROUP 8

static inline __attribute__((always_inline)) void draw_group(
    unsigned *words, const Lanes *blocks, unsigned long long key, unsigned long long stream) {
  _Pragma("GCC unroll 2") for (int at = 0; at < GROUP / 4; at++) {
    Lanes c0 = blocks[at], c1 = c0 >> 32, c2 = (Lanes){0} + stream, c3 = c2 >> 32, k0 = (Lanes){0} + key, k1 = k0 >> 32;
    _Pragma("GCC unroll 10") for (int round = 0; round < 10; round++, k0 += 0x9E3779B9, k1 += 0xBB67AE85) {
      const Lanes first = TIMES(c0, 0xD2511F53), second = TIMES(c2, 0xCD9E8D57);
      c0 = second >> 32 ^ (c1 ^ k0), c1 = second, c2 = first >> 32 ^ (c3 ^ k1), c3 = first;
    }
    const Lanes low = (c0 & 0xFFFFFFFF) | c1 << 32, high = (c2 & 0xFFFFFFFF) | c3 << 32;
    const Lanes pairs[2] = {{low[0], high[0], low[1], high[1]}, {low[2], high[2], low[3], high[3]}};
    memcpy(words + 16 * at, &pairs[0], sizeof(Lanes));
    memcpy(words + 16 * at + 8, &pairs[1], sizeof(Lanes));
  }
}
#endif

static inline __attribute__((always_inline)) void draw(const Philox p, i64 chunk, int is_range) {
  const unsigned long long key = p.seeds[0], stream = p.seeds[1], start = p.blocks[0];
  const i64 stop = MIN((chunk + 1) * PHILOX_CHUNK, p.count);
  i64 done = chunk * PHILOX_CHUNK;
#ifdef __AVX2__
  for (; done + GROUP <= stop; done += GROUP) {
    Lanes blocks[GROUP / 4] = {(Lanes){0, 1, 2, 3} + (start + done), (Lanes){4, 5, 6, 7} + (start + done)};
    if (!is_range) memcpy(blocks, p.blocks + done, sizeof blocks);
    draw_group(p.words + 4 * done, blocks, key, stream);
  }
#endif
#pragma omp simd
  for (i64 i = done; i < stop; i++) philox_block(p.words + 4 * i, is_range ? start + i : p.blocks[i], key, stream);
}

static void draw_listed(const void *job, i64 chunk) { draw(*(const Philox *)job, chunk, 0); }
static void draw_range(const void *job, i64 chunk) { draw(*(const Philox *)job, chunk, 1); }

static int draw_all(const Call *call, void (*draw_chunk)(const void *, i64)) {
  const Operand *const o = call->arguments;
  const Philox p = {DATA(unsigned, o[0]), DATA(unsigned long long, o[1]), DATA(unsigned long long, o[2]), o[0].shape[0]};
  call->in_parallel(draw_chunk, &p, DIVIDE_UP(p.count, PHILOX_CHUNK), call->threads);
  return 0;
}

int philox(const Call *call) { return draw_all(call, draw_listed); }
int philox_range(const Call *call) { return draw_all(call, draw_range); }
