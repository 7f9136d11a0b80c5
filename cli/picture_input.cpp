#include "picture_input.h"

#include <algorithm>
#include <cmath>

#include "failure.h"
#include "picture.h"
#include "resize.h"
#include "text.h"

namespace isobit::cli {
namespace {

struct PictureLayout {
  /// The input's, in which the height and width may be open.
  Shape shape;
  std::size_t height_axis;
  std::size_t channels;
  bool channels_first;
};

PictureLayout picture_layout(const TensorInfo& tensor) {
  Shape shape = tensor.declared_shape.value_or(Shape());
  if (shape.size() == 4 && shape[0] < 0) shape[0] = 1;
  const std::size_t first = shape.size() == 4 && shape[0] == 1 ? 1 : 0;
  if (shape.size() == first + 3 && std::ranges::count(shape, 0) == 0 &&
      tensor.dtype != DType::Bool) {
    for (const std::size_t axis : {first + 2, first}) {
      if (shape[axis] != 1 && shape[axis] != 3) continue;
      const bool leads = axis == first;
      return {shape, leads ? first + 1 : first, static_cast<std::size_t>(shape[axis]), leads};
    }
  }
  fail("input '{}' is {}, which is not one picture of 1 or 3 channels; give it a .npy file{}",
       tensor.name, type_text(tensor),
       tensor.has_shape() ? "" : ", or " + shape_option_text(tensor));
}

/// Gives open sides the picture's own size, or its proportions if the other side is fixed.
void settle_size(std::int64_t& height, std::int64_t& width, const Picture& picture,
                 std::int64_t multiple) {
  const auto rows = static_cast<double>(picture.height);
  const auto columns = static_cast<double>(picture.width);
  double zoom = 1;
  if (height > 0) zoom = static_cast<double>(height) / rows;
  if (width > 0) zoom = static_cast<double>(width) / columns;
  const auto rounded = [&](double size) {
    return std::max<std::int64_t>(std::llround(size * zoom / static_cast<double>(multiple)), 1) *
           multiple;
  };
  if (height < 0) height = rounded(rows);
  if (width < 0) width = rounded(columns);
}

Normalization choose_normalization(const TensorInfo& tensor, const PictureLayout& layout,
                                   const InputOptions& options, const NormalizationHints& hints,
                                   Notes& notes) {
  const Normalization* declared = hints.declared;
  const bool is_guessed = declared == nullptr && (options.mean.empty() || options.std.empty());
  // A plain uint8 input takes the pixels themselves, whatever the float original needed.
  const bool use_declared =
      declared != nullptr && (tensor.dtype != DType::UInt8 || tensor.scale != 0);
  Normalization chosen = use_declared
                             ? *declared
                             : assume_normalization(tensor, layout.channels, layout.channels_first);
  if (const auto calibrated = is_guessed ? hints.calibrated() : std::nullopt) {
    if (calibrated->mean.size() <= layout.channels) chosen = *calibrated;
  }
  if (!options.mean.empty()) chosen.mean = options.mean;
  if (!options.std.empty()) chosen.std = options.std;
  concerning(fmt::format("normalisation of input '{}'", tensor.name),
             [&] { chosen.check(layout.channels); });

  if (is_guessed) {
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
  const std::size_t area = picture.width * picture.height;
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

}  // namespace

Input from_picture(std::string_view file, const TensorInfo& tensor, const InputOptions& options,
                   const NormalizationHints& hints, Notes& notes) {
  const PictureLayout layout = picture_layout(tensor);
  const Picture decoded = decode_picture(file, notes);
  Input input{layout.shape};
  std::int64_t& height = input.shape[layout.height_axis];
  std::int64_t& width = input.shape[layout.height_axis + 1];
  settle_size(height, width, decoded, options.size_multiple);
  input.has_pictures_size = input.shape != layout.shape;

  const Picture picture =
      resize(decoded, static_cast<std::size_t>(width), static_cast<std::size_t>(height));
  const auto normalization = choose_normalization(tensor, layout, options, hints, notes);
  input.bytes = quantized(tensor, normalized(picture, layout, normalization, options.bgr));
  input.normalization = normalization;
  return input;
}

}  // namespace isobit::cli
