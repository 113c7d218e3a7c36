/* Reads the coefficients of a sequential JPEG scan (ITU-T T.81, annexes C and F.2.2). Stuffed bytes are taken out
 * beforehand, so that the only branch that is hard to predict is the one at a block's end. */

#define LOOKUP_BITS 10
#define MAX_CODE_BITS 16
#define BLOCK_END 64
#define SEGMENT_PADDING 2048 /* more than the six blocks of one MCU can take */

typedef struct {
  Byte counts[MAX_CODE_BITS + 1], symbols[256]; /* of the codes of each length; JHUFF_TBL in jpeglib.h */
} CodeList;

typedef struct {
  Byte length, step; /* in bits, with the value's; to the coefficient from the one before */
  unsigned short mask; /* of the value's bits */
} Symbol;

typedef struct {
  Symbol by_prefix[1 << LOOKUP_BITS]; /* of length 0 where the code is longer */
  const CodeList *list;
} Code;

typedef struct {
  const Byte *next;
  unsigned long long bits; /* the first is the highest */
  int count;
} Bits;

static const Byte ZIGZAG[64] = {0,  1,  8,  16, 9,  2,  3,  10, 17, 24, 32, 25, 18, 11, 4,  5,  12, 19, 26, 33, 40, 48,
                                41, 34, 27, 20, 13, 6,  7,  14, 21, 28, 35, 42, 49, 56, 57, 50, 43, 36, 29, 22, 15, 23,
                                30, 37, 44, 51, 58, 59, 52, 45, 38, 31, 39, 46, 53, 60, 61, 54, 47, 55, 62, 63};

INLINE Symbol symbol_of(Byte symbol, int code_bits) {
  const int zeros = symbol >> 4, size = symbol & 15;
  return (Symbol){code_bits + size, size || zeros == 15 ? zeros + 1 : BLOCK_END, (1 << size) - 1};
}

/* The list must be a prefix code. */
static void build_code(Code *code, const CodeList *list) {
  *code = (Code){.list = list};
  Symbol *entry = code->by_prefix;
  for (int length = 1, index = 0; length <= LOOKUP_BITS; length++)
    for (int count = list->counts[length]; count--; index++)
      for (int copies = 1 << (LOOKUP_BITS - length); copies--;) *entry++ = symbol_of(list->symbols[index], length);
}

/* Of length 0 if no code starts the bits. */
static Symbol search_symbol(const CodeList *list, unsigned long long bits) {
  for (unsigned length = 1, first = 0, index = 0; length <= MAX_CODE_BITS; length++) {
    const unsigned offset = (bits >> (64 - length)) - first, count = list->counts[length];
    if (offset < count) return symbol_of(list->symbols[index + offset], length);
    index += count;
    first = (first + count) << 1;
  }
  return (Symbol){0};
}

/* Leaves at least 56 bits. A symbol takes at most 31, so the next code can be looked up without waiting for this. */
INLINE void refill(Bits *from) {
  unsigned long long word;
  memcpy(&word, from->next, sizeof word);
  from->bits |= (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? word : __builtin_bswap64(word)) >> from->count;
  from->next += (63 - from->count) >> 3;
  from->count |= 56;
}

/* Gives the step to the coefficient, or 0 if there is no such code. */
INLINE int read_coefficient(Bits *from, const Code *code, int *value) {
  Symbol symbol = code->by_prefix[from->bits >> (64 - LOOKUP_BITS)];
  refill(from);
  if (__builtin_expect(!symbol.length, 0) && !(symbol = search_symbol(code->list, from->bits)).length) return 0;
  const int raw = from->bits >> (64 - symbol.length) & symbol.mask;
  *value = raw - (symbol.mask & (2 * raw - symbol.mask) >> 31); /* the lower half stands for negative numbers */
  from->bits <<= symbol.length;
  from->count -= symbol.length;
  return symbol.step;
}

/* Fills in a block of zeros. Gives 0 if the data is damaged. */
INLINE int read_block(Bits *from, const Code *dc, const Code *ac, short *previous_dc, short *block) {
  int value, step;
  if (!read_coefficient(from, dc, &value)) return 0;
  block[0] = *previous_dc += value;
  for (int at = 0; at < 63; block[ZIGZAG[at]] = value) {
    if (!(step = read_coefficient(from, ac, &value))) return 0;
    if ((at += step) > 63) return !value;
  }
  return 1;
}

/* Copies the data before the next marker, which must exist, and moves `from` to that. Gives the end of the copy. */
static Byte *copy_segment(Byte *to, const Byte **from, const Byte *end) {
  for (;; *from += 2, *to++ = 0xFF) {
    const i64 size = (const Byte *)memchr(*from, 0xFF, end - *from) - *from;
    memcpy(to, *from, size);
    to += size;
    *from += size;
    if ((*from)[1]) return memset(to, 0, SEGMENT_PADDING);
  }
}
