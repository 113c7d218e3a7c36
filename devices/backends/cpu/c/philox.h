/* Philox4x32-10 (Salmon et al., "Parallel Random Numbers: As Easy as 1, 2, 3", 2011), as in kernels/host/arrays.py. */
static inline __attribute__((always_inline)) void philox_block(
    unsigned *words, unsigned long long block, unsigned long long key, unsigned long long stream) {
  unsigned c0 = block, c1 = block >> 32, c2 = stream, c3 = stream >> 32, k0 = key, k1 = key >> 32;
  _Pragma("GCC unroll 10") for (int round = 0; round < 10; round++, k0 += 0x9E3779B9, k1 += 0xBB67AE85) {
    const unsigned long long first = 0xD2511F53ULL * c0, second = 0xCD9E8D57ULL * c2;
    c0 = second >> 32 ^ c1 ^ k0, c1 = second, c2 = first >> 32 ^ c3 ^ k1, c3 = first;
  }
  words[0] = c0, words[1] = c1, words[2] = c2, words[3] = c3;
}
