#include <algorithm>

#include "graph/compose/indexing.h"
#include "graph/compose/sampling.h"
#include "import/onnx/converters.h"

namespace isobit::onnx {
namespace {

Outputs grid_sample_op(const OpContext& c) {
  using Mode = GridSampling::Mode;
  using Outside = GridSampling::Outside;
  const GridSampling op{c.choice<Mode>("mode", {{"linear", Mode::Linear},
                                                {"bilinear", Mode::Linear},
                                                {"nearest", Mode::Nearest},
                                                {"cubic", Mode::Cubic},
                                                {"bicubic", Mode::Cubic}}),
                        c.choice<Outside>("padding_mode", {{"zeros", Outside::Zeros},
                                                           {"border", Outside::Edge},
                                                           {"reflection", Outside::Reflection}}),
                        c.flag("align_corners")};
  return channels_first(c.b, grid_sample(c.b, op, channels_last(c.b, c.input(0)), c.input(1)));
}

/// The grid that GridSample takes, from a matrix [axes, axes + 1] for each image.
Outputs affine_grid(const OpContext& c) {
  Builder& b = c.b;
  const Shape size = c.integers(1);
  require(size.size() > 2, "the size {} is that of no image", size);
  const Shape space(size.begin() + 2, size.end());
  ValueIds coordinates;
  for (Index axis = std::ssize(space) - 1; axis >= 0; --axis) {
    const auto extent = static_cast<double>(space[axis]);
    const Formula twice = Formula(b, positions(b, space, axis, 2)).as(DType::Float32);
    const Formula spread =
        c.flag("align_corners") ? twice / std::max(extent - 1, 1.0) : (twice + 1.0) / extent;
    coordinates.push_back(broadcast_to(b, spread - 1.0, space));
  }
  coordinates.push_back(filled(b, {DType::Float32, space}, 1));
  const ValueId points =
      reshape(b, stack(b, coordinates, -1), {product(space), std::ssize(coordinates)});
  Shape result = space;
  result.insert(result.begin(), size[0]);
  result.push_back(std::ssize(space));
  return reshape(b, matmul(b, points, transpose(b, c.input(0), {0, 2, 1}), {}), result);
}

Outputs roi_align_op(const OpContext& c) {
  const bool is_centred = c.choice<bool>("coordinate_transformation_mode",
                                         {{"half_pixel", true}, {"output_half_pixel", false}});
  const RoiAlign op{.height = c.attribute<Index>("output_height", 1),
                    .width = c.attribute<Index>("output_width", 1),
                    .samples = c.attribute<Index>("sampling_ratio", 0),
                    .half_pixel = is_centred && c.opset() >= 16,
                    .takes_max = c.choice<bool>("mode", {{"avg", false}, {"max", true}})};
  const ValueId regions = c.formula(1) * c.attribute<float>("spatial_scale", 1);
  return channels_first(c.b,
                        roi_align(c.b, op, channels_last(c.b, c.input(0)), regions, c.input(2)));
}

}  // namespace

Converters sampling_converters() {
  return {{"AffineGrid", affine_grid}, {"GridSample", grid_sample_op}, {"RoiAlign", roi_align_op}};
}

}  // namespace isobit::onnx
