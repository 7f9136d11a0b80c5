#include "text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

namespace isobit::cli {

namespace {

std::string shape_text(const Shape& shape, std::string_view separator, const char* open) {
  std::vector<std::string> sizes(shape.size());
  std::ranges::transform(shape, sizes.begin(),
                         [&](std::int64_t size) { return size < 0 ? open : fmt::to_string(size); });
  return fmt::to_string(fmt::join(sizes, separator));
}

}  // namespace

std::string printable(std::string_view text) {
  // fmt writes a string literal. Its quotes, and the escapes that only they need, are taken off.
  const std::string literal = fmt::format("{:?}", text);
  std::string plain;
  for (std::size_t i = 1; i + 1 < literal.size(); ++i) {
    if (literal[i] == '\\' && (literal[i + 1] == '"' || literal[i + 1] == '\\')) ++i;
    plain += literal[i];
  }
  return plain;
}

std::string type_text(std::string_view dtype, const Shape& shape) {
  return fmt::format("{}[{}]", dtype, shape_text(shape, ",", "?"));
}

std::string type_text(const TensorInfo& tensor) {
  return type_text(to_string(tensor.dtype), tensor.shape);
}

std::string shape_option_text(const TensorInfo& input) {
  return fmt::format("--shape {}={}", input.name,
                     input.declared_shape ? shape_text(input.shape, "x", "N") : "NxN...");
}

void print_notes(const Notes& notes) {
  for (const std::string& note : notes) fmt::print("Note: {}\n", printable(note));
}

std::string quantity_text(double value, std::string_view unit) {
  constexpr std::array kPrefixes = {"", "k", "M", "G", "T"};
  std::size_t prefix = 0;
  for (; value >= 999.5 && prefix + 1 < kPrefixes.size(); ++prefix) value /= 1000;
  return fmt::format("{:.3g} {}{}", value, kPrefixes[prefix], unit);
}

std::string device_text(std::string_view device, int threads) {
  return fmt::format("{}, {} thread{}", printable(device), threads, threads == 1 ? "" : "s");
}

Json tensor_json(const TensorInfo& tensor) {
  return {{"name", tensor.name},
          {"dtype", to_string(tensor.dtype)},
          {"shape", tensor.shape},
          {"declared_shape", tensor.declared_shape ? Json(*tensor.declared_shape) : Json()},
          {"scale", float_json(tensor.scale)},
          {"zero_point", tensor.zero_point}};
}

Json tensors_json(const std::vector<TensorInfo>& tensors) {
  Json result = Json::array();
  for (const TensorInfo& tensor : tensors) result.push_back(tensor_json(tensor));
  return result;
}

Json float_json(float value) { return std::strtod(fmt::to_string(value).c_str(), nullptr); }

void print_json(const Json& document) {
  constexpr bool kAsciiOnly = true;  // JSON itself lets the C1 control characters through.
  fmt::print("{}\n", document.dump(2, ' ', kAsciiOnly, Json::error_handler_t::replace));
}

void Table::add(std::vector<std::string> row) {
  for (std::size_t column = 0; column < row.size(); ++column) {
    row[column] = printable(row[column]);
    widths_.at(column) = std::max(widths_.at(column), row[column].size());
  }
  rows_.push_back(std::move(row));
}

void Table::print() const {
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      line += alignment_[column] == '>' ? fmt::format("  {:>{}}", row[column], widths_[column])
                                        : fmt::format("  {:<{}}", row[column], widths_[column]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  }
}

}  // namespace isobit::cli
