/* A depthwise convolution with a multiplier of 1, and its gradients. Vectors run along the channels, and the last may
 * overlap the one before. There are channels enough for one. */
#include "vectors.h"

#define MAX_TAPS 16 /* along an axis */
#define FEW_TAPS 3 /* of the filter's gradient, which are summed at a time */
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
    const i64 shift = tap * d.dilation - d.before;
    const i64 source = is_transposed ? (index - shift) / d.stride : index * d.stride + shift;
    const int is_inside = source >= 0 && source < (is_transposed ? d.positions : d.size);
    if (is_transposed && !(is_inside && source * d.stride + shift == index)) continue;
    taps->offsets[taps->count].pixel = is_inside ? source * (axis ? 1 : job->source_width) * p->channels : -(1LL << 60);
    taps->offsets[taps->count++].tap = tap * (axis ? 1 : p->spatial[1].taps) * p->channels;
  }
}

/* Some pixels of one row. */
typedef struct {
  const REAL *image, *zeros, *filter;
  const Taps *down, *across;
  i64 count, channels, image_step, grad_step; /* the steps lead to the next row */
} Segment;

static inline const REAL *pixel_at(const Segment *s, i64 offset, i64 channel) {
  return offset < 0 ? s->zeros : s->image + channel + offset;
}

#define EACH_VECTOR UNROLLED for (int at = 0; at < vectors; at++)

/* Some channels of one pixel of the result: a sum over taps. */
INLINED void sum_taps(const int vectors, REAL *out, const Segment *s, const Taps *across, i64 channel) {
  Vector sums[8];
  EACH_VECTOR sums[at] = (Vector){0};
  for (i64 y = 0; y < s->down->count; y++) {
    const REAL *const filter_row = s->filter + s->down->offsets[y].tap + channel;
    const i64 row = s->down->offsets[y].pixel;
    for (i64 x = 0; x < across->count; x++) {
      const REAL *const pixel = pixel_at(s, row + across->offsets[x].pixel, channel);
      const REAL *const weights = filter_row + across->offsets[x].tap;
      EACH_VECTOR sums[at] += VECTOR_AT(pixel + at * LANES) * VECTOR_AT(weights + at * LANES);
    }
  }
  EACH_VECTOR VECTOR_AT(out + channel + at * LANES) = sums[at];
}

static void convolve_segment(REAL *out, const Segment *s) {
  const i64 channels = s->channels;
  for (const Taps *across = s->across; across < s->across + s->count; across++, out += channels) {
    i64 channel = 0;
    for (; channel + 8 * LANES <= channels; channel += 8 * LANES) sum_taps(8, out, s, across, channel);
    for (; channel + 4 * LANES <= channels; channel += 4 * LANES) sum_taps(4, out, s, across, channel);
    for (; channel < channels; channel += LANES) sum_taps(1, out, s, across, MIN(channel, channels - LANES));
  }
}

/* Adds to a few taps of a row of the filter, at some channels, their sums over the pixels. Skips `done` of the channels. */
INLINED void sum_pixels(
    const int vectors, REAL *filter, const REAL *grad, const Segment *s, i64 y, i64 left, i64 channel, int done) {
  const i64 channels = s->channels, row = s->down->offsets[y].pixel, taps = MIN(FEW_TAPS, s->across->count - left);
  Vector sums[FEW_TAPS][4];
  UNROLLED for (int x = 0; x < FEW_TAPS; x++) EACH_VECTOR sums[x][at] = (Vector){0};
  for (const Taps *across = s->across; across < s->across + s->count; across++, grad += channels) {
    /* The hardware does not follow these strides. Each row of taps fetches a share of what the next row will need. */
    const REAL *const first = pixel_at(s, row + across->offsets[left].pixel, channel);
    const REAL *const next = y ? first + s->image_step : grad + channel + s->grad_step;
    UNROLLED for (int at = 0; at < vectors * LANES; at += CACHE_LINE / sizeof(REAL)) __builtin_prefetch(next + at, 0, 2);
    UNROLLED for (int x = 0; x < FEW_TAPS; x++) {
      const REAL *const pixel = pixel_at(s, row + across->offsets[left + MIN(x, taps - 1)].pixel, channel);
      EACH_VECTOR sums[x][at] += VECTOR_AT(pixel + at * LANES) * VECTOR_AT(grad + channel + at * LANES);
    }
  }
  UNROLLED for (int x = 0; x < FEW_TAPS; x++) {
    if (x == taps) return;
    REAL *const out = filter + s->down->offsets[y].tap + s->across->offsets[left + x].tap + channel;
    if (done) for (int lane = done; lane < LANES; lane++) out[lane] += sums[x][0][lane];
    else EACH_VECTOR VECTOR_AT(out + at * LANES) += sums[x][at];
  }
}

static void add_segment(REAL *filter, const REAL *grad, const Segment *s) {
  const i64 channels = s->channels;
  for (i64 y = 0; y < s->down->count; y++)
    for (i64 left = 0; left < s->across->count; left += FEW_TAPS) {
      i64 channel = 0;
      for (; channel + 4 * LANES <= channels; channel += 4 * LANES) sum_pixels(4, filter, grad, s, y, left, channel, 0);
      for (; channel < channels; channel += LANES)
        sum_pixels(1, filter, grad, s, y, left, MIN(channel, channels - LANES), MAX(channel + LANES - channels, 0));
    }
}

static void depthwise_chunk(const void *work, i64 chunk) {
  const DepthwiseJob *const job = work;
  const Depthwise *const p = job->plan;
  const i64 rows = p->images * job->height, filter_size = p->spatial[0].taps * p->spatial[1].taps * p->channels;
  if (p->computed == FILTER_GRADIENT) memset(job->result + chunk * filter_size, 0, filter_size * sizeof(REAL));
  const i64 image_step = p->spatial[0].stride * job->source_width * p->channels, grad_step = job->width * p->channels;
  Taps down, across[SEGMENT];
  for (i64 left = 0; left < job->width; left += SEGMENT) {
    const i64 count = MIN(SEGMENT, job->width - left);
    for (i64 at = 0; at < count; at++) list_taps(across + at, job, 1, left + at);
    for (i64 row = chunk * rows / job->chunks; row < (chunk + 1) * rows / job->chunks; row++) {
      list_taps(&down, job, 0, row % job->height);
      const REAL *const image = job->pixels + row / job->height * job->source_height * job->source_width * p->channels;
      const i64 offset = (row * job->width + left) * p->channels;
      const Segment segment = {image, job->zeros, job->factors, &down, across, count, p->channels, image_step, grad_step};
      if (p->computed == FILTER_GRADIENT) add_segment(job->result + chunk * filter_size, job->factors + offset, &segment);
      else convolve_segment(job->result + offset, &segment);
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
