// What generated kernels call.
#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#endif
#define FLUSHED(x) ((x) == 0 ? (x) * 0 : (x))
#define INLINE __device__ __forceinline__
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

// One thread's neighbouring elements. Its alignment lets them move 128 bits at a time.
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
  T at[N];
};

template <int N, class T>
INLINE Pack<T, N> filled(T value) {
  Pack<T, N> pack;
  EACH(j, N) pack.at[j] = value;
  return pack;
}

template <int N, class T>
INLINE Pack<T, N> load(const T* first) {
  return *(const Pack<T, N>*)first;
}

template <int N, class T, class Index>
INLINE Pack<T, N> load(const T* first, Index stride) {
  Pack<T, N> pack;
  EACH(j, N) pack.at[j] = first[j * stride];
  return pack;
}

template <int N, class T>
INLINE void store(T* first, Pack<T, N> pack) {
  *(Pack<T, N>*)first = pack;
}

template <int N, class T, class Index>
INLINE void store(T* first, Index stride, Pack<T, N> pack) {
  EACH(j, N) first[j * stride] = pack.at[j];
}

// The elements of a buffer in which each is its own index.
template <int N, class Index>
INLINE Pack<unsigned long long, N> indices(Index first, Index stride) {
  Pack<unsigned long long, N> pack;
  EACH(j, N) pack.at[j] = first + j * stride;
  return pack;
}

// The same from a multiple of N. The compiler then sees that four words share a block of Philox, and draws it once.
template <int N>
INLINE Pack<unsigned long long, N> indices(unsigned long long first) {
  Pack<unsigned long long, N> pack;
  EACH(j, N) pack.at[j] = (first & ~(N - 1ull)) | j;
  return pack;
}

// A word of the stream of Philox4x32-10 that starts at a block, as in kernels/host/arrays.py.
INLINE unsigned philox_word(unsigned long long start, unsigned long long key, unsigned long long stream,
                            unsigned long long index) {
  const unsigned long long block = start + (index >> 2);
  unsigned c0 = block, c1 = block >> 32, c2 = stream, c3 = stream >> 32, k0 = key, k1 = key >> 32;
  EACH(round, 10) {
    const unsigned long long p = 0xD2511F53ull * c0, q = 0xCD9E8D57ull * c2;
    c0 = (q >> 32) ^ c1 ^ k0, c1 = q, c2 = (p >> 32) ^ c3 ^ k1, c3 = p;
    k0 += 0x9E3779B9, k1 += 0xBB67AE85;
  }
  return index & 2 ? (index & 1 ? c3 : c2) : (index & 1 ? c1 : c0);
}

template <int N, class T, class Combine>
INLINE Pack<T, 1> pack_total(Pack<T, N> pack, Combine combine) {
  EACH(j, N - 1) pack.at[0] = combine(pack.at[0], pack.at[j + 1]);
  return filled<1>(pack.at[0]);
}

// A tree reduction among `lanes` threads, a power of two, that are `stride` apart. Lane 0 gets the result.
template <int N, class T, class Combine>
INLINE Pack<T, N> block_total(Pack<T, N> total, void* shared, int lane, int lanes, int stride, Combine combine) {
  Pack<T, N>* const mine = (Pack<T, N>*)shared + threadIdx.y * blockDim.x + threadIdx.x;
  for (int half = lanes / 2; half; half /= 2) {
    *mine = total;
    __syncthreads();
    if (lane < half) {
      const Pack<T, N> other = mine[half * stride];
      EACH(j, N) total.at[j] = combine(total.at[j], other.at[j]);
    }
    __syncthreads();
  }
  return total;
}

// Gives the total to all of a row's threads: a power of two within a warp, or whole warps.
// No thread returns before the others have made their loads, so a row can be updated in place.
template <int LANES, class T, class Combine>
INLINE T row_total(T total, void* shared, Combine combine) {
  constexpr int WIDTH = LANES < 32 ? LANES : 32;
  for (int half = WIDTH / 2; half; half /= 2) total = combine(total, (T)__shfl_down_sync(~0u, total, half, WIDTH));
  if (LANES <= 32) {
    __syncwarp();
    return (T)__shfl_sync(~0u, total, 0, WIDTH);
  }
  T* const warps = (T*)shared + threadIdx.y * (LANES / 32);
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = total;
  __syncthreads();
  total = warps[0];
  EACH(warp, LANES / 32 - 1) total = combine(total, warps[warp + 1]);
  __syncthreads();
  return total;
}

// The last of some ascending numbers that is at most `block`. The first is 0.
template <int COUNT>
INLINE int job_of(unsigned block, const unsigned (&starts)[COUNT]) {
  int job = 0;
  EACH(turn, 6) {
    const int further = job + (32 >> turn);
    if (further < COUNT && starts[further] <= block) job = further;
  }
  return job;
}
