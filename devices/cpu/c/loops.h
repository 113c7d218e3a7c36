/* Walks the outer axes of a generated loop, a chunk at a time. */

/* After the shape come, for all operands in turn: addresses, chunk strides, and the strides of each axis, in bytes. */
typedef struct {
  void (*body)(char *const *base, const i64 *down, const i64 *across, i64 rows, i64 width);
  i64 operands, axes, cut_axis, chunk_size, shape[];
} Loop;

typedef struct {
  const void *instruction;
  char *const *slots;
} Job;

static const i64 *loop_addresses(const Loop *loop) { return loop->shape + loop->axes; }
static const i64 *loop_strides(const Loop *loop) { return loop_addresses(loop) + 3 * loop->operands; }

static void loop_chunk(const void *job, i64 chunk) {
  const Loop *const loop = ((const Job *)job)->instruction;
  char *const *const slots = ((const Job *)job)->slots;
  const i64 count = loop->operands, rows = loop->axes - 2, *const addresses = loop_addresses(loop);
  const i64 *const chunk_strides = addresses + 2 * count, *const strides = loop_strides(loop);
  char *base[count];
  i64 shape[loop->axes], index[loop->axes];
  for (i64 at = 0; at < count; at++) base[at] = slots[addresses[2 * at]] + addresses[2 * at + 1] + chunk * chunk_strides[at];
  for (i64 axis = 0; axis < loop->axes; axis++) {
    index[axis] = 0;
    shape[axis] = axis == loop->cut_axis ? MIN(loop->chunk_size, loop->shape[axis] - chunk * loop->chunk_size) : loop->shape[axis];
  }
  for (i64 axis = 0; axis >= 0;) {
    loop->body(base, strides + rows * count, strides + (rows + 1) * count, shape[rows], shape[rows + 1]);
    for (axis = rows - 1; axis >= 0; axis--) {
      const i64 move = ++index[axis] < shape[axis] ? 1 : 1 - shape[axis];
      for (i64 at = 0; at < count; at++) base[at] += move * strides[axis * count + at];
      if (move == 1) break;
      index[axis] = 0;
    }
  }
}

static void run_loop(const Loop *loop, char *const *slots, int threads) {
  const Job job = {loop, slots};
  in_parallel(loop_chunk, &job, DIVIDE_UP(loop->shape[loop->cut_axis], loop->chunk_size), threads);
}
