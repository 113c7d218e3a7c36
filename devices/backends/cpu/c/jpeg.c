/* Decodes JPEG files with the libjpeg-turbo that Pillow has loaded. Whatever is damaged or unusual is left to Pillow. */
#include <setjmp.h>

#include "twins.h"

/* The leading fields of two structs in jpeglib.h. They are the same in versions 6b to 8 of the library's ABI. */
typedef struct Decoder Decoder;
typedef struct {
  void (*error_exit)(Decoder *), (*emit_message)(Decoder *, int level), *other_methods[3];
  int code, parameters[8];
  i64 rest[32];
} Errors;

#define MAX_DECODER_BYTES 1024
struct Decoder {
  Errors *errors;
  void *memory, *progress;
  jmp_buf *escape; /* client_data */
  int is_decompressor, global_state;
  void *source;
  unsigned image_width, image_height;
  int num_components, jpeg_color_space, out_color_space;
  unsigned scale_num, scale_denom;
  double output_gamma;
  int buffered_image, raw_data_out, dct_method, do_fancy_upsampling, quantization[8];
  unsigned output_width, output_height;
  char rest[MAX_DECODER_BYTES];
};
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
  i64 height, width, channels, has_metadata, is_sequential, scan_start;
} Header;

static void give_up(Decoder *decoder) { longjmp(*decoder->escape, 1); }

static void give_up_if_warned(Decoder *decoder, int level) {
  if (level < 0) give_up(decoder);
}

static void prepare(const Library *library, Decoder *decoder, Errors *errors, jmp_buf *escape) {
  *decoder = (Decoder){.errors = library->std_error(errors), .escape = escape};
  errors->error_exit = give_up;
  errors->emit_message = give_up_if_warned;
}

/* The library refuses a wrong version or size, and says which it expects. */
static int expected(const Library *library, int version) {
  Decoder decoder;
  Errors errors;
  jmp_buf escape;
  prepare(library, &decoder, &errors, &escape);
  if (!setjmp(escape)) library->create(&decoder, version, 0);
  return errors.parameters[0];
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
      header->scan_start = at + 4 + length;
      return header->height && header->width;
    } else if (marker >= SOF0 && marker <= SOF2) {
      header->is_sequential = marker != SOF2;
      if (!read_frame(header, content, length)) return 0;
    } else if (marker == DQT) {
      if (!are_whole_tables(content, length)) return 0;
    } else if (marker == APP14) {
      if (length < 12 || !content[11]) return 0; /* Adobe's mark for colours that are not YCbCr */
    } else if ((marker & 0xF0) == APP0) {
      header->has_metadata |= marker != APP0 || length < 14;
    } else if (marker != DHT && marker != COM && !(marker == DRI && length == 2)) {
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

/* `spare` has room for a row of the whole image. Gives 0 after any error or warning. */
i64 decode(const Library *library, const Request *request, Byte *pixels, Byte *spare, const Byte *file, i64 size) {
  Decoder decoder;
  Errors errors;
  jmp_buf escape;
  volatile int is_done = 0;
  prepare(library, &decoder, &errors, &escape);
  if (!setjmp(escape)) {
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
    const int stops_early = request->header.is_sequential && is_last_scan(file + request->header.scan_start, file + size);
    is_done = read_window(library, &decoder, request, stops_early, pixels, spare);
  }
  library->destroy(&decoder);
  return is_done;
}
