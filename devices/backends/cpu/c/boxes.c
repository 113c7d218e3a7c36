/* Twins of non-max suppression. Each call does a bounded amount of work, and the next goes on from its `Progress`. */
#include <math.h>
#include "twins.h"

#define PAIRS_PER_CALL (1 << 24)
#define BLOCK 32 /* chosen boxes, between two looks at whether one suppresses the candidate */

typedef struct { i64 left, count; } Progress; /* how many candidates are left, and how many boxes are chosen */
typedef struct { float top, left, bottom, right, area; } Box;

/* As NumPy's, they give a NaN if either is one. */
INLINE float minimum(float a, float b) { return (a < b) | (a != a) ? a : b; }
INLINE float maximum(float a, float b) { return (a > b) | (a != a) ? a : b; }

/* `steps` are the strides of the matrix of boxes, in elements. */
static Box box_at(const float *boxes, const i64 *steps, i64 index) {
  const float *const row = boxes + index * steps[0], y0 = row[0], x0 = row[steps[1]], y1 = row[2 * steps[1]], x1 = row[3 * steps[1]];
  Box box = {minimum(y0, y1), minimum(x0, x1), maximum(y0, y1), maximum(x0, x1), 0};
  box.area = (box.bottom - box.top) * (box.right - box.left);
  return box;
}

/* `kept` has a row of `most` for each field of the chosen boxes. */
static void keep(float *kept, i64 most, i64 at, Box box) {
  const float fields[] = {box.top, box.left, box.bottom, box.right, box.area};
  for (int field = 0; field < 5; field++) kept[field * most + at] = fields[field];
}

INLINE float overlap(const float *kept, i64 most, i64 at, Box box) {
  const float height = minimum(box.bottom, kept[2 * most + at]) - maximum(box.top, kept[at]);
  const float width = minimum(box.right, kept[3 * most + at]) - maximum(box.left, kept[most + at]);
  const float shared = (height < 0 ? 0 : height) * (width < 0 ? 0 : width), both = kept[4 * most + at] + box.area - shared;
  return shared / (both > 0 ? both : 1);
}

/* Both functions give whether there is more to do. */
i64 separate_boxes(Progress *progress, int *chosen, float *kept, i64 most, const float *boxes, const i64 *steps,
                   const i64 *candidates, i64 total, const float *threshold, i64 allows_equal) {
  const float limit = *threshold;
  const int forbids_equal = !allows_equal;
  for (i64 pairs = 0; progress->left && progress->count < most; pairs += progress->count) {
    if (pairs > PAIRS_PER_CALL) return 1;
    const i64 index = candidates[total - progress->left--], count = progress->count;
    const Box box = box_at(boxes, steps, index);
    int is_suppressed = 0;
    for (i64 start = 0; start < count && !is_suppressed; start += BLOCK) {
      const i64 stop = MIN(start + BLOCK, count);
      _Pragma("omp simd reduction(|:is_suppressed)") for (i64 at = start; at < stop; at++) {
        const float share = overlap(kept, most, at, box);
        is_suppressed |= (share > limit) | ((share == limit) & forbids_equal);
      }
    }
    if (is_suppressed) continue;
    keep(kept, most, count, box);
    chosen[progress->count++] = index;
  }
  return 0;
}

/* `decays` counts the chosen boxes that the score has been decayed by. */
typedef struct { float score; int index, decays; } Candidate;

INLINE int is_before(Candidate a, Candidate b) { return (a.score > b.score) | ((a.score == b.score) & (a.index < b.index)); }

static void replace_top(Candidate *heap, i64 size, Candidate candidate) {
  i64 at = 0;
  for (i64 child; (child = 2 * at + 1) < size; at = child) {
    child += child + 1 < size && is_before(heap[child + 1], heap[child]);
    if (!is_before(heap[child], candidate)) break;
    heap[at] = heap[child];
  }
  heap[at] = candidate;
}

/* A score is brought up to date only when it is at the top of the heap. `scores` has a second row, for scratch. */
i64 decayed_boxes(Progress *progress, int *chosen, float *kept, i64 most, const float *boxes, const i64 *steps,
                  Candidate *heap, float *scores, const float *settings) {
  const float threshold = settings[0], least_score = settings[1], rate = settings[2];
  for (i64 pairs = 0; progress->left && progress->count < most; pairs += progress->count) {
    if (pairs > PAIRS_PER_CALL) return 1;
    Candidate best = heap[0];
    const Box box = box_at(boxes, steps, best.index);
    const i64 count = progress->count;
    if (best.decays == count) {
      keep(kept, most, count, box);
      scores[count] = best.score;
      chosen[progress->count++] = best.index;
    } else {
      float *const shares = scores + most;
      SIMD for (i64 at = best.decays; at < count; at++) shares[at] = overlap(kept, most, at, box);
      i64 at = best.decays;
      for (; at < count && !(shares[at] >= threshold); at++)
        if (shares[at] != 0) best.score *= (float)exp(rate * shares[at] * shares[at]);
      if (at == count && best.score > least_score) {
        best.decays = count;
        replace_top(heap, progress->left, best);
        continue;
      }
    }
    progress->left--;
    replace_top(heap, progress->left, heap[progress->left]);
  }
  return 0;
}
