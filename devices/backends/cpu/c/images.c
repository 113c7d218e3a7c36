/* Twins that decode and resize images. */
#include "twins.h"

/* A row of chroma at the luma's width. `samples` has room for the stored ones, and one more at each end. */
static void chroma_row(short *to, short *samples, const Byte *near, const Byte *far, i64 width, i64 rows, i64 columns, int is_odd) {
  if (columns == 1) {
    for (i64 x = 0; x < width; x++) to[x] = (3 * near[3 * x] + far[3 * x] + 1 + is_odd) >> 2;
    return;
  }
  const i64 count = DIVIDE_UP(width, 2);
  const int even_bias = rows == 2 ? 8 : 4, odd_bias = rows == 2 ? 7 : 8; /* with one row, `far` is `near` */
  for (i64 x = 0; x < count; x++) samples[x + 1] = 3 * near[6 * x] + far[6 * x];
  samples[0] = samples[1];
  samples[count + 1] = samples[count];
  SIMD for (i64 x = 0; x < count; x++) {
    to[2 * x] = (3 * samples[x + 1] + samples[x] + even_bias) >> 4;
    to[2 * x + 1] = (3 * samples[x + 1] + samples[x + 2] + odd_bias) >> 4;
  }
}

INLINE Byte saturated(int level) { return MIN(MAX(level, 0), 255); }

/* `scratch` is three rows of `width + 2`. */
void interpolated_rgb(Byte *rgb, const Byte *ycc, i64 height, i64 width, i64 rows, i64 columns, short *scratch) {
  short *const blue = scratch, *const red = blue + width + 2, *const samples = red + width + 2;
  for (i64 y = 0; y < height; y++, rgb += 3 * width) {
    const i64 stored = y / rows * rows, next = rows == 1 ? y : y % 2 ? stored + 2 : stored - 2;
    const Byte *const near = ycc + 3 * width * stored, *const far = next >= 0 && next < height ? ycc + 3 * width * next : near;
    const Byte *const luma = ycc + 3 * width * y;
    chroma_row(blue, samples, near + 1, far + 1, width, rows, columns, y % 2);
    chroma_row(red, samples, near + 2, far + 2, width, rows, columns, y % 2);
    SIMD for (i64 x = 0; x < width; x++) {
      const int b = blue[x] - 128, r = red[x] - 128;
      rgb[3 * x] = saturated(luma[3 * x] + ((91881 * r + 32768) >> 16));
      rgb[3 * x + 1] = saturated(luma[3 * x] + ((32768 - 22554 * b - 46802 * r) >> 16));
      rgb[3 * x + 2] = saturated(luma[3 * x] + ((116130 * b + 32768) >> 16));
    }
  }
}

INLINE float lerp(float before, float after, float fraction) { return before + (after - before) * fraction; }

#define ACROSS(Pixel, depth) \
  for (i64 x = 0; x < width; x++) { \
    const Pixel *const left = (const Pixel *)from + columns[2 * x] * depth, *const right = (const Pixel *)from + columns[2 * x + 1] * depth; \
    SIMD for (i64 c = 0; c < depth; c++) to[x * depth + c] = lerp(left[c], right[c], fractions[x]); \
  }

static void resize_row(float *to, const char *from, i64 is_float, i64 width, i64 depth, const i64 *columns, const float *fractions) {
  if (is_float && depth == 3) ACROSS(float, 3)
  else if (is_float) ACROSS(float, depth)
  else if (depth == 3) ACROSS(Byte, 3)
  else ACROSS(Byte, depth)
}

/* The images are float32 or uint8, and only their rows need be dense. `scratch` is two rows of the result. */
void bilinear(float *to, i64 count, i64 height, i64 width, i64 depth, const char *images, i64 is_float, i64 image_stride,
              i64 row_stride, const i64 *rows, const float *down, const i64 *columns, const float *across, float *scratch) {
  for (i64 image = 0; image < count; image++, images += image_stride) {
    float *top = scratch, *bottom = scratch + width * depth;
    for (i64 y = 0, top_row = -1, bottom_row = -1; y < height; y++, to += width * depth) {
      if (rows[2 * y] != top_row && rows[2 * y] == bottom_row) {
        SWAP(top, bottom)
        SWAP(top_row, bottom_row)
      }
      if (rows[2 * y] != top_row) resize_row(top, images + (top_row = rows[2 * y]) * row_stride, is_float, width, depth, columns, across);
      if (rows[2 * y + 1] != bottom_row)
        resize_row(bottom, images + (bottom_row = rows[2 * y + 1]) * row_stride, is_float, width, depth, columns, across);
      SIMD for (i64 i = 0; i < width * depth; i++) to[i] = lerp(top[i], bottom[i], down[y]);
    }
  }
}
