#include "graph/ops/detection.h"

#include <algorithm>
#include <array>

#include "graph/ops/rules.h"
#include "graph/portable_math.h"

namespace isobit {
namespace {

struct Candidate {
  std::int32_t position = -1;
  float score = 0;

  bool operator<(const Candidate& other) const {
    return score != other.score ? score < other.score : position > other.position;
  }
};

struct Interval {
  Interval(float a, float b) : low(std::min(a, b)), high(std::max(a, b)) {}

  float length() const { return high - low; }
  float shared_with(const Interval& other) const {
    return std::max(std::min(high, other.high) - std::max(low, other.low), 0.0F);
  }

  float low;
  float high;
};

struct Box {
  Interval y;
  Interval x;

  float area() const { return y.length() * x.length(); }
  float overlap(const Box& other) const {
    if (area() <= 0 || other.area() <= 0) return 0;
    const float shared = y.shared_with(other.y) * x.shared_with(other.x);
    return shared / (area() + other.area() - shared);
  }
};

/// The work on one class of one image.
struct Contest {
  const Suppress& op;
  const std::byte* boxes;
  float most_overlap;
  float least_score;
  float sigma;

  Box box(const Candidate& candidate) const {
    std::array<float, 4> corners{};
    std::memcpy(corners.data(), boxes + candidate.position * sizeof corners, sizeof corners);
    return {{corners[0], corners[2]}, {corners[1], corners[3]}};
  }

  /// What remains of a score beside the chosen boxes. NaN if one of them suppresses the box.
  float rescore(const Box& own, float score, std::span<const Candidate> chosen) const {
    for (const Candidate& better : chosen) {
      const float overlap = own.overlap(box(better));
      if (overlap > most_overlap || (op.inclusive && overlap == most_overlap)) return NAN;
      if (sigma > 0) score *= static_cast<float>(portable::exp(-0.5F / sigma * overlap * overlap));
    }
    return score;
  }

  /// The queue is a heap at the front of `slots`, and the chosen boxes grow from the back.
  void run(const ConstTensor& scores, Index first, std::span<Candidate> slots) const {
    auto queued = slots.begin();
    auto chosen = slots.end();
    for (std::int32_t i = 0; i < std::ssize(slots); ++i) {
      const auto score = scores.get<float>(first + i);
      if (score > least_score) *queued++ = {i, score};
    }
    std::make_heap(slots.begin(), queued);
    while (queued != slots.begin() && slots.end() - chosen < op.most) {
      std::pop_heap(slots.begin(), queued);
      const Candidate best = *--queued;
      const float score =
          rescore(box(best), scores.get<float>(first + best.position), {chosen, slots.end()});
      if (score == best.score) {
        *--chosen = best;
      } else if (score > least_score) {
        *queued++ = {best.position, score};
        std::push_heap(slots.begin(), queued);
      }
    }
    const auto count = slots.end() - chosen;
    std::reverse(chosen, slots.end());
    std::shift_left(slots.begin(), slots.end(), chosen - slots.begin());
    std::fill(slots.begin() + count, slots.end(), Candidate{});
  }
};

}  // namespace

Type Suppress::infer(Types inputs, const Element& /*output*/) const {
  require_operands(inputs, 3);
  for (const Type* input : inputs) require_same(input->element, DType::Float32);
  require_rank(*inputs[1], 3, "tensor of scores");
  const Shape& scores = inputs[1]->shape;
  require(inputs[0]->shape == Shape{scores[0], scores[2], 4},
          "the boxes {} do not match the scores {}", *inputs[0], *inputs[1]);
  require(inputs[2]->shape == Shape{3} && most >= 0, "the limits {} and {} are unusable",
          *inputs[2], most);
  return {DType::Int32, {scores[0], scores[1], scores[2], 2}};
}

void Suppress::evaluate(Tensors inputs, const Tensor& output) const {
  const Shape& shape = inputs[1].shape();
  const auto limit = [&](Index i) { return inputs[2].get<float>(i); };
  auto* slots = reinterpret_cast<Candidate*>(output.writable());
  for (Index line = 0; line < shape[0] * shape[1]; ++line) {
    const std::byte* boxes = inputs[0].data() + line / shape[1] * shape[2] * 4 * sizeof(float);
    const Index first = line * shape[2];
    Contest{*this, boxes, limit(0), limit(1), limit(2)}.run(
        inputs[1], first, {slots + first, static_cast<std::size_t>(shape[2])});
  }
}

}  // namespace isobit
