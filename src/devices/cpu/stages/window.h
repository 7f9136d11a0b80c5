#pragma once

#include <algorithm>

#include "devices/cpu/stage.h"

namespace isobit::cpu {

/// The geometry of a windowed op whose units are output rows, counted through the whole batch.
struct Window {
  Window(const Type& input, const Type& output, Index window_height, Index window_width,
         const Slide& down, const Slide& across)
      : input_height(input.shape[1]),
        input_width(input.shape[2]),
        pixel_bytes(input.shape[3] * static_cast<Index>(size_of(input.dtype()))),
        output_height(output.shape[1]),
        output_width(output.shape[2]),
        height(window_height),
        width(window_width),
        vertical(down),
        horizontal(across) {}

  Index row_bytes() const { return input_width * pixel_bytes; }

  /// The rows and columns, padding included, that some outputs reach over.
  Index rows_under(Index outputs) const {
    return (outputs - 1) * vertical.stride + vertical.span(height);
  }
  Index columns_under(Index outputs) const {
    return (outputs - 1) * horizontal.stride + horizontal.span(width);
  }

  /// The input rows, counted through the batch, that some output rows read.
  Span input_rows(Span rows) const {
    const auto row_at = [&](Index output_row, Index reach) {
      const Index y = vertical.source(output_row % output_height, 0) + reach;
      return output_row / output_height * input_height + std::clamp<Index>(y, 0, input_height);
    };
    return {row_at(rows.begin, 0), row_at(rows.end - 1, vertical.span(height))};
  }

  /// A few output rows of one image.
  struct Strip {
    /// The first output row, counted from the first of the call and from the top of its image.
    Index index;
    Index y;
    Index rows;
    /// From the call's input to where the image's top row would be, which may lie before it.
    Index image_offset;
  };

  /// Calls `body(strip)` for strips of at most `most_rows`.
  template <class Body>
  void for_each_strip(Span rows, Index most_rows, const Body& body) const {
    const Index first_input_row = input_rows(rows).begin;
    Index image = rows.begin / output_height;
    Index y = rows.begin % output_height;
    for (Index index = 0; index < rows.size();) {
      const Index count = std::min({most_rows, rows.size() - index, output_height - y});
      body(Strip{index, y, count, (image * input_height - first_input_row) * row_bytes()});
      index += count;
      y += count;
      if (y == output_height) {
        y = 0;
        ++image;
      }
    }
  }

  Index input_height;
  Index input_width;
  Index pixel_bytes;
  Index output_height;
  Index output_width;
  Index height;
  Index width;
  Slide vertical;
  Slide horizontal;
};

/// A stage over a `Window`, with one input.
class WindowStage : public Stage {
 public:
  WindowStage(const Node& node, const Window& geometry, Index batch) : window(geometry) {
    inputs = {node.inputs[0]};
    units = batch * window.output_height;
    works_by_rows = true;
  }

  Span reads(std::size_t /*input*/, Span rows) const final {
    return window.input_rows(rows) * window.row_bytes();
  }

 protected:
  Window window;
};

}  // namespace isobit::cpu
