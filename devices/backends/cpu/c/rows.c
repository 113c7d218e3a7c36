/* The library calls that pick rows. */
#include "table.h"

int take(const Call *call) {
  const Operand *const o = call->arguments;
  const i64 picks = o[0].shape[1], rows = o[1].shape[1], bytes = o[0].shape[2] * o->element_size, *const picked = DATA(i64, o[2]);
  char *to = DATA(char, o[0]);
  for (i64 outer = 0; outer < o[0].shape[0]; outer++)
    for (i64 pick = 0; pick < picks; pick++, to += bytes) {
      const char *const from = DATA(char, o[1]) + (outer * rows + MAX(MIN(picked[pick], rows - 1), 0)) * bytes;
      if (bytes == 4) memcpy(to, from, 4); /* a constant size needs no call */
      else memcpy(to, from, bytes);
    }
  return 0;
}

#define ADD_ROW(type) \
  _Pragma("omp simd") for (i64 i = 0; i < width; i++) ((type *)to)[i] += ((const type *)from)[i]

static int scatter(const Call *call, int adds) {
  const Operand *const o = call->arguments;
  const i64 width = o[0].shape[1], bytes = width * o->element_size, *const picked = DATA(i64, o[1]);
  for (i64 pick = 0; pick < o[1].shape[0]; pick++) {
    if (picked[pick] < 0 || picked[pick] >= o[0].shape[0]) continue;
    char *const to = DATA(char, o[0]) + picked[pick] * bytes;
    const char *const from = DATA(char, o[2]) + pick * bytes;
    if (!adds) memcpy(to, from, bytes);
    else if (o->is_float && o->element_size == 4) { ADD_ROW(float); }
    else if (o->is_float) { ADD_ROW(double); }
    else if (o->element_size == 4) { ADD_ROW(int); }
    else { ADD_ROW(i64); }
  }
  return 0;
}

int scatter_add(const Call *call) { return scatter(call, 1); }
int scatter_set(const Call *call) { return scatter(call, 0); }

#define ADD_WEIGHTED_ROW(type) \
  const type weight = is_weighted ? DATA(type, o[4])[pick * o[4].strides[0]] : 1; \
  _Pragma("omp simd") for (i64 i = 0; i < width; i++) ((type *)to)[i] += weight * ((const type *)from)[i]

/* A take and a scatter_add in one; see rows.py. */
static int add_taken(const Call *call, int is_weighted) {
  const Operand *const o = call->arguments;
  const i64 width = o[0].shape[1], bytes = width * o->element_size;
  const i64 *const targets = DATA(i64, o[1]), *const sources = DATA(i64, o[3]);
  for (i64 pick = 0; pick < o[1].shape[0]; pick++) {
    if (targets[pick] < 0 || targets[pick] >= o[0].shape[0]) continue;
    char *const to = DATA(char, o[0]) + targets[pick] * bytes;
    const char *const from = DATA(char, o[2]) + MAX(MIN(sources[pick], o[2].shape[1] - 1), 0) * bytes;
    if (o->element_size == 4) { ADD_WEIGHTED_ROW(float); }
    else { ADD_WEIGHTED_ROW(double); }
  }
  return 0;
}

int add_rows(const Call *call) { return add_taken(call, 0); }
int add_weighted_rows(const Call *call) { return add_taken(call, 1); }
