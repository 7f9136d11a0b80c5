#pragma once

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

inline Indices to_indices(const flatbuffers::Vector<std::int32_t>* vector) {
  return vector != nullptr ? Indices(vector->begin(), vector->end()) : Indices();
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

/// The type and quantisation that a tensor declares.
Element element_of(const wire::Tensor& tensor);

}  // namespace isobit::tflite
