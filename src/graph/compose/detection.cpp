#include "graph/compose/detection.h"

#include "graph/compose/arithmetic.h"
#include "graph/compose/layout.h"

namespace isobit {

Survivors suppress(Builder& b, const Suppress& op, ValueId boxes, ValueId scores,
                   const SuppressionLimits& limits) {
  const auto real = [&](ValueId value) { return convert(b, value, {DType::Float32}); };
  const auto limit = [&](std::optional<ValueId> given, double otherwise) {
    return reshape(b, given ? real(*given) : b.scalar(otherwise, DType::Float32), {1});
  };
  const ValueId packed = concat(
      b, {limit(limits.overlap, 0), limit(limits.score, -HUGE_VAL), limit(limits.sigma, 0)}, 0);
  const ValueId slots = b.add(op, {real(boxes), real(scores), packed});
  const ValueId used = slice(b, slots, 2, {0, std::min(op.most, b.shape(slots)[2])});
  const auto field = [&](Index i) { return squeeze(b, slice(b, used, 3, {i, 1}), {3}); };
  return {field(0), reinterpret(b, field(1), DType::Float32)};
}

}  // namespace isobit
