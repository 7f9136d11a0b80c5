#include "inputs.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <string_view>
#include <utility>

#include "failure.h"
#include "files.h"
#include "npy.h"
#include "picture.h"
#include "resize.h"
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

std::vector<std::byte> quantized(const TensorInfo& tensor, std::span<const float> real) {
  std::vector<std::byte> bytes(tensor.bytes());
  tensor.quantize(real, bytes);
  return bytes;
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
         type_text(array.dtype, array.shape), tensor.name, type_text(tensor), advice);
  };
  if (array.shape != tensor.shape) mismatch("shape", "");
  if (array.dtype == to_string(tensor.dtype)) return {std::move(array.bytes)};

  if (array.dtype != "float32" && array.dtype != "float64") mismatch("type", "");
  if (!options.quantize) mismatch("type", "; pass --quantize to convert real values to it");
  return {quantized(tensor, array.dtype == "float32" ? as_floats<float>(array.bytes)
                                                     : as_floats<double>(array.bytes))};
}

struct PictureLayout {
  std::size_t height;
  std::size_t width;
  std::size_t channels;
  bool channels_first;
};

PictureLayout picture_layout(const TensorInfo& tensor) {
  std::vector<std::size_t> shape(tensor.shape.begin(), tensor.shape.end());
  if (shape.size() == 4 && shape[0] == 1) shape.erase(shape.begin());
  const auto is_channels = [](std::size_t extent) { return extent == 1 || extent == 3; };
  if (shape.size() == 3 && tensor.elements() > 0 && tensor.dtype != DType::Bool) {
    if (is_channels(shape[2])) return {shape[0], shape[1], shape[2], false};
    if (is_channels(shape[0])) return {shape[1], shape[2], shape[0], true};
  }
  fail("input '{}' is {}, which is not one picture of 1 or 3 channels; give it a .npy file",
       tensor.name, type_text(tensor));
}

Normalization choose_normalization(const TensorInfo& tensor, const PictureLayout& layout,
                                   const InputOptions& options, const Normalization* declared,
                                   Notes& notes) {
  // A plain uint8 input takes the pixels themselves, whatever the float original needed.
  const bool use_declared =
      declared != nullptr && (tensor.dtype != DType::UInt8 || tensor.scale != 0);
  Normalization chosen = use_declared
                             ? *declared
                             : assume_normalization(tensor, layout.channels, layout.channels_first);
  if (!options.mean.empty()) chosen.mean = options.mean;
  if (!options.std.empty()) chosen.std = options.std;
  concerning(fmt::format("normalisation of input '{}'", tensor.name),
             [&] { chosen.check(layout.channels); });

  if (declared == nullptr && (options.mean.empty() || options.std.empty())) {
    const char* order = layout.channels == 1 ? "grey" : options.bgr ? "BGR" : "RGB";
    notes.push_back(fmt::format("the model does not say how to normalise '{}'; assumed {} with {}",
                                tensor.name, order, chosen.text()));
  }
  if (saturates(chosen, tensor, layout.channels)) {
    notes.push_back(fmt::format("{} gives values that '{}' cannot hold, so the picture is clipped",
                                chosen.text(), tensor.name));
  }
  return chosen;
}

/// ITU-R BT.601, as in JPEG, Pillow and OpenCV.
int luma(const std::uint8_t* rgb) {
  return (299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000;
}

std::vector<float> normalized(const Picture& picture, const PictureLayout& layout,
                              const Normalization& normalization, bool bgr) {
  const std::size_t area = layout.width * layout.height;
  std::vector<float> real(area * layout.channels);
  for (std::size_t pixel = 0; pixel < area; ++pixel) {
    const std::uint8_t* rgb = &picture.pixels[pixel * Picture::kChannels];
    for (std::size_t c = 0; c < layout.channels; ++c) {
      const int value = layout.channels == 1 ? luma(rgb) : rgb[bgr ? 2 - c : c];
      real[layout.channels_first ? c * area + pixel : pixel * layout.channels + c] =
          normalization.apply(static_cast<float>(value), c);
    }
  }
  return real;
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

std::vector<std::string> assign_files(const std::vector<std::string>& arguments,
                                      const std::vector<TensorInfo>& inputs) {
  if (arguments.size() != inputs.size()) {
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
  std::vector<std::string> files;
  files.reserve(inputs.size());
  auto next = unnamed.begin();
  for (const auto& file : named) files.push_back(file ? *file : *next++);
  return files;
}

Input read_input(const std::string& path, const TensorInfo& tensor, const InputOptions& options,
                 const Normalization* declared, Notes& notes) {
  return concerning(path, [&]() -> Input {
    const std::string file = read_file(path, kMaxInputFileBytes);
    if (is_npy(file)) return from_array(decode_npy(file), tensor, options);
    if (!is_picture(file)) fail_on_format(file);

    const PictureLayout layout = picture_layout(tensor);
    const Picture picture = resize(decode_picture(file, notes), layout.width, layout.height);
    const auto normalization = choose_normalization(tensor, layout, options, declared, notes);
    return {quantized(tensor, normalized(picture, layout, normalization, options.bgr)),
            normalization};
  });
}

}  // namespace isobit::cli
