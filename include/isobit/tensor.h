#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "isobit/export.h"

namespace isobit {

enum class DType : std::uint8_t {
  Bool,
  Int8,
  UInt8,
  Int16,
  UInt16,
  Int32,
  UInt32,
  Int64,
  UInt64,
  Float16,
  Float32,
};

/// Bytes per element.
ISOBIT_API std::size_t size_of(DType dtype);

/// The name that NumPy uses, such as "int8" or "float32".
ISOBIT_API std::string_view to_string(DType dtype);

template <class T>
constexpr DType dtype_of() {
  using Plain = std::remove_cv_t<T>;
  static_assert(std::is_integral_v<Plain> || std::is_same_v<Plain, float>, "not an element type");
  constexpr bool kSigned = std::is_signed_v<Plain>;
  if (std::is_same_v<Plain, bool>) return DType::Bool;
  if (std::is_same_v<Plain, float>) return DType::Float32;
  if (sizeof(Plain) == 1) return kSigned ? DType::Int8 : DType::UInt8;
  if (sizeof(Plain) == 2) return kSigned ? DType::Int16 : DType::UInt16;
  if (sizeof(Plain) == 4) return kSigned ? DType::Int32 : DType::UInt32;
  return kSigned ? DType::Int64 : DType::UInt64;
}

/// Dimensions, outermost first. Tensors are dense and row-major.
using Shape = std::vector<std::int64_t>;

/// Where a value halfway between two integers goes when it is quantised.
enum class Ties : std::uint8_t { ToEven, AwayFromZero };

/// Describes one input or output of a model.
struct ISOBIT_API TensorInfo {
  std::string name;
  DType dtype = DType::Float32;
  /// For the shapes that the model was loaded with. A dimension that only a run settles is -1.
  Shape shape;
  /// real = scale * (stored - zero_point). The scale is 0 if the tensor is not quantised.
  float scale = 0;
  std::int32_t zero_point = 0;
  /// The rule of the model's own format, which `quantize` follows.
  Ties ties = Ties::ToEven;
  /// The shape in the file. An input may be bound with any size where this has -1, and with any
  /// shape at all if this is absent.
  std::optional<Shape> declared_shape = std::nullopt;

  /// Whether `shape` has no -1. If it has, the two counts below are 0.
  bool has_shape() const;
  std::size_t elements() const;
  std::size_t bytes() const;

  /// Converts real values to `dtype`. Out-of-range values saturate and NaN gives the zero point.
  /// A tensor that is not quantised counts as having scale 1. `stored` holds as many elements as
  /// `real`, which need not be the whole tensor.
  void quantize(std::span<const float> real, std::span<std::byte> stored) const;

  /// The inverse of `quantize`.
  void dequantize(std::span<const std::byte> stored, std::span<float> real) const;
};

/// Memory that someone else owns, aligned to its element size.
template <class Byte>
struct BasicTensorView {
  DType dtype = DType::Float32;
  std::span<Byte> bytes;
  /// Absent for a flat buffer, which stands for the shape in `TensorInfo`.
  std::optional<std::span<const std::int64_t>> shape = std::nullopt;
};

using TensorView = BasicTensorView<std::byte>;
using ConstTensorView = BasicTensorView<const std::byte>;

}  // namespace isobit
