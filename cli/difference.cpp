#include "difference.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "inputs.h"

namespace isobit::cli {

bool have_same_encoding(const TensorInfo& a, const TensorInfo& b) {
  return a.dtype == b.dtype &&
         (a.scale == 0 || b.scale == 0 || (a.scale == b.scale && a.zero_point == b.zero_point));
}

std::vector<float> real_values(const TensorInfo& tensor, std::span<const std::byte> bytes) {
  std::vector<float> real(bytes.size() / size_of(tensor.dtype));
  tensor.dequantize(bytes, real);
  return real;
}

Difference difference(const LayerOutput& expected, const LayerOutput& actual) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const bool by_bytes = have_same_encoding(expected.tensor, actual.tensor);
  const TensorInfo& coarser =
      actual.tensor.scale > expected.tensor.scale ? actual.tensor : expected.tensor;
  const auto wanted = real_values(by_bytes ? coarser : expected.tensor, expected.bytes);
  const auto got = real_values(by_bytes ? coarser : actual.tensor, actual.bytes);
  const std::size_t width = size_of(coarser.dtype);

  Difference result;
  double signal = 0;
  double noise = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    // An attention mask's infinities would drown any error.
    if (std::isfinite(wanted[i])) signal += double{wanted[i]} * wanted[i];
    if (by_bytes ? std::memcmp(&expected.bytes[i * width], &actual.bytes[i * width], width) == 0
                 : wanted[i] == got[i]) {
      continue;
    }
    ++result.count;
    if (std::isnan(wanted[i]) && std::isnan(got[i])) continue;
    const double gap = std::abs(double{got[i]} - wanted[i]);
    const double error = std::isnan(gap) ? kInfinity : gap;
    noise += error * error;
    result.largest = std::max(result.largest, error);
  }
  result.snr = noise == 0 ? kInfinity : 10 * std::log10(signal / noise);
  if (coarser.scale != 0) {
    const double steps = result.largest / coarser.scale;
    result.largest_step = by_bytes ? std::round(steps) : steps;
  } else if (!is_float(expected.tensor) && !is_float(actual.tensor)) {
    result.largest_step = result.largest;
  }
  return result;
}

}  // namespace isobit::cli
