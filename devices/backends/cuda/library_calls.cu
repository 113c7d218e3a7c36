// The kernels that serve any shape, layout and dtype, so that they are compiled once. library_calls.py launches them.

#include <cuda_fp16.h>

typedef long long Long;
typedef unsigned long long Word;

#define MAX_RANK 8
#define EACH(i, count) \
  for (Long i = (Long)blockIdx.x * blockDim.x + threadIdx.x; i < (count); i += (Long)gridDim.x * blockDim.x)

// A strided array. Axes are listed innermost first, and strides are in bytes.
struct View {
  char* data;
  Long kind, itemsize;  // as in a NumPy dtype
  Long rank, shape[MAX_RANK], strides[MAX_RANK];

  __device__ __forceinline__ char* at(Long flat) const {
    char* element = data;
#pragma unroll
    for (int axis = 0; axis < MAX_RANK; axis++) {
      if (axis + 1 >= rank) return element + flat * strides[axis];
      Long outer = flat / shape[axis];
      element += (flat - outer * shape[axis]) * strides[axis];
      flat = outer;
    }
    return element;
  }

  __device__ __forceinline__ Long integer(Long flat) const {
    const char* element = at(flat);
    if (itemsize == 8) return *(const Long*)element;
    if (kind == 'i') return itemsize == 4 ? *(const int*)element : itemsize == 2 ? *(const short*)element : *(const signed char*)element;
    return itemsize == 4 ? *(const unsigned*)element : itemsize == 2 ? *(const unsigned short*)element : *(const unsigned char*)element;
  }

  // An index into an axis of this length, counting from the end if it is negative; -1 if it is outside.
  __device__ __forceinline__ Long index(Long flat, Long length) const {
    Long value = integer(flat);
    if (value < 0) value += length;
    return value >= 0 && value < length ? value : -1;
  }
};

// The run's first failed check. `check` is 0 until there is one.
struct Failure {
  Long check, position, value[2];
};

__device__ __forceinline__ void copy_element(char* to, const char* from, Long size) {
  if (size == 4) *(int*)to = *(const int*)from;
  else if (size == 1) *to = *from;
  else if (size == 2) *(short*)to = *(const short*)from;
  else for (int word = 0; word < size / 8; word++) ((Long*)to)[word] = ((const Long*)from)[word];
}

struct Copies {
  struct { char* to; const char* from; Long size; } each[MAX_COPIES];
};

// A row of blocks for each copy.
extern "C" __global__ void copy_all(const Copies copies) {
  char* to = copies.each[blockIdx.y].to;
  const char* from = copies.each[blockIdx.y].from;
  Long size = copies.each[blockIdx.y].size;
  if (((Word)to | (Word)from | size) % 4) {
    EACH(i, size) to[i] = from[i];
  } else {
    EACH(i, size / 4) ((int*)to)[i] = ((const int*)from)[i];
  }
}

// One block.
extern "C" __global__ void __launch_bounds__(512) require(Failure* failure, Long check, View ok, View values,
                                                          Long count) {
  __shared__ Word first;
  if (threadIdx.x == 0) first = count;
  __syncthreads();
  Long mine = count;
  EACH(i, count) if (!*ok.at(i) && i < mine) mine = i;
  if (mine < count) atomicMin(&first, (Word)mine);
  __syncthreads();
  if (threadIdx.x == 0 && first < count && !failure->check) {
    failure->check = check;
    failure->position = first;
    copy_element((char*)failure->value, values.at(first), values.itemsize);
  }
}

// `require` for many items is these two. Between them `position`, which was 0, is the first failure's distance from the end.
extern "C" __global__ void find_failure(Failure* failure, View ok, Long count) {
  if (failure->check) return;
  EACH(i, count) {
    if (!*ok.at(i)) {
      atomicMax((Word*)&failure->position, Word(count - i));
      return;
    }
  }
}

// One thread.
extern "C" __global__ void record_failure(Failure* failure, Long check, View values, Long count) {
  if (failure->check || !failure->position) return;
  failure->check = check;
  failure->position = count - failure->position;
  copy_element((char*)failure->value, values.at(failure->position), values.itemsize);
}

// Philox4x32-10, as in kernels/host/arrays.py.
extern "C" __global__ void philox(View out, View blocks, View seeds, Long count) {
  Word key = seeds.integer(0), stream = seeds.integer(1);
  EACH(i, count) {
    Word block = blocks.integer(i);
    unsigned c0 = block, c1 = block >> 32, c2 = stream, c3 = stream >> 32, k0 = key, k1 = key >> 32;
#pragma unroll
    for (int round = 0; round < PHILOX_ROUNDS; round++) {
      Word p = (Word)c0 * PHILOX_MULTIPLIER_0, q = (Word)c2 * PHILOX_MULTIPLIER_1;
      c0 = (q >> 32) ^ c1 ^ k0, c1 = q, c2 = (p >> 32) ^ c3 ^ k1, c3 = p;
      k0 += PHILOX_KEY_STEP_0, k1 += PHILOX_KEY_STEP_1;
    }
    unsigned words[4] = {c0, c1, c2, c3};
#pragma unroll
    for (int word = 0; word < 4; word++) *(unsigned*)out.at(4 * i + word) = words[word];
  }
}

// `out` is [outer, picks, inner] and `source` is [outer, length, inner]; both are dense.
extern "C" __global__ void take(View out, View source, View indices, Long length, Long picks, Long inner, Long count) {
  EACH(i, count) {
    Long slice = i / inner, outer = slice / picks, index = indices.index(slice - outer * picks, length);
    Long from = (outer * length + (index < 0 ? 0 : index)) * inner + i - slice * inner;
    copy_element(out.data + i * out.itemsize, source.data + from * out.itemsize, out.itemsize);
  }
}

// `target` and `updates` are dense. After a failed check a variable must not change.
extern "C" __global__ void scatter_distinct(const Failure* failure, View target, View rows, View updates, Long length,
                                            Long width, Long count) {
  if (failure->check) return;
  EACH(i, count) {
    Long pick = i / width, row = rows.integer(pick), to = row * width + i - pick * width;
    if (row >= 0 && row < length) copy_element(target.data + to * target.itemsize, updates.data + i * target.itemsize, target.itemsize);
  }
}

// A hash table with linear probing, in which an id's slot holds the first position of that id. Which slot that is
// depends on the order of the threads, but what it ends up holding does not. `bits` is the logarithm of its size.
#define EMPTY (-1)

extern "C" __global__ void clear_slots(int* slots, Long count) { EACH(i, count) slots[i] = EMPTY; }

// Leaves each id's slot in `out`.
extern "C" __global__ void claim_slots(Long* out, int* slots, Long bits, View ids, Long count) {
  EACH(i, count) {
    const Long id = ids.integer(i);
    Long slot = (Word)id * 0x9E3779B97F4A7C15ull >> (64 - bits);
    for (;; slot = (slot + 1) & ((1ll << bits) - 1)) {
      int held = *(volatile int*)(slots + slot);  // reading first spares a frequent id nearly all of its atomics
      if (held == EMPTY) held = atomicCAS(slots + slot, EMPTY, (int)i);
      if (held == EMPTY) break;
      if (ids.integer(held) != id) continue;
      if (i < held) atomicMin(slots + slot, (int)i);
      break;
    }
    out[i] = slot;
  }
}

extern "C" __global__ void read_slots(Long* out, const int* slots, Long count) { EACH(i, count) out[i] = slots[out[i]]; }

// A scatter applies each row's updates in the order of the picks, as NumPy does, so its result never varies. Only a row
// that fills whole pieces of PIECE sorted picks is added otherwise: each such piece is summed first, by its own blocks.
// It sorts the picks by row first. A key holds a pick's row above the pick's number, so no two keys are equal.
struct Keys {
  const Word* data;
  Long count, shift;

  __device__ __forceinline__ Long pick(Long at) const { return data[at] & ((1ull << shift) - 1); }
  __device__ __forceinline__ Long row(Long at) const { return at >= 0 && at < count ? Long(data[at] >> shift) : -1; }
};

// How many keys of the sorted range [first, last) are below `key`.
__device__ __forceinline__ Long count_below(const Word* keys, Long first, Long last, Word key) {
  Long low = first;
  while (low < last) {
    Long middle = (low + last) / 2;
    if (keys[middle] < key) low = middle + 1;
    else last = middle;
  }
  return low - first;
}

// Makes the keys, sorted within each tile of one block's size. A pick that is out of range gets the row `length`.
extern "C" __global__ void __launch_bounds__(THREADS) sort_tiles(Word* out, Long count, Long shift, View rows,
                                                                 Long length) {
  __shared__ Word tile[THREADS];
  for (Long start = (Long)blockIdx.x * THREADS; start < count; start += (Long)gridDim.x * THREADS) {
    int size = min(count - start, (Long)THREADS), me = threadIdx.x;
    if (me < size) {
      Long index = rows.index(start + me, length);
      tile[me] = Word(index < 0 ? length : index) << shift | (start + me);
    }
    __syncthreads();
    if (me < size) {
      int rank = 0;
      for (int other = 0; other < size; other++) rank += tile[other] < tile[me];
      out[start + rank] = tile[me];
    }
    __syncthreads();
  }
}

// One pass of a merge sort: every MERGE_WAYS sorted ranges of `size` keys become one. Each key finds its own place.
extern "C" __global__ void merge_ranges(Word* out, const Word* keys, Long count, Long size) {
  EACH(i, count) {
    Long first = i - i % (size * MERGE_WAYS), last = min(first + size * MERGE_WAYS, count), place = first;
    for (Long start = first; start < last; start += size) {
      bool is_own = start <= i && i < start + size;
      place += is_own ? i - start : count_below(keys, start, min(start + size, last), keys[i]);
    }
    out[place] = keys[i];
  }
}

// The sorted picks of one row are a run.
struct Scatter {
  const Failure* failure;  // after a failed check a variable must not change, so nothing is scattered
  Keys keys;
  View first_row;  // of the target
  Long length, stride, width;
  View updates;  // dense
  char* piece_sums;

  __device__ __forceinline__ char* target(Long row, Long column) const { return first_row.at(column) + row * stride; }
  __device__ __forceinline__ char* update(Long at, Long column) const {
    return updates.data + (keys.pick(at) * width + column) * updates.itemsize;
  }

  __device__ __forceinline__ char* piece_sum(Long piece, Long column) const {
    return piece_sums + (piece * width + column) * updates.itemsize;
  }

  // A run is long if it holds two multiples of LONG_RUN, which shows from the first of them.
  __device__ __forceinline__ bool is_long(Long row, Long start) const {
    return keys.row((start + LONG_RUN - 1) / LONG_RUN * LONG_RUN + LONG_RUN) == row;
  }
};

extern "C" __global__ void scatter_last(const Scatter s) {
  if (s.failure->check) return;
  EACH(i, s.keys.count * s.width) {
    Long at = i / s.width, column = i - at * s.width, row = s.keys.row(at);
    if (row < s.length && row != s.keys.row(at + 1)) {
      copy_element(s.target(row, column), s.update(at, column), s.updates.itemsize);
    }
  }
}

template <class T>
__device__ __forceinline__ T plus(T a, T b) { return a + b; }
__device__ __forceinline__ __half plus(__half a, __half b) { return __float2half(__half2float(a) + __half2float(b)); }

#define FOR_DTYPE_OF(view, function, ...)                                                   \
  if (view.kind == 'f' && view.itemsize == 4) function<float>(__VA_ARGS__);                 \
  else if (view.kind == 'f' && view.itemsize == 8) function<double>(__VA_ARGS__);           \
  else if (view.kind == 'f') function<__half>(__VA_ARGS__);                                 \
  else if (view.kind == 'b') function<bool>(__VA_ARGS__);                                   \
  else if (view.itemsize == 8) function<Word>(__VA_ARGS__);                                 \
  else if (view.itemsize == 4) function<unsigned>(__VA_ARGS__);                             \
  else if (view.itemsize == 2) function<unsigned short>(__VA_ARGS__);                       \
  else function<unsigned char>(__VA_ARGS__)

template <class T>
__device__ __forceinline__ void add_short_run(const Scatter& s, char* to, Long row, Long at, Long column) {
  T total = *(T*)to;
  for (; s.keys.row(at) == row; at++) total = plus(total, *(const T*)s.update(at, column));
  *(T*)to = total;
}

// One thread for each column of a run.
extern "C" __global__ void add_short_runs(const Scatter s) {
  if (s.failure->check) return;
  EACH(i, s.keys.count * s.width) {
    Long at = i / s.width, column = i - at * s.width, row = s.keys.row(at);
    if (row >= s.length || row == s.keys.row(at - 1) || s.is_long(row, at)) continue;
    char* const to = s.target(row, column);
    FOR_DTYPE_OF(s.updates, add_short_run, s, to, row, at, column);
  }
}

#define STAGED (8 * THREADS)

// The sorted picks [start, stop) as the terms of a sum. From `first_piece`, some `pieces` stand for the picks in them.
struct Terms {
  Long start, stop, first_piece, pieces;

  __device__ __forceinline__ Long count() const { return stop - start - pieces * (PIECE - 1); }
  __device__ __forceinline__ const char* at(const Scatter& s, Long term, Long column) const {
    const Long piece = term - (first_piece * PIECE - start);
    if (piece >= 0 && piece < pieces) return s.piece_sum(first_piece + piece, column);
    return s.update(start + term + (piece < 0 ? 0 : pieces * (PIECE - 1)), column);
  }
};

// All the block's threads fetch terms, so the few that add seldom wait for memory. `*to = *from + the terms`.
template <class T>
__device__ __forceinline__ void add_terms(const Scatter& s, char* to, const char* from, Terms terms, Long column,
                                          int columns, Word* shared) {
  T* const staged = (T*)shared;
  const int me = threadIdx.x, fetchers = THREADS / columns, depth = STAGED / columns;
  T total = me < columns ? *(const T*)from : T();
  for (Long first = 0; first < terms.count(); first += depth) {
    const int count = min(terms.count() - first, (Long)depth);
    if (me / columns < fetchers) {
#pragma unroll 4
      for (int i = me / columns; i < count; i += fetchers) {
        staged[i * columns + me % columns] = *(const T*)terms.at(s, first + i, column);
      }
    }
    __syncthreads();
    if (me < columns) {
#pragma unroll 8
      for (int i = 0; i < count; i++) total = plus(total, staged[i * columns + me]);
    }
    __syncthreads();
  }
  if (me < columns) *(T*)to = total;
}

// One block for each band of the columns of a piece that lies within one run.
extern "C" __global__ void __launch_bounds__(THREADS) add_pieces(const Scatter s) {
  __shared__ Word shared[STAGED];
  const Long bands = (s.width + BAND - 1) / BAND;
  for (Long task = blockIdx.x; task < s.keys.count / PIECE * bands; task += gridDim.x) {
    const Long piece = task / bands, start = piece * PIECE;
    if (s.keys.row(start) != s.keys.row(start + PIECE - 1)) continue;
    const Long first_column = task % bands * BAND;
    const int columns = min(s.width - first_column, (Long)BAND);
    const Long column = first_column + threadIdx.x % columns;
    const Terms rest = {start + 1, start + PIECE, 0, 0};
    FOR_DTYPE_OF(s.updates, add_terms, s, s.piece_sum(piece, column), s.update(start, column), rest, column, columns, shared);
  }
}

// One block for each band of a run's columns.
extern "C" __global__ void __launch_bounds__(THREADS) add_long_runs(const Scatter s) {
  if (s.failure->check) return;
  __shared__ Word shared[STAGED];
  const Long bands = (s.width + BAND - 1) / BAND;
  for (Long task = blockIdx.x; task < (s.keys.count - 1) / LONG_RUN * bands; task += gridDim.x) {
    const Long at = task / bands * LONG_RUN, row = s.keys.row(at);
    if (row >= s.length || row == s.keys.row(at - LONG_RUN) || !s.is_long(row, at)) continue;
    const Long start = count_below(s.keys.data, 0, at, Word(row) << s.keys.shift);
    const Long stop = at + count_below(s.keys.data, at, s.keys.count, Word(row + 1) << s.keys.shift);
    const Long first_piece = (start + PIECE - 1) / PIECE;
    const Terms terms = {start, stop, first_piece, max(stop / PIECE - first_piece, (Long)0)};
    const Long first_column = task % bands * BAND;
    const int columns = min(s.width - first_column, (Long)BAND);
    const Long column = first_column + threadIdx.x % columns;
    char* const to = s.target(row, column);
    FOR_DTYPE_OF(s.updates, add_terms, s, to, to, terms, column, columns, shared);
  }
}

// A scan of a dense [outer, length, inner] along its middle axis, in stretches of STRETCH elements. `totals` is
// [outer, stretches, inner]. A thread scans a stretch, the totals are scanned likewise, and then they are added.
struct Scan {
  View out, totals;
  Long length, inner, stretches;
};

template <class T>
__device__ __forceinline__ void scan_stretch(const Scan& s, const char* source, Long i) {
  const Long column = i % s.inner, stretch = i / s.inner % s.stretches, outer = i / s.inner / s.stretches;
  Long at = (outer * s.length + stretch * STRETCH) * s.inner + column;
  T total = ((T*)s.out.data)[at] = ((const T*)source)[at];
  for (int left = min(s.length - stretch * STRETCH, (Long)STRETCH) - 1; left; left--) {
    at += s.inner;
    ((T*)s.out.data)[at] = total = plus(total, ((const T*)source)[at]);
  }
  if (s.stretches > 1) ((T*)s.totals.data)[i] = total;
}

extern "C" __global__ void scan_stretches(const Scan s, const char* source, Long count) {
  EACH(i, count) { FOR_DTYPE_OF(s.out, scan_stretch, s, source, i); }
}

template <class T>
__device__ __forceinline__ void add_earlier_total(const Scan& s, Long i) {
  const Long column = i % s.inner, stretch = i / s.inner % s.length / STRETCH, outer = i / s.inner / s.length;
  T* const out = (T*)s.out.data + i;
  if (stretch) *out = plus(((const T*)s.totals.data)[(outer * s.stretches + stretch - 1) * s.inner + column], *out);
}

extern "C" __global__ void add_earlier_totals(const Scan s, Long count) {
  EACH(i, count) { FOR_DTYPE_OF(s.out, add_earlier_total, s, i); }
}
