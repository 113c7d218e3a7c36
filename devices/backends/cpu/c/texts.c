/* Twins that measure strings, and read and write numbers. Those that take Python's bytes objects need the GIL. */
#include <sys/types.h>

#include "twins.h"

/* From Python's stable ABI. For an object that is not bytes, the first sets the error that ctypes then raises. */
int PyBytes_AsStringAndSize(void *object, char **data, ssize_t *size);
void *PyFloat_FromString(void *object);
double PyFloat_AsDouble(void *object);
void PyErr_Clear(void);
void Py_DecRef(void *object);

#define MAX_DIGITS 18   /* that always fit in 64 bits */
#define EXACT_DIGITS 15 /* that a double always holds */

static const double POWERS[] = {1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};

typedef struct {
  i64 magnitude, digits, point; /* `point` counts the digits before it, and is -1 if there is none */
  int is_negative;
} Decimal;

/* It has no digits unless the text is only digits, with at most a sign and a point. */
INLINE Decimal plain_decimal(const char *text, i64 size) {
  Decimal found = {.point = -1, .is_negative = size && *text == '-'};
  for (i64 at = size && (*text == '-' || *text == '+'); at < size; at++) {
    const unsigned digit = text[at] - '0';
    if (digit < 10 && found.digits < MAX_DIGITS) found.magnitude = 10 * found.magnitude + digit, found.digits++;
    else if (text[at] == '.' && found.point < 0) found.point = found.digits;
    else return (Decimal){0};
  }
  return found;
}

/* Each gives 0 at the first string that it cannot read. */
i64 read_integers(i64 *numbers, void *const *strings, i64 count) {
  for (i64 at = 0; at < count; at++) {
    char *text;
    ssize_t size;
    if (PyBytes_AsStringAndSize(strings[at], &text, &size)) return 0;
    const Decimal found = plain_decimal(text, size);
    if (!found.digits || found.point >= 0) return 0;
    numbers[at] = found.is_negative ? -found.magnitude : found.magnitude;
  }
  return 1;
}

i64 read_floats(double *numbers, void *const *strings, i64 count) {
  for (i64 at = 0; at < count; at++) {
    char *text;
    ssize_t size;
    if (PyBytes_AsStringAndSize(strings[at], &text, &size)) return 0;
    const Decimal found = plain_decimal(text, size);
    if (found.digits && found.digits <= EXACT_DIGITS) { /* Clinger's fast path: exact operands, so one rounding */
      const double magnitude = found.magnitude / POWERS[found.point < 0 ? 0 : found.digits - found.point];
      numbers[at] = __builtin_copysign(magnitude, -found.is_negative);
      continue;
    }
    void *const number = memchr(text, '_', size) ? NULL : PyFloat_FromString(strings[at]);
    if (!number) {
      PyErr_Clear();
      return 0;
    }
    numbers[at] = PyFloat_AsDouble(number);
    Py_DecRef(number);
  }
  return 1;
}

void byte_lengths(int *lengths, void *const *strings, i64 count) {
  for (i64 at = 0; at < count; at++) {
    char *text;
    ssize_t size;
    if (PyBytes_AsStringAndSize(strings[at], &text, &size)) return;
    lengths[at] = size;
  }
}

/* Writes backwards from the end of `text`, with a space before each number. Gives the place of the first space. */
i64 spaced_integers(char *text, i64 size, const i64 *numbers, i64 count) {
  while (count--) {
    unsigned long long rest = numbers[count] < 0 ? -numbers[count] : numbers[count];
    do text[--size] = '0' + rest % 10;
    while (rest /= 10);
    if (numbers[count] < 0) text[--size] = '-';
    text[--size] = ' ';
  }
  return size;
}
