/* Philox4x32-10 (Salmon et al., "Parallel Random Numbers: As Easy as 1, 2, 3", 2011), as in kernels/host/arrays.py. */
#include "table.h"

#define PHILOX_CHUNK 2048

typedef struct {
  unsigned *words;
  const unsigned long long *blocks, *seeds;
  i64 count;
} Philox;

static inline __attribute__((always_inline)) void draw(const Philox p, i64 chunk, int is_range) {
  const unsigned long long key = p.seeds[0], stream = p.seeds[1], start = p.blocks[0];
  const i64 stop = MIN((chunk + 1) * PHILOX_CHUNK, p.count);
#pragma omp simd
  for (i64 i = chunk * PHILOX_CHUNK; i < stop; i++) {
    const unsigned long long block = is_range ? start + i : p.blocks[i];
    unsigned c0 = block, c1 = block >> 32, c2 = stream, c3 = stream >> 32, k0 = key, k1 = key >> 32;
    _Pragma("GCC unroll 10") for (int round = 0; round < 10; round++, k0 += 0x9E3779B9, k1 += 0xBB67AE85) {
      const unsigned long long first = 0xD2511F53ULL * c0, second = 0xCD9E8D57ULL * c2;
      c0 = second >> 32 ^ c1 ^ k0, c1 = second, c2 = first >> 32 ^ c3 ^ k1, c3 = first;
    }
    p.words[4 * i] = c0, p.words[4 * i + 1] = c1, p.words[4 * i + 2] = c2, p.words[4 * i + 3] = c3;
  }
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
