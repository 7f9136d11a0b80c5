#include <algorithm>

#include "graph/op.h"
#include "graph/text.h"

namespace isobit {
namespace {

/// A run of `count` elements encoded as `info` says. An integer without a scale has scale 1.
Type stored_type(const TensorInfo& info, std::size_t count, std::size_t stored_bytes) {
  if (stored_bytes != count * size_of(info.dtype)) {
    fail(ErrorCode::InvalidArgument, "{} values of '{}' take {} bytes, not {}", count, info.name,
         count * size_of(info.dtype), stored_bytes);
  }
  const Shape shape = {static_cast<Index>(count)};
  if (!is_integer(info.dtype)) return {info.dtype, shape};
  return {{info.dtype, info.scale != 0 ? info.scale : 1, info.zero_point}, shape};
}

void convert(const ConstTensor& from, const Tensor& to, Ties ties) {
  const bool has_scale = from.element().quantized() || to.element().quantized();
  evaluate(has_scale ? Op(Convert{ties}) : Op(Cast{}), {&from, 1}, to);
}

}  // namespace

bool TensorInfo::has_shape() const {
  return std::ranges::none_of(shape, [](Index size) { return size < 0; });
}

std::size_t TensorInfo::elements() const { return has_shape() ? product(shape) : 0; }

std::size_t TensorInfo::bytes() const { return elements() * size_of(dtype); }

void TensorInfo::quantize(std::span<const float> real, std::span<std::byte> stored) const {
  const Type to = stored_type(*this, real.size(), stored.size());
  const Type from{DType::Float32, to.shape};
  convert({from, std::as_bytes(real).data()}, {to, stored.data()}, ties);
}

void TensorInfo::dequantize(std::span<const std::byte> stored, std::span<float> real) const {
  const Type from = stored_type(*this, real.size(), stored.size());
  const Type to{DType::Float32, from.shape};
  convert({from, stored.data()}, {to, std::as_writable_bytes(real).data()}, ties);
}

}  // namespace isobit
