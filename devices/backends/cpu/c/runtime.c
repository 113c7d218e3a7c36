/* Runs a compiled segment from the table that table.py describes. */
#define _GNU_SOURCE
#include <sys/mman.h>

#include "table.h"
#include "pool.h"
#include "python.h"
#include "thread_search.h"

enum { ABSOLUTE, ARENA, FIRST_ARRAY };
enum { DONE = 0, NOT_DENSE = -1, NO_MEMORY = -2 }; /* above 0: the number of the requirement that failed */

typedef struct {
  int (*function)(const Call *call);
  i64 length, arguments[];
} Entry;

typedef struct {
  i64 entry_count, arena_size, threads, is_long;
  i64 *timings; /* the least nanoseconds of each entry so far, if they are wanted */
  ThreadSearch *thread_search; /* if there are threads to choose from */
  i64 entries[];
} Table;

static inline const Entry *next_entry(const Entry *entry) { return (const Entry *)(entry->arguments + entry->length); }

/* Walks the outer axes of a generated loop. */
static void loop_chunk(const void *job, i64 chunk) {
  const Call *const call = job;
  const Loop *const loop = call->arguments;
  const i64 count = loop->operands, rows = loop->axes - 2;
  const Address *const addresses = loop_addresses(loop);
  const i64 *const chunk_strides = loop_chunk_strides(loop), *const strides = loop_strides(loop);
  char *base[count];
  i64 shape[loop->axes], index[loop->axes];
  for (i64 at = 0; at < count; at++) base[at] = call->slots[addresses[at].slot] + addresses[at].offset + chunk * chunk_strides[at];
  for (i64 axis = 0; axis < loop->axes; axis++) {
    index[axis] = 0;
    shape[axis] = axis == loop->cut_axis ? MIN(loop->chunk_size, loop->shape[axis] - chunk * loop->chunk_size) : loop->shape[axis];
  }
  for (i64 axis = 0; axis >= 0;) {
    run_body(loop, base, strides + rows * count, strides + (rows + 1) * count, shape[rows], shape[rows + 1]);
    for (axis = rows - 1; axis >= 0; axis--) {
      const i64 move = ++index[axis] < shape[axis] ? 1 : 1 - shape[axis];
      for (i64 at = 0; at < count; at++) base[at] += move * strides[axis * count + at];
      if (move == 1) break;
      index[axis] = 0;
    }
  }
}

int loop(const Call *call) {
  const Loop *const loop = call->arguments;
  in_parallel(loop_chunk, call, DIVIDE_UP(loop->shape[loop->cut_axis], loop->chunk_size), call->threads);
  return 0;
}

static _Thread_local i64 failure[2]; /* where a requirement did not hold, and the value there */

int require(const Call *call) {
  const Operand *const o = call->arguments;
  const char *const ok = DATA(char, o[0]), *const bad = memchr(ok, 0, o[0].shape[0]);
  if (!bad) return 0;
  failure[0] = bad - ok;
  memcpy(&failure[1], DATA(char, o[1]) + failure[0] * o[1].element_size, o[1].element_size);
  return 1;
}

void last_failure(i64 *report) { memcpy(report, failure, sizeof failure); }

static void keep_least(i64 *least, i64 time) { *least = *least ? MIN(*least, time) : time; }

static int execute(const Table *table, char *const *slots, i64 threads) {
  const Entry *entry = (const Entry *)table->entries;
  for (i64 number = 1; number <= table->entry_count; number++, entry = next_entry(entry)) {
    const Call call = {entry->arguments, slots, threads, in_parallel};
    const i64 start = table->timings ? nanoseconds() : 0;
    if (entry->function(&call)) return number;
    if (table->timings) keep_least(&table->timings[number - 1], nanoseconds() - start);
  }
  return DONE;
}

#define BLOCK_ARENA_BYTES (1 << 20)

typedef struct {
  Address address;
  i64 step;
} MovingInput;

/* After the inputs come the Tables of a block and of the last block. */
typedef struct {
  i64 block_count, input_count, table_length;
  MovingInput inputs[];
} RowBlocks;

static void run_block(const void *job, i64 block) {
  static _Thread_local _Alignas(64) char arena[BLOCK_ARENA_BYTES];
  const Call *const call = job;
  const RowBlocks *const blocks = call->arguments;
  const i64 *const tables = (const i64 *)(blocks->inputs + blocks->input_count);
  char *slots[FIRST_ARRAY + blocks->input_count];
  slots[ABSOLUTE] = 0;
  slots[ARENA] = arena;
  for (i64 at = 0; at < blocks->input_count; at++)
    slots[FIRST_ARRAY + at] = DATA(char, blocks->inputs[at].address) + block * blocks->inputs[at].step;
  execute((const Table *)(block + 1 < blocks->block_count ? tables : tables + blocks->table_length), slots, 1);
}

int row_blocks(const Call *call) {
  in_parallel(run_block, call, ((const RowBlocks *)call->arguments)->block_count, call->threads);
  return 0;
}

/* All segments share the arenas: one for each launch that has been under way at once. The GIL guards the list. */
typedef struct Arena {
  struct Arena *next;
  i64 size;
  _Alignas(64) char memory[];
} Arena;

static Arena *idle_arenas; /* smallest first */

#define MAX_SPARE_BYTES (256 << 20) /* of idle arenas beside the largest */

static void unmap_arena(Arena **link) {
  Arena *const arena = *link;
  *link = arena->next;
  munmap(arena, sizeof(Arena) + arena->size);
}

/* The smallest idle arena that fits, or else a new one in place of the largest. */
static Arena *borrow_arena(i64 size) {
  Arena **link = &idle_arenas;
  while (*link && (*link)->size < size && (*link)->next) link = &(*link)->next;
  Arena *arena = *link;
  if (arena && arena->size >= size) {
    *link = arena->next;
    return arena;
  }
  if (arena) unmap_arena(link);
  arena = mmap(0, sizeof(Arena) + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (arena == MAP_FAILED) return 0;
  madvise(arena, sizeof(Arena) + size, MADV_HUGEPAGE);
  arena->size = size;
  return arena;
}

static void give_back_arena(Arena *arena) {
  Arena **link = &idle_arenas;
  while (*link && (*link)->size < arena->size) link = &(*link)->next;
  arena->next = *link;
  *link = arena;
  i64 spare = 0;
  for (link = &idle_arenas; (*link)->next;)
    if ((spare += (*link)->size) > MAX_SPARE_BYTES) unmap_arena(link);
    else link = &(*link)->next;
}

void release_arenas(void) {
  while (idle_arenas) unmap_arena(&idle_arenas);
}

/* What becomes of an array after each iteration: it moves on by some bytes, or changes places with a later slot. */
typedef struct {
  i64 step, partner;
} Move;

typedef struct {
  i64 limit, done;
  Move moves[];
} Repetition;

#define LONG_ENTRY_COUNT 4096 /* with so many to run, other Python threads may run meanwhile */

/* Runs a loop's iterations while the last array, which each one writes, is true. */
static int iterate(const Table *table, char **slots, i64 threads, i64 count, Repetition *repetition) {
  char **const arrays = slots + FIRST_ARRAY;
  do {
    const int status = execute(table, slots, threads);
    if (status != DONE) return status;
    for (i64 at = 0; at < count; at++) {
      const Move move = repetition->moves[at];
      char *const own = arrays[at];
      arrays[at] = move.partner ? slots[move.partner] : own + move.step;
      if (move.partner) slots[move.partner] = own;
    }
  } while (++repetition->done < repetition->limit && *arrays[count - 1]);
  return DONE;
}

/* `arrays` lists the inputs and then the outputs. The list keeps their memory alive. No repetition is one run. */
int repeat(const Table *table, Repetition *repetition, void *arrays) {
  const ssize_t count = PyList_Size(arrays);
  char *slots[FIRST_ARRAY + count];
  for (ssize_t at = 0; at < count; at++) {
    PyBuffer buffer;
    if (PyObject_GetBuffer(PyList_GetItem(arrays, at), &buffer, 0)) {
      PyErr_Clear();
      return NOT_DENSE;
    }
    slots[FIRST_ARRAY + at] = buffer.data;
    const int is_aligned = (size_t)buffer.data % buffer.item_size == 0;
    PyBuffer_Release(&buffer);
    if (!is_aligned) return NOT_DENSE;
  }
  Arena *const arena = borrow_arena(table->arena_size);
  if (!arena) return NO_MEMORY;
  slots[ABSOLUTE] = 0;
  slots[ARENA] = arena->memory;

  ThreadSearch *const search = table->thread_search;
  const i64 threads = search ? threads_to_use(search, table->threads) : table->threads, start = search ? nanoseconds() : 0;
  const int is_long = table->is_long || (repetition && repetition->limit * table->entry_count >= LONG_ENTRY_COUNT);
  void *const thread_state = is_long ? PyEval_SaveThread() : 0;
  const unsigned long denormals = flush_denormals();
  const int status = repetition ? iterate(table, slots, threads, count, repetition) : execute(table, slots, threads);
  restore_denormals(denormals);
  const i64 end = search ? nanoseconds() : 0;
  if (thread_state) PyEval_RestoreThread(thread_state);
  if (search) note_launch(search, table->threads, (end - start) / (repetition ? MAX(repetition->done, 1) : 1));

  give_back_arena(arena);
  return status;
}

int launch(const Table *table, void *arrays) { return repeat(table, 0, arrays); }
