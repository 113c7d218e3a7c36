/* Decodes JPEG files with the libjpeg-turbo that Pillow has loaded. Whatever is damaged or unusual is left to Pillow. */
#include <setjmp.h>

#include "twins.h"
#include "huffman.h"

/* The leading fields of two structs in jpeglib.h. They are the same in versions 6b to 8 of the library's ABI. */
typedef struct Decoder Decoder;
typedef struct Job Job;
typedef struct {
  void (*error_exit)(Decoder *), (*emit_message)(Decoder *, int level), *other_methods[3];
  int code, parameters[8];
  i64 rest[32];
} Errors;

#define MAX_DECODER_BYTES 1024
struct Decoder {
  Errors *errors;
  void *memory, *progress;
  Job *job; /* client_data */
  int is_decompressor, global_state;
  void *source;
  unsigned image_width, image_height;
  int num_components, jpeg_color_space, out_color_space;
  unsigned scale_num, scale_denom;
  double output_gamma;
  int buffered_image, raw_data_out, dct_method, do_fancy_upsampling, quantization[8];
  unsigned output_width, output_height;
  int components_and_colors[4];
  void *colormap;
  int progress_counts[5];
  void *coef_bits, *quant_tbl_ptrs[4];
  const CodeList *dc_huff_tbl_ptrs[4], *ac_huff_tbl_ptrs[4];
  char rest[MAX_DECODER_BYTES];
};

/* The fifth pointer from the end of a Decoder is to its entropy decoder, which starts with these methods. */
#define ENTROPY_FROM_END (5 * sizeof(void *))
typedef struct {
  void *start_pass;
  int (*decode_mcu)(Decoder *, short **blocks);
} Entropy;

enum { JCS_GRAYSCALE = 1, JCS_RGB, JCS_YCbCr };

/* As twins/jpeg.py lists them. */
typedef struct {
  Errors *(*std_error)(Errors *);
  void (*create)(Decoder *, int version, size_t size);
  void (*mem_src)(Decoder *, const Byte *, unsigned long);
  int (*read_header)(Decoder *, int requires_image);
  int (*start)(Decoder *);
  void (*crop_scanline)(Decoder *, unsigned *left, unsigned *width);
  unsigned (*read_scanlines)(Decoder *, Byte **rows, unsigned count);
  int (*finish)(Decoder *);
  void (*destroy)(Decoder *);
  i64 version, decoder_bytes;
} Library;

enum { SOF0 = 0xC0, SOF1, SOF2, DHT = 0xC4, RST0 = 0xD0, SOI = 0xD8, EOI, SOS, DQT, DRI = 0xDD, APP0 = 0xE0, APP14 = 0xEE, COM = 0xFE };

typedef struct {
  i64 height, width, channels, has_metadata, is_sequential, restart_interval;
  i64 frame, scan, data; /* offsets in the file: of the contents of SOF and SOS, and of what follows that */
} Header;

struct Job {
  jmp_buf escape;
  Errors errors;
  /* The rest is for `read_mcu`. */
  const Byte *rest, *end; /* of the file */
  Byte *segment, *segment_end; /* between two restart markers */
  i64 restart_interval, segments, mcus_left, luma_blocks, blocks;
  Bits bits;
  short previous_dc[3];
  Code dc[3], ac[3];
};

static void give_up(Decoder *decoder) { longjmp(decoder->job->escape, 1); }

static void give_up_if_warned(Decoder *decoder, int level) {
  if (level < 0) give_up(decoder);
}

static void prepare(const Library *library, Decoder *decoder, Job *job) {
  *decoder = (Decoder){.errors = library->std_error(&job->errors), .job = job};
  job->errors.error_exit = give_up;
  job->errors.emit_message = give_up_if_warned;
}

/* The library refuses a wrong version or size, and says which it expects. */
static int expected(const Library *library, int version) {
  Decoder decoder;
  Job job;
  prepare(library, &decoder, &job);
  if (!setjmp(job.escape)) library->create(&decoder, version, 0);
  return job.errors.parameters[0];
}

/* Fills in the last two fields. Gives whether the library is one that this file describes. */
i64 examine_library(Library *library) {
  library->version = expected(library, 0);
  library->decoder_bytes = expected(library, library->version);
  return library->version >= 62 && library->version <= 80 && library->decoder_bytes <= MAX_DECODER_BYTES;
}

/* Takes grey, and colour whose chroma has all or half of the luma's samples along each axis. */
static int read_frame(Header *header, const Byte *frame, i64 size) {
  if (header->channels || size < 9 || frame[0] != 8 || size != 6 + 3 * frame[5]) return 0;
  header->height = frame[1] << 8 | frame[2];
  header->width = frame[3] << 8 | frame[4];
  header->channels = frame[5];
  if (frame[7] != 0x11 && frame[7] != 0x12 && frame[7] != 0x21 && frame[7] != 0x22) return 0;
  return header->channels == 1 || (header->channels == 3 && frame[10] == 0x11 && frame[13] == 0x11);
}

static int are_whole_tables(const Byte *tables, i64 size) {
  i64 at = 0;
  while (at < size) at += 1 + (tables[at] >> 4 ? 128 : 64);
  return at == size;
}

/* Fills in a Header of zeros. Gives whether all is as usual up to the first scan. */
i64 read_header(Header *header, const Byte *file, i64 size) {
  if (size < 2 || file[0] != 0xFF || file[1] != SOI) return 0;
  for (i64 at = 2, length; size - at >= 4 && file[at] == 0xFF; at += 4 + length) {
    const Byte marker = file[at + 1], *const content = file + at + 4;
    length = (file[at + 2] << 8 | file[at + 3]) - 2;
    if (length < 0 || length > size - at - 4) return 0;
    if (marker == SOS) {
      header->scan = at + 4;
      header->data = at + 4 + length;
      return header->height && header->width;
    } else if (marker >= SOF0 && marker <= SOF2) {
      header->frame = at + 4;
      header->is_sequential = marker != SOF2;
      if (!read_frame(header, content, length)) return 0;
    } else if (marker == DRI && length == 2) {
      header->restart_interval = content[0] << 8 | content[1];
    } else if (marker == DQT) {
      if (!are_whole_tables(content, length)) return 0;
    } else if (marker == APP14) {
      if (length < 12 || !content[11]) return 0; /* Adobe's mark for colours that are not YCbCr */
    } else if ((marker & 0xF0) == APP0) {
      header->has_metadata |= marker != APP0 || length < 14;
    } else if (marker != DHT && marker != COM) {
      return 0;
    }
  }
  return 0;
}

/* Whether the image ends with this scan, so that nothing in its later rows can be an error. */
static int is_last_scan(const Byte *at, const Byte *end) {
  for (; (at = memchr(at, 0xFF, end - at)) && end - at >= 2; at += 2)
    if (at[1] && (at[1] & 0xF8) != RST0) return at[1] == EOI;
  return 0;
}

static void start_segment(Decoder *decoder, Job *job) {
  if (job->segments) {
    if (job->rest[1] != RST0 + (job->segments - 1) % 8) give_up(decoder);
    job->rest += 2;
  }
  job->segments++;
  job->segment_end = copy_segment(job->segment, &job->rest, job->end);
  job->mcus_left = job->restart_interval ? job->restart_interval : -1;
  job->bits = (Bits){job->segment};
  refill(&job->bits);
  memset(job->previous_dc, 0, sizeof job->previous_dc);
}

static int read_mcu(Decoder *decoder, short **blocks) {
  Job *const job = decoder->job;
  if (!job->mcus_left) start_segment(decoder, job);
  job->mcus_left--;
  Bits bits = job->bits;
  for (i64 block = 0; block < job->blocks; block++) {
    const i64 channel = MAX(block + 1 - job->luma_blocks, 0);
    if (!read_block(&bits, &job->dc[channel], &job->ac[channel], &job->previous_dc[channel], blocks[block])) give_up(decoder);
  }
  if (8 * (bits.next - job->segment_end) > bits.count) give_up(decoder); /* it has read padding */
  job->bits = bits;
  return 1;
}

/* Most of libjpeg's time goes to its Huffman decoder. This puts `read_mcu` in its place, for a last scan that has all the
 * channels in order. The library has checked the scan's header and tables. */
static void take_over_entropy(const Library *library, Decoder *decoder, const Header *header, const Byte *file) {
  const Byte *const frame = file + header->frame, *const scan = file + header->scan;
  Job *const job = decoder->job;
  if (scan[0] != header->channels) return;
  for (int channel = 0; channel < header->channels; channel++) {
    const Byte id = scan[1 + 2 * channel], tables = scan[2 + 2 * channel];
    if (id != frame[6 + 3 * channel] || (channel && id <= scan[2 * channel - 1])) return;
    build_code(&job->dc[channel], decoder->dc_huff_tbl_ptrs[tables >> 4]);
    build_code(&job->ac[channel], decoder->ac_huff_tbl_ptrs[tables & 15]);
  }
  job->restart_interval = header->restart_interval;
  job->segments = job->mcus_left = 0;
  job->luma_blocks = header->channels == 1 ? 1 : (frame[7] >> 4) * (frame[7] & 15);
  job->blocks = job->luma_blocks + header->channels - 1;
  (*(Entropy **)((char *)decoder + library->decoder_bytes - ENTROPY_FROM_END))->decode_mcu = read_mcu;
}

typedef struct {
  Header header;
  i64 channels, ratio, fast_dct, interpolate, top, left, height, width;
} Request;

#define MARGIN 16 /* of pixels beside a window, since chroma is interpolated differently at an edge */

static int read_window(const Library *library, Decoder *decoder, const Request *request, int stops_early, Byte *pixels, Byte *spare) {
  const i64 channels = request->channels, row_bytes = request->width * channels, bottom = request->top + request->height;
  const i64 right = request->left + request->width;
  if (bottom > decoder->output_height || right > decoder->output_width) return 0;
  unsigned left = 0, width = decoder->output_width;
  if (stops_early && request->interpolate) {
    left = MAX(request->left - MARGIN, 0);
    width = MIN(right + MARGIN, width) - left;
    library->crop_scanline(decoder, &left, &width);
  }
  for (i64 y = 0; y < (stops_early ? bottom : decoder->output_height); y++) {
    Byte *const wanted = y >= request->top && y < bottom ? pixels + (y - request->top) * row_bytes : 0;
    Byte *row = wanted && width == request->width ? wanted : spare;
    if (!library->read_scanlines(decoder, &row, 1)) return 0;
    if (wanted && row == spare) memcpy(wanted, row + (request->left - left) * channels, row_bytes);
  }
  return stops_early || library->finish(decoder);
}

/* `spare` has room for a row of the whole image, the file and SEGMENT_PADDING. Gives 0 after any error or warning. */
i64 decode(const Library *library, const Request *request, Byte *pixels, Byte *spare, const Byte *file, i64 size) {
  Decoder decoder;
  Job job;
  volatile int is_done = 0;
  prepare(library, &decoder, &job);
  if (!setjmp(job.escape)) {
    library->create(&decoder, library->version, library->decoder_bytes);
    library->mem_src(&decoder, file, size);
    library->read_header(&decoder, 1);
    if (decoder.jpeg_color_space == JCS_RGB || decoder.image_width != request->header.width) give_up(&decoder);
    decoder.out_color_space = request->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    decoder.scale_num = 1;
    decoder.scale_denom = request->ratio;
    decoder.dct_method = request->fast_dct;
    decoder.do_fancy_upsampling = request->interpolate;
    library->start(&decoder);
    job.rest = file + request->header.data;
    job.end = file + size;
    job.segment = spare + decoder.output_width * request->channels;
    const int stops_early = request->header.is_sequential && is_last_scan(job.rest, job.end);
    if (stops_early) take_over_entropy(library, &decoder, &request->header, file);
    is_done = read_window(library, &decoder, request, stops_early, pixels, spare);
  }
  library->destroy(&decoder);
  return is_done;
}
