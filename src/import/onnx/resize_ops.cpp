#include <algorithm>

#include "graph/compose/indexing.h"
#include "graph/compose/normalization.h"
#include "import/onnx/converters.h"

namespace isobit::onnx {
namespace {

enum class Mode : std::uint8_t { Nearest, Linear, Cubic };

enum class Mapping : std::uint8_t {
  HalfPixel,
  HalfPixelSymmetric,
  PytorchHalfPixel,
  ShiftedHalfPixel,
  AlignCorners,
  Asymmetric,
  Crop,
};

enum class Rounding : std::uint8_t { TiesDown, TiesUp, Down, Up };

/// How one axis changes.
struct Stretch {
  Index input;
  Index output;
  double scale = 1;
  /// The part that a crop takes, as fractions of the axis.
  double from = 0;
  double to = 1;

  bool changes() const { return input != output || scale != 1 || from != 0 || to != 1; }

  /// Where an output falls in the input.
  template <class Real>
  Real coordinate(Mapping mapping, Index position) const {
    const auto i = static_cast<Real>(position);
    const auto ratio = static_cast<Real>(scale);
    const auto last = static_cast<Real>(input - 1);
    const auto intervals = static_cast<Real>(output - 1);
    const Real half = 0.5;
    const Real centred = (i + half) / ratio - half;
    switch (mapping) {
      case Mapping::HalfPixel:
        return centred;
      case Mapping::HalfPixelSymmetric:
        return centred + (static_cast<Real>(input) - static_cast<Real>(output) / ratio) / 2;
      case Mapping::PytorchHalfPixel:
        return output > 1 ? centred : 0;
      case Mapping::ShiftedHalfPixel:
        return (i + half) / ratio;
      case Mapping::AlignCorners:
        return output > 1 ? i * last / intervals : 0;
      case Mapping::Asymmetric:
        return i / ratio;
      case Mapping::Crop:
        break;
    }
    return static_cast<Real>(output > 1 ? from * last + i * (to - from) * last / intervals
                                        : (from + to) * last / 2);
  }
};

std::vector<double> optional_numbers(const OpContext& c, Index i) {
  return c.optional_input(i) ? c.b.numbers(c.input(i)) : std::vector<double>();
}

void stretch_by(Stretch& stretch, double scale, double size) {
  require(scale > 0 && size <= kMaxElements && stretch.input > 0,
          "an axis of {} cannot be scaled by {}", stretch.input, scale);
  stretch.scale = scale;
  stretch.output = static_cast<Index>(size);
}

class Resizer {
 public:
  /// Upsample and the first Resize have fewer inputs, and one way to map coordinates.
  Resizer(const OpContext& context, bool is_old)
      : c(context),
        b(context.b),
        mode_(c.choice<Mode>("mode", {{"nearest", Mode::Nearest},
                                      {"linear", Mode::Linear},
                                      {"bilinear", Mode::Linear},
                                      {"cubic", Mode::Cubic}})),
        is_old_(is_old) {
    if (!is_old) {
      mapping_ = c.choice<Mapping>("coordinate_transformation_mode",
                                   {{"half_pixel", Mapping::HalfPixel},
                                    {"half_pixel_symmetric", Mapping::HalfPixelSymmetric},
                                    {"pytorch_half_pixel", Mapping::PytorchHalfPixel},
                                    {"tf_half_pixel_for_nn", Mapping::ShiftedHalfPixel},
                                    {"align_corners", Mapping::AlignCorners},
                                    {"asymmetric", Mapping::Asymmetric},
                                    {"tf_crop_and_resize", Mapping::Crop}});
      rounding_ = c.choice<Rounding>("nearest_mode", {{"round_prefer_floor", Rounding::TiesDown},
                                                      {"round_prefer_ceil", Rounding::TiesUp},
                                                      {"floor", Rounding::Down},
                                                      {"ceil", Rounding::Up}});
    }
    read_stretches();
  }

  ValueId build() const {
    const ValueId x = c.input(0);
    const DType dtype = b.dtype(x);
    // `Resize` takes 8-bit integers if they have a scale, and any scale gives the same bytes.
    const Element element = is_8_bit(dtype) ? Element(dtype, 1, 0) : dtype;
    const bool has_op = (is_float(dtype) || is_8_bit(dtype)) &&
                        (mode_ == Mode::Nearest || (mode_ == Mode::Linear && !c.flag("antialias")));
    ValueId y = x;
    if (has_op) {
      y = reinterpret(b, resample(reinterpret(b, x, element)), dtype);
    } else {
      if (mode_ != Mode::Nearest) y = cast(b, y, DType::Float32);
      for (const Index axis : changed_)
        y = mode_ == Mode::Nearest ? pick(y, axis) : filter(y, axis);
      if (b.dtype(y) != dtype) y = cast(b, unary(b, Unary::Kind::Round, y), dtype);
    }
    return mapping_ == Mapping::Crop ? extrapolate(y) : y;
  }

 private:
  void read_stretches() {
    const Shape& shape = b.shape(c.input(0));
    for (const Index size : shape) stretches_.push_back({size, size});
    const Indices axes = c.attribute<Indices>("axes", axis_range(0, std::ssize(shape)));
    std::vector<double> scales = optional_numbers(c, is_old_ ? 1 : 2);
    if (const auto* listed = c.find<std::vector<float>>("scales")) {
      scales.assign(listed->begin(), listed->end());
    }
    const std::vector<double> sizes = optional_numbers(c, 3);
    const std::vector<double> region =
        mapping_ == Mapping::Crop ? optional_numbers(c, 1) : std::vector<double>();
    require((sizes.empty() ? scales : sizes).size() == axes.size() &&
                (region.empty() || region.size() == 2 * axes.size()),
            "its scales, sizes or region do not match axes {}", axes);

    const auto stretch_of = [&](std::size_t i) -> Stretch& {
      return stretches_[resolve_axis(axes[i], std::ssize(shape))];
    };
    const auto input = [&](std::size_t i) { return static_cast<double>(stretch_of(i).input); };
    if (!sizes.empty()) scales.resize(sizes.size());
    for (std::size_t i = 0; i < sizes.size(); ++i) scales[i] = sizes[i] / input(i);
    const int fit = c.choice<int>("keep_aspect_ratio_policy",
                                  {{"stretch", 0}, {"not_larger", -1}, {"not_smaller", 1}});
    for (std::size_t i = 0; i < axes.size(); ++i) {
      if (sizes.empty()) {
        // In float32, as exporters and ONNX Runtime have it: 10 * 0.7F is then 7.
        stretch_by(stretch_of(i), scales[i], static_cast<float>(scales[i] * input(i)));
      } else if (fit != 0) {
        const double common = fit < 0 ? std::ranges::min(scales) : std::ranges::max(scales);
        stretch_by(stretch_of(i), common, common * input(i) + 0.5);
      } else if (sizes[i] != input(i)) {
        stretch_by(stretch_of(i), scales[i], sizes[i]);
      }
      if (region.empty()) continue;
      stretch_of(i).from = region[i];
      stretch_of(i).to = region[axes.size() + i];
      require(std::isfinite(region[i] + region[axes.size() + i]), "its region is not finite");
    }
    Shape result;
    for (const Stretch& stretch : stretches_) {
      if (stretch.changes()) changed_.push_back(std::ssize(result));
      result.push_back(stretch.output);
    }
    check_shape(result);
  }

  /// In float32, so that coordinates on a boundary fall as they do in ONNX Runtime.
  float nearest(const Stretch& stretch, Index i) const {
    const auto x = stretch.coordinate<float>(mapping_, i);
    if (rounding_ == Rounding::TiesDown) return std::ceil(x - 0.5F);
    if (rounding_ == Rounding::TiesUp) return std::floor(x + 0.5F);
    return rounding_ == Rounding::Up || (is_old_ && stretch.scale < 1) ? std::ceil(x)
                                                                       : std::floor(x);
  }

  std::vector<Resize::Sample> samples(const Stretch& stretch) const {
    std::vector<Resize::Sample> result(stretch.output);
    for (Index i = 0; i < stretch.output; ++i) {
      auto x = static_cast<double>(i);
      if (stretch.changes()) {
        x = mode_ == Mode::Nearest ? nearest(stretch, i) : stretch.coordinate<double>(mapping_, i);
      }
      result[i] = Resize::sample_at(x, stretch.input);
    }
    return result;
  }

  ValueId resample(ValueId x) const {
    const auto changes_only = [&](Index first) {
      return b.rank(x) == 4 && !changed_.empty() && changed_.front() >= first &&
             changed_.back() <= first + 1;
    };
    const auto image = [&](Index first, ValueId value) {
      return b.add(Resize{samples(stretches_[first]), samples(stretches_[first + 1])}, {value});
    };
    if (changes_only(2)) return channels_first(b, image(2, channels_last(b, x)));
    if (changes_only(1)) return image(1, x);
    for (const Index axis : changed_) {
      Shape shape = b.shape(x);
      const AxisSplit split(shape, axis);
      shape[axis] = stretches_[axis].output;
      const ValueId rows = reshape(b, x, {split.outer, 1, split.extent, split.inner});
      x = reshape(b, b.add(Resize{{{}}, samples(stretches_[axis])}, {rows}), shape);
    }
    return x;
  }

  ValueId pick(ValueId x, Index axis) const {
    Indices sources;
    for (const Resize::Sample& sample : samples(stretches_[axis])) sources.push_back(sample.low);
    return gather(b, x, integer_list(b, sources), axis);
  }

  double weight_at(double distance) const {
    const double d = std::abs(distance);
    if (mode_ == Mode::Linear) return std::max(1 - d, 0.0);
    const double a = c.attribute<float>("cubic_coeff_a", -0.75F);
    if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? ((d - 5) * d + 8) * d * a - 4 * a : 0;
  }

  /// A weighted sum of the inputs around each output.
  ValueId filter(ValueId x, Index axis) const {
    const Stretch& stretch = stretches_[axis];
    const double squeezed = c.flag("antialias") ? std::min(stretch.scale, 1.0) : 1;
    const double radius = std::ceil((mode_ == Mode::Linear ? 1 : 2) / squeezed);
    const Shape table = {stretch.output,
                         2 * static_cast<Index>(std::min<double>(radius, kMaxElements))};
    check_shape(table);
    const auto last = static_cast<double>(stretch.input - 1);
    const bool skips_outside = c.flag("exclude_outside");
    std::vector<double> sources;
    std::vector<double> weights;
    for (Index i = 0; i < stretch.output; ++i) {
      const auto centre = stretch.coordinate<double>(mapping_, i);
      double total = 0;
      for (Index tap = 0; tap < table[1]; ++tap) {
        const double source = std::floor(centre) - radius + 1 + static_cast<double>(tap);
        sources.push_back(std::clamp(source, 0.0, last));
        const bool is_skipped = skips_outside && source != sources.back();
        total += weights.emplace_back(is_skipped ? 0 : weight_at((source - centre) * squeezed));
      }
      for (double& weight : std::span(weights).last(table[1])) weight /= total != 0 ? total : 1;
    }
    Shape spaced = table;
    spaced.resize(1 + b.rank(x) - axis, 1);
    const Formula cells(b, gather(b, x, b.constant({DType::Int64, table}, sources), axis));
    const Formula terms = cells * Formula(b, b.constant({DType::Float32, spaced}, weights));
    return squeeze(b, reduce(b, Reduce::Kind::Sum, terms, {axis + 1}, {}), {axis + 1});
  }

  ValueId extrapolate(ValueId resized) const {
    Formula y(b, resized);
    for (const Index axis : changed_) {
      const Stretch& stretch = stretches_[axis];
      Indices is_inside(stretch.output);
      for (Index i = 0; i < stretch.output; ++i) {
        const auto x = stretch.coordinate<double>(mapping_, i);
        is_inside[i] = x >= 0 && x <= static_cast<double>(stretch.input - 1) ? 1 : 0;
      }
      const ValueId mask = b.constant({DType::Bool, {stretch.output}}, is_inside);
      y = y.where({b, along_axis(b, mask, y, axis)}, c.attribute<float>("extrapolation_value", 0));
    }
    return y;
  }

  const OpContext& c;  // NOLINT(readability-identifier-naming)
  Builder& b;          // NOLINT(readability-identifier-naming)
  Mode mode_;
  bool is_old_;
  Mapping mapping_ = Mapping::Asymmetric;
  Rounding rounding_ = Rounding::Down;
  std::vector<Stretch> stretches_;
  Indices changed_;
};

}  // namespace

Converters resize_converters() {
  return {
      {"Resize", [](const OpContext& c) { return Resizer(c, c.opset() < 11).build(); }},
      {"Upsample", [](const OpContext& c) { return Resizer(c, true).build(); }},
  };
}

}  // namespace isobit::onnx
