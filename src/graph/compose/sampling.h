#pragma once

#include "graph/builder.h"

// Reading float32 images [batch, space..., channels] at coordinates that are data.

namespace isobit {

struct GridSampling {
  enum class Mode : std::uint8_t { Nearest, Linear, Cubic };
  enum class Outside : std::uint8_t { Zeros, Edge, Reflection };

  Mode mode = Mode::Linear;
  Outside outside = Outside::Zeros;
  /// Whether -1 and 1 are the centres of the outermost pixels, or their far edges.
  bool align_corners = false;
};

/// `grid` is [batch, places..., spatial axes], with coordinates from -1 to 1 and the last spatial
/// axis first. Gives [batch, places..., channels].
ValueId grid_sample(Builder& b, const GridSampling& op, ValueId x, ValueId grid);

struct RoiAlign {
  Index height = 1;
  Index width = 1;
  /// Along each axis of a bin. 0 takes one for each pixel, and the most that any region needs then
  /// ends a stage.
  Index samples = 0;
  /// If not, coordinates are not shifted by half a pixel, and a region is at least a pixel wide.
  bool half_pixel = true;
  /// The greatest of the weighted pixels, in place of the mean of the samples.
  bool takes_max = false;
};

/// `regions` is [n, 4], as left, top, right and bottom in pixels, and `images` [n] says which image
/// each is in. Gives [n, height, width, channels].
ValueId roi_align(Builder& b, const RoiAlign& op, ValueId x, ValueId regions, ValueId images);

}  // namespace isobit
