/* Runs any fused loop without code of its own, and gives the bits that generated code gives; see loop_programs.py.
 *
 * It takes a block of elements at a time, and each step of the program is a vectorised function over the whole block. A
 * value's place is a register, which stays in the L1 cache, or the operand's own memory if the block is dense there. */
#include "program.h"
#include "scalars.h"

#define IN_GRAINS for (i64 grain = 0; grain < count; grain += GRAIN) _Pragma("omp simd") for (i64 i = grain; i < grain + GRAIN; i++)
#define EXACTLY _Pragma("omp simd") for (i64 i = 0; i < count; i++)
#define PLAINLY for (i64 i = 0; i < count; i++)

/* FOLD for integers, whose order does not matter. */
#define PLAIN_FOLD(name, Term, Total, identity, keeps_nan, ...) \
  static Total name(const Term *terms, i64 count) { \
    Total a = identity; \
    PLAINLY { const Total b = terms[i]; a = __VA_ARGS__; } \
    return a; \
  }

/* An argument that the operation lacks is never read. */
#define OPERATION(name, EACH, Result, First, Other, ...) \
  void name(i64 count, void *result, const void *first, const void *second, const void *third) { \
    const float one = opaque_one(); \
    EACH { \
      const First a = ((const First *)first)[i]; \
      const Other b = ((const Other *)second)[i], c = ((const Other *)third)[i]; \
      ((Result *)result)[i] = __VA_ARGS__; \
    } \
  }

#define REDUCTION(name, EACH, Term, Total, identity, ...) \
  INLINE Total name##_combined(Total a, Total b, float one) { return __VA_ARGS__; } \
  INLINE Term name##_added(Term a, Term b, float one) { return __VA_ARGS__; } \
  void name##_rows(const Terms *t) { \
    const float one = opaque_one(); \
    for (i64 row = 0; row < t->rows; row++) { \
      const Total before = t->starts_rows ? identity : *(Total *)t->total; \
      const Total total = name##_combined(before, name((const Term *)t->terms + row * t->width, t->width), one); \
      Term *const target = (Term *)(t->target + row * t->row_stride); \
      if (t->ends_rows) *target = t->overwrites ? total : name##_combined(*target, total, one); \
      else *(Total *)t->total = total; \
    } \
  } \
  void name##_columns(const Terms *t) { \
    const float one = opaque_one(); \
    const i64 count = t->width, stride = t->column_stride / (i64)sizeof(Term); \
    for (i64 row = 0; row < t->rows; row++) { \
      const Term *const terms = (const Term *)t->terms + row * count; \
      Term *const target = (Term *)(t->target + row * t->row_stride); \
      if (stride == 1) { EACH target[i] = name##_added(target[i], terms[i], one); } \
      else for (i64 i = 0; i < count; i++) target[i * stride] = name##_added(target[i * stride], terms[i], one); \
    } \
  }

#include "operations.h"

/* A block of an operand. Strides are in bytes. */
typedef struct {
  char *start;
  i64 rows, width, row_stride, column_stride;
} Rectangle;

#define BY_SIZE(size, MOVE) \
  switch (size) { \
    case 1: MOVE(unsigned char) break; \
    case 2: MOVE(unsigned short) break; \
    case 4: MOVE(unsigned) break; \
    default: MOVE(unsigned long long) \
  }

#define SHORT_ROW 8 /* elements, which are moved sooner than memcpy is called */

/* Spreading an element may go past the row's end, for which a register has room. */
#define GATHER(Word) \
  for (i64 row = 0; row < r.rows; row++) { \
    Word *const to = (Word *)into + row * r.width; \
    const char *const from = r.start + row * r.row_stride; \
    if (!r.column_stride) { \
      const Word word = *(const Word *)from; \
      for (i64 at = 0; at < r.width; at += 16) EACH_LANE(16) to[at + lane] = word; \
    } else if (r.column_stride == sizeof(Word) && r.width >= SHORT_ROW) memcpy(to, from, r.width * sizeof(Word)); \
    else for (i64 at = 0; at < r.width; at++) to[at] = *(const Word *)(from + at * r.column_stride); \
  }

#define SCATTER(Word) \
  for (i64 row = 0; row < r.rows; row++) { \
    const Word *const from = (const Word *)out_of + row * r.width; \
    char *const to = r.start + row * r.row_stride; \
    if (r.column_stride == sizeof(Word) && r.width >= SHORT_ROW) memcpy(to, from, r.width * sizeof(Word)); \
    else for (i64 at = 0; at < r.width; at++) *(Word *)(to + at * r.column_stride) = from[at]; \
  }

static void gather(char *into, Rectangle r, i64 size) { BY_SIZE(size, GATHER) }
static void scatter(const char *out_of, Rectangle r, i64 size) { BY_SIZE(size, SCATTER) }

/* Short rows go several at a time; if possible, so many that they make whole grains. */
static i64 rows_per_block(i64 width) {
  if (width >= BLOCK / 2) return 1;
  const i64 most = BLOCK / width, unit = GRAIN / MIN(width & -width, GRAIN);
  return most < unit ? most : most - most % unit;
}

void interpret(char *const *base, const i64 *row_strides, const i64 *column_strides, i64 rows, i64 width, const void *program) {
  const Program *const p = program;
  const Step *const steps = program_steps(p);
  const Reduction *const reductions = program_reductions(p);
  const i64 most_rows = rows_per_block(width);
  _Alignas(64) char registers[p->register_bytes];
  char *places[p->place_count];
  i64 totals[p->reduction_count + 1];
  for (i64 at = 0; at < p->place_count; at++) places[at] = registers + p->places[at].offset;
  for (i64 at = p->operand_count; at < p->operand_count + p->literal_count; at++)
    gather(places[at], (Rectangle){(char *)&p->places[at].bits, 1, MIN(rows * width, BLOCK)}, p->places[at].element_size);

#define RECTANGLE(at) \
  (Rectangle){base[at] + top * row_strides[at] + left * column_strides[at], height, columns, row_strides[at], column_strides[at]}
  for (i64 top = 0; top < rows; top += most_rows)
    for (i64 left = 0; left < width; left += BLOCK) {
      const i64 height = MIN(most_rows, rows - top), columns = MIN(BLOCK, width - left), count = height * columns;
      for (i64 at = 0; at < p->operand_count; at++) {
        const Place *const place = &p->places[at];
        const Rectangle r = RECTANGLE(at);
        const i64 size = place->element_size;
        const int is_in_place = r.column_stride == size && (height == 1 || r.row_stride == columns * size) && count % GRAIN == 0;
        places[at] = is_in_place ? r.start : registers + place->offset;
        if (is_in_place || !place->is_loaded) continue;
        const int is_as_before = left ? !r.column_stride : top && !r.row_stride && (!r.column_stride || width <= BLOCK);
        if (!is_as_before) gather(places[at], r, size);
      }
      for (const Step *step = steps; step < steps + p->step_count; step++)
        step->function(count, places[step->result], places[step->arguments[0]], places[step->arguments[1]], places[step->arguments[2]]);
      for (i64 at = 0; at < p->operand_count; at++)
        if (p->places[at].is_stored && places[at] == registers + p->places[at].offset)
          scatter(places[at], RECTANGLE(at), p->places[at].element_size);
      for (i64 at = 0; at < p->reduction_count; at++) {
        const Reduction *const reduction = &reductions[at];
        const Rectangle r = RECTANGLE(reduction->operand);
        reduction->function(&(Terms){
          places[reduction->place], r.start, height, columns, r.row_stride, r.column_stride,
          &totals[at], !left, left + columns == width, reduction->overwrites,
        });
      }
    }
#undef RECTANGLE
}
