/* Convolutions by Winograd's minimal filtering, as winograd.py plans them. See Lavin and Gray, "Fast Algorithms for
 * Convolutional Neural Networks" (2016).
 *
 * A 6 x 6 window of an image, correlated with an r x r window of a filter, gives an m x m window of the product, where
 * m + r = 7. Transformed, that takes one multiplication at each of 36 points, and the sum over channels makes each point a
 * matmul. The filter's gradient is the same with the product in the filter's place, and a sum over tiles.
 *
 * The image is transformed first, some tiles at a time. The other two are transformed a panel at a time, in the cache. */
#include "microkernel.h"
#include "transforms.h"

#define POINTS (SIDE * SIDE)
#define MAX_BLOCK 64 /* of tiles or of channels */
#define STAGED_ROWS 16
#define CHUNK_TILES 4
#define PLANE ((MAX_BLOCK + 1) * 2) /* vectors; with a spare row, or the planes would evict each other */

/* A window's element lies at start + tile * tile_step + phase * phase_step + index * step, or is 0 if that is outside. */
typedef struct {
  i64 size, stride, start, tile_step, phase_step, step;
} WindowAxis;

typedef struct {
  i64 width, image_stride, input_stride, output_stride;
  WindowAxis axes[2];
} Windows;

/* A stride splits the image or the product into phases, which count as further channels. */
typedef struct {
  i64 sums_tiles; /* which gives the filter; otherwise the product is computed */
  i64 images, tiles[2], inputs, outputs, input_phases[2], output_phases[2];
  i64 tile_blocks, channel_blocks, rounds; /* the channel blocks of one phase; the rounds share out the tile blocks */
  i64 parts; /* of a sum over tiles, each with a filter of its own */
  i64 row_stride, plane_stride; /* of the transformed image, which has a plane for each point of each pair of blocks */
  Windows image, filter, product;
} Winograd;

typedef struct {
  Operand result, transformed, image, factor; /* the factor is the filter or the product */
  Winograd plan;
} WinogradCall;

typedef struct {
  const Winograd *plan;
  const REAL *image, *factor;
  REAL *result, *transformed;
  i64 tiles, channel_blocks, panels, columns; /* all but `panels` count every phase */
  i64 first_block, blocks; /* the tile blocks of this round */
  i64 part_stride;
} WinogradJob;

/* Some tiles, or some channels of one phase. */
typedef struct {
  i64 phase, first, count;
} Span;

typedef struct {
  i64 offsets[2][SIDE]; /* negative outside */
} Window;

#define OUTSIDE (-(1LL << 60))

static inline i64 offset_in(const Window *window, int y, int x) { return window->offsets[0][y] + window->offsets[1][x]; }

OUTLINED void find_window(Window *window, const Winograd *p, const Windows *of, i64 tile, i64 phase) {
  const i64 phase_columns = p->input_phases[1] * p->output_phases[1];
  const i64 tile_row = tile / p->tiles[1], image = tile_row / p->tiles[0];
  const i64 tiles[2] = {tile_row - image * p->tiles[0], tile - tile_row * p->tiles[1]};
  const i64 phases[2] = {phase / phase_columns, phase % phase_columns};
  for (int axis = 0; axis < 2; axis++) {
    const WindowAxis a = of->axes[axis];
    const i64 base = axis ? 0 : image * of->image_stride;
    i64 at = a.start + tiles[axis] * a.tile_step + phases[axis] * a.phase_step;
    for (int index = 0; index < of->width; index++, at += a.step)
      window->offsets[axis][index] = at >= 0 && at < a.size ? base + at * a.stride : OUTSIDE;
  }
}

/* Blocks have an even number of tiles, which the microkernel's heights add up to. */
static Span tile_span(const WinogradJob *job, i64 block) {
  const i64 pairs = DIVIDE_UP(job->tiles, 2), blocks = job->plan->tile_blocks, first = block * pairs / blocks * 2;
  return (Span){0, first, MIN((block + 1) * pairs / blocks * 2, job->tiles) - first};
}

/* The pieces are even, so that none is narrower than a vector. */
static Span piece_of(i64 channels, i64 pieces, i64 index) {
  const i64 piece = index % pieces, first = piece * channels / pieces;
  return (Span){index / pieces, first, (piece + 1) * channels / pieces - first};
}

static Span channel_span(const WinogradJob *job, i64 block) {
  return piece_of(job->plan->inputs, job->plan->channel_blocks, block);
}

static REAL *planes_of(const WinogradJob *job, i64 tile_block, i64 channel_block) {
  const i64 block = (tile_block - job->first_block) * job->channel_blocks + channel_block;
  return job->transformed + block * POINTS * job->plan->plane_stride;
}

static void transform_image(const void *work, i64 chunk) {
  static const REAL zeros[MAX_BLOCK];
  const WinogradJob *const job = work;
  const Winograd *const p = job->plan;
  const i64 tile_block = job->first_block + chunk / (MAX_BLOCK / CHUNK_TILES);
  const i64 top = chunk % (MAX_BLOCK / CHUNK_TILES) * CHUNK_TILES;
  const Span tiles = tile_span(job, tile_block);
  const i64 plane_stride = p->plane_stride;
  for (i64 block = 0; block < job->channel_blocks; block++) {
    const Span channels = channel_span(job, block);
    for (i64 row = top; row < MIN(top + CHUNK_TILES, tiles.count); row++) {
      Window window;
      find_window(&window, p, &p->image, tiles.first + row, channels.phase);
      const REAL *pixels[SIDE][SIDE];
      for (int x = 0; x < SIDE; x++)
        UNROLLED for (int y = 0; y < SIDE; y++)
          pixels[x][y] = offset_in(&window, y, x) < 0 ? zeros : job->image + offset_in(&window, y, x) + channels.first;
      REAL *const planes = planes_of(job, tile_block, block) + row * p->row_stride;
      for (i64 next = 0; next < channels.count; next += LANES) {
        const i64 channel = MIN(next, channels.count - LANES);
        Vector half[SIDE][SIDE], column[SIDE];
        for (int x = 0; x < SIDE; x++) {
          UNROLLED for (int y = 0; y < SIDE; y++) column[y] = VECTOR_AT(pixels[x][y] + channel);
          decompose((REAL *)&half[0][x], SIDE * LANES, column);
        }
        for (int y = 0; y < SIDE; y++) decompose(planes + y * SIDE * plane_stride + channel, plane_stride, half[y]);
      }
    }
  }
}

/* One panel of the result, over one block of rows. Rows and depths are tiles and channels, or the other way round. */
typedef struct {
  const WinogradJob *job;
  const Windows *factor, *result;
  i64 part, row_block, first_depth_block, end_depth_block;
  Span rows, columns;
} Panel;

static Panel panel_of(const WinogradJob *job, i64 chunk) {
  const Winograd *const p = job->plan;
  const Span columns = piece_of(p->outputs, job->panels, chunk % job->columns);
  const i64 outer = chunk / job->columns;
  if (!p->sums_tiles) {
    const i64 block = job->first_block + outer;
    return (Panel){job, &p->filter, &p->product, 0, block, 0, job->channel_blocks, tile_span(job, block), columns};
  }
  const i64 part = outer / job->channel_blocks, block = outer % job->channel_blocks;
  const i64 first = job->first_block + part * job->blocks / p->parts;
  const i64 end = job->first_block + (part + 1) * job->blocks / p->parts;
  return (Panel){job, &p->product, &p->filter, part, block, first, end, channel_span(job, block), columns};
}

static Span depth_span(const Panel *panel, i64 block) {
  return (panel->job->plan->sums_tiles ? tile_span : channel_span)(panel->job, block);
}

static const REAL *planes_at(const Panel *panel, i64 block) {
  const WinogradJob *const job = panel->job;
  return job->plan->sums_tiles ? planes_of(job, block, panel->row_block) : planes_of(job, panel->row_block, block);
}

/* Of the three spans, at most one has a phase other than 0. */
static void find_filter_window(Window *window, const Panel *panel, Span depths) {
  const Winograd *const p = panel->job->plan;
  find_window(window, p, &p->filter, 0, panel->rows.phase + panel->columns.phase + depths.phase);
}

/* The matrix of one tap of a filter that is read. */
static Matrix tap_matrix(const Panel *panel, Span depths, i64 offset) {
  const Windows *const filter = panel->factor;
  offset += depths.first * filter->input_stride + panel->columns.first * filter->output_stride;
  return (Matrix){panel->job->factor + offset, depths.count, panel->columns.count, filter->input_stride, filter->output_stride};
}

typedef Vector Staged[MAX_WIDTH * MAX_WIDTH][STAGED_ROWS * 2];

/* Copies the factor's windows at a few depths, each element as a row of a panel. Leaves the last window in `window`. */
OUTLINED void stage(Staged staged, Window *window, const Panel *panel, Span depths) {
  const Winograd *const p = panel->job->plan;
  const int width = panel->factor->width;
  if (!p->sums_tiles) {
    find_filter_window(window, panel, depths);
    for (int y = 0; y < width; y++)
      for (int x = 0; x < width; x++)
        if (offset_in(window, y, x) < 0) memset(staged[y * width + x], 0, sizeof *staged);
        else pack_panels((REAL *)staged[y * width + x], TILE_COLUMNS, tap_matrix(panel, depths, offset_in(window, y, x)));
    return;
  }
  const REAL *const start = panel->job->factor + panel->columns.first;
  const i64 last = panel->columns.count - LANES;
  for (i64 row = 0; row < depths.count; row++) {
    find_window(window, p, &p->product, depths.first + row, 0);
    for (int y = 0; y < width; y++)
      for (int x = 0; x < width; x++) {
        const i64 offset = offset_in(window, y, x);
        staged[y * width + x][2 * row] = offset < 0 ? (Vector){0} : VECTOR_AT(start + offset);
        staged[y * width + x][2 * row + 1] = offset < 0 ? (Vector){0} : VECTOR_AT(start + offset + last);
      }
  }
}

/* Each of `rows` is the corner of a window, of which a vector at each end is transformed. */
INLINED void evaluate_rows(const int width, Vector *planes, Matrix rows, const Window *window) {
  for (i64 row = 0; row < rows.rows; row++, planes += 2) {
    Vector half[2][SIDE][MAX_WIDTH];
    for (int x = 0; x < width; x++) {
      const REAL *const column = rows.start + row * rows.row_stride + window->offsets[1][x];
      Vector terms[2][MAX_WIDTH];
      UNROLLED for (int y = 0; y < width; y++) {
        const REAL *const from = column + window->offsets[0][y];
        terms[0][y] = VECTOR_AT(from);
        terms[1][y] = VECTOR_AT(from + rows.columns - LANES);
      }
      UNROLLED for (int at = 0; at < 2; at++) evaluate(width, &half[at][0][x], MAX_WIDTH, terms[at], 1);
    }
    for (int y = 0; y < SIDE; y++)
      UNROLLED for (int at = 0; at < 2; at++) evaluate(width, planes + y * SIDE * PLANE + at, PLANE, half[at][y], 1);
  }
}

OUTLINED void evaluate_any(int width, Vector *planes, Matrix rows, const Window *window) {
  WITH_WIDTH(width, evaluate_rows, planes, rows, window);
}

OUTLINED void transform_factor(Vector *planes, const Panel *panel, Span depths, const Window *filter) {
  const int width = panel->factor->width;
  const int is_filter_by_rows = !panel->job->plan->sums_tiles && panel->factor->output_stride == 1;
  /* Such a filter is read as it lies, unless its phase lacks a tap. */
  if (is_filter_by_rows && offset_in(filter, 0, 0) >= 0 && offset_in(filter, width - 1, width - 1) >= 0) {
    evaluate_any(width, planes, tap_matrix(panel, depths, 0), filter);
    return;
  }
  _Alignas(64) Staged staged;
  Window window, in_staged;
  for (int at = 0; at < width; at++) {
    in_staged.offsets[0][at] = at * width * STAGED_ROWS * TILE_COLUMNS;
    in_staged.offsets[1][at] = at * STAGED_ROWS * TILE_COLUMNS;
  }
  for (i64 top = 0; top < depths.count; top += STAGED_ROWS) {
    const Span some = {depths.phase, depths.first + top, MIN(STAGED_ROWS, depths.count - top)};
    stage(staged, &window, panel, some);
    const Matrix rows = {(const REAL *)staged, some.count, TILE_COLUMNS, TILE_COLUMNS, 1};
    evaluate_any(width, planes + 2 * top, rows, &in_staged);
  }
}

typedef Vector Sums[MAX_WIDTH][MAX_WIDTH][2];

/* Returns whether all the sums are finite. */
INLINED int combine_row(const int width, Sums sums, const Vector *planes) {
  Vector zero = {0};
  for (int at = 0; at < 2; at++) {
    Vector half[MAX_WIDTH][SIDE];
    for (int x = 0; x < SIDE; x++) combine(width, &half[0][x], SIDE, planes + x * PLANE + at, SIDE * PLANE);
    for (int y = 0; y < width; y++) {
      combine(width, &sums[y][0][at], 2, half[y], 1);
      Vector total = sums[y][0][at];
      UNROLLED for (int x = 1; x < width; x++) total += sums[y][x][at];
      zero += total * 0;
    }
  }
  int is_finite = 1;
  for (int lane = 0; lane < LANES; lane++) is_finite &= zero[lane] == 0;
  return is_finite;
}

/* One row of the result by the definition. The transforms would spread a NaN, and make one of an infinity. */
OUTLINED void sum_directly(Sums sums, const Panel *panel, i64 row) {
  const Winograd *const p = panel->job->plan;
  const int factor_width = panel->factor->width, width = panel->result->width;
  _Alignas(64) Staged staged;
  memset(sums, 0, sizeof(Sums));
  for (i64 block = panel->first_depth_block; block < panel->end_depth_block; block++) {
    const Span depths = depth_span(panel, block);
    for (i64 depth = depths.first; depth < depths.first + depths.count; depth++) {
      Window image, factor;
      stage(staged, &factor, panel, (Span){depths.phase, depth, 1});
      find_window(&image, p, &p->image, p->sums_tiles ? depth : row, panel->rows.phase + depths.phase);
      const REAL *const pixels = panel->job->image + (p->sums_tiles ? row : depth);
      for (int tap = 0; tap < factor_width * factor_width; tap++) {
        const int down = tap / factor_width, across = tap % factor_width;
        if (offset_in(&factor, down, across) < 0) continue;
        for (int y = 0; y < width; y++)
          for (int x = 0; x < width; x++) {
            const i64 offset = offset_in(&image, y + down, x + across);
            const REAL pixel = offset < 0 ? 0 : pixels[offset];
            for (int at = 0; at < 2; at++) sums[y][x][at] += pixel * staged[tap][at];
          }
      }
    }
  }
}

OUTLINED void store_result(const Panel *panel, const Vector *planes) {
  const WinogradJob *const job = panel->job;
  const Winograd *const p = job->plan;
  const int width = panel->result->width, accumulates = p->sums_tiles && job->first_block;
  const i64 last = panel->columns.count - LANES;
  Window window;
  find_filter_window(&window, panel, (Span){0});
  for (i64 at = 0; at < panel->rows.count; at++) {
    const i64 row = panel->rows.first + at;
    if (!p->sums_tiles) find_window(&window, p, &p->product, row, panel->columns.phase);
    _Alignas(64) Sums sums;
    if (!WITH_WIDTH(width, combine_row, sums, planes + 2 * at)) sum_directly(sums, panel, row);
    REAL *const start = job->result + panel->part * job->part_stride + row * panel->result->input_stride + panel->columns.first;
    for (int y = 0; y < width; y++)
      for (int x = 0; x < width; x++) {
        if (offset_in(&window, y, x) < 0) continue;
        REAL *const to = start + offset_in(&window, y, x);
        Vector left = sums[y][x][0], right = sums[y][x][1];
        if (accumulates) left += VECTOR_AT(to), right += VECTOR_AT(to + last);
        VECTOR_AT(to) = left;
        VECTOR_AT(to + last) = right;
      }
  }
}

/* The runs of the filter that a panel reads at some depths, in a share for each point. */
static Stream stream_of_filter(i64 *offsets, const Panel *panel, Span depths) {
  const Matrix b = tap_matrix(panel, depths, 0);
  const int is_by_rows = b.column_stride == 1;
  const i64 runs = is_by_rows ? b.rows : b.columns, stride = is_by_rows ? b.row_stride : b.column_stride;
  Stream stream = {b.start, offsets, .length = is_by_rows ? b.columns : b.rows};
  Window window;
  find_filter_window(&window, panel, depths);
  for (int y = 0; y < panel->factor->width; y++)
    for (int x = 0; x < panel->factor->width; x++)
      for (i64 run = 0; offset_in(&window, y, x) >= 0 && run < runs; run++)
        offsets[stream.runs++] = offset_in(&window, y, x) + run * stride;
  stream.runs_per_share = DIVIDE_UP(stream.runs, POINTS);
  return stream;
}

/* The first point of an axis is the filter's first tap alone, and the last its last. A phase may lack either. */
static int is_needed(const Window *filter, int width, int point) {
  const int y = point / SIDE, x = point % SIDE;
  return !((y == 0 && filter->offsets[0][0] < 0) || (y == SIDE - 1 && filter->offsets[0][width - 1] < 0) ||
           (x == 0 && filter->offsets[1][0] < 0) || (x == SIDE - 1 && filter->offsets[1][width - 1] < 0));
}

static _Thread_local struct { _Alignas(64) Vector factor[POINTS * PLANE], sums[POINTS * PLANE]; } panel_space;

static void multiply_panel(const void *work, i64 chunk) {
  const WinogradJob *const job = work;
  const Winograd *const p = job->plan;
  const Panel panel = panel_of(job, chunk);
  Vector *const factor = panel_space.factor, *const sums = panel_space.sums;
  i64 row_offsets[MAX_BLOCK + TILE_ROWS], depth_offsets[MAX_BLOCK], run_offsets[MAX_WIDTH * MAX_WIDTH * MAX_BLOCK];
  for (i64 at = 0; at < MAX_BLOCK + TILE_ROWS; at++)
    row_offsets[at] = MIN(at, panel.rows.count - 1) * (p->sums_tiles ? 1 : p->row_stride);
  for (i64 at = 0; at < MAX_BLOCK; at++) depth_offsets[at] = at * (p->sums_tiles ? p->row_stride : 1);
  Lines lines;
  Product product = {
    .rows = panel.rows.count, .columns = TILE_COLUMNS, .row_offsets = row_offsets, .depth_offsets = depth_offsets,
    .panel_width = TILE_COLUMNS, .c_row_stride = TILE_COLUMNS, .lines = &lines,
  };
  char is_started[POINTS] = {0};
  for (i64 block = panel.first_depth_block; block < panel.end_depth_block; block++) {
    const Span depths = depth_span(&panel, block);
    const int is_last = block + 1 == panel.end_depth_block;
    Window filter;
    find_filter_window(&filter, &panel, depths);
    transform_factor(factor, &panel, depths, &filter);
    Stream next = {0};
    if (!p->sums_tiles) {
      const Panel following = is_last ? panel_of(job, chunk + 1) : panel;
      next = stream_of_filter(run_offsets, &following, depth_span(&panel, is_last ? 0 : block + 1));
    }
    const REAL *const planes = planes_at(&panel, block);
    product.depth = depths.count;
    for (int point = 0; point < POINTS; point++) {
      if (!is_needed(&filter, p->filter.width, point)) continue;
      lines.count = lines.written = 0;
      list_share(&lines, &next);
      product.a = planes + point * p->plane_stride;
      product.b = (const REAL *)(factor + point * PLANE);
      product.c = (REAL *)(sums + point * PLANE);
      product.accumulates = is_started[point];
      is_started[point] = 1;
      multiply(&product);
    }
  }
  for (int point = 0; point < POINTS; point++)
    if (!is_started[point]) memset(sums + point * PLANE, 0, PLANE * sizeof(Vector));
  store_result(&panel, sums);
}

int winograd(const Call *call) {
  const WinogradCall *const o = call->arguments;
  const Winograd *const p = &o->plan;
  WinogradJob job = {p, DATA(REAL, o->image), DATA(REAL, o->factor), DATA(REAL, o->result), DATA(REAL, o->transformed)};
  job.tiles = p->images * p->tiles[0] * p->tiles[1];
  job.channel_blocks = p->channel_blocks * p->input_phases[0] * p->input_phases[1];
  job.panels = DIVIDE_UP(p->outputs, TILE_COLUMNS);
  job.columns = job.panels * p->output_phases[0] * p->output_phases[1];
  job.part_stride = o->result.shape[0] / p->parts;
  for (i64 round = 0; round < p->rounds; round++) {
    job.first_block = round * p->tile_blocks / p->rounds;
    job.blocks = (round + 1) * p->tile_blocks / p->rounds - job.first_block;
    call->in_parallel(transform_image, &job, job.blocks * (MAX_BLOCK / CHUNK_TILES), call->threads);
    const i64 row_blocks = p->sums_tiles ? p->parts * job.channel_blocks : job.blocks;
    call->in_parallel(multiply_panel, &job, row_blocks * job.columns, call->threads);
  }
  return 0;
}
