// The kernels that serve any shape, layout and dtype, so that they are compiled once. routines.py launches them.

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
    char* item = data;
#pragma unroll
    for (int axis = 0; axis < MAX_RANK; axis++) {
      if (axis + 1 >= rank) return item + flat * strides[axis];
      Long outer = flat / shape[axis];
      item += (flat - outer * shape[axis]) * strides[axis];
      flat = outer;
    }
    return item;
  }

  __device__ __forceinline__ Long integer(Long flat) const {
    const char* item = at(flat);
    if (itemsize == 8) return *(const Long*)item;
    if (kind == 'i') return itemsize == 4 ? *(const int*)item : itemsize == 2 ? *(const short*)item : *(const signed char*)item;
    return itemsize == 4 ? *(const unsigned*)item : itemsize == 2 ? *(const unsigned short*)item : *(const unsigned char*)item;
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

__device__ __forceinline__ void copy_item(char* to, const char* from, Long size) {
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
    copy_item((char*)failure->value, values.at(first), values.itemsize);
  }
}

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
    copy_item(out.data + i * out.itemsize, source.data + from * out.itemsize, out.itemsize);
  }
}

// `row` is the target's first row. After a failed check a variable must not change, so nothing is scattered.
extern "C" __global__ void scatter(const Failure* failure, View row, Long length, Long stride, View rows, View updates,
                                   Long picks, Long width, Long adds) {
  if (failure->check) return;
  EACH(i, picks * width) {
    Long pick = i / width, index = rows.index(pick, length);
    if (index < 0) continue;
    char *to = row.at(i - pick * width) + index * stride, *from = updates.at(i);
    if (!adds) copy_item(to, from, row.itemsize);
    else if (row.kind == 'f' && row.itemsize == 4) atomicAdd((float*)to, *(float*)from);
    else if (row.kind == 'f') atomicAdd((double*)to, *(double*)from);
    else if (row.itemsize == 4) atomicAdd((unsigned*)to, *(unsigned*)from);
    else atomicAdd((Word*)to, *(Word*)from);
  }
}

template <class T>
__device__ __forceinline__ void add_item(char* to, const char* from, Long size) {
  for (int part = 0; part < size / sizeof(T); part++) ((T*)to)[part] += ((const T*)from)[part];
}

// The same with NumPy's order, so that sums are repeatable: each warp owns some rows, and goes through all the updates.
extern "C" __global__ void scatter_in_order(const Failure* failure, View row, Long length, Long stride, View rows,
                                            View updates, Long picks, Long width, Long adds) {
  if (failure->check) return;
  Long lane = threadIdx.x % 32, warps = gridDim.x * blockDim.x / 32, warp = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  Long size = row.itemsize, part = row.kind == 'c' ? size / 2 : size;
  for (Long start = 0; start < picks; start += 32) {
    Long seen = start + lane < picks ? rows.index(start + lane, length) : -1;
    for (unsigned mine = __ballot_sync(~0u, seen >= 0 && seen % warps == warp); mine; mine &= mine - 1) {
      Long pick = start + __ffs(mine) - 1, index = rows.index(pick, length);
      for (Long column = lane; column < width; column += 32) {
        char *to = row.at(column) + index * stride, *from = updates.at(pick * width + column);
        if (!adds) copy_item(to, from, size);
        else if (row.kind == 'b') *to |= *from;
        else if (row.kind == 'f' || row.kind == 'c') part == 4 ? add_item<float>(to, from, size) : add_item<double>(to, from, size);
        else if (size == 8) add_item<Word>(to, from, size);
        else if (size == 4) add_item<unsigned>(to, from, size);
        else if (size == 2) add_item<unsigned short>(to, from, size);
        else add_item<unsigned char>(to, from, size);
      }
    }
  }
}
