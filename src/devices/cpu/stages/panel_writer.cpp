#include "devices/cpu/stages/panel_writer.h"

#include <algorithm>

#include "graph/shape.h"

namespace isobit::cpu {

std::vector<int> panel_widths(const KernelSet& kernels, Index channels) {
  const int widest = kernels.panel_vectors;
  const Index vectors = ceil_div(channels, kernels.lanes);
  std::vector<int> widths(vectors / widest, widest);
  if (vectors % widest != 0) widths.push_back(static_cast<int>(vectors % widest));
  // A panel of one vector needs a load for every product, so it borrows from the one before.
  if (widest > 2 && widths.size() > 1 && widths.back() == 1) {
    --widths[widths.size() - 2];
    ++widths.back();
  }
  return widths;
}

void PanelWriter::add_panels(Index channels, Index input_offset, Index input_step,
                             Index first_channel) {
  Index first = 0;
  for (const int vectors : panel_widths(kernels_, channels)) {
    const Index count = std::min<Index>(Index{vectors} * kernels_.lanes, channels - first);
    filter_.panels.push_back({nullptr, vectors, static_cast<std::int32_t>(count),
                              input_offset + first * input_step,
                              (first_channel + first) * output_size_});
    bytes_ += panel_bytes(filter_.panels.back());
    first += count;
  }
}

PackedFilter PanelWriter::write(const Fill& fill) && {
  filter_.memory = Buffer(bytes_);
  std::byte* packed = filter_.memory.data();
  // A vector's worth of columns is filled, and then transposed into place.
  const Index lanes = kernels_.lanes;
  std::vector<std::uint32_t> columns(lanes * words_);
  for (std::size_t index = 0; index < filter_.panels.size(); ++index) {
    Panel& panel = filter_.panels[index];
    panel.packed = packed;
    for (Index first = 0; first < panel.vectors * lanes; first += lanes) {
      std::ranges::fill(columns, 0);
      for (Index lane = 0; lane < std::min(lanes, panel.channels - first); ++lane) {
        fill(index, panel.output_offset / output_size_ + first + lane, &columns[lane * words_]);
      }
      kernels_.gather_rows(
          {reinterpret_cast<const std::byte*>(columns.data()), words_, 4, lanes, 4 * words_, 4},
          packed + 4 * first, 4 * panel.vectors * lanes);
    }
    packed += panel_bytes(panel);
  }
  return std::move(filter_);
}

}  // namespace isobit::cpu
