// Calls from CuPy's compiled modules into Python. Unlike ctypes callbacks, these let an exception through.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <type_traits>

// Python's stable ABI, declared here so that Python's headers need not be installed.
struct PyObject;
extern "C" {
extern PyObject _Py_NoneStruct;
int Py_IsInitialized();
void Py_IncRef(PyObject*);
void Py_DecRef(PyObject*);
PyObject* PyObject_CallFunction(PyObject*, const char*, ...);
long long PyLong_AsLongLong(PyObject*);
double PyFloat_AsDouble(PyObject*);
}

// Cython's struct of optional arguments, for the functions that have one, of an integer type.
struct Optional {
  int given;
  int value;
};

inline PyObject* widen(PyObject* object) { return object; }
inline long long widen(long long number) { return number; }

template <class Result, class... A>
Result call(PyObject* handler, int error_value, A... arguments) {
  constexpr bool returns_object = std::is_same_v<Result, PyObject*>;
  if (!Py_IsInitialized()) {  // CuPy's destructors run while the interpreter is taken apart
    if constexpr (returns_object) return Py_IncRef(&_Py_NoneStruct), &_Py_NoneStruct;
    return Result();
  }
  const char format[] = {'(', (std::is_same_v<A, PyObject*> ? 'O' : 'L')..., ')', 0};
  PyObject* object = PyObject_CallFunction(handler, format, widen(arguments)...);
  if constexpr (returns_object) {
    return object;
  } else {
    if (!object) return error_value;
    Result result = std::is_floating_point_v<Result> ? Result(PyFloat_AsDouble(object)) : PyLong_AsLongLong(object);
    Py_DecRef(object);
    return result;
  }
}
