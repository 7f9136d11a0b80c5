#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "graph/shape.h"
#include "isobit/tensor.h"

namespace isobit {

#ifdef __aarch64__
using Half = __fp16;
#else
using Half = _Float16;
#endif

/// Calls `body(std::type_identity<T>{})` with the C++ type that stores `dtype`. A bool is stored
/// as a byte, since a file or a caller may hand us any bit pattern.
template <class Body>
[[gnu::always_inline]] inline decltype(auto) with_storage(DType dtype, const Body& body) {
  switch (dtype) {
    case DType::Bool:
    case DType::UInt8:
      return body(std::type_identity<std::uint8_t>{});
    case DType::Int8:
      return body(std::type_identity<std::int8_t>{});
    case DType::Int16:
      return body(std::type_identity<std::int16_t>{});
    case DType::UInt16:
      return body(std::type_identity<std::uint16_t>{});
    case DType::Int32:
      return body(std::type_identity<std::int32_t>{});
    case DType::UInt32:
      return body(std::type_identity<std::uint32_t>{});
    case DType::Int64:
      return body(std::type_identity<std::int64_t>{});
    case DType::UInt64:
      return body(std::type_identity<std::uint64_t>{});
    case DType::Float16:
      return body(std::type_identity<Half>{});
    case DType::Float32:
      break;
  }
  return body(std::type_identity<float>{});
}

constexpr bool is_float(DType dtype) { return dtype == DType::Float16 || dtype == DType::Float32; }
constexpr bool is_integer(DType dtype) { return dtype != DType::Bool && !is_float(dtype); }
constexpr bool is_8_bit(DType dtype) { return dtype == DType::Int8 || dtype == DType::UInt8; }

/// Calls `body` with the type in which the reference computes on `dtype`: it holds every value.
template <class Body>
void with_widest(DType dtype, const Body& body) {
  if (is_float(dtype)) {
    body(std::type_identity<double>{});
  } else if (dtype == DType::UInt64) {
    body(std::type_identity<std::uint64_t>{});
  } else {
    body(std::type_identity<std::int64_t>{});
  }
}

/// The range of an integer type. That of uint64 is cut to fit.
std::int64_t lowest(DType dtype);
std::int64_t highest(DType dtype);

/// What one element of a tensor is and means: real = scale * (stored - zero_point).
struct Element {
  Element() = default;
  Element(DType plain) : dtype(plain) {}  // NOLINT(google-explicit-constructor)
  Element(DType stored, float scale, std::int32_t zero_point)
      : dtype(stored), scales{scale}, zero_points{zero_point} {}

  bool quantized() const { return !scales.empty(); }
  bool per_axis() const { return scales.size() > 1; }
  /// Quantised with one scale and zero point, as activations are.
  bool per_tensor() const { return scales.size() == 1; }

  /// A type that is not quantised has scale 1 and zero point 0.
  float scale(Index channel = 0) const {
    return quantized() ? scales[per_axis() ? channel : 0] : 1.0F;
  }
  std::int32_t zero_point(Index channel = 0) const {
    return quantized() ? zero_points[per_axis() ? channel : 0] : 0;
  }

  bool operator==(const Element&) const = default;

  DType dtype = DType::Float32;
  /// Empty, one for the tensor, or one for each position along `axis`.
  std::vector<float> scales;
  /// As many as scales.
  std::vector<std::int32_t> zero_points;
  /// Zero unless `per_axis()`.
  Index axis = 0;
};

struct Type {
  DType dtype() const { return element.dtype; }
  Index rank() const { return std::ssize(shape); }
  Index elements() const { return product(shape); }
  Index bytes() const { return elements() * static_cast<Index>(size_of(dtype())); }

  bool operator==(const Type&) const = default;

  Element element;
  Shape shape;
};

/// Throws unless the shape is within limits and the quantisation is usable.
void check_type(const Type& type);

/// "int8", or "int8(0.5,-3)" with scale and zero point.
std::string to_string(const Element& element);
/// "int8[1,10]"
std::string to_string(const Type& type);

}  // namespace isobit
