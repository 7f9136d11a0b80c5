#include "import/onnx/tensors.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "graph/compose/arithmetic.h"
#include "graph/compose/layout.h"
#include "import/onnx/external_data.h"
#include "import/onnx/message.h"

namespace isobit::onnx {
namespace {

constexpr std::array<std::pair<DataType, DType>, 11> kTypes = {{
    {DataType::Bool, DType::Bool},
    {DataType::Int8, DType::Int8},
    {DataType::Uint8, DType::UInt8},
    {DataType::Int16, DType::Int16},
    {DataType::Uint16, DType::UInt16},
    {DataType::Int32, DType::Int32},
    {DataType::Uint32, DType::UInt32},
    {DataType::Int64, DType::Int64},
    {DataType::Uint64, DType::UInt64},
    {DataType::Float16, DType::Float16},
    {DataType::Float, DType::Float32},
}};

std::optional<DType> find_dtype(DataType type) {
  const auto* found = std::ranges::find(kTypes, type, &std::pair<DataType, DType>::first);
  return found != kTypes.end() ? std::optional(found->second) : std::nullopt;
}

std::string name_of_missing(DataType type) {
  if (type == DataType::String) return "string";
  if (type == DataType::Double) return "float64";
  if (type == DataType::Bfloat16) return "bfloat16";
  if (type == DataType::Complex64 || type == DataType::Complex128) return "complex";
  if (type == DataType::Float4e2m1) return "float4";
  if (type == DataType::Int2 || type == DataType::Uint2) return "int2";
  if (is_4_bit(type)) return "int4";
  const bool is_float8 = type >= DataType::Float8e4m3fn && type <= DataType::Float8e8m0;
  return is_float8 ? "float8" : text("number {}", static_cast<int>(type));
}

/// The size of one stored value, or 0 if we cannot read the type.
Index bits_of(DataType type) {
  if (is_4_bit(type)) return 4;
  if (type == DataType::Double) return 64;
  const std::optional<DType> dtype = find_dtype(type);
  return dtype ? 8 * static_cast<Index>(size_of(*dtype)) : 0;
}

template <class T>
SharedBytes keep(const std::vector<T>& values) {
  return SharedBytes::copy_of(std::as_bytes(std::span(values))).pinned();
}

/// The low `size` bytes of each number.
SharedBytes pack(const Indices& numbers, Index size) {
  Buffer buffer(numbers.size() * size);
  for (Index i = 0; i < std::ssize(numbers); ++i) {
    std::memcpy(buffer.data() + i * size, &numbers[i], size);
  }
  return std::move(buffer).share().pinned();
}

SharedBytes doubles_to_floats(const SharedBytes& bytes) {
  std::vector<float> floats(bytes.size() / sizeof(double));
  for (std::size_t i = 0; i < floats.size(); ++i) {
    double value = 0;
    std::memcpy(&value, bytes.data() + i * sizeof(double), sizeof(double));
    floats[i] = static_cast<float>(value);
  }
  return keep(floats);
}

}  // namespace

DType dtype_of(DataType type) {
  const std::optional<DType> dtype = find_dtype(type);
  if (!dtype) fail(ErrorCode::Unsupported, "the type {} is not supported", name_of_missing(type));
  return *dtype;
}

DType working_dtype(DataType type) {
  return type == DataType::Double || type == DataType::Float16 ? DType::Float32 : dtype_of(type);
}

ValueId unpack_nibbles(Builder& b, ValueId bytes, DType dtype) {
  const auto widened = [&](Index nibble) {
    return dtype == DType::Int8 && nibble >= 8 ? nibble | 0xF0 : nibble;
  };
  Indices pairs(256);
  for (Index byte = 0; byte < 256; ++byte)
    pairs[byte] = widened(byte % 16) | widened(byte / 16) << 8;
  const ValueId table = b.constant({DType::UInt16, {256}}, pairs);
  const ValueId wide = b.add(Table{}, {reinterpret(b, bytes, DType::UInt8), table});
  return b.add(Reshape{{b.type(wide).bytes()}}, {wide}, dtype);
}

ValueId add_tensor(Builder& b, const FileTensor& tensor) {
  if (is_4_bit(tensor.type)) {
    const ValueId packed = b.constant({DType::UInt8, {std::ssize(tensor.bytes)}}, tensor.bytes);
    const DType dtype = tensor.type == DataType::Int4 ? DType::Int8 : DType::UInt8;
    const ValueId flat = slice(b, unpack_nibbles(b, packed, dtype), 0, {0, product(tensor.shape)});
    return reshape(b, flat, tensor.shape);
  }
  const DType dtype = working_dtype(tensor.type);
  const DType stored = tensor.type == DataType::Float16 ? DType::Float16 : dtype;
  return convert(b, b.constant({stored, tensor.shape}, tensor.bytes), {dtype});
}

FileTensor TensorReader::read(std::string_view message) {
  using Field = wire::TensorProto;
  FileTensor tensor;
  Indices integers;
  // Floats lie as they do in memory, and stay in place if they are one packed run.
  std::string_view raw;
  std::vector<char> scattered;
  const auto add_raw = [&](std::string_view run) {
    if (raw.empty() && scattered.empty()) {
      raw = run;
    } else {
      scattered.insert(scattered.end(), raw.begin(), raw.end());
      scattered.insert(scattered.end(), run.begin(), run.end());
      raw = {};
    }
  };
  const auto add_one = [&](auto number) {
    const auto bytes = std::bit_cast<std::array<char, sizeof(number)>>(number);
    scattered.insert(scattered.end(), bytes.begin(), bytes.end());
  };
  std::map<std::string_view, std::string_view> entries;
  bool is_external = false;
  for (Message<Field> m(message); m.next();) {
    if (m.is(Field::Name)) tensor.name = m.bytes();
    if (m.is(Field::Dims)) m.append_to(tensor.shape);
    if (m.is(Field::DataType)) tensor.type = static_cast<DataType>(m.integer());
    if (m.is(Field::RawData)) add_raw(m.bytes());
    if (m.is(Field::FloatData)) m.has_length() ? add_raw(m.bytes()) : add_one(m.real());
    if (m.is(Field::DoubleData)) m.has_length() ? add_raw(m.bytes()) : add_one(m.wide_real());
    if (m.is(Field::Int32Data) || m.is(Field::Int64Data) || m.is(Field::Uint64Data)) {
      m.append_to(integers);
    }
    if (m.is(Field::ExternalData)) entries.insert(read_entry(m.bytes()));
    if (m.is(Field::DataLocation)) {
      is_external = static_cast<wire::DataLocation>(m.integer()) == wire::DataLocation::External;
    }
  }

  const Index bits = bits_of(tensor.type);
  // Such a tensor is refused when it is used, after any unsupported ops have been listed.
  if (bits == 0) return tensor;
  const auto find_data = [&] {
    check_shape(tensor.shape);
    const Index size = ceil_div(product(tensor.shape) * bits, 8);
    if (is_external) {
      tensor.bytes = external(entries, size);
    } else if (!raw.empty()) {
      tensor.bytes = file_.part(std::as_bytes(std::span(raw)));
    } else {
      tensor.bytes = scattered.empty() ? pack(integers, ceil_div(bits, 8)) : keep(scattered);
    }
    require(std::ssize(tensor.bytes) == size, "its shape {} needs {} bytes of data, but it has {}",
            tensor.shape, size, tensor.bytes.size());
  };
  in_context([&] { return text("tensor '{}'", tensor.name); }, find_data);
  if (tensor.type == DataType::Double) tensor.bytes = doubles_to_floats(tensor.bytes);
  return tensor;
}

SharedBytes TensorReader::external(const std::map<std::string_view, std::string_view>& entries,
                                   Index size) {
  const auto number = [&](std::string_view key, std::size_t value) {
    if (!entries.contains(key)) return value;
    const std::string_view digits = entries.at(key);
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    require(error == std::errc() && end == digits.end(), "its {} '{}' is no count of bytes", key,
            digits);
    return value;
  };
  require(entries.contains("location"), "its external data has no location");
  const std::string_view location = entries.at("location");
  require(location.find('\0') == std::string_view::npos,
          "its location has a zero byte, so it names no file in the model's folder");
  const auto cut = [&] {
    if (!by_location_.contains(location)) {
      const std::filesystem::path path = locate_external_data(settings_.path, location);
      if (!model_.data_files.contains(path)) model_.data_files[path] = SharedBytes::map_file(path);
      by_location_[location] = model_.data_files[path];
    }
    const SharedBytes& file = by_location_[location];
    const std::size_t offset = number("offset", 0);
    const std::size_t length = number("length", size);
    require(offset <= file.size() && length <= file.size() - offset,
            "the file is cut short: it has {} bytes, but {} are needed from {}", file.size(),
            length, offset);
    return file.part(file.span().subspan(offset, length));
  };
  return in_context([&] { return text("external data '{}'", location); }, cut);
}

}  // namespace isobit::onnx
