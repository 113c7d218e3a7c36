/* A depthwise convolution with a multiplier of 1, and its gradients. Each is a sum of products of whole pixels. */
#include "vectors.h"

#define MAX_TAPS 16 /* along an axis */
#define SEGMENT 64 /* pixels of a row whose taps are listed at a time */
#define CHUNK_WORK (1 << 18)

enum { INPUT_GRADIENT, FILTER_GRADIENT, OUTPUT };

typedef struct {
  i64 size, positions, taps, stride, dilation, before;
} WindowDimension;

typedef struct {
  i64 computed, images, channels;
  i64 parts; /* of the filter's gradient, each for some of the rows */
  WindowDimension spatial[2];
} Depthwise;

typedef struct {
  Operand result, pixels, factors, zeros; /* the factors are the filter, or for its gradient the output's */
  Depthwise plan;
} DepthwiseCall;

typedef struct {
  const Depthwise *plan;
  REAL *result;
  const REAL *pixels, *factors, *zeros;
  i64 height, width, source_height, source_width, chunks; /* of what is walked, and of `pixels` */
} DepthwiseJob;

typedef struct {
  const REAL *pixel, *factor;
} Term;

/* Along one axis, the taps that reach one element, and what each reads. An offset is negative in the padding. */
typedef struct {
  i64 count;
  struct { i64 pixel, tap; } offsets[MAX_TAPS];
} Taps;

static void list_taps(Taps *taps, const DepthwiseJob *job, int axis, i64 index) {
  const Depthwise *const p = job->plan;
  const WindowDimension d = p->spatial[axis];
  const int is_transposed = p->computed == INPUT_GRADIENT;
  taps->count = 0;
  for (i64 tap = 0; tap < d.taps; tap++) {
    const i64 shift = tap * d.dilation - d.before, source = is_transposed ? (index - shift) / d.stride : index * d.stride + shift;
    const int is_inside = source >= 0 && source < (is_transposed ? d.positions : d.size);
    if (is_transposed && !(is_inside && source * d.stride + shift == index)) continue;
    taps->offsets[taps->count].pixel = is_inside ? source * (axis ? 1 : job->source_width) * p->channels : -(1LL << 60);
    taps->offsets[taps->count++].tap = tap * (axis ? 1 : p->spatial[1].taps) * p->channels;
  }
}

INLINED void sum_vectors(const int vectors, REAL *out, const Term *terms, i64 count, i64 channel, int accumulates) {
  Vector sums[4];
  UNROLLED for (int at = 0; at < vectors; at++) sums[at] = (Vector){0};
  for (const Term *term = terms; term < terms + count; term++)
    UNROLLED for (int at = 0; at < vectors; at++)
      sums[at] += VECTOR_AT(term->pixel + channel + at * LANES) * VECTOR_AT(term->factor + channel + at * LANES);
  UNROLLED for (int at = 0; at < vectors; at++) {
    if (accumulates) sums[at] += VECTOR_AT(out + channel + at * LANES);
    VECTOR_AT(out + channel + at * LANES) = sums[at];
  }
}

INLINED void sum_terms(REAL *out, const Term *terms, i64 count, i64 channels, int accumulates) {
  i64 channel = 0;
  for (; channel + 4 * LANES <= channels; channel += 4 * LANES) sum_vectors(4, out, terms, count, channel, accumulates);
  for (; channel + LANES <= channels; channel += LANES) sum_vectors(1, out, terms, count, channel, accumulates);
  for (; channel < channels; channel++) {
    REAL sum = 0;
    for (const Term *term = terms; term < terms + count; term++) sum += term->pixel[channel] * term->factor[channel];
    out[channel] = accumulates ? out[channel] + sum : sum;
  }
}

/* Some pixels of a row of the result, each a sum over taps. */
static void sum_taps(const DepthwiseJob *job, REAL *out, const REAL *image, const Taps *down, const Taps *across, i64 count) {
  const i64 channels = job->plan->channels;
  Term terms[MAX_TAPS * MAX_TAPS];
  for (const Taps *const end = across + count; across < end; across++, out += channels) {
    Term *term = terms;
    for (i64 y = 0; y < down->count; y++)
      for (i64 x = 0; x < across->count; x++) {
        const i64 offset = down->offsets[y].pixel + across->offsets[x].pixel;
        *term++ = (Term){offset < 0 ? job->zeros : image + offset, job->factors + down->offsets[y].tap + across->offsets[x].tap};
      }
    sum_terms(out, terms, term - terms, channels, 0);
  }
}

/* Adds to each tap of the filter a sum over some pixels of a row of the output's gradient. */
static void sum_pixels(const DepthwiseJob *job, REAL *filter, const REAL *grad, const REAL *image, const Taps *down, const Taps *across, i64 count) {
  const i64 channels = job->plan->channels;
  Term terms[SEGMENT];
  for (i64 y = 0; y < down->count; y++)
    for (i64 x = 0; x < across->count; x++) {
      for (i64 at = 0; at < count; at++) {
        const i64 offset = down->offsets[y].pixel + across[at].offsets[x].pixel;
        terms[at] = (Term){offset < 0 ? job->zeros : image + offset, grad + at * channels};
      }
      sum_terms(filter + down->offsets[y].tap + across->offsets[x].tap, terms, count, channels, 1);
    }
}

static void depthwise_chunk(const void *work, i64 chunk) {
  const DepthwiseJob *const job = work;
  const Depthwise *const p = job->plan;
  const i64 rows = p->images * job->height, filter_size = p->spatial[0].taps * p->spatial[1].taps * p->channels;
  if (p->computed == FILTER_GRADIENT) memset(job->result + chunk * filter_size, 0, filter_size * sizeof(REAL));
  Taps down, across[SEGMENT];
  for (i64 left = 0; left < job->width; left += SEGMENT) {
    const i64 count = MIN(SEGMENT, job->width - left);
    for (i64 at = 0; at < count; at++) list_taps(across + at, job, 1, left + at);
    for (i64 row = chunk * rows / job->chunks; row < (chunk + 1) * rows / job->chunks; row++) {
      list_taps(&down, job, 0, row % job->height);
      const REAL *const image = job->pixels + row / job->height * job->source_height * job->source_width * p->channels;
      const i64 offset = (row * job->width + left) * p->channels;
      if (p->computed != FILTER_GRADIENT) sum_taps(job, job->result + offset, image, &down, across, count);
      else sum_pixels(job, job->result + chunk * filter_size, job->factors + offset, image, &down, across, count);
    }
  }
}

int depthwise(const Call *call) {
  const DepthwiseCall *const o = call->arguments;
  const Depthwise *const p = &o->plan;
  const WindowDimension y = p->spatial[0], x = p->spatial[1];
  const int is_transposed = p->computed == INPUT_GRADIENT;
  DepthwiseJob job = {
    p, DATA(REAL, o->result), DATA(REAL, o->pixels), DATA(REAL, o->factors), DATA(REAL, o->zeros),
    is_transposed ? y.size : y.positions, is_transposed ? x.size : x.positions,
    is_transposed ? y.positions : y.size, is_transposed ? x.positions : x.size,
  };
  const i64 work = p->images * y.positions * x.positions * y.taps * x.taps * p->channels;
  job.chunks = p->computed == FILTER_GRADIENT ? p->parts : MAX(MIN(work / CHUNK_WORK, 8 * call->threads), 1);
  call->in_parallel(depthwise_chunk, &job, job.chunks, call->threads);
  return 0;
}
