/* The hashes of kernels/strings/hashes.py, on an array of Python's bytes objects. Called with the GIL held. */
#include <sys/types.h>

#include "table.h"

/* From Python's stable ABI. For an object that is not bytes, the first sets the error that ctypes then raises. */
int PyBytes_AsStringAndSize(void *object, char **data, ssize_t *size);
void *PyObject_Type(void *object);
void Py_DecRef(void *object);

typedef unsigned long long Word;
typedef unsigned char Byte;
typedef struct {
  Word first, second;
} Pair;

#define K0 0xC3A5C85C97CB3127ULL
#define K1 0xB492B66FBE98F273ULL
#define K2 0x9AE16A3B2F90404FULL
#define FARM_SEED 81
#define MURMUR 0xC6A4A7935BD1E995ULL
#define MURMUR_SEED 0xDECAFCAFFEULL
#define AHEAD 8 /* strings, between asking for one and reading it */

/* The little-endian number in up to 8 bytes. */
static inline Word part(const Byte *at, int size) {
  Word value = 0;
  memcpy(&value, at, size);
  return __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? value : __builtin_bswap64(value);
}

static inline Word word(const Byte *at) { return part(at, 8); }
static inline Word rotated(Word value, int bits) { return value >> bits | value << (64 - bits); }
static inline Word folded(Word value) { return value ^ value >> 47; }
static inline Word mixed(Word u, Word v, Word factor) { return folded((v ^ folded((u ^ v) * factor)) * factor) * factor; }

static inline Word farm_short(const Byte *text, Word size, Word factor) {
  if (size >= 8) {
    const Word a = word(text) + K2, b = word(text + size - 8);
    return mixed(rotated(b, 37) * factor + a, (rotated(a, 25) + b) * factor, factor);
  }
  if (size >= 4) return mixed(size + (part(text, 4) << 3), part(text + size - 4, 4), factor);
  if (size) return folded((text[0] + (text[size / 2] << 8)) * K2 ^ (size + (text[size - 1] << 2)) * K0) * K2;
  return K2;
}

static Word farm_medium(const Byte *text, Word size, Word factor) {
  const Byte *const end = text + size;
  const Word a = word(text) * (size <= 32 ? K1 : K2), b = word(text + 8), c = word(end - 8) * factor, d = word(end - 16) * K2;
  const Word y = rotated(a + b, 43) + rotated(c, 30) + d, z = mixed(y, a + rotated(b + K2, 18) + c, factor);
  if (size <= 32) return z;
  const Word e = word(text + 16) * factor, f = word(text + 24);
  const Word g = (y + word(end - 32)) * factor, h = (z + word(end - 24)) * factor;
  return mixed(rotated(e + f, 43) + rotated(g, 30) + h, e + rotated(f + a, 18) + g, factor);
}

/* Two words of state from 32 bytes. */
static inline Pair lane(const Byte *at, Word a, Word b) {
  const Word x = word(at + 8), y = word(at + 16), z = word(at + 24);
  a += word(at);
  return (Pair){a + x + y + z, rotated(b + a + z, 21) + rotated(a + x + y, 44) + a};
}

/* Blocks of 64 bytes; the last one ends with the data, and may overlap the one before it. */
static Word farm_long(const Byte *text, Word size) {
  Pair v = {0, 0}, w = {0, 0};
  Word x = FARM_SEED * K2 + word(text), y = FARM_SEED * K1 + 113, z = folded(y * K2 + 113) * K2, factor = K1, weight = 1;
  for (Word block = 0, last = (size - 1) / 64; block <= last; block++) {
    const Byte *at = text + 64 * block;
    if (block == last) {
      at = text + size - 64;
      factor = K1 + ((z & 0xFF) << 1);
      weight = 9;
      w.first += (size - 1) & 63;
      v.first += w.first;
      w.first += v.first;
    }
    const Word next_z = rotated(x + y + v.first + word(at + 8), 37) * factor ^ w.second * weight;
    y = rotated(y + v.second + word(at + 48), 42) * factor + v.first * weight + word(at + 40);
    x = rotated(z + w.first, 33) * factor;
    z = next_z;
    v = lane(at, v.second * factor, z + w.first);
    w = lane(at + 32, x + w.second, y + word(at + 16));
  }
  return mixed(mixed(v.first, w.first, factor) + folded(y) * K0 + z, mixed(v.second, w.second, factor) + x, factor);
}

static inline Word farm(const Byte *text, Word size, const Word *key) {
  if (size <= 16) return farm_short(text, size, K2 + 2 * size);
  return size <= 64 ? farm_medium(text, size, K2 + 2 * size) : farm_long(text, size);
}

static inline Word murmur(const Byte *text, Word size, const Word *key) {
  Word state = MURMUR_SEED ^ size * MURMUR;
  for (; size >= 8; text += 8, size -= 8) state = (state ^ folded(word(text) * MURMUR) * MURMUR) * MURMUR;
  if (size) state = (state ^ part(text, size)) * MURMUR;
  return folded(folded(state) * MURMUR);
}

static inline void sip_rounds(int count, Word *v) {
  while (count--) {
    v[0] += v[1], v[2] += v[3];
    v[1] = rotated(v[1], 64 - 13) ^ v[0], v[3] = rotated(v[3], 64 - 16) ^ v[2];
    v[0] = rotated(v[0], 32) + v[3], v[2] += v[1];
    v[1] = rotated(v[1], 64 - 17) ^ v[2], v[3] = rotated(v[3], 64 - 21) ^ v[0];
    v[2] = rotated(v[2], 32);
  }
}

static inline Word sip(const Byte *text, Word size, const Word *key) {
  Word v[] = {key[0] ^ 0x736F6D6570736575, key[1] ^ 0x646F72616E646F6D, key[0] ^ 0x6C7967656E657261, key[1] ^ 0x7465646279746573};
  for (Word at = 0; at <= size; at += 8) {
    const Word next = at + 8 <= size ? word(text + at) : part(text + at, size - at) | size << 56;
    v[3] ^= next;
    sip_rounds(2, v);
    v[0] ^= next;
  }
  v[2] ^= 0xFF;
  sip_rounds(4, v);
  return v[0] ^ v[1] ^ v[2] ^ v[3];
}

int all_of_type(void *const *objects, i64 count, void *type) {
  for (i64 at = 0; at < count; at++) {
    if (at + AHEAD < count) __builtin_prefetch(objects[at + AHEAD]);
    void *const found = PyObject_Type(objects[at]);
    Py_DecRef(found);
    if (found != type) return 0;
  }
  return 1;
}

/* `key` is two words, which only SipHash reads. */
#define DEFINE_BUCKETS(hash) \
  void hash##_buckets(i64 *out, void *const *strings, i64 count, Word buckets, const Word *key) { \
    for (i64 at = 0; at < count; at++) { \
      char *text; \
      ssize_t size; \
      if (at + AHEAD < count) __builtin_prefetch(strings[at + AHEAD]); \
      if (PyBytes_AsStringAndSize(strings[at], &text, &size)) return; \
      out[at] = hash((const Byte *)text, size, key) % buckets; \
    } \
  }

DEFINE_BUCKETS(farm)
DEFINE_BUCKETS(murmur)
DEFINE_BUCKETS(sip)
