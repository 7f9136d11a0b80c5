#include "npy.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <regex>

#include "failure.h"

namespace isobit::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::size_t kVersionBytes = 2;
constexpr std::size_t kMaxHeaderBytes = 4096;
constexpr std::size_t kDataAlignment = 64;

struct Header {
  std::string dtype;
  std::size_t element_bytes = 0;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
};

/// Removes `count` bytes from the front of `file` and returns them.
std::string_view take(std::string_view& file, std::size_t count) {
  if (file.size() < count) fail("the .npy file is truncated in its header");
  const std::string_view front = file.substr(0, count);
  file.remove_prefix(count);
  return front;
}

std::string take_header_text(std::string_view& file) {
  take(file, kMagic.size());
  const int version = static_cast<unsigned char>(take(file, kVersionBytes).front());
  if (version < 1 || version > 3) fail("version {} of the .npy format is not supported", version);
  const std::string_view length_field = take(file, version == 1 ? 2 : 4);
  std::size_t length = 0;
  std::memcpy(&length, length_field.data(), length_field.size());
  if (length > kMaxHeaderBytes) fail("the .npy header is longer than {} bytes", kMaxHeaderBytes);
  return std::string(take(file, length));
}

/// The header is a Python dict, with its keys in any order.
std::string field(const std::string& header, std::string_view key, std::string_view pattern) {
  const std::regex entry(fmt::format(R"(['"]{}['"]\s*:\s*({}))", key, pattern));
  std::smatch match;
  if (!std::regex_search(header, match, entry)) fail("the .npy header has no valid '{}'", key);
  return match.str(1);
}

std::string dtype_name(char kind, std::size_t element_bytes) {
  if (kind == 'b') return "bool";
  const char* family = kind == 'f' ? "float" : kind == 'u' ? "uint" : "int";
  return fmt::format("{}{}", family, element_bytes * 8);
}

Header parse_header(const std::string& text) {
  const std::string descr = field(text, "descr", R"(['"][^'"]*['"]|\[)");
  std::smatch type;
  if (!std::regex_match(descr, type, std::regex(R"(.([<>|=]?)(b1|[iuf][1248]).)"))) {
    fail("the array holds {}, not integers or real numbers of up to 64 bits",
         descr == "[" ? "records" : descr);
  }
  Header header;
  header.big_endian = type.str(1) == ">";
  header.element_bytes = std::stoul(type.str(2).substr(1));
  header.dtype = dtype_name(type.str(2).front(), header.element_bytes);
  header.fortran_order = field(text, "fortran_order", "True|False") == "True";

  const std::string shape = field(text, "shape", R"(\((\s*\d{1,18}L?\s*(,|(?=\))))*\s*\))");
  const std::regex number(R"(\d+)");
  for (std::sregex_iterator it(shape.begin(), shape.end(), number), end; it != end; ++it) {
    header.shape.push_back(std::stoll(it->str()));
  }
  return header;
}

std::size_t data_bytes(const Header& header) {
  std::size_t bytes = header.element_bytes;
  for (const auto extent : header.shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes)) fail("the array's shape is too large");
  }
  return bytes;
}

/// Where the element that is `index`th in column-major order goes in row-major order.
std::size_t row_major_index(std::size_t index, const Shape& shape) {
  std::size_t result = 0;
  for (const auto signed_extent : shape) {
    const auto extent = static_cast<std::size_t>(signed_extent);
    result = result * extent + index % extent;
    index /= extent;
  }
  return result;
}

}  // namespace

bool is_npy(std::string_view file) { return file.starts_with(kMagic); }

Array decode_npy(std::string_view file) {
  const Header header = parse_header(take_header_text(file));
  const std::size_t size = data_bytes(header);
  if (file.size() != size) {
    fail("the .npy file is {}: its header describes {} bytes of data, but {} follow",
         file.size() < size ? "truncated" : "more than one array", size, file.size());
  }

  Array array{header.dtype, header.shape, std::vector<std::byte>(size)};
  const std::size_t width = header.element_bytes;
  for (std::size_t from = 0; from < size / width; ++from) {
    const std::size_t to = header.fortran_order ? row_major_index(from, header.shape) : from;
    const auto element = std::span(array.bytes).subspan(to * width, width);
    std::memcpy(element.data(), &file[from * width], width);
    if (header.big_endian) std::ranges::reverse(element);
  }
  return array;
}

std::string encode_npy(const TensorInfo& tensor, std::span<const std::byte> bytes) {
  // NumPy's kind codes are the initials of its type names.
  std::string header =
      fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({}{})}}",
                  to_string(tensor.dtype).front(), size_of(tensor.dtype),
                  fmt::join(tensor.shape, ", "), tensor.shape.size() == 1 ? "," : "");
  constexpr std::size_t kPrefixBytes = kMagic.size() + kVersionBytes + 2;
  header.append(kDataAlignment - 1 - (kPrefixBytes + header.size()) % kDataAlignment, ' ');
  header += '\n';

  std::string file(kMagic);
  file += {1, 0, static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
  file += header;
  file.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return file;
}

}  // namespace isobit::cli
