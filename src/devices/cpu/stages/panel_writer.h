#pragma once

#include <functional>
#include <vector>

#include "devices/cpu/kernels/kernel_set.h"
#include "graph/bytes.h"

namespace isobit::cpu {

/// A convolution's weights, biases and multipliers in the order that a `Sweep` reads them.
struct PackedFilter {
  Buffer memory;
  std::vector<Panel> panels;
  /// How many times a sweep passes over each pixel's input. A weight less its zero point can need
  /// nine bits, and is then a sum of several int8.
  Index passes = 1;
  /// If not zero, each weight is packed less this, and each pixel needs it times its input's sum.
  std::int32_t weight_offset = 0;
  Saturation saturation;
};

/// The vectors in each of the panels that cover `channels`.
std::vector<int> panel_widths(const KernelSet& kernels, Index channels);

/// Lays panels out in one buffer. Each channel is a column of words in its panel.
class PanelWriter {
 public:
  /// Writes a channel's words to a column that is zeroed.
  using Fill = std::function<void(std::size_t panel, Index channel, std::uint32_t* column)>;

  PanelWriter(const KernelSet& kernels, Index words, Index output_size)
      : kernels_(kernels), words_(words), output_size_(output_size) {}

  /// Covers `channels` from `first_channel`. Each reads `input_step` bytes after the one before.
  void add_panels(Index channels, Index input_offset, Index input_step, Index first_channel);
  Index panel_count() const { return std::ssize(filter_.panels); }

  PackedFilter write(const Fill& fill) &&;

 private:
  Index panel_bytes(const Panel& panel) const {
    return words_ * panel.vectors * kernels_.lanes * 4;
  }

  const KernelSet& kernels_;
  Index words_;
  Index output_size_;
  Index bytes_ = 0;
  PackedFilter filter_;
};

}  // namespace isobit::cpu
