#pragma once

#include "import/onnx/model.h"

namespace isobit::onnx {

/// Throws for a type that Isobit lacks.
DType dtype_of(DataType type);

/// The type in which values are computed: every float is a float32.
DType working_dtype(DataType type);

constexpr bool is_4_bit(DataType type) { return type == DataType::Int4 || type == DataType::Uint4; }

/// A constant of its working type. 4-bit integers get 8 bits.
ValueId add_tensor(Builder& b, const FileTensor& tensor);

/// The low and then the high half of each byte, as a flat list of int8 or uint8.
ValueId unpack_nibbles(Builder& b, ValueId bytes, DType dtype);

/// Finds the data of tensors, in the model's file or beside it.
class TensorReader {
 public:
  TensorReader(const SharedBytes& file, const ImportSettings& settings, FileModel& model)
      : file_(file), settings_(settings), model_(model) {}

  FileTensor read(std::string_view message);

 private:
  SharedBytes external(const std::map<std::string_view, std::string_view>& entries, Index size);

  const SharedBytes& file_;
  const ImportSettings& settings_;
  FileModel& model_;
  std::map<std::string_view, SharedBytes> by_location_;
};

}  // namespace isobit::onnx
