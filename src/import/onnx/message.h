#pragma once

#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

#include "graph/text.h"
#include "import/onnx/wire.h"

namespace isobit::onnx {

/// Steps through the fields of one protobuf message. protozero only asserts that a field has the
/// encoding that it is read as; this checks.
template <class Field>
class Message {
 public:
  explicit Message(std::string_view bytes) : reader_(bytes.data(), bytes.size()) {}

  /// Skips the present field if it has not been read.
  bool next() {
    if (is_unread_) reader_.skip();
    return is_unread_ = reader_.next();
  }

  Field field() const { return static_cast<Field>(reader_.tag()); }
  bool is(Field wanted) const { return field() == wanted; }
  bool has_length() const { return reader_.wire_type() == Encoding::length_delimited; }

  std::int64_t integer() { return take(Encoding::varint).get_int64(); }
  float real() { return take(Encoding::fixed32).get_float(); }
  double wide_real() { return take(Encoding::fixed64).get_double(); }

  /// A string or a nested message, in place.
  std::string_view bytes() {
    const protozero::data_view view = take(Encoding::length_delimited).get_view();
    return {view.data(), view.size()};
  }

  /// These take a repeated field, packed or not.
  void append_to(std::vector<std::int64_t>& list) {
    if (!has_length()) return list.push_back(integer());
    for (const auto item : take(Encoding::length_delimited).get_packed_int64())
      list.push_back(item);
  }
  void append_to(std::vector<float>& list) {
    if (!has_length()) return list.push_back(real());
    for (const auto item : take(Encoding::length_delimited).get_packed_float())
      list.push_back(item);
  }

 private:
  using Encoding = protozero::pbf_wire_type;

  protozero::pbf_reader& take(Encoding encoding) {
    if (reader_.wire_type() != encoding) throw protozero::unknown_pbf_wire_type_exception();
    is_unread_ = false;
    return reader_;
  }

  protozero::pbf_reader reader_;
  bool is_unread_ = false;
};

/// A key and its value.
inline std::pair<std::string_view, std::string_view> read_entry(std::string_view bytes) {
  using Field = wire::StringStringEntryProto;
  std::pair<std::string_view, std::string_view> entry;
  for (Message<Field> m(bytes); m.next();) {
    if (m.is(Field::Key)) entry.first = m.bytes();
    if (m.is(Field::Value)) entry.second = m.bytes();
  }
  return entry;
}

}  // namespace isobit::onnx
