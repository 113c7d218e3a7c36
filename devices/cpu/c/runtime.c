/* Runs a compiled segment from the table that native.py makes. An address in the table is a slot and an offset. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/types.h>

typedef long long i64;
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define DIVIDE_UP(a, b) (((a) + (b) - 1) / (b))
#define ROUND_UP(a, b) (DIVIDE_UP(a, b) * (b))

#include "pool.h"
#include "loops.h"
#include "routines.h"
#include "products.h"

/* From Python's stable ABI, declared here because many machines lack Python's headers. */
typedef struct {
  char *data;
  void *owner;
  ssize_t length, item_size;
  int read_only, ndim;
  void *format, *shape, *strides, *suboffsets, *internal;
} PyBuffer;
ssize_t PyList_Size(void *list);
void *PyList_GetItem(void *list, ssize_t index);
int PyObject_GetBuffer(void *object, PyBuffer *buffer, int flags);
void PyBuffer_Release(PyBuffer *buffer);
void PyErr_Clear(void);
void *PyEval_SaveThread(void);
void PyEval_RestoreThread(void *state);

enum { LOOP, PRODUCT, PACK, TAKE, SCATTER_ADD, SCATTER_SET, PHILOX, REQUIRE };
enum { ABSOLUTE, ARENA, FIRST_ARRAY };
enum { DONE = 0, NOT_DENSE = -1, NO_MEMORY = -2 }; /* above 0: the number of the requirement that failed */

typedef struct {
  i64 instructions, arena_size, threads, is_long, code[];
} Table;

static int execute(const Table *table, char *const *slots) {
  const i64 *code = table->code;
  for (i64 number = 1; number <= table->instructions; number++, code += 2 + code[1]) {
    const Operand *const operands = (const Operand *)(code + 2);
    switch (code[0]) {
      case LOOP: run_loop((const Loop *)(code + 2), slots, table->threads); break;
      case PRODUCT: multiply((const Product *)(code + 2), slots, table->threads); break;
      case PACK: pack(operands, slots, table->threads); break;
      case TAKE: take(operands, slots); break;
      case SCATTER_ADD: case SCATTER_SET: scatter(operands, slots, code[0] == SCATTER_ADD); break;
      case PHILOX: philox(operands, slots, table->threads); break;
      case REQUIRE: if (!holds(operands, slots)) return number;
    }
  }
  return DONE;
}

/* All segments share the arenas: one for each launch that has been under way at once. The GIL guards the list. */
typedef struct Arena {
  struct Arena *next;
  i64 size;
  _Alignas(64) char memory[];
} Arena;

static Arena *idle_arenas;

static Arena *borrow_arena(i64 size) {
  Arena *arena = idle_arenas;
  if (arena) {
    idle_arenas = arena->next;
    if (arena->size >= size) return arena;
    munmap(arena, sizeof(Arena) + arena->size);
  }
  arena = mmap(0, sizeof(Arena) + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (arena == MAP_FAILED) return 0;
  madvise(arena, sizeof(Arena) + size, MADV_HUGEPAGE);
  arena->size = size;
  return arena;
}

void release_arenas(void) {
  for (Arena *arena; (arena = idle_arenas); munmap(arena, sizeof(Arena) + arena->size)) idle_arenas = arena->next;
}

/* `arrays` lists the inputs and then the outputs. The list keeps their memory alive. */
int launch(const Table *table, void *arrays) {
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
  slots[ABSOLUTE] = 0, slots[ARENA] = arena->memory;

  void *const thread_state = table->is_long ? PyEval_SaveThread() : 0;
  const unsigned long denormals = flush_denormals();
  const int status = execute(table, slots);
  restore_denormals(denormals);
  if (thread_state) PyEval_RestoreThread(thread_state);

  arena->next = idle_arenas;
  idle_arenas = arena;
  return status;
}
