#include <flatbuffers/flexbuffers.h>

#include "graph/compose/detection.h"
#include "graph/compose/formula.h"
#include "graph/compose/indexing.h"
#include "graph/compose/rearrange.h"
#include "graph/ops/rules.h"
#include "import/tflite/converters.h"

namespace isobit::tflite {
namespace {

using B = Binary::Kind;

ValueId is_chosen(Builder& b, ValueId positions) {
  return binary(b, B::LessEqual, b.scalar(0, DType::Int32), positions);
}

ValueId count_chosen(Builder& b, ValueId positions) {
  const ValueId ones = cast(b, is_chosen(b, positions), DType::Int32);
  return reduce(b, Reduce::Kind::Sum, ones, {0}, {DType::Int32});
}

/// Version 5 adds an input for soft suppression, and an output of scores.
void non_max_suppression(const OpContext& c) {
  Builder& b = c.b;
  const Index most = c.integer(2);
  const ValueId boxes = with_rank(b, c.input(0), 3);
  const Survivors found = suppress(b, {most, true}, boxes, with_rank(b, c.input(1), 3),
                                   {c.input(3), c.input(4), c.optional_input(5)});
  const ValueId positions = squeeze(b, found.positions, {0, 1});
  ValueIds results = {fit_axis(b, clamp(b, positions, {.low = 0}), 0, most)};
  if (c.input_count() > 5)
    results.push_back(fit_axis(b, squeeze(b, found.scores, {0, 1}), 0, most));
  results.push_back(reshape(b, count_chosen(b, positions), {}));
  c.outputs(results);
}

/// The options of TFLite_Detection_PostProcess.
struct Settings {
  explicit Settings(const flatbuffers::Vector<std::uint8_t>* bytes) {
    require(bytes != nullptr && flexbuffers::VerifyBuffer(bytes->data(), bytes->size()),
            "its options are missing or damaged");
    const flexbuffers::Map map = flexbuffers::GetRoot(bytes->data(), bytes->size()).AsMap();
    classes = map["num_classes"].AsInt32();
    most_boxes = map["max_detections"].AsInt32();
    classes_per_box = map["max_classes_per_detection"].AsInt32();
    if (const auto given = map["detections_per_class"]; !given.IsNull()) {
      boxes_per_class = given.AsInt32();
    }
    is_by_class = map["use_regular_nms"].AsBool();
    least_score = map["nms_score_threshold"].AsFloat();
    most_overlap = map["nms_iou_threshold"].AsFloat();
    for (const char* key : {"y_scale", "x_scale", "h_scale", "w_scale"}) {
      scales.push_back(map[key].AsFloat());
    }
    require(std::min({classes, most_boxes, classes_per_box, boxes_per_class}) > 0,
            "its counts of classes and detections must be positive");
  }

  Index classes = 0;
  Index most_boxes = 0;
  Index classes_per_box = 0;
  Index boxes_per_class = 100;
  bool is_by_class = false;
  float least_score = 0;
  float most_overlap = 0;
  std::vector<float> scales;
};

/// From offsets against anchors, both (y, x, height, width), to corners [n, 4]. The work is on
/// [4, n], whose rows are long.
ValueId decode_boxes(Builder& b, ValueId offsets, ValueId anchors, const Settings& settings) {
  const auto rows = [&](ValueId table, Index first) {
    return Formula(b, dequantize(b, transpose(b, slice(b, table, 1, {first, 2}), {1, 0})));
  };
  const auto scaled = [&](Index first) {
    const std::vector<float> scales = {settings.scales[first], settings.scales[first + 1]};
    return rows(offsets, first) / Formula(b, b.constant({DType::Float32, {2, 1}}, scales));
  };
  const Formula sizes = rows(anchors, 2);
  const Formula centres = scaled(0) * sizes + rows(anchors, 0);
  const Formula halves = scaled(2).apply(Unary::Kind::Exp) * (sizes * 0.5);
  return transpose(b, concat(b, {centres - halves, centres + halves}, 0), {1, 0});
}

/// Best first. A box of -1 is none.
struct Detections {
  /// [n]
  ValueId boxes;
  /// [n, classes for each]
  ValueId classes;
  ValueId scores;
};

/// `scores` is [classes, boxes].
Survivors survivors(Builder& b, ValueId boxes, ValueId scores, Index most,
                    const Settings& settings) {
  // A score equal to the threshold passes.
  const float least = std::nextafter(settings.least_score, -HUGE_VALF);
  const ValueId batch = with_rank(b, boxes, 3);
  const Survivors found = suppress(
      b, {most}, batch, with_rank(b, scores, 3),
      {b.scalar(settings.most_overlap, DType::Float32), b.scalar(least, DType::Float32), {}});
  return {reshape(b, found.positions, {-1}), reshape(b, found.scores, {-1})};
}

/// Boxes compete once, each by its best class.
Detections detect_at_once(Builder& b, ValueId boxes, ValueId scores, const Settings& settings) {
  const ValueId best = reduce(b, Reduce::Kind::Max, scores, {1}, {b.element(scores)});
  const ValueId chosen =
      survivors(b, boxes, reshape(b, best, {1, -1}), settings.most_boxes, settings).positions;
  const Ranked top = top_k(b, gather(b, scores, chosen, 0), 1,
                           std::min(settings.classes_per_box, settings.classes));
  return {chosen, top.positions, dequantize(b, top.values)};
}

/// Boxes compete within each class, and the best of all classes are kept.
Detections detect_by_class(Builder& b, ValueId boxes, ValueId scores, const Settings& settings) {
  const Survivors found =
      survivors(b, boxes, transpose(b, scores, {1, 0}),
                std::min(settings.boxes_per_class, settings.most_boxes), settings);
  const Index count = b.shape(found.scores)[0];
  const ValueId ranking = b.add(
      Select{}, {is_chosen(b, found.positions), found.scores, b.scalar(-HUGE_VAL, DType::Float32)});
  const Ranked top = top_k(b, ranking, 0, std::min(settings.most_boxes, count));
  const Index per_class = count / settings.classes;
  const ValueId classes =
      binary(b, B::Div, top.positions, b.scalar(static_cast<double>(per_class), DType::Int64));
  return {gather(b, found.positions, top.positions, 0), unsqueeze(b, classes, {1}),
          unsqueeze(b, top.values, {1})};
}

void detection_post_process(const OpContext& c) {
  Builder& b = c.b;
  const Settings settings(c.op.custom_options());
  require_rank(b.type(c.input(0)), 3, "tensor of boxes");
  require_rank(b.type(c.input(1)), 3, "tensor of scores");
  require_supported(b.shape(c.input(0))[0] == 1, "it takes one image at a time");
  const ValueId boxes = decode_boxes(b, squeeze(b, c.input(0), {0}), c.input(2), settings);
  const Index background = b.shape(c.input(1))[2] - settings.classes;
  require(background == 0 || background == 1, "the scores {} are not for {} classes",
          b.type(c.input(1)), settings.classes);
  const ValueId scores = slice(b, squeeze(b, c.input(1), {0}), 1, {background, settings.classes});
  const auto detect = settings.is_by_class ? detect_by_class : detect_at_once;
  const Detections found = detect(b, boxes, scores, settings);

  const Index width = b.shape(found.scores)[1];
  const ValueId is_real = reshape(b, is_chosen(b, found.boxes), {-1, 1, 1});
  const Index slots = settings.most_boxes * settings.classes_per_box;
  // Takes [n, classes or 1, numbers], and gives [1, slots, numbers] with zeros in the unused slots.
  const auto lay_out = [&](ValueId values) {
    const Shape shape = {b.shape(values)[0], width, b.shape(values)[2]};
    const ValueId all = broadcast_to(b, cast(b, values, DType::Float32), shape);
    ValueId kept = b.add(Select{}, {is_real, all, b.scalar(0, DType::Float32)});
    if (!settings.is_by_class) kept = fit_axis(b, kept, 1, settings.classes_per_box);
    return fit_axis(b, reshape(b, kept, {1, -1, shape[2]}), 1, slots);
  };
  const auto list = [&](ValueId values) {
    return squeeze(b, lay_out(unsqueeze(b, values, {2})), {2});
  };
  const ValueIds results = {lay_out(unsqueeze(b, gather(b, boxes, found.boxes, 0), {1})),
                            list(found.classes), list(found.scores),
                            cast(b, count_chosen(b, found.boxes), DType::Float32)};
  // These are floats whatever the file declares.
  for (Index i = 0; i < std::ssize(results); ++i) c.scope.bind(c.output_index(i), results[i]);
}

}  // namespace

Converters detection_converters() {
  return {
      {"NON_MAX_SUPPRESSION_V4", non_max_suppression},
      {"NON_MAX_SUPPRESSION_V5", non_max_suppression},
      {"custom op 'TFLite_Detection_PostProcess'", detection_post_process},
  };
}

}  // namespace isobit::tflite
