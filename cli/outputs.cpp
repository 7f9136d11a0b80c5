#include "outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "inputs.h"

namespace isobit::cli {
namespace {

/// The indices of the highest scores. The lower index wins a tie, and NaN is never chosen.
std::vector<std::size_t> best_of(const std::vector<float>& scores, std::size_t count) {
  std::vector<std::size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::size_t index) { return std::isnan(scores[index]); });
  std::ranges::sort(order, {}, [&](std::size_t index) { return std::pair(-scores[index], index); });
  order.resize(std::min(count, order.size()));
  return order;
}

}  // namespace

bool holds_scores(const TensorInfo& tensor) {
  // Wide plain integers are indices or counts, such as the result of an arg max.
  const bool real = tensor.scale != 0 || is_float(tensor) || tensor.dtype == DType::UInt8;
  const auto axes = std::ranges::count_if(tensor.shape, [](auto extent) { return extent != 1; });
  return real && axes == 1 && tensor.elements() > 1;
}

OutputDigest::OutputDigest(TensorInfo tensor, std::span<const std::byte> bytes,
                           const Labels& labels, std::size_t top)
    : tensor_(std::move(tensor)) {
  std::vector<float> values(tensor_.elements());
  tensor_.dequantize(bytes, values);
  if (holds_scores(tensor_)) {
    for (const std::size_t index : best_of(values, top)) {
      top_.push_back({index, labels.empty() ? "" : labels[index], values[index]});
    }
  }

  nans_ = std::erase_if(values, [](float value) { return std::isnan(value); });
  if (values.empty()) {
    min_ = max_ = mean_ = std::numeric_limits<float>::quiet_NaN();
    return;
  }
  min_ = std::ranges::min(values);
  max_ = std::ranges::max(values);
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  mean_ = static_cast<float>(sum / static_cast<double>(values.size()));
}

void OutputDigest::print() const {
  fmt::print("{}  {}\n", printable(tensor_.name), type_text(tensor_));
  Table table("><");
  for (const auto& [index, label, score] : top_) {
    table.add(
        {fmt::format("{:.3f}", score), label.empty() ? fmt::format("class {}", index) : label});
  }
  table.print();
  if (top_.empty()) fmt::print("  min {:g}, max {:g}, mean {:g}\n", min_, max_, mean_);
  if (nans_ > 0) fmt::print("  {} of {} values are NaN\n", nans_, tensor_.elements());
}

Json OutputDigest::json() const {
  Json result = tensor_json(tensor_);
  result["min"] = float_json(min_);
  result["max"] = float_json(max_);
  result["mean"] = float_json(mean_);
  result["nans"] = nans_;
  result["top"] = Json::array();
  for (const auto& [index, label, score] : top_) {
    result["top"].push_back({{"index", index},
                             {"label", label.empty() ? Json() : Json(label)},
                             {"score", float_json(score)}});
  }
  return result;
}

}  // namespace isobit::cli
