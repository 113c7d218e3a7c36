/* Vectors of the type REAL, which is as wide as the type INTEGER. They are the widest that the target has. */
#pragma once
#include "table.h"

#ifndef VECTOR_BYTES /* the tests choose other widths */
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif
#endif
#define LANES (VECTOR_BYTES / (int)sizeof(REAL))
#define CACHE_LINE 64

#define UNROLLED _Pragma("GCC unroll 8")
#define INLINED static inline __attribute__((always_inline))
#define OUTLINED static __attribute__((noinline))

#ifdef __clang__
#define SHUFFLE __builtin_shufflevector
#pragma clang fp contract(fast)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (INTEGER __attribute__((vector_size(sizeof a)))){__VA_ARGS__})
#pragma GCC optimize("fp-contract=fast")
#endif

typedef REAL Vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(REAL))));
typedef REAL Quad __attribute__((vector_size(4 * sizeof(REAL)), aligned(sizeof(REAL))));

#define VECTOR_AT(address) (*(Vector *)(address))

/* sum += number * vector. Left to itself, GCC loads the vector anew for each use, or moves sums about until they spill. */
#if defined(__FMA__) && (VECTOR_BYTES < 64 || defined(__AVX512F__))
#define ADD_PRODUCT(sum, number, vector) \
  do { \
    const Vector spread = (number) - (Vector){0}; \
    if (sizeof(REAL) == 4) __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(spread), "v"(vector)); \
    else __asm__("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(spread), "v"(vector)); \
  } while (0)
#else
#define ADD_PRODUCT(sum, number, vector) ((sum) += (number) * (vector))
#endif
