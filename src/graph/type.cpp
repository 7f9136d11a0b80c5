#include "graph/type.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/text.h"

namespace isobit {

std::size_t size_of(DType dtype) {
  return with_storage(dtype, []<class T>(std::type_identity<T>) { return sizeof(T); });
}

std::string_view to_string(DType dtype) {
  static constexpr std::array<std::string_view, 11> kNames = {
      "bool",   "int8",  "uint8",  "int16",   "uint16", "int32",
      "uint32", "int64", "uint64", "float16", "float32"};
  return kNames.at(static_cast<std::size_t>(dtype));
}

std::int64_t lowest(DType dtype) {
  const bool is_signed = dtype == DType::Int8 || dtype == DType::Int16 || dtype == DType::Int32 ||
                         dtype == DType::Int64;
  return is_signed ? -highest(dtype) - 1 : 0;
}

std::int64_t highest(DType dtype) {
  return with_storage(dtype, []<class T>(std::type_identity<T>) -> std::int64_t {
    if constexpr (std::is_integral_v<T> && sizeof(T) < sizeof(std::int64_t)) {
      return std::numeric_limits<T>::max();
    } else {
      return std::numeric_limits<std::int64_t>::max();
    }
  });
}

void check_type(const Type& type) {
  check_shape(type.shape);
  const Element& element = type.element;
  if (!element.quantized()) return;
  require(is_integer(element.dtype) && size_of(element.dtype) <= 4, "{} cannot be quantised",
          element.dtype);
  require(element.zero_points.size() == element.scales.size(), "{} scales have {} zero points",
          element.scales.size(), element.zero_points.size());
  if (element.per_axis()) {
    require(element.axis >= 0 && element.axis < type.rank() &&
                type.shape[element.axis] == std::ssize(element.scales),
            "{} scales do not match axis {} of shape {}", element.scales.size(), element.axis,
            type.shape);
  }
  for (const float scale : element.scales) {
    require(std::isfinite(scale) && scale > 0, "scale {} is not positive and finite", scale);
  }
  const auto [least, greatest] = std::ranges::minmax(element.zero_points);
  require(least >= lowest(element.dtype) && greatest <= highest(element.dtype),
          "zero point {} is outside the range of {}",
          least < lowest(element.dtype) ? least : greatest, element.dtype);
}

std::string to_string(const Element& element) {
  if (element.per_axis()) return text("{}(per axis {})", element.dtype, element.axis);
  if (!element.quantized()) return text("{}", element.dtype);
  return text("{}({},{})", element.dtype, element.scale(), element.zero_point());
}

std::string to_string(const Type& type) { return text("{}{}", type.dtype(), type.shape); }

}  // namespace isobit
