#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "isobit/tensor.h"
#include "notes.h"

namespace isobit::cli {

using Json = nlohmann::ordered_json;

/// Escapes control characters and invalid UTF-8, so that text from a file cannot drive a terminal.
std::string printable(std::string_view text);

/// Such as "uint8[1,224,224,3]". An open size is '?'.
std::string type_text(std::string_view dtype, const Shape& shape);
std::string type_text(const TensorInfo& tensor);

/// Such as "--shape x=1x3xNxN", for an input with open sizes.
std::string shape_option_text(const TensorInfo& input);

void print_notes(const Notes& notes);

/// Such as "1.51 MB", in powers of 1000.
std::string quantity_text(double value, std::string_view unit);

/// Such as "cpu, 2 threads".
std::string device_text(std::string_view device, int threads);

Json tensor_json(const TensorInfo& tensor);
Json tensors_json(const std::vector<TensorInfo>& tensors);

/// A JSON number with the float's shortest digits: 0.1, not 0.10000000149.
Json float_json(float value);

/// Invalid UTF-8 becomes U+FFFD.
void print_json(const Json& document);

/// Indented, aligned columns. Cells are made printable.
class Table {
 public:
  /// One character for each column: '<' aligns it left and '>' right.
  explicit Table(std::string_view alignment) : alignment_(alignment), widths_(alignment.size()) {}

  void add(std::vector<std::string> row);
  void print() const;

 private:
  std::string alignment_;
  std::vector<std::size_t> widths_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace isobit::cli
