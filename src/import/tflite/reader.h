#pragma once

#include <cstring>
#include <string>
#include <string_view>

#include "graph/bytes.h"
#include "graph/text.h"
#include "graph/type.h"
#include "schema_generated.h"

namespace isobit::tflite {

// FlatBuffers gives a null pointer for an absent vector or string. These treat it as empty.

template <class T>
Index size(const flatbuffers::Vector<T>* vector) {
  return vector != nullptr ? vector->size() : 0;
}

/// The verifier vouches for the layout, but not for the indices that a file holds.
template <class T>
auto at(const flatbuffers::Vector<T>* vector, Index index, std::string_view what) {
  require(index >= 0 && index < size(vector), "{} {} does not exist", what, index);
  return vector->Get(static_cast<flatbuffers::uoffset_t>(index));
}

template <class Integer>
Indices to_indices(const flatbuffers::Vector<Integer>* vector) {
  Indices result(size(vector));
  for (std::size_t i = 0; i < result.size(); ++i) {
    // The verifier checks a vector's alignment to four bytes only.
    Integer value = 0;
    std::memcpy(&value, vector->Data() + i * sizeof value, sizeof value);
    result[i] = value;
  }
  return result;
}

inline std::string string_of(const flatbuffers::String* string) {
  return string != nullptr ? string->str() : std::string();
}

/// A verified TFLite file.
class Reader {
 public:
  explicit Reader(SharedBytes bytes);

  const wire::Model& model() const { return *model_; }

  SharedBytes buffer(Index index) const;

  /// The builtin's name, or the custom op's.
  std::string op_name(const wire::Operator& op) const;

 private:
  SharedBytes bytes_;
  const wire::Model* model_ = nullptr;
};

/// A complex64 is carried as one opaque element, so that the ops that only move data take it.
inline constexpr DType kComplex = DType::UInt64;

/// How many bits each value has, if that is fewer than eight. Otherwise 0.
int packed_bits(wire::TensorType type);

/// The type that a tensor declares. Packed integers count as 8-bit ones, a variable's handle as an
/// int32, and block-wise scales are left out.
Type type_of(const wire::Tensor& tensor);

/// A tensor without a name goes by its index.
std::string tensor_name(const wire::SubGraph& subgraph, Index index);

}  // namespace isobit::tflite
