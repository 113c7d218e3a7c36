/* Twins that resize images. */
#include "twins.h"

typedef float Quad __attribute__((vector_size(16), aligned(4)));

/* The two pixels between which a new one lies along an axis. */
typedef struct {
  i64 before, after;
  float fraction;
} Tap;

static Tap tap_at(i64 index, i64 old, i64 new, i64 aligned, i64 centred) {
  const float scale = aligned && new > 1 ? (float)(old - 1) / (float)(new - 1) : (float)old / (float)new;
  const float shift = centred ? 0.5f : 0, position = ((float)index + shift) * scale - shift;
  const i64 floor = (i64)position - ((i64)position > position), ceiling = floor + (floor < position);
  return (Tap){MIN(MAX(floor, 0), old - 1), MIN(MAX(ceiling, 0), old - 1), position - floor};
}

#define LERP(before, after, fraction) ((before) + ((after) - (before)) * (fraction))

/* `to` has room for one float more, as three channels are computed in a vector of four. */
static void resize_row(float *to, const float *from, const Tap *taps, i64 width, i64 old_width, i64 depth) {
  i64 x = 0;
  if (depth == 1)
    for (; x < width; x++) to[x] = LERP(from[taps[x].before], from[taps[x].after], taps[x].fraction);
  if (depth == 3)
    for (; x < width && taps[x].after < old_width - 1; x++) {
      const Quad left = *(const Quad *)(from + 3 * taps[x].before), right = *(const Quad *)(from + 3 * taps[x].after);
      *(Quad *)(to + 3 * x) = LERP(left, right, taps[x].fraction);
    }
  for (; x < width; x++) {
    const float *const left = from + taps[x].before * depth, *const right = from + taps[x].after * depth;
    const float fraction = taps[x].fraction;
    SIMD for (i64 c = 0; c < depth; c++) to[x * depth + c] = LERP(left[c], right[c], fraction);
  }
}

static const float *as_floats(const char *row, i64 is_float, i64 size, float *spare) {
  if (is_float) return (const float *)row;
  SIMD for (i64 i = 0; i < size; i++) spare[i] = (Byte)row[i];
  return spare;
}

/* The images are float32 or uint8, and only their rows need be dense.
 * The scratch memory is a Tap for each column, two rows of the result with one float more each, and a row of an image. */
void bilinear(float *to, i64 height, i64 width, const char *images, i64 count, i64 old_height, i64 old_width, i64 depth,
              i64 image_stride, i64 row_stride, i64 is_float, i64 aligned, i64 centred, Tap *taps) {
  const i64 size = width * depth;
  float *top = (float *)(taps + width), *bottom = top + size + 1, *const spare = bottom + size + 1;
  for (i64 x = 0; x < width; x++) taps[x] = tap_at(x, old_width, width, aligned, centred);
#define RESIZE(to, row) resize_row(to, as_floats(images + (row) * row_stride, is_float, old_width * depth, spare), taps, width, old_width, depth)
  for (i64 image = 0; image < count; image++, images += image_stride)
    for (i64 y = 0, top_row = -1, bottom_row = -1; y < height; y++, to += size) {
      const Tap down = tap_at(y, old_height, height, aligned, centred);
      if (down.before != top_row && down.before == bottom_row) {
        SWAP(top, bottom)
        SWAP(top_row, bottom_row)
      }
      if (down.before != top_row) RESIZE(top, top_row = down.before);
      if (down.after != bottom_row) RESIZE(bottom, bottom_row = down.after);
      SIMD for (i64 i = 0; i < size; i++) to[i] = LERP(top[i], bottom[i], down.fraction);
    }
}
