/* The twin that samples a distorted bounding box. */
#include <math.h>
#include "twins.h"

/* A Philox4x32-10 stream, which is read a word at a time. */
typedef struct { unsigned long long key, high, block; unsigned words[4]; int left; } Stream;
typedef struct { i64 top, left, bottom, right; } Box;
typedef struct { float least_ratio, most_ratio, least_area, most_area, least_covered; } Limits;

static unsigned next_word(Stream *s) {
  if (!s->left) {
    unsigned c0 = s->block, c1 = s->block >> 32, c2 = s->high, c3 = s->high >> 32, k0 = s->key, k1 = s->key >> 32;
    for (int round = 0; round < 10; round++, k0 += 0x9E3779B9, k1 += 0xBB67AE85) {
      const unsigned long long first = 0xD2511F53ULL * c0, second = 0xCD9E8D57ULL * c2;
      c0 = second >> 32 ^ c1 ^ k0, c1 = second, c2 = first >> 32 ^ c3 ^ k1, c3 = first;
    }
    *s = (Stream){s->key, s->high, s->block + 1, {c0, c1, c2, c3}, 4};
  }
  return s->words[4 - s->left--];
}

INLINE i64 columns_for(i64 rows, float ratio) { return rintf(rows * ratio); }

static int random_crop(Box *crop, Stream *stream, i64 height, i64 width, Limits limits) {
  const float ratio = (next_word(stream) & 0x7FFFFF) * 0x1p-23f * (limits.most_ratio - limits.least_ratio) + limits.least_ratio;
  const i64 shortest = rintf(sqrtf(limits.least_area / ratio));
  i64 tallest = rintf(sqrtf(limits.most_area / ratio));
  if (columns_for(tallest, ratio) > width) tallest = (width + 0.5 - 1e-7) / ratio;
  tallest = MIN(tallest, height);
  i64 rows = shortest >= tallest ? tallest : shortest + next_word(stream) % (tallest - shortest + 1);
  rows += rows * columns_for(rows, ratio) < limits.least_area;
  rows -= rows * columns_for(rows, ratio) > limits.most_area;
  const i64 columns = columns_for(rows, ratio);
  if (rows * columns < limits.least_area || rows * columns > limits.most_area) return 0;
  if (rows < 1 || rows > height || columns < 1 || columns > width) return 0;
  const i64 top = rows < height ? next_word(stream) % (height - rows) : 0;
  const i64 left = columns < width ? next_word(stream) % (width - columns) : 0;
  *crop = (Box){top, left, top + rows, left + columns};
  return 1;
}

static int covers(Box crop, Box object, float least) {
  const i64 rows = MIN(object.bottom, crop.bottom) - MAX(object.top, crop.top);
  const i64 columns = MIN(object.right, crop.right) - MAX(object.left, crop.left);
  const i64 area = (object.bottom - object.top) * (object.right - object.left);
  return area > 0 && (float)(MAX(rows, 0) * MAX(columns, 0)) / (float)area >= least;
}

/* `result` comes with the whole image, and `boxes` are fractions of that. */
void sampled_crop(Box *result, const float *boxes, i64 count, const unsigned long long *position, const Limits *limits, i64 attempts) {
  const i64 height = result->bottom, width = result->right;
  Stream stream = {position[0], position[1], position[2]};
  for (Box crop; attempts > 0; attempts--) {
    if (!random_crop(&crop, &stream, height, width, *limits)) continue;
    int fits = !count && covers(crop, *result, limits->least_covered);
    for (i64 at = 0; at < count && !fits; at++) {
      const float *const box = boxes + 4 * at;
      fits = covers(crop, (Box){box[0] * height, box[1] * width, box[2] * height, box[3] * width}, limits->least_covered);
    }
    if (fits) {
      *result = crop;
      return;
    }
  }
}
