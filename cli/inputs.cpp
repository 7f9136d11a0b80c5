#include "inputs.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string_view>
#include <utility>

#include "failure.h"
#include "files.h"
#include "npy.h"
#include "picture.h"
#include "picture_input.h"
#include "text.h"

namespace isobit::cli {
namespace {

constexpr std::size_t kMaxInputFileBytes = std::size_t{1} << 30;

std::string input_names(const std::vector<TensorInfo>& inputs) {
  std::vector<std::string> names(inputs.size());
  std::ranges::transform(inputs, names.begin(),
                         [](const TensorInfo& input) { return fmt::format("'{}'", input.name); });
  return fmt::to_string(fmt::join(names, ", "));
}

/// The input that NAME=FILE names. Nothing if `argument` is a plain path, which may hold '=' too.
std::optional<std::size_t> named_input(const std::string& argument,
                                       const std::vector<TensorInfo>& inputs) {
  const std::size_t equals = argument.find('=');
  std::error_code ignored;
  if (equals == std::string::npos || std::filesystem::exists(argument, ignored)) return {};
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (argument.starts_with(inputs[index].name + '=')) return index;
  }
  fail("'{}' is not a file, and the model has no input '{}'; it has {}", argument,
       argument.substr(0, equals), input_names(inputs));
}

template <class T>
std::vector<float> as_floats(const std::vector<std::byte>& bytes) {
  std::vector<float> real(bytes.size() / sizeof(T));
  for (std::size_t i = 0; i < real.size(); ++i) {
    T value;
    std::memcpy(&value, &bytes[i * sizeof(T)], sizeof(T));
    real[i] = static_cast<float>(value);
  }
  return real;
}

Input from_array(Array array, const TensorInfo& tensor, const InputOptions& options) {
  const auto mismatch = [&](std::string_view what, std::string_view advice) {
    fail("wrong {}: the array is {}, but input '{}' is {}{}", what,
         type_text(array.dtype, array.shape), tensor.name,
         type_text(to_string(tensor.dtype), tensor.declared_shape.value_or(tensor.shape)), advice);
  };
  if (!takes_shape(tensor, array.shape)) mismatch("shape", "");
  if (array.dtype == to_string(tensor.dtype)) return {array.shape, std::move(array.bytes)};

  if (array.dtype != "float32" && array.dtype != "float64") mismatch("type", "");
  if (!options.quantize) mismatch("type", "; pass --quantize to convert real values to it");
  return {array.shape,
          quantized(tensor, array.dtype == "float32" ? as_floats<float>(array.bytes)
                                                     : as_floats<double>(array.bytes))};
}

std::optional<double> as_number(const std::string& argument) {
  double value = 0;
  const char* end = argument.data() + argument.size();
  const auto [rest, error] = std::from_chars(argument.data(), end, value);
  std::error_code ignored;
  if (error != std::errc() || rest != end || std::filesystem::exists(argument, ignored)) return {};
  return value;
}

/// The input filled with one real value, such as a sample rate or a mask of ones.
Input from_number(double value, const TensorInfo& tensor) {
  if (!tensor.has_shape()) {
    fail("input '{}' is {}, so a number needs {}", tensor.name, type_text(tensor),
         shape_option_text(tensor));
  }
  const auto real = static_cast<float>(value);
  float kept = 0;
  tensor.dequantize(quantized(tensor, {&real, 1}), {&kept, 1});
  if (!is_float(tensor) && tensor.scale == 0 && kept != value) {
    fail("input '{}' is {}, and cannot be given this number exactly", tensor.name,
         type_text(tensor));
  }
  return {tensor.shape, quantized(tensor, std::vector(tensor.elements(), real))};
}

[[noreturn]] void fail_on_format(std::string_view file) {
  struct Signature {
    std::size_t offset;
    std::string_view magic;
    std::string_view name;
  };
  static constexpr Signature kSignatures[] = {
      {0, "GIF8", "a GIF picture"},
      {0, "II*", "a TIFF picture"},
      {0, {"MM\0*", 4}, "a TIFF picture"},
      {8, "WEBP", "a WebP picture"},
      {8, "WAVE", "a WAV recording"},
      {4, "ftyp", "a HEIC or AVIF picture, or a video"},
      {4, "TFL3", "a model"},
      {0, "PK\3\4", "a zip or .npz archive"},
      {0, "version https://git-lfs", "a Git LFS pointer"},
  };
  std::string_view name = "of an unknown format";
  for (const Signature& signature : kSignatures) {
    if (file.substr(std::min(signature.offset, file.size())).starts_with(signature.magic)) {
      name = signature.name;
    }
  }
  fail("the file is {}; an input must be JPEG, PNG, BMP or .npy", name);
}

}  // namespace

bool is_float(const TensorInfo& tensor) {
  return tensor.dtype == DType::Float32 || tensor.dtype == DType::Float16;
}

bool takes_shape(const TensorInfo& input, const Shape& shape) {
  const auto fits = [](std::int64_t size, std::int64_t wanted) {
    return size == wanted || wanted < 0;
  };
  return !input.declared_shape || std::ranges::equal(shape, *input.declared_shape, fits);
}

std::vector<std::byte> quantized(const TensorInfo& tensor, std::span<const float> real) {
  std::vector<std::byte> bytes(real.size() * size_of(tensor.dtype));
  tensor.quantize(real, bytes);
  return bytes;
}

bool may_be_input(const std::string& argument) {
  std::error_code ignored;
  // A pipe can be read only once.
  if (!std::filesystem::is_regular_file(argument, ignored)) return true;
  std::array<char, 16> start{};
  std::ifstream(argument, std::ios::binary).read(start.data(), start.size());
  const std::string_view content(start.data(), start.size());
  return is_npy(content) || is_picture(content);
}

std::vector<std::optional<std::string>> assign_files(const std::vector<std::string>& arguments,
                                                     const std::vector<TensorInfo>& inputs,
                                                     bool allows_fewer) {
  if (arguments.size() > inputs.size() || (arguments.size() < inputs.size() && !allows_fewer)) {
    fail("the model needs one file for each of its inputs ({}), but got {}", input_names(inputs),
         arguments.size());
  }
  std::vector<std::optional<std::string>> named(inputs.size());
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    if (const auto index = named_input(argument, inputs)) {
      const std::string& name = inputs[*index].name;
      if (named[*index]) fail("input '{}' is given twice", name);
      named[*index] = argument.substr(name.size() + 1);
    } else {
      unnamed.push_back(argument);
    }
  }
  auto next = unnamed.begin();
  for (auto& file : named) {
    if (!file && next != unnamed.end()) file = *next++;
  }
  return named;
}

Input read_input(const std::string& path, const TensorInfo& tensor, const InputOptions& options,
                 const NormalizationHints& hints, Notes& notes) {
  return concerning(path, [&]() -> Input {
    if (const auto number = as_number(path)) return from_number(*number, tensor);
    const std::string file = read_file(path, kMaxInputFileBytes);
    if (is_npy(file)) return from_array(decode_npy(file), tensor, options);
    if (!is_picture(file)) fail_on_format(file);

    return from_picture(file, tensor, options, hints, notes);
  });
}

}  // namespace isobit::cli
