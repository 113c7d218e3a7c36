/* What the files of twins share. The module of a file's name under twins/ says whose bits each function gives. */
#include "table.h"

#define INLINE static inline __attribute__((always_inline))
#define SIMD _Pragma("omp simd")
#define SWAP(a, b) { const __typeof__(a) kept = a; a = b; b = kept; }
typedef unsigned char Byte;
