#include <sys/types.h>

/* From Python's stable ABI, declared here because many machines lack Python's headers. */
typedef struct {
  char *data;
  void *owner;
  ssize_t length, item_size;
  int read_only, ndim;
  void *format, *shape, *strides, *suboffsets, *internal;
} PyBuffer;
int PyBytes_AsStringAndSize(void *object, char **data, ssize_t *size);
void *PyBytes_FromStringAndSize(const char *data, ssize_t size);
int PyList_Append(void *list, void *item);
ssize_t PyList_Size(void *list);
void *PyList_GetItem(void *list, ssize_t index);
int PyObject_GetBuffer(void *object, PyBuffer *buffer, int flags);
void PyBuffer_Release(PyBuffer *buffer);
void Py_DecRef(void *object);
void PyErr_Clear(void);
void *PyEval_SaveThread(void);
void PyEval_RestoreThread(void *state);
