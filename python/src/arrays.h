#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include "isobit/tensor.h"

namespace isobit::python {

namespace nb = nanobind;

/// Loads NumPy's C API. Call it once, before anything else in this file.
void import_numpy();

/// The `numpy.dtype` of an element type.
nb::object numpy_dtype(DType dtype);

/// A NumPy array. It goes through NumPy's C API, because exchanging arrays by DLPack or the buffer
/// protocol, as `nb::ndarray` does, would be most of the cost of running a small model.
class Array {
 public:
  /// Whatever `numpy.asarray` takes. An array is shared, not copied.
  static Array from(nb::handle object);

  /// A dense array of indeterminate values.
  static Array allocate(DType dtype, std::span<const std::int64_t> shape);

  static Array copy_of(DType dtype, std::span<const std::int64_t> shape,
                       std::span<const std::byte> bytes);

  /// Whether the elements have this type, in either byte order.
  bool holds(DType dtype) const;
  bool holds_real_numbers() const;
  std::string dtype_name() const;
  std::span<const std::int64_t> shape() const;

  /// The same values as `dtype`: row-major, aligned, in the machine's byte order. Copies only if
  /// they are not so already.
  Array dense(DType dtype) const;

  /// The memory of an array that `allocate` or `dense` gave.
  std::span<std::byte> bytes() const;

  template <class T>
  std::span<T> elements() const {
    const auto memory = bytes();
    return {reinterpret_cast<T*>(memory.data()), memory.size() / sizeof(T)};
  }

  const nb::object& object() const { return object_; }

 private:
  explicit Array(nb::object object) : object_(std::move(object)) {}

  nb::object object_;
};

}  // namespace isobit::python
