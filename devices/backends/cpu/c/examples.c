/* Reads TFRecords, and tf.train.Example messages in the form that protobuf writes. Any other form, valid or not, is left
 * to protobuf. Called with the GIL held: if one of Python's functions fails, ctypes raises its error. */
#include "python.h"
#include "table.h"

typedef struct {
  const unsigned char *at, *end;
} Span;

enum { NO_LIST, BYTES, FLOATS, INTEGERS }; /* the fields of a Feature */
#define MISSING -1

/* This and the next move `from` on, and give 0 if it does not start with what they read. */
static inline int read_varint(Span *from, unsigned long long *value) {
  *value = 0;
  for (int shift = 0; shift < 64 && from->at < from->end; shift += 7) {
    const unsigned long long byte = *from->at++;
    *value |= (byte & 127) << shift;
    if (byte < 128) return shift < 63 || byte < 2;
  }
  return 0;
}

static inline int read_field(Span *from, int field, Span *content) {
  unsigned long long size;
  if (from->at == from->end || *from->at++ != (field << 3 | 2)) return 0;
  const unsigned char *const start = from->at;
  if (!read_varint(from, &size) || from->at - start > 4 || size > (unsigned long long)(from->end - from->at)) return 0;
  *content = (Span){from->at, from->at + size};
  from->at += size;
  return 1;
}

/* Narrows a message to the content of its one field, unless it is empty. */
static inline int enter(Span *message, int field) {
  Span rest = *message;
  return rest.at == rest.end || (read_field(&rest, field, message) && rest.at == rest.end);
}

/* Narrows a Feature to its values, and counts them; -1 if it cannot. */
static i64 count_values(Span *feature, int kind) {
  if (kind > INTEGERS || (kind == NO_LIST && feature->at < feature->end)) return -1;
  if (!enter(feature, kind) || (kind != BYTES && !enter(feature, 1))) return -1;
  if (kind == FLOATS) return (feature->end - feature->at) % 4 ? -1 : (feature->end - feature->at) / 4;
  i64 count = 0;
  unsigned long long number;
  for (Span rest = *feature, text; rest.at < rest.end; count++)
    if (!(kind == BYTES ? read_field(&rest, 1, &text) : read_varint(&rest, &number))) return -1;
  return count;
}

typedef struct {
  i64 start, length, kind;
} Key;

typedef struct {
  i64 total, common_count;
  i64 next; /* the following key in its bucket */
} Summary;

#define BUCKETS 256
#define LOOKAHEAD 4 /* shuffled examples are seldom in the cache */

/* BUCKETS for a key that is not ASCII. */
static inline unsigned bucket_of(const unsigned char *key, i64 length) {
  unsigned hash = 0, bits = 0;
  for (i64 at = 0; at < length; at++) hash = 31 * hash + key[at], bits |= key[at];
  return bits > 127 ? BUCKETS : hash % BUCKETS;
}

/* `spans` and `counts` are [key_count, count].
 * Gives 0 if an example has another form, a key that is not ASCII, or a list of another kind than is wanted. */
i64 find_features(Span *spans, i64 *counts, Summary *summaries, void *const *texts, i64 count, const unsigned char *letters,
                  const Key *keys, i64 key_count) {
  i64 first[BUCKETS + 1];
  memset(first, -1, sizeof first);
  for (i64 wanted = 0; wanted < key_count; wanted++) {
    const unsigned bucket = bucket_of(letters + keys[wanted].start, keys[wanted].length);
    summaries[wanted].next = first[bucket];
    first[bucket] = wanted;
  }
  for (i64 at = 0; at < key_count * count; at++) spans[at] = (Span){0}, counts[at] = MISSING;

  for (i64 example = 0; example < count; example++) {
    char *text;
    ssize_t size;
    __builtin_prefetch(texts[MIN(example + LOOKAHEAD, count - 1)]);
    if (PyBytes_AsStringAndSize(texts[example], &text, &size)) return 0;
    Span entries = {(unsigned char *)text, (unsigned char *)text + size}, entry, key, feature;
    if (!enter(&entries, 1)) return 0;
    while (entries.at < entries.end) {
      if (!read_field(&entries, 1, &entry) || !read_field(&entry, 1, &key) || !read_field(&entry, 2, &feature)) return 0;
      const int kind = feature.at < feature.end ? *feature.at >> 3 : NO_LIST;
      const i64 found = count_values(&feature, kind), length = key.end - key.at, bucket = bucket_of(key.at, length);
      if (found < 0 || entry.at < entry.end || bucket == BUCKETS) return 0;
      for (i64 wanted = first[bucket]; wanted >= 0; wanted = summaries[wanted].next) {
        if (keys[wanted].length != length || memcmp(letters + keys[wanted].start, key.at, length)) continue;
        if (kind != NO_LIST && kind != keys[wanted].kind) return 0;
        spans[wanted * count + example] = feature;
        counts[wanted * count + example] = kind == NO_LIST ? MISSING : found;
      }
    }
  }

  for (Summary *summary = summaries; summary < summaries + key_count; summary++, counts += count) {
    *summary = (Summary){.common_count = counts[0]};
    for (i64 example = 0; example < count; example++) {
      summary->total += MAX(counts[example], 0);
      if (counts[example] != counts[0]) summary->common_count = MISSING;
    }
  }
  return 1;
}

/* Fills an array of objects, float32 or int64 from one key's spans, which are empty where it was not found. */
static int copy_column(char *to, const Span *spans, i64 count, i64 kind) {
  for (i64 example = 0; example < count; example++)
    for (Span rest = spans[example], text; rest.at < rest.end;) {
      if (kind == FLOATS) {
        memcpy(to, rest.at, rest.end - rest.at);
        to += rest.end - rest.at;
        rest.at = rest.end;
      } else if (kind == INTEGERS) {
        read_varint(&rest, (unsigned long long *)to);
        to += sizeof(i64);
      } else if (read_field(&rest, 1, &text)) {
        void *const object = PyBytes_FromStringAndSize((const char *)text.at, text.end - text.at);
        if (!object) return 0;
        Py_DecRef(*(void **)to);
        *(void **)to = object;
        to += sizeof object;
      }
    }
  return 1;
}

/* `arrays` is a list, with one for each key. */
void copy_values(void *arrays, const Span *spans, i64 count, const Key *keys, i64 key_count) {
  for (i64 wanted = 0, is_well = 1; is_well && wanted < key_count; wanted++) {
    PyBuffer buffer;
    if (PyObject_GetBuffer(PyList_GetItem(arrays, wanted), &buffer, 0)) return;
    is_well = copy_column(buffer.data, spans + wanted * count, count, keys[wanted].kind);
    PyBuffer_Release(&buffer);
  }
}

i64 feature_indices(i64 *indices, const i64 *counts, i64 count) {
  i64 width = 0;
  for (i64 row = 0; row < count; row++) {
    width = MAX(width, counts[row]);
    for (i64 column = 0; column < counts[row]; column++) *indices++ = row, *indices++ = column;
  }
  return width;
}

#ifdef __SSE4_2__
#define HEADER_BYTES 12
#define FRAME_BYTES 16

/* Whether some bytes are followed by their masked CRC-32C. */
static inline int is_intact(const char *data, i64 size) {
  unsigned long long wide = ~0u, word;
  for (; size >= 8; size -= 8, data += 8) {
    memcpy(&word, data, sizeof word);
    wide = __builtin_ia32_crc32di(wide, word);
  }
  unsigned crc = wide, stored;
  while (size--) crc = __builtin_ia32_crc32qi(crc, *data++);
  memcpy(&stored, data, sizeof stored);
  return stored == (~crc >> 15 | ~crc << 17) + 0xA282EAD8;
}

/* Appends to a list, and gives the bytes that those records take. */
i64 intact_records(void *records, const char *data, i64 size) {
  i64 at = 0;
  for (unsigned long long length; size - at >= FRAME_BYTES; at += FRAME_BYTES + length) {
    memcpy(&length, data + at, sizeof length);
    if (length > (unsigned long long)(size - at - FRAME_BYTES)) break;
    if (!is_intact(data + at, sizeof length) || !is_intact(data + at + HEADER_BYTES, length)) break;
    void *const record = PyBytes_FromStringAndSize(data + at + HEADER_BYTES, length);
    const int has_failed = !record || PyList_Append(records, record);
    Py_DecRef(record);
    if (has_failed) break;
  }
  return at;
}
#endif
