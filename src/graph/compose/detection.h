#pragma once

#include <optional>

#include "graph/builder.h"

namespace isobit {

/// Each limit is one real number, which need not be constant. `Suppress` says what they mean.
struct SuppressionLimits {
  ValueId overlap = 0;
  std::optional<ValueId> score;
  std::optional<ValueId> sigma;
};

/// Both are [images, classes, the lesser of `most` and n], best first.
struct Survivors {
  /// int32. After the last chosen box, -1.
  ValueId positions = 0;
  /// float32. After the last chosen box, 0.
  ValueId scores = 0;
};

/// Non-maximum suppression of real boxes [images, n, 4] by real scores [images, classes, n].
Survivors suppress(Builder& b, const Suppress& op, ValueId boxes, ValueId scores,
                   const SuppressionLimits& limits);

}  // namespace isobit
