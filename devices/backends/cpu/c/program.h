/* What interpreter.c runs. table.py has the same structs. */
#pragma once
#include "table.h"

#define BLOCK 256
#define GRAIN 32 /* most functions work on a multiple of so many elements, and so need no code for a remainder */

typedef struct {
  i64 offset; /* of its register */
  i64 element_size, is_loaded, is_stored;
  i64 bits; /* of a literal */
} Place;

typedef struct {
  void (*function)(i64 count, void *result, const void *first, const void *second, const void *third);
  i64 result, arguments[3];
} Step;

/* A block of a reduction's terms, and its part of the target. */
typedef struct {
  const void *terms;
  char *target;
  i64 rows, width, row_stride, column_stride;
  void *total; /* of the row so far */
  int starts_rows, ends_rows, overwrites;
} Terms;

typedef struct {
  void (*function)(const Terms *terms);
  i64 operand, place, overwrites;
} Reduction;

/* The places are those of the loop's operands, then the literals, then the rest. */
typedef struct {
  i64 register_bytes, operand_count, literal_count, place_count, step_count, reduction_count;
  Place places[];
} Program;

static inline const Step *program_steps(const Program *p) { return (const Step *)(p->places + p->place_count); }
static inline const Reduction *program_reductions(const Program *p) { return (const Reduction *)(program_steps(p) + p->step_count); }
