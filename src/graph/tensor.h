#pragma once

#include <cmath>
#include <cstring>
#include <limits>
#include <span>

#include "graph/type.h"

namespace isobit {

/// Typed access to memory, one element at a time, whatever its dtype. It is what the reference
/// evaluations are written in: clear rather than fast.
class ConstTensor {
 public:
  ConstTensor(const Type& type, const std::byte* data) : type_(&type), data_(data) {}

  const Type& type() const { return *type_; }
  const Element& element() const { return type_->element; }
  const Shape& shape() const { return type_->shape; }
  Index size() const { return type_->elements(); }
  const std::byte* data() const { return data_; }

  /// For a loop that has worked out the stored type `T` once.
  template <class T>
  T stored(Index i) const {
    T value;
    std::memcpy(&value, data_ + i * sizeof(T), sizeof(T));
    return value;
  }

  template <class Number>
  Number get(Index i) const {
    return with_storage(type_->dtype(), [&]<class T>(std::type_identity<T>) {
      const T value = stored<T>(i);
      return static_cast<Number>(type_->dtype() == DType::Bool ? T(value != 0) : value);
    });
  }

  /// The stored integer less the tensor's zero point. Quantised ops are defined on this, so they
  /// give the same result for int8 and for uint8 shifted by 128.
  std::int64_t centred(Index i) const { return get<std::int64_t>(i) - element().zero_point(); }

 private:
  const Type* type_;
  const std::byte* data_;
};

class Tensor : public ConstTensor {
 public:
  Tensor(const Type& type, std::byte* data) : ConstTensor(type, data), writable_(data) {}

  std::byte* writable() const { return writable_; }

  /// Integers wrap. Floats become integers by truncating and saturating, and NaN becomes 0.
  template <class Number>
  void set(Index i, Number number) const {
    with_storage(type().dtype(), [&]<class T>(std::type_identity<T>) {
      const T value = type().dtype() == DType::Bool ? T(number != 0) : narrow<T>(number);
      std::memcpy(writable_ + i * sizeof(T), &value, sizeof(T));
    });
  }

 private:
  template <class T, class Number>
  static T narrow(Number number) {
    if constexpr (std::is_integral_v<T> && std::is_floating_point_v<Number>) {
      using Limits = std::numeric_limits<T>;
      if (std::isnan(number)) return 0;
      if (number <= static_cast<Number>(Limits::lowest())) return Limits::lowest();
      if (number >= static_cast<Number>(Limits::max())) return Limits::max();
    }
    return static_cast<T>(number);
  }

  std::byte* writable_;
};

using Tensors = std::span<const ConstTensor>;
using Types = std::span<const Type* const>;

}  // namespace isobit
