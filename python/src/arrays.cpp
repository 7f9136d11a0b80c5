#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <type_traits>

#include "isobit/error.h"

namespace isobit::python {
namespace {

static_assert(std::is_same_v<npy_intp, std::int64_t>, "shapes are shared with NumPy as they are");

int type_number(DType dtype) {
  switch (dtype) {
    case DType::Bool:
      return NPY_BOOL;
    case DType::Int8:
      return NPY_INT8;
    case DType::UInt8:
      return NPY_UINT8;
    case DType::Int16:
      return NPY_INT16;
    case DType::UInt16:
      return NPY_UINT16;
    case DType::Int32:
      return NPY_INT32;
    case DType::UInt32:
      return NPY_UINT32;
    case DType::Int64:
      return NPY_INT64;
    case DType::UInt64:
      return NPY_UINT64;
    case DType::Float16:
      return NPY_FLOAT16;
    case DType::Float32:
      return NPY_FLOAT32;
  }
  throw Error(ErrorCode::Unsupported, "NumPy has no type for " + std::string(to_string(dtype)));
}

PyArrayObject* raw(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

/// Takes over a new reference from the C API, where null stands for a pending exception.
nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

nb::object numpy_dtype(DType dtype) {
  return checked(reinterpret_cast<PyObject*>(PyArray_DescrFromType(type_number(dtype))));
}

Array Array::from(nb::handle object) {
  if (PyArray_Check(object.ptr())) return Array(nb::borrow(object));
  try {
    return Array(checked(PyArray_FROM_O(object.ptr())));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ValueError) && !error.matches(PyExc_TypeError)) throw;
    throw Error(ErrorCode::InvalidArgument,
                std::string("not an array: ") + nb::str(error.value()).c_str());
  }
}

Array Array::allocate(DType dtype, std::span<const std::int64_t> shape) {
  const int rank = static_cast<int>(shape.size());
  return Array(checked(PyArray_SimpleNew(rank, shape.data(), type_number(dtype))));
}

Array Array::copy_of(DType dtype, std::span<const std::int64_t> shape,
                     std::span<const std::byte> bytes) {
  Array array = allocate(dtype, shape);
  std::ranges::copy(bytes, array.bytes().begin());
  return array;
}

bool Array::holds(DType dtype) const {
  // `long` and `long long` have different numbers, and both are int64.
  const int actual = PyArray_TYPE(raw(object_));
  const int wanted = type_number(dtype);
  return actual == wanted || (PyTypeNum_ISINTEGER(actual) && PyArray_EquivTypenums(actual, wanted));
}

bool Array::holds_real_numbers() const {
  return PyArray_ISNUMBER(raw(object_)) && !PyArray_ISCOMPLEX(raw(object_));
}

std::string Array::dtype_name() const {
  return nb::str(object_.attr("dtype").attr("name")).c_str();
}

std::span<const std::int64_t> Array::shape() const {
  return {PyArray_DIMS(raw(object_)), static_cast<std::size_t>(PyArray_NDIM(raw(object_)))};
}

Array Array::dense(DType dtype) const {
  if (holds(dtype) && PyArray_ISCARRAY_RO(raw(object_))) return *this;
  return Array(checked(PyArray_FromArray(raw(object_), PyArray_DescrFromType(type_number(dtype)),
                                         NPY_ARRAY_CARRAY_RO | NPY_ARRAY_FORCECAST)));
}

std::span<std::byte> Array::bytes() const {
  return {static_cast<std::byte*>(PyArray_DATA(raw(object_))),
          static_cast<std::size_t>(PyArray_NBYTES(raw(object_)))};
}

}  // namespace isobit::python
