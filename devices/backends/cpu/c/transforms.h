/* The transforms of winograd.c along one axis. They are Toom-Cook's polynomial multiplication, transposed. */
#pragma once
#include "vectors.h"

#define SIDE 6 /* the number of points */
#define MAX_WIDTH (SIDE - 1)

/* The polynomials are evaluated at 0, +-LOW, +-HIGH and infinity. These have half the error of the usual 1 and 2.
 * Their product must be 1. */
#define LOW (2. / 3)
#define HIGH 1.5

/* The transpose of interpolation, but for the divisors, which `evaluate` has. */
INLINED void decompose(REAL *out, i64 stride, const Vector *d) {
  const REAL low = LOW, high = HIGH, low2 = LOW * LOW, high2 = HIGH * HIGH, both = LOW * LOW + HIGH * HIGH;
  const Vector low_even = d[4] - high2 * d[2], low_odd = d[3] - high2 * d[1];
  const Vector high_even = d[4] - low2 * d[2], high_odd = d[3] - low2 * d[1];
  VECTOR_AT(out) = d[0] + d[4] - both * d[2];
  VECTOR_AT(out + stride) = low_even + low * low_odd;
  VECTOR_AT(out + 2 * stride) = low_even - low * low_odd;
  VECTOR_AT(out + 3 * stride) = high_even + high * high_odd;
  VECTOR_AT(out + 4 * stride) = high_even - high * high_odd;
  VECTOR_AT(out + 5 * stride) = d[1] + d[5] - both * d[3];
}

/* A polynomial's values at the six points, from its `width` coefficients. */
INLINED void evaluate(const int width, Vector *out, i64 out_stride, const Vector *in, i64 in_stride) {
  Vector terms[MAX_WIDTH];
  UNROLLED for (int at = 0; at < width; at++) terms[at] = in[at * in_stride];
  out[0] = terms[0];
  out[5 * out_stride] = terms[width - 1];
  UNROLLED for (int pair = 0; pair < 2; pair++) {
    const double point = pair ? HIGH : LOW, other = pair ? LOW : HIGH;
    double weight = 1 / (2 * point * point * (point * point - other * other));
    Vector sums[2]; /* of the even and the odd powers */
    UNROLLED for (int at = 0; at < width; at++, weight *= point)
      sums[at % 2] = at < 2 ? (REAL)weight * terms[at] : sums[at % 2] + (REAL)weight * terms[at];
    out[(2 * pair + 1) * out_stride] = sums[0] + sums[1];
    out[(2 * pair + 2) * out_stride] = sums[0] - sums[1];
  }
}

/* The transpose of evaluation. */
INLINED void combine(const int width, Vector *out, i64 out_stride, const Vector *in, i64 in_stride) {
  const Vector lows[2] = {in[in_stride] + in[2 * in_stride], in[in_stride] - in[2 * in_stride]};
  const Vector highs[2] = {in[3 * in_stride] + in[4 * in_stride], in[3 * in_stride] - in[4 * in_stride]};
  double low = 1, high = 1;
  UNROLLED for (int at = 0; at < width; at++, low *= LOW, high *= HIGH) {
    const Vector sum = (REAL)low * lows[at % 2] + (REAL)high * highs[at % 2];
    out[at * out_stride] = at == 0 ? sum + in[0] : at == width - 1 ? sum + in[5 * in_stride] : sum;
  }
}

/* Compiles a call for each width. */
#define WITH_WIDTH(width, function, ...) \
  ((width) == 2 ? function(2, __VA_ARGS__) : (width) == 3 ? function(3, __VA_ARGS__) \
   : (width) == 4 ? function(4, __VA_ARGS__) : function(5, __VA_ARGS__))
