/* The expansions of kernels/uncommon/expansions.py, operation for operation, on several elements side by side. */
#include "twins.h"

enum { LANES = 16, MAX_ROWS = 8, MAX_TERMS = 20000, TERMS_PER_CHECK = 4 };
#define EACH_LANE SIMD for (int i = 0; i < LANES; i++)
#define ABS __builtin_fabs

typedef double Row[LANES];
/* Adds one term to the rows of a state, and gives its size. */
typedef void Advance(Row *state, int count, int with_slope, double *size);

INLINE void converge(Advance advance, int rows, double *results, const double *states, i64 width, int with_slope,
                     double tolerance) {
  for (i64 start = 0; start < width; start += LANES) {
    const int used = MIN(LANES, width - start);
    Row state[MAX_ROWS], size, value = {0}, slope = {0};
    i64 is_pending[LANES], any_pending = 1;
    for (int row = 0; row < rows; row++) {
      const double *const from = states + row * width + start;
      if (used == LANES) memcpy(state[row], from, sizeof(Row));
      else for (int i = 0; i < LANES; i++) state[row][i] = from[MIN(i, used - 1)];
    }
    EACH_LANE is_pending[i] = 1;
    for (int count = 1; any_pending && count <= MAX_TERMS; count++) {
      advance(state, count, with_slope, size);
      if (count % TERMS_PER_CHECK) continue;
      any_pending = 0;
      _Pragma("omp simd reduction(|:any_pending)") for (int i = 0; i < LANES; i++) {
        const double new_value = state[0][i], new_slope = state[1][i], old_value = value[i], old_slope = slope[i];
        value[i] = is_pending[i] ? new_value : old_value;
        slope[i] = is_pending[i] ? new_slope : old_slope;
        any_pending |= is_pending[i] &= size[i] > tolerance * new_value;
      }
    }
    memcpy(results + start, value, used * sizeof(double));
    memcpy(results + width + start, slope, used * sizeof(double));
  }
}

INLINE void gamma_series_term(Row *s, int count, int with_slope, double *size) {
  enum { TOTAL, SLOPE, TERM, HARMONIC, A, X };
  EACH_LANE {
    const double inverse = 1 / (s[A][i] + count);
    s[TOTAL][i] += s[TERM][i] *= s[X][i] * inverse;
    if (with_slope) s[SLOPE][i] -= s[TERM][i] * (s[HARMONIC][i] += inverse);
    size[i] = s[TERM][i] * (1 + s[HARMONIC][i]);
  }
}

INLINE void gamma_fraction_term(Row *s, int count, int with_slope, double *size) {
  enum { TOTAL, SLOPE, TERM, TERM_SLOPE, D, D_SLOPE, A, DENOMINATOR };
  EACH_LANE {
    const double numerator = count * (count - s[A][i]);
    const double t = numerator * s[D][i], t_slope = numerator * s[D_SLOPE][i] - count * s[D][i];
    const double d = s[D][i] = 1 / ((s[DENOMINATOR][i] += 2) - t), ratio = t * d;
    if (with_slope) {
      s[D_SLOPE][i] = (1 + t_slope) * d * d;
      s[SLOPE][i] += s[TERM_SLOPE][i] = (t_slope * d + t * s[D_SLOPE][i]) * s[TERM][i] + ratio * s[TERM_SLOPE][i];
    }
    s[TOTAL][i] += s[TERM][i] *= ratio;
    size[i] = ABS(s[TERM][i]) + ABS(s[TERM_SLOPE][i]);
  }
}

INLINE double nonzero(double x) { return x == 0 ? 1e-150 : x; }

INLINE void beta_fraction_term(Row *s, int count, int with_slope, double *size) {
  enum { VALUE, UNUSED, C, D, A, B, X };
  const double half = (count + 1) / 2;
  Row factor;
  if (count % 2) { EACH_LANE factor[i] = half * (s[B][i] - half); }
  else { EACH_LANE factor[i] = -(s[A][i] + half) * (s[A][i] + s[B][i] + half); }
  EACH_LANE {
    const double middle = s[A][i] + count, numerator = factor[i] * s[X][i] / (middle * (middle + 1));
    s[D][i] = 1 / nonzero(1 + numerator * s[D][i]);
    s[C][i] = nonzero(1 + numerator / s[C][i]);
    const double change = s[C][i] * s[D][i];
    size[i] = ABS(change - 1) * (s[VALUE][i] *= change);
  }
}

#define DEFINE(name, rows, has_slope) \
  void name##s(double *results, const double *states, i64 width, i64 with_slope, const double *tolerance) { \
    if (has_slope && with_slope) converge(name, rows, results, states, width, 1, *tolerance); \
    else converge(name, rows, results, states, width, 0, *tolerance); \
  }

DEFINE(gamma_series_term, 6, 1)
DEFINE(gamma_fraction_term, 8, 1)
DEFINE(beta_fraction_term, 7, 0)
