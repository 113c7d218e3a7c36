/* What the instructions in the table of native.py are made of. An address there is a slot and an offset. */
#include <string.h>

typedef long long i64;
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define DIVIDE_UP(a, b) (((a) + (b) - 1) / (b))
#define ROUND_UP(a, b) (DIVIDE_UP(a, b) * (b))

typedef void (*Chunk)(const void *job, i64 chunk);

/* What an instruction's function is given. It returns 0, unless it is a requirement that does not hold. */
typedef struct {
  const void *arguments;
  char *const *slots;
  int threads;
  void (*in_parallel)(Chunk run, const void *job, i64 chunks, int threads);
} Call;

/* The arguments of a routine of codegen/trace.py are its operands, the written one first. */
typedef struct {
  i64 slot, offset, item_size, is_float, shape[3], strides[3];
} Operand;

#define DATA(type, operand) ((type *)(call->slots[(operand).slot] + (operand).offset))

/* After the shape come, for all operands in turn: addresses, chunk strides, and the strides of each axis, in bytes. */
typedef struct {
  void (*body)(char *const *base, const i64 *down, const i64 *across, i64 rows, i64 width);
  i64 operands, axes, cut_axis, chunk_size, shape[];
} Loop;

static inline const i64 *loop_addresses(const Loop *loop) { return loop->shape + loop->axes; }
static inline const i64 *loop_strides(const Loop *loop) { return loop_addresses(loop) + 3 * loop->operands; }
