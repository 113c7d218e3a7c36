/* What the entries of the table are made of. table.py has the same structs. */
#pragma once
#include <string.h>

typedef long long i64;
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define DIVIDE_UP(a, b) (((a) + (b) - 1) / (b))
#define ROUND_UP(a, b) (DIVIDE_UP(a, b) * (b))

typedef void (*Chunk)(const void *job, i64 chunk);

/* Whether a chunk is the last of those that one thread starts on. */
static inline int ends_share(i64 chunk, i64 chunks, int threads) {
  return DIVIDE_UP((chunk + 1) * threads, chunks) * chunks / threads == chunk + 1;
}

/* What an entry's function is given. It returns 0, unless it is a requirement that does not hold. */
typedef struct {
  const void *arguments;
  char *const *slots;
  int threads;
  void (*in_parallel)(Chunk run, const void *job, i64 chunks, int threads);
} Call;

typedef struct {
  i64 slot, offset;
} Address;

#define OPERAND_AXES 3

/* The arguments of a library call of codegen/trace.py are its operands, the written one first. */
typedef struct {
  i64 slot, offset, element_size, is_float, shape[OPERAND_AXES], strides[OPERAND_AXES];
} Operand;

#define DATA(type, operand) ((type *)(call->slots[(operand).slot] + (operand).offset))

/* The code for a loop's last two axes: a generated function, or interpreter.c with a program. They give the same bits, so
 * the first may take the place of the second at any moment. */
typedef struct {
  void (*volatile function)(char *const *base, const i64 *row_strides, const i64 *column_strides, i64 rows, i64 width,
                            const void *program);
  const void *program;
  volatile i64 is_interpreted; /* only a hint: a call then costs as much as some hundred elements do */
} Routine;

/* After the shape come, for all operands in turn: addresses, chunk strides, and the strides of each axis, in bytes. */
typedef struct {
  const Routine *body;
  i64 operands, axes, cut_axis, chunk_size, shape[];
} Loop;

static inline void run_body(const Loop *loop, char *const *base, const i64 *row_strides, const i64 *column_strides, i64 rows,
                            i64 width) {
  loop->body->function(base, row_strides, column_strides, rows, width, loop->body->program);
}

static inline const Address *loop_addresses(const Loop *loop) { return (const Address *)(loop->shape + loop->axes); }
static inline const i64 *loop_chunk_strides(const Loop *loop) { return (const i64 *)(loop_addresses(loop) + loop->operands); }
static inline const i64 *loop_strides(const Loop *loop) { return loop_chunk_strides(loop) + loop->operands; }
