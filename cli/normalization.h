#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "isobit/tensor.h"

namespace isobit::cli {

/// real = (pixel - mean) / std, for pixels from 0 to 255. Each list holds one value for all
/// channels, or one for each in the model's order.
struct Normalization {
  std::vector<float> mean = {0};
  std::vector<float> std = {1};

  float apply(float pixel, std::size_t channel) const {
    return (pixel - mean[channel % mean.size()]) / std[channel % std.size()];
  }

  /// Throws unless this is usable on a picture with that many channels.
  void check(std::size_t channels) const;

  /// As the options that would ask for it.
  std::string text() const;
};

/// The best guess for an input about which the model's file says nothing.
Normalization assume_normalization(const TensorInfo& input, std::size_t channels,
                                   bool channels_first);

/// The usual normalisation, if there is one, whose values span just what a quantised tensor holds.
std::optional<Normalization> usual_normalization(const TensorInfo& quantized);

/// Whether much of the range of normalised pixels is beyond what `input` can hold.
bool saturates(const Normalization& normalization, const TensorInfo& input, std::size_t channels);

}  // namespace isobit::cli
